#include <algorithm>
#include <array>
#include <future>
#include <utility>

#include <seawall/queue.hpp>

#include "core/validate.hpp"
#include "queue/redis_store.hpp"
#include "queue/runtime.hpp"
#include "queue/sqlite_store.hpp"

namespace seawall {
namespace {

using queue::message_store;

// Runs `work` on the store's thread, and gives what it returns or throws.
template <class Work>
auto ask(queue::store_thread& thread, Work work) {
    using answer = decltype(work(std::declval<message_store&>()));
    const auto task = std::make_shared<std::packaged_task<answer(message_store&)>>(std::move(work));
    auto promised = task->get_future();
    thread.post([task](message_store& store) { (*task)(store); });
    return promised.get();
}

}  // namespace

std::string_view name_of(message_state state) {
    constexpr auto names = std::to_array<std::string_view>({"waiting", "delivered", "quarantined"});
    return names.at(static_cast<std::size_t>(state));
}

queue_store queue_store::in_folder(const std::filesystem::path& folder) {
    return queue_store{std::make_shared<queue::store_thread>(queue::open_sqlite_store(folder))};
}

queue_store queue_store::in_redis(std::string_view url, const redis_store_options& options) {
    auto where = store::parse_url(url);
    // The text may hold a password, so it is not repeated.
    if (!where) throw store_error{"the store's URL must be " + std::string{store::url_form}};
    where->ca_file = options.ca_file;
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

// NOLINTNEXTLINE(performance-unnecessary-value-param): `done` is passed as `accept` takes it
void durable_queue::look_up(std::string id, std::function<void(lookup)> done) const {
    const bool asked =
        store_.thread_->try_post([name = runtime_->name(), id = std::move(id), done](message_store& store) {
            lookup answer;
            answer.available = !queue::fault_of([&] { answer.found = store.find(name, id, false); });
            done(std::move(answer));
        });
    if (!asked) done({.available = false});
}

bool durable_queue::stop(duration patience) {
    const bool finished = runtime_->stop(std::min(patience, longest_duration));
    // What is still with the store's thread may use the clock and the callbacks, which the owner is about to destroy.
    ask(*store_.thread_, [](message_store&) {});
    return finished;
}

void durable_queue::reconfigure(const queue_options& options) {
    runtime_->reconfigure(detail::validated(options));
}

queue_status durable_queue::status() const {
    return runtime_->status();
}

std::optional<message> durable_queue::show(std::string_view id) const {
    return ask(*store_.thread_, [&](message_store& store) { return store.find(runtime_->name(), id, true); });
}

std::vector<message> durable_queue::list(message_state state, std::size_t limit, std::size_t skip) const {
    constexpr std::size_t furthest = std::size_t{1} << 48;
    if (limit == 0) return {};
    return ask(*store_.thread_, [&](message_store& store) {
        return store.list(runtime_->name(), state, std::min(limit, queue::chore_size), std::min(skip, furthest));
    });
}

bool durable_queue::retry(std::string_view id) {
    return ask(*store_.thread_, [&](message_store& store) {
        const bool found = store.retry(runtime_->name(), std::array{std::string{id}}, runtime_->now().wall) > 0;
        runtime_->revived();
        return found;
    });
}

std::int64_t durable_queue::retry_all() {
    const std::string& name = runtime_->name();
    // Counted first, because messages that fail again come back to the end of the quarantine meanwhile.
    const std::int64_t wanted =
        ask(*store_.thread_, [&](message_store& store) { return store.status(name, {}).quarantined; });
    std::int64_t retried = 0;
    const auto retry_some = [&](message_store& store) {
        const std::size_t count = std::min<std::size_t>(wanted - retried, queue::chore_size);
        std::vector<std::string> ids;
        for (message& each : store.list(name, message_state::quarantined, count, 0)) ids.push_back(std::move(each.id));
        const std::size_t revived = store.retry(name, ids, runtime_->now().wall);
        retried += static_cast<std::int64_t>(revived);
        runtime_->revived();
        return revived > 0;
    };
    while (retried < wanted && ask(*store_.thread_, retry_some)) {
    }
    return retried;
}

bool durable_queue::drop(std::string_view id) {
    return ask(*store_.thread_, [&](message_store& store) {
        const bool found = store.drop(runtime_->name(), id);
        runtime_->dropped(std::string{id});
        return found;
    });
}

void durable_queue::pause() {
    ask(*store_.thread_, [&](message_store& store) {
        store.set_paused(runtime_->name(), "by an operator");
        runtime_->refresh(store);
    });
}

void durable_queue::resume() {
    ask(*store_.thread_, [&](message_store& store) {
        store.set_paused(runtime_->name(), std::nullopt);
        runtime_->refresh(store);
        runtime_->revived();
    });
}

}  // namespace seawall
