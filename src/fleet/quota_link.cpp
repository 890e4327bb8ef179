#include "fleet/quota_link.hpp"

#include <future>
#include <utility>

#include <seawall/clock.hpp>

namespace seawall::fleet {
namespace {

constexpr std::size_t most_queued = 10'000;
constexpr std::chrono::milliseconds between_probes{100};
constexpr std::chrono::seconds between_idle_probes{1};

}  // namespace

quota_link::quota_link(const store::address& where, membership& service, duration patience,
                       const store::redis_options& options, std::function<void(const std::string&)> on_change)
    : service_{service},
      in_cluster_{where.kind == store::server_kind::cluster},
      patience_{patience},
      on_change_{std::move(on_change)} {
    std::promise<void> contact;
    std::future<void> contacted = contact.get_future();
    thread_ = std::jthread{[this, where, options, contact = std::move(contact)](const std::stop_token& stop) mutable {
        store::redis server{where, options};
        try {
            put(server, {});
        } catch (const store::misconfigured&) {
            return contact.set_exception(std::current_exception());
        } catch (const store::unavailable&) {
            // Limits are local until it comes up.
        }
        contact.set_value();
        serve(server, stop);
    }};
    contacted.get();
}

void quota_link::serve(store::redis& server, const std::stop_token& stop) {
    while (!stop.stop_requested()) {
        std::unique_lock lock{mutex_};
        const auto has_work = [this] { return !queued_.empty(); };
        const bool idle = !arrived_.wait_for(lock, stop, down_ ? between_probes : between_idle_probes, has_work);
        if (idle && stop.stop_requested()) return;
        batch questions = std::exchange(queued_, {});
        lock.unlock();

        std::erase_if(questions, [](const auto& each) {
            auto expected = question::stage::queued;
            return !each->at.compare_exchange_strong(expected, question::stage::sent);
        });
        try {
            if (idle || !questions.empty()) put(server, questions);
        } catch (const store::unavailable&) {
            for (const auto& each : questions) each->at = question::stage::lost;
        }
        for (const auto& each : questions) {
            if (each->wake) each->wake();
        }
    }
}

// With no questions it asks about no limits, which loads the script, and sees whether Redis takes writes.
void quota_link::put(store::redis& server, const batch& questions) {
    const auto note = [this](const std::string& fault) {
        silent_since_ = never;
        if (down_.exchange(!fault.empty()) == fault.empty() && on_change_) on_change_(fault);
        const std::scoped_lock lock{mutex_};
        fault_ = fault;
    };
    std::vector<store::command> commands;
    for (const auto& each : questions) commands.push_back(std::move(each->asked));

    silent_since_ = steady_time().now();
    std::vector<store::reply> replies;
    try {
        const std::string& service = service_.id();
        if (commands.empty()) commands.push_back(quota_command(service, {}, payment::if_all_admit, in_cluster_));
        // A refusal writes nothing, so it does not show that Redis is well again.
        if (questions.empty() || down_) commands.push_back(store::write_probe(in_cluster_ ? service : ""));
        replies = server.run_all(commands);
        for (const store::reply& each : replies) server.check(each);
    } catch (const store::unavailable& fault) {
        note(fault.what());
        throw;
    }
    note({});
    for (std::size_t i = 0; i < questions.size(); ++i) {
        questions[i]->standings = read_standings(replies[i]);
        questions[i]->answered_at = steady_time().now();
        questions[i]->at = question::stage::answered;
    }
}

std::shared_ptr<question> quota_link::ask(const bill& asked, waker wake, instant now) {
    if (down_ || now - patience_ > silent_since_.load()) return nullptr;
    auto made = std::make_shared<question>(quota_command(service_.id(), asked, payment::if_all_admit, in_cluster_),
                                           std::move(wake));
    return push(made) ? made : nullptr;
}

std::shared_ptr<question> quota_link::ask(const writer& write, waker wake, instant now, duration patience) {
    if (down_ || now - patience > silent_since_.load()) return nullptr;
    auto made = std::make_shared<question>(write(service_.id()), std::move(wake));
    return push(made) ? made : nullptr;
}

void quota_link::tell(const writer& write) {
    if (!down_) push(std::make_shared<question>(write(service_.id())));
}

void quota_link::owe(const bill& admitted) {
    if (!down_)
        push(
            std::make_shared<question>(quota_command(service_.id(), admitted, payment::already_admitted, in_cluster_)));
}

bool quota_link::push(std::shared_ptr<question> asked) {
    const std::scoped_lock lock{mutex_};
    if (queued_.size() >= most_queued) return false;
    queued_.push_back(std::move(asked));
    if (queued_.size() == 1) arrived_.notify_one();
    return true;
}

bool quota_link::try_join_queue(const std::string& bucket, int most) {
    if (most == 0) return false;
    const std::scoped_lock lock{mutex_};
    int& waiting = waiters_[bucket];
    if (waiting >= most) return false;
    ++waiting;
    return true;
}

void quota_link::leave_queue(const std::string& bucket) {
    const std::scoped_lock lock{mutex_};
    if (--waiters_[bucket] == 0) waiters_.erase(bucket);
}

link_status quota_link::status() const {
    const std::scoped_lock lock{mutex_};
    return {fault_, local_decisions_};
}

}  // namespace seawall::fleet
