#include "proxy/server/server.hpp"

#include <algorithm>
#include <atomic>
#include <condition_variable>
#include <future>
#include <mutex>
#include <stdexcept>
#include <thread>
#include <utility>

#include "fleet/service_identity.hpp"
#include "identity/key_source.hpp"
#include "io/listener.hpp"
#include "proxy/plan/plan.hpp"
#include "proxy/queueing/queue_set.hpp"
#include "proxy/server/alerts.hpp"
#include "proxy/server/cores.hpp"
#include "proxy/server/fleet_member.hpp"
#include "proxy/server/plan_view.hpp"
#include "proxy/server/pressure_sampler.hpp"
#include "proxy/server/restart_keys.hpp"
#include "proxy/server/worker.hpp"
#include "proxy/upstream/request_recorder.hpp"
#include "telemetry/journal.hpp"
#include "upkeep/manager.hpp"

namespace seawall::proxy {
namespace {

void require_routes(const config::policy& policy) {
    if (policy.routes.empty()) throw std::runtime_error{"the policy has no routes, so there is nothing to serve"};
}

server_options with_journal(server_options options) {
    if (!options.journal) options.journal = std::make_shared<telemetry::journal>();
    options.on_event = [journal = options.journal, next = std::move(options.on_event)](const event& happened) {
        journal->hear(happened, serving::request_id());
        if (next) next(happened);
    };
    return options;
}

telemetry::opened_outputs open_outputs(const config::policy& policy) {
    try {
        return telemetry::opened_outputs{policy.telemetry};
    } catch (const invalid_options& error) {
        throw std::runtime_error{error.what()};
    }
}

std::shared_ptr<identity::key_ring> ring_of(const std::shared_ptr<identity::key_source>& keys) {
    return keys ? keys->ring : nullptr;
}

upkeep::manager::dependencies in_need_of_upkeep(const plan& within) {
    upkeep::manager::dependencies found;
    for (const dependency& each : within.dependencies) {
        const upkeep::live_dependency& live = each;
        if (each.listed) found.push_back(std::make_shared<upkeep::dependency>(upkeep::dependency{live, each.settings}));
    }
    return found;
}

void run_on(worker& thread, const std::function<void()>& task) {
    const auto done = std::make_shared<std::promise<void>>();
    thread.loop.post([&task, done] {
        task();
        done->set_value();
    });
    done->get_future().wait();
}

}  // namespace

class server::state {
public:
    state(config::policy policy, server_options options)
        : options_{with_journal(std::move(options))}, outputs_{options_.journal, open_outputs(policy)} {
        require_routes(policy);
        keys_ = identity::key_source::open(policy.jwt, *options_.journal, nullptr);
        const std::size_t count = policy.workers ? *policy.workers : automatic_workers();
        for (std::size_t index = 0; index < count; ++index) {
            workers_.push_back(std::make_unique<worker>(index, stale_, [this] { count_closed(); }));
            workers_.back()->outputs = &outputs_;
            workers_.back()->tokens.use(ring_of(keys_));
            workers_.back()->journal = options_.journal.get();
        }
        const auto tls = std::make_shared<const certificate_set>(policy, options_.journal, nullptr);
        service_ = fleet::join_service(policy);
        answers_ = link_answers(policy.store, service_.get());
        const auto queues = queues_.adopt(policy, service_.get());
        plan_ = std::make_shared<plan>(std::move(policy),
                                       plan_environment{options_.on_event, options_.names, answers_.get()}, count,
                                       nullptr, queues, tls);
        for (const auto& each : workers_) each->adopt(plan_);
        if (!plan_->policy.store.url.empty()) join_fleet();
        sampler_ = sample_pressure(plan_->pressure, options_.read_pressure);
        for (const config::listener& settings : plan_->policy.listeners) listen(settings);
        if (options_.accepts_at_once) start_listeners();
        upkeep_.adopt(in_need_of_upkeep(*plan_));
        alerts_ = start_alerting(*options_.journal, [this] { return view(); });
        for (const auto& each : workers_) {
            threads_.emplace_back([&loop = each->loop](const std::stop_token& stop) {
                const std::stop_callback on_stop{stop, [&loop] { loop.post([&loop] { loop.stop(); }); }};
                loop.run();
            });
        }
        if (plan_->policy.pin_workers) pin_to_cores(threads_);
    }

    ~state() {
        alerts_ = {};
        threads_.clear();
        for (const auto& each : workers_) each->drop_requests();
    }

    server_view view() const {
        server_view seen = view_of(current_plan());
        seen.connections = connections_;
        seen.outputs = outputs_.status();
        if (fleet_) seen.store = fleet_->status();
        seen.tokens = token_status();
        seen.left_behind = queues_.left().current();
        for (const auto& each : workers_) each->unrouted.add_to(seen.unrouted);
        return seen;
    }

    bool drain() {
        draining = true;
        const config::drain_settings settings = current_plan()->policy.drain;
        std::this_thread::sleep_for(settings.delay);
        run_on(*workers_.front(), [this] {
            // Connections that are already in the backlog would get a reset.
            for (const auto& each : listeners_) each->on_ready();
            listeners_.clear();
        });
        hurry();
        return finish();
    }

    void stop_accepting() {
        const std::shared_ptr<const plan> now = current_plan();
        run_on(*workers_.front(), [this] {
            for (const auto& each : listeners_) {
                // The new policy may not have this one.
                each->on_ready();
                each->leave_file();
            }
            listeners_.clear();
        });
        wind_down(now->policy.inbound.idle_timeout + now->policy.drain.timeout, true);
        // It would not hear of a write through the new process.
        purge_memory();
    }

    bool wait_until_drained() {
        // The new process raises the alerts, by its own policy.
        alerts_ = {};
        queues_.left().stop();
        return finish();
    }

    void hurry() { wind_down(current_plan()->policy.drain.timeout, false); }

    void start_accepting() {
        std::packaged_task<void()> starting{[this] { start_listeners(); }};
        run_on(*workers_.front(), std::ref(starting));
        starting.get_future().get();
    }

    std::vector<const io::listening_socket*> sockets() const {
        std::vector<const io::listening_socket*> all;
        all.reserve(listeners_.size());
        for (const auto& each : listeners_) all.push_back(&each->socket());
        return all;
    }

    std::optional<int> share_folder() {
        const std::lock_guard one_at_a_time{reload_mutex_};
        return queues_.share_folder();
    }

    // A later outage does not undo this.
    bool has_started() {
        const auto is_starting = [](const dependency& each) { return each.listed && each.listed->status().starting; };
        if (started_) return true;
        const std::shared_ptr<const plan> now = current_plan();
        if (std::ranges::none_of(now->dependencies, is_starting)) started_ = true;
        return started_;
    }

    std::optional<int> restart_replicas(const std::string& name) {
        const std::lock_guard one_at_a_time{reload_mutex_};
        return upkeep_.roll(name);
    }

    void reload(config::policy policy) {
        const std::lock_guard one_at_a_time{reload_mutex_};
        if (closing_) throw std::runtime_error{"this process is draining"};
        const std::shared_ptr<const plan> old = current_plan();
        require_routes(policy);
        if (const auto key = key_needing_restart(old->policy, policy)) {
            throw std::runtime_error{"a change to `" + *key +
                                     "` needs a restart, or `seawall upgrade`, which fails no request"};
        }
        const telemetry::opened_outputs opened = open_outputs(policy);
        const auto tls = std::make_shared<const certificate_set>(policy, options_.journal, old->tls.get());
        auto keys = identity::key_source::open(policy.jwt, *options_.journal, keys_);
        if (service_) service_->update(fleet::profile_of(policy));
        const auto queues = queues_.adopt(policy, service_.get());
        const auto next = std::make_shared<const plan>(
            std::move(policy), plan_environment{options_.on_event, options_.names, answers_.get()}, workers_.size(),
            old.get(), queues, tls);
        has_started();
        if (fleet_) fleet_->adopt(*next);
        upkeep_.adopt(in_need_of_upkeep(*next));
        for (const auto& each : workers_)
            run_on(*each, [&] {
                each->adopt(next);
                each->tokens.use(ring_of(keys));
            });
        outputs_.reconfigure(opened);
        const std::lock_guard lock{mutex_};
        plan_ = next;
        keys_.swap(keys);  // the old source is stopped outside the lock
    }

    std::shared_ptr<const config::policy> current_policy() const {
        const std::shared_ptr<const plan> now = current_plan();
        return {now, &now->policy};
    }

    // It does not wait for a reload or a drain, during which nothing should be killed anyway.
    bool kill_replica(const std::string& name, int number) {
        const std::unique_lock one_at_a_time{reload_mutex_, std::try_to_lock};
        return one_at_a_time && !draining && upkeep_.kill(name, number);
    }

    std::int64_t move_messages(const std::string& from, const std::string& to) { return queues_.left().move(from, to); }

    std::optional<std::string> purge_answers() {
        if (answers_) return answers_->purge([this] { purge_memory(); });
        purge_memory();
        return std::nullopt;
    }

    telemetry::journal& journal() const { return *options_.journal; }

    std::vector<bound_listener> bound;
    std::atomic<bool> draining = false;

private:
    void listen(const config::listener& settings) {
        const auto on_accept = [this, index = static_cast<std::uint32_t>(listeners_.size())](io::descriptor accepted,
                                                                                             const io::ip_address& ip) {
            assign(std::move(accepted), {ip, ip.text(), index});
        };
        listeners_.push_back(std::make_unique<io::listener>(
            workers_.front()->loop, options_.sockets->open(settings.name, settings.address), on_accept));
        const io::address& address = listeners_.back()->bound();
        bound.push_back({settings.name, {address.ip.text(), address.port, address.path}});
    }

    void start_listeners() {
        for (const auto& each : listeners_) each->start();
    }

    void wind_down(duration allowed, bool patient) {
        std::unique_lock lock{mutex_};
        deadline_ = std::min(deadline_, std::chrono::steady_clock::now() + allowed);
        closing_ = true;
        if (!patient) hurried_ = true;
        emptied_.notify_all();
        lock.unlock();
        for (const auto& each : workers_) run_on(*each, [&] { each->callers.drain(!hurried_); });
    }

    bool finish() {
        const bool delivered = stop_delivering(std::chrono::steady_clock::now() + current_plan()->policy.drain.timeout);
        std::unique_lock lock{mutex_};
        while (connections_ > 0 && std::chrono::steady_clock::now() < deadline_)
            emptied_.wait_until(lock, instant{deadline_});
        const bool emptied = connections_ == 0;
        const instant deadline = deadline_;
        lock.unlock();
        const std::lock_guard one_at_a_time{reload_mutex_};
        upkeep_.stop(deadline);
        return emptied && delivered;
    }

    // The first worker accepts, and assigns connections in turn. The kernel's own ways of sharing a port leave a
    // few long-lived connections badly spread, or let a second process bind it unnoticed.
    void assign(io::descriptor accepted, const http::peer& caller) {
        worker& first = *workers_.front();
        const crowding crowd = ceiling_.at(++connections_, first.current_plan->policy.inbound.max_connections);
        const auto& tls = first.current_plan->tls->listeners[caller.listener];
        // A flood must not pile up in another worker's task queue.
        worker& chosen = crowd == crowding::flooded ? first : *workers_[assigned_++ % workers_.size()];
        if (&chosen == &first) return first.serve(std::move(accepted), caller, tls, crowd);
        chosen.loop.post([&chosen, caller, tls, crowd, file = std::make_shared<io::descriptor>(std::move(accepted))] {
            chosen.serve(std::move(*file), caller, tls, crowd);
        });
    }

    void deliver(queued_call::order what) {
        worker& chosen = *workers_[deliveries_++ % workers_.size()];
        chosen.loop.post([&chosen, what = std::move(what)]() mutable {
            queued_call::send(chosen, chosen.queued_calls, std::move(what));
        });
    }

    void join_fleet() {
        const auto has_queues = [this] { return !current_plan()->queues.empty(); };
        fleet_.emplace(plan_->policy.store, *service_, journal(), has_queues, [this] {
            const std::shared_ptr<const plan> now = current_plan();
            std::vector<pipeline> guards;
            for (const dependency& each : now->dependencies) guards.push_back(each.guards);
            return guards;
        });
        fleet_->adopt(*plan_);
        for (const auto& each : workers_) each->shared_quotas = &fleet_->quotas();
        answers_->start([this] { purge_memory(); });
    }

    void purge_memory() {
        current_plan()->purge_answers();
        stale_.clear();
    }

    bool stop_delivering(instant deadline) {
        const std::lock_guard one_at_a_time{reload_mutex_};
        return queues_.stop(deadline);
    }

    void count_closed() {
        if (--connections_ > 0 || !closing_) return;
        const std::lock_guard lock{mutex_};
        emptied_.notify_all();
    }

    std::optional<identity::status> token_status() const {
        const std::lock_guard lock{mutex_};
        if (!keys_) return std::nullopt;
        identity::status totals;
        keys_->ring->add_to(totals);
        for (const auto& each : workers_) each->tokens.add_to(totals);
        return totals;
    }

    std::shared_ptr<const plan> current_plan() const {
        const std::lock_guard lock{mutex_};
        return plan_;
    }

    const server_options options_;
    telemetry::hub outputs_;
    response_store stale_;
    mutable std::mutex mutex_;
    std::mutex reload_mutex_;
    std::condition_variable emptied_;
    instant deadline_ = never;  // for the last connections
    std::atomic<bool> closing_ = false;
    std::atomic<bool> hurried_ = false;
    std::shared_ptr<const plan> plan_;
    std::shared_ptr<identity::key_source> keys_;
    std::atomic<std::size_t> connections_ = 0;
    const connection_ceiling ceiling_;
    std::size_t assigned_ = 0;
    std::atomic<std::size_t> deliveries_ = 0;
    std::vector<std::unique_ptr<worker>> workers_;
    std::vector<std::unique_ptr<io::listener>> listeners_;
    std::unique_ptr<fleet::membership> service_;
    queue_set queues_{[this](queued_call::order what) { deliver(std::move(what)); }, options_.on_event,
                      *options_.journal, options_.shared_folder};
    std::optional<fleet_member> fleet_;            // it wakes the workers, so it ends before them
    std::unique_ptr<fleet::answer_link> answers_;  // likewise
    upkeep::manager upkeep_{{options_.names, *options_.journal, options_.warden, options_.first_replicas}};
    std::atomic<bool> started_ = false;
    std::vector<std::jthread> threads_;
    std::jthread sampler_;
    std::jthread alerts_;
};

server::server(config::policy policy, server_options options)
    : state_{std::make_unique<state>(std::move(policy), std::move(options))} {}

server::~server() = default;

const std::vector<bound_listener>& server::listeners() const {
    return state_->bound;
}

server_view server::view() const {
    return state_->view();
}

std::shared_ptr<const config::policy> server::current_policy() const {
    return state_->current_policy();
}

bool server::kill_replica(const std::string& dependency, int number) const {
    return state_->kill_replica(dependency, number);
}

telemetry::journal& server::journal() const {
    return state_->journal();
}

bool server::ready() const {
    return !state_->draining && state_->has_started();
}

bool server::draining() const {
    return state_->draining;
}

std::optional<int> server::restart_replicas(const std::string& dependency) const {
    return state_->restart_replicas(dependency);
}

std::int64_t server::move_messages(const std::string& from, const std::string& to) const {
    return state_->move_messages(from, to);
}

std::optional<std::string> server::purge_answers() const {
    return state_->purge_answers();
}

bool server::drain() {
    return state_->drain();
}

void server::start_accepting() {
    state_->start_accepting();
}

std::vector<const io::listening_socket*> server::sockets() const {
    return state_->sockets();
}

std::optional<int> server::share_folder() {
    return state_->share_folder();
}

void server::stop_accepting() {
    state_->stop_accepting();
}

bool server::wait_until_drained() {
    return state_->wait_until_drained();
}

void server::hurry() {
    state_->hurry();
}

void server::reload(config::policy policy) {
    state_->reload(std::move(policy));
}

}  // namespace seawall::proxy
