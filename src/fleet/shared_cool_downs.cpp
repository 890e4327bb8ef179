#include "fleet/shared_cool_downs.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <fmt/format.h>

#include <seawall/clock.hpp>

namespace seawall::fleet {
namespace {

constexpr std::chrono::milliseconds between_rounds{50};

// The key lives as long as the cool-down, so no two clocks need agree. It writes only to lengthen one.
constexpr std::string_view cool_down_source{R"lua(
local left, mine = math.max(0, redis.call('PTTL', KEYS[1])), tonumber(ARGV[1])
if mine > left then redis.call('SET', KEYS[1], '', 'PX', ARGV[1]) end
return left
)lua"};

constexpr std::size_t hosts_per_round = 1000;

// Hosts are too many to ask about each, so their cool-downs are a stream that every sidecar reads on from its own
// place. It takes and gives pairs of a host and the milliseconds left, and gives the new place first.
constexpr std::string_view host_cool_downs_source{R"lua(
local place, kept, longest, page = unpack(ARGV, 1, 4)
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
for at = 5, #ARGV, 2 do
  redis.call('XADD', KEYS[1], 'MAXLEN', '~', kept, '*', ARGV[at], string.format('%.0f', now + ARGV[at + 1]))
end
if #ARGV > 4 then redis.call('PEXPIRE', KEYS[1], longest) end
local heard = {place}
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], '(' .. place, '+', 'COUNT', page)) do
  local left = entry[2][2] - now
  heard[1] = entry[1]
  if left > 0 then heard[#heard + 1], heard[#heard + 2] = entry[2][1], left end
end
return heard
)lua"};

}  // namespace

shared_cool_downs::shared_cool_downs(const store::address& where, membership& service,
                                     const store::redis_options& options)
    : server_{where, options}, service_{service}, thread_{[this](const std::stop_token& stop) { serve(stop); }} {}

void shared_cool_downs::follow(std::vector<pipeline> dependencies, host_lists hosts) {
    const std::scoped_lock lock{mutex_};
    followed_ = std::move(dependencies);
    followed_hosts_ = std::move(hosts);
    changed_.notify_one();
}

void shared_cool_downs::serve(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    const auto has_work = [this] { return !followed_.empty() || !followed_hosts_.empty(); };
    while (changed_.wait(lock, stop, has_work) && !stop.stop_requested()) {
        const std::vector<pipeline> dependencies = followed_;
        const host_lists hosts = followed_hosts_;
        lock.unlock();
        try {
            if (!dependencies.empty()) reconcile(dependencies);
            for (const auto& [name, each] : hosts) reconcile(name, *each);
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

void shared_cool_downs::reconcile(const std::string& dependency, host_cool_downs& hosts) {
    using std::chrono::milliseconds;
    static const store::script hosts_script{std::string{host_cool_downs_source}};
    store::command asked{hosts_script,
                         1,
                         fmt::format("seawall:cool_hosts:v1:{{{}}}:{}", service_.id(), dependency),
                         hosts.heard_up_to,
                         host_cool_downs::most_hosts,
                         longest_cool_down / milliseconds{1},
                         hosts_per_round};
    const instant now = steady_time().now();
    const std::vector<host_cool_downs::entry> news = hosts.take_news(hosts_per_round);
    for (const auto& [origin, end] : news) asked.add(origin, (end - now) / milliseconds{1});
    store::reply heard;
    try {
        heard = server_.run(asked);
    } catch (const store::unavailable&) {
        for (const host_cool_downs::entry& each : news) hosts.note(each, true, now);
        throw;
    }
    hosts.heard_up_to = heard.items.at(0).text;
    for (std::size_t at = 1; at + 1 < heard.items.size(); at += 2) {
        const duration left = std::min<duration>(milliseconds{heard.items[at + 1].number}, longest_cool_down);
        hosts.note({heard.items[at].text, now + left}, false, now);
    }
}

}  // namespace seawall::fleet
