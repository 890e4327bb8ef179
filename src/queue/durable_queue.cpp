#include <algorithm>
#include <array>
#include <utility>

#include <seawall/queue.hpp>

#include "core/checker.hpp"
#include "queue/redis/store.hpp"
#include "queue/runtime.hpp"
#include "queue/sqlite/store.hpp"

namespace seawall {

using queue::message_store;

std::string_view name_of(message_state state) {
    constexpr auto names = std::to_array<std::string_view>({"waiting", "delivered", "quarantined"});
    return names.at(static_cast<std::size_t>(state));
}

queue_store queue_store::in_folder(const std::filesystem::path& folder) {
    return queue_store{std::make_shared<queue::store_thread>(queue::open_sqlite_store(folder))};
}

queue_store queue_store::in_redis(std::string_view url, const redis_store_options& options) {
    auto where = store::parse_url(url, options.password);
    // The text may hold a password, so it is not repeated.
    if (!where) {
        throw store_error{"the store's URL must be " + std::string{store::url_form} +
                          "; the option `password` takes a password as it is, in place of the URL's"};
    }
    if (options.wait_for_replicas.value_or(0) < 0) throw store_error{"`wait_for_replicas` cannot be negative"};
    where->ca_file = options.ca_file;
    where->sentinel_user = options.sentinel_user;
    where->sentinel_password = options.sentinel_password;
    return queue_store{std::make_shared<queue::store_thread>(queue::open_redis_store(*where, options))};
}

durable_queue::durable_queue(queue_store store, std::string name, const queue_options& options,
                             queue_environment around)
    : store_{std::move(store)},
      runtime_{std::make_shared<queue::runtime>(*store_.thread_, std::move(name), detail::validated(options),
                                                std::move(around))} {
    runtime_->start();
}

durable_queue::~durable_queue() {
    stop({});
}

void durable_queue::accept(new_message offered, std::function<void(receipt)> done) {
    runtime_->accept(std::move(offered), std::move(done));
}

receipt durable_queue::accept(new_message offered) {
    const auto promised = std::make_shared<std::promise<receipt>>();
    auto given = promised->get_future();
    accept(std::move(offered), [promised](receipt result) { promised->set_value(std::move(result)); });
    return given.get();
}

void durable_queue::look_up(std::string id, std::function<void(lookup)> done) const {
    const auto found = std::make_shared<std::optional<message>>();
    store_.thread_->request([found, name = runtime_->name(),
                             id = std::move(id)](message_store& store) { *found = store.find(name, id, false); },
                            [found, done = std::move(done)](const queue::store_fault& fault) {
                                lookup answer;
                                answer.available = !fault;
                                if (!fault) answer.found = std::move(*found);
                                done(std::move(answer));
                            });
}

order_hint durable_queue::may_wait(bool commutes) const {
    return runtime_->may_wait(commutes);
}

void durable_queue::must_wait(ordering order, std::function<void(std::optional<bool>)> done) const {
    runtime_->must_wait(std::move(order), std::move(done));
}

void durable_queue::note_success() {
    runtime_->note_success();
}

bool durable_queue::stop(duration patience) {
    const bool finished = runtime_->stop(std::min(patience, longest_duration));
    // What is still with the store's thread may use the clock and the callbacks, which the owner is about to destroy.
    store_.thread_->flush();
    return finished;
}

void durable_queue::set_accepting(bool accepting) {
    runtime_->set_accepting(accepting);
}

void durable_queue::reconfigure(const queue_options& options) {
    runtime_->reconfigure(detail::validated(options));
}

queue_status durable_queue::status() const {
    return runtime_->status();
}

// At a stall `ask` gives up on work that runs on, so the work owns what it uses. `stop` outwaits it, so `this` is safe.
std::optional<message> durable_queue::show(std::string_view id) const {
    return store_.thread_->ask(
        [this, id = std::string{id}](message_store& store) { return store.find(runtime_->name(), id, true); });
}

std::vector<message> durable_queue::list(message_state state, std::size_t limit, std::size_t skip) const {
    static constexpr std::size_t furthest = std::size_t{1} << 48;
    if (limit == 0) return {};
    return store_.thread_->ask([this, state, limit, skip](message_store& store) {
        return store.list(runtime_->name(), state, std::min(limit, queue::max_batch), std::min(skip, furthest));
    });
}

bool durable_queue::retry(std::string_view id) {
    return store_.thread_->ask([this, ids = std::array{std::string{id}}](message_store& store) {
        const bool found = store.retry(runtime_->name(), ids, runtime_->now().wall) > 0;
        runtime_->revived();
        return found;
    });
}

std::int64_t durable_queue::retry_all() {
    // Counted first, because messages that fail again come back to the end of the quarantine meanwhile.
    const std::int64_t wanted =
        store_.thread_->ask([this](message_store& store) { return store.status(runtime_->name(), {}).quarantined; });
    std::int64_t retried = 0;
    while (retried < wanted) {
        const std::size_t count = std::min<std::size_t>(wanted - retried, queue::max_batch);
        const std::size_t revived = store_.thread_->ask([this, count](message_store& store) {
            const std::string& name = runtime_->name();
            std::vector<std::string> ids;
            for (message& each : store.list(name, message_state::quarantined, count, 0))
                ids.push_back(std::move(each.id));
            const std::size_t found = store.retry(name, ids, runtime_->now().wall);
            runtime_->revived();
            return found;
        });
        if (revived == 0) break;
        retried += static_cast<std::int64_t>(revived);
    }
    return retried;
}

bool durable_queue::drop(std::string_view id) {
    return store_.thread_->ask([this, id = std::string{id}](message_store& store) {
        const bool found = store.drop(runtime_->name(), id);
        runtime_->dropped(id);
        return found;
    });
}

void durable_queue::pause() {
    store_.thread_->ask([this](message_store& store) {
        store.set_paused(runtime_->name(), "by an operator");
        runtime_->refresh(store);
    });
}

void durable_queue::resume() {
    store_.thread_->ask([this](message_store& store) {
        store.set_paused(runtime_->name(), std::nullopt);
        runtime_->refresh(store);
        runtime_->revived();
    });
}

}  // namespace seawall
