#include "fleet/shared_cool_downs.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

namespace seawall::fleet {
namespace {

constexpr std::chrono::milliseconds between_rounds{50};

// The key lives as long as the cool-down, so no two clocks need agree. It writes only to lengthen one.
constexpr std::string_view cool_down_source{R"lua(
local left, mine = math.max(0, redis.call('PTTL', KEYS[1])), tonumber(ARGV[1])
if mine > left then redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end
return left
)lua"};

}  // namespace

shared_cool_downs::shared_cool_downs(const store::address& where, membership& service,
                                     const store::redis_options& options)
    : server_{where, options}, service_{service}, thread_{[this](const std::stop_token& stop) { serve(stop); }} {}

void shared_cool_downs::follow(std::vector<pipeline> dependencies) {
    const std::scoped_lock lock{mutex_};
    followed_ = std::move(dependencies);
    changed_.notify_one();
}

void shared_cool_downs::serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    while (changed_.wait(lock, stop, [this] { return !followed_.empty(); }) && !stop.stop_requested()) {
        const std::vector<pipeline> dependencies = followed_;
        lock.unlock();
        try {
            reconcile(dependencies);
        } catch (const store::unavailable&) {
            // The next round tries again.
        }
        lock.lock();
        changed_.wait_for(lock, stop, between_rounds, [] { return false; });
    }
}

void shared_cool_downs::reconcile(const std::vector<pipeline>& dependencies) {
    static const store::script cool_down_script{std::string{cool_down_source}};
    const std::string& service = service_.id();
    const instant now = dependencies.front().clock().now();
    std::map<std::string, instant> ends;
    std::vector<store::command> commands;
    commands.reserve(dependencies.size());
    for (const pipeline& each : dependencies) {
        const instant end = ends[each.name()] = each.cool_down_end();
        // What was heard is never told back, or each round trip would lengthen it.
        const bool is_news = end > std::max(now, agreed_[each.name()]);
        commands.emplace_back(cool_down_script, 1, fmt::format("seawall:cool:v1:{{{}}}:{}", service, each.name()),
                              is_news ? (end - now) / std::chrono::milliseconds{1} : 0);
    }
    const std::vector<store::reply> replies = server_.run_all(commands);
    for (const store::reply& each : replies) server_.check(each);
    for (std::size_t i = 0; i < dependencies.size(); ++i) {
        const instant heard = now + std::min<duration>(std::chrono::milliseconds{replies[i].number}, longest_cool_down);
        dependencies[i].cool_down_until(heard);
        instant& end = ends[dependencies[i].name()];
        end = std::max(end, heard);
    }
    agreed_ = std::move(ends);
}

}  // namespace seawall::fleet
