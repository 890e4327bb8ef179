#include "queue/redis/store.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "queue/redis/lanes.hpp"
#include "queue/redis/order.hpp"
#include "queue/redis/replies.hpp"
#include "queue/redis/script.hpp"
#include "queue/tokens.hpp"
#include "store/redis.hpp"

namespace seawall::queue {
namespace {

using store::command;
using store::reply;

// Nothing tells us when another sidecar has added a message.
constexpr std::chrono::milliseconds poll_period{100};
// A round trip takes no further message once it holds this much, since it is a copy of them all.
constexpr std::size_t round_trip_bytes = std::size_t{16} << 20;
constexpr std::string_view queue_key_start = "seawall:queue:{";

// Refuses a server that could forget what it has acknowledged.
void require_durability(store::connection& server) {
    const auto refuse = [](std::string_view finding) {
        throw store::misconfigured{
            fmt::format("{}, so accepted messages could be lost; to take that risk, set accept_loss", finding)};
    };
    const auto require = [&](std::string_view setting, std::string_view wanted, std::string_view also_fine = "-") {
        const reply answer = server.exchange(command{"CONFIG", "GET", setting});
        if (answer.text.starts_with("LOADING") || answer.text.starts_with("BUSY"))
            throw store::unavailable{answer.text};
        if (answer.items.size() != 2) refuse(fmt::format("CONFIG GET does not show its {}", setting));
        const std::string& value = answer.items[1].text;
        if (value == wanted || value.starts_with(also_fine)) return;
        refuse(fmt::format("its {} is \"{}\" and not \"{}\"", setting, value, wanted));
    };
    require("appendonly", "yes");
    require("appendfsync", "always");
    require("no-appendfsync-on-rewrite", "no");
    // The volatile policies evict only keys that expire, and a queue's never do.
    require("maxmemory-policy", "noeviction", "volatile-");
}

// Where there are failovers, a message that only the primary has is not yet safe.
store::replication replication_for(const store::address& where, const redis_store_options& options) {
    // It ends before the connection gives up, and before the store is taken to have stalled.
    constexpr std::chrono::seconds longest{3};
    const bool by_default = where.kind != store::server_kind::single && !options.accept_loss;
    return {options.wait_for_replicas.value_or(by_default ? 1 : 0), std::min<duration>(options.timeout / 2, longest),
            // In a failover that is ordered by hand, a sentinel may promote a replica that is behind.
            !options.wait_for_replicas && where.kind == store::server_kind::sentinel};
}

std::string name_in(const reply& key) {
    return key.text.substr(queue_key_start.size(), key.text.size() - queue_key_start.size() - 1);
}

class redis_store final : public message_store {
public:
    redis_store(const store::address& where, const redis_store_options& options, std::function<std::string()> service)
        : server_{where, {.timeout = options.timeout, .vet = options.accept_loss ? nullptr : require_durability}},
          replication_{replication_for(where, options)},
          lease_{std::chrono::ceil<std::chrono::milliseconds>(options.lease).count()},
          service_{service ? std::move(service) : [name = options.service] { return name; }} {
        // No earlier release could use a cluster.
        if (server_.is_cluster()) scan_cursor_.reset();
        try {
            server_.run(command{"PING"});
        } catch (const store::misconfigured& fault) {
            throw store_error{fault.what()};
        } catch (const store::unavailable&) {
            // It may be starting along with us.
        }
    }

    std::vector<receipt> write(std::span<const settlement> settled, std::span<const addition> added,
                               timestamp now) override {
        for (const addition& each : added) prepare_for_messages(each.queue);
        // A settlement that a failover loses only repeats a delivery.
        const store::replication wanted = added.empty() ? store::replication{} : replication_;
        std::vector<command> commands;
        commands.reserve(settled.size() + added.size());
        for (const settlement& each : settled) commands.push_back(settling(each));
        std::vector<reply> replies;
        std::size_t bytes = 0;
        for (const addition& each : added) {
            commands.push_back(adding(each, now));
            bytes += stored_size(each.content);
            if (bytes < round_trip_bytes) continue;
            run_all(std::exchange(commands, {}), replies, wanted);
            bytes = 0;
        }
        // What went through beside a failure is no harm: a settlement may be made twice, and so may a delivery.
        run_all(commands, replies, wanted);
        std::vector<receipt> receipts;
        for (reply& each : std::span{replies}.subspan(settled.size())) receipts.push_back(receipt_in(each));
        return receipts;
    }

    claim take(std::string_view queue, const claim_request& wanted, timestamp now) override {
        if (wanted.by_lane) return take_lanes(queue, wanted, now);
        reply given = run(step(queue, "take", now, wanted.count, int{wanted.alone}, claim_bytes));
        const std::int64_t delivered = given.items.at(0).number;
        claim taken{.look_again = now + poll_period};
        for (reply& each : given.items.at(1).items) {
            if (!fetch_payload(each)) continue;
            const reply& last_try = each.items.at(field::mark);
            const bool others_delivered = last_try.is != reply::kind::nothing && last_try.number < delivered;
            const timestamp began = time_in(each.items.at(field::since));
            taken.messages.push_back(
                {.content = message_in(each), .since = began, .others_delivered = others_delivered});
        }
        return taken;
    }

    upkeep_report upkeep(std::string_view queue, const upkeep_request& request, timestamp now) override {
        const std::string before = request.expire_before ? std::to_string(milliseconds_of(*request.expire_before)) : "";
        reply given = run(step(queue, "upkeep", now, before, expiry_reason, milliseconds_of(request.purge_before),
                               request.delivered_room.messages, request.delivered_room.bytes, max_batch,
                               fmt::format("{}", fmt::join(request.held, " "))));
        return {.lost = texts_in(given.items.at(0)),
                .expired = texts_in(given.items.at(1)),
                .more = given.items.at(2).number == 1};
    }

    void leave(std::string_view queue) override { run(step(queue, "leave", {})); }

    void probe(std::string_view queue) override {
        const std::string tag{server_.is_cluster() ? queue : ""};
        refusing_.insert(tag);
        const command asked = store::write_probe(tag);
        std::vector<reply> replies;
        // The wait is short while it keeps failing, since deliveries use this thread too.
        store::replication wanted = replication_;
        if (lacks_replicas_) wanted.patience /= 10;
        run_all({&asked, 1}, replies, wanted);
        refusing_.erase(tag);
    }

    bool must_wait(std::string_view queue, const ordering& order) override {
        return run(step(queue, "must_wait", {}, order.key, int{order.commutes})).number == 1;
    }
    void hurry(std::string_view queue, std::string_view key, timestamp now) override {
        run(step(queue, "hurry", now, key));
    }
    ordered_messages ordered(std::string_view queue) override {
        return static_cast<ordered_messages>(run(step(queue, "ordered", {})).number);
    }
    bool is_shared() const override { return true; }

    queue_status status(std::string_view queue, timestamp now) override {
        return status_in(run(step(queue, "status", now)).items, now);
    }

    std::optional<message> find(std::string_view queue, std::string_view wanted, bool with_content) override {
        reply found = run(step(queue, "find", {}, wanted, int{with_content}));
        return found.is == reply::kind::list && fetch_payload(found) ? std::optional{message_in(found)} : std::nullopt;
    }

    std::vector<message> list(std::string_view queue, message_state wanted, std::size_t limit,
                              std::size_t skip) override {
        reply given = run(step(queue, "list", {}, name_of(wanted), skip, skip + limit - 1));
        std::vector<message> found;
        found.reserve(given.items.size());
        for (reply& each : given.items) found.push_back(message_in(each));
        return found;
    }

    std::size_t retry(std::string_view queue, std::span<const std::string> ids, timestamp now) override {
        command all = step(queue, "retry", now);
        for (const std::string& each : ids) all.add(each);
        return run(all).number;
    }

    bool drop(std::string_view queue, std::string_view wanted) override {
        return run(step(queue, "drop", {}, wanted)).number == 1;
    }

    void set_paused(std::string_view queue, const std::optional<std::string>& why) override {
        run(why ? step(queue, "pause", {}, *why) : step(queue, "resume", {}));
    }

    std::vector<stored_queue> queues(timestamp now) override {
        look_for_unadopted();
        const reply listed = run(command{"SMEMBERS", list_key(guarded(service_))});
        std::erase_if(listed_, [&](const std::string& name) {
            return std::ranges::find(listed.items, plain_key(name), &reply::text) == listed.items.end();
        });
        // During an upgrade, a replica of an earlier release may begin to use the plain name at any time.
        for (const reply& key : listed.items) unadopted_.insert(name_in(key).append(unadopted_suffix));
        std::set<std::string> names = unadopted_;
        for (const reply& key : listed.items) names.insert(name_in(key));
        std::vector<stored_queue> found;
        for (const std::string& name : names) {
            const command asked = step(name, "status", now);
            const reply given = guarded([&] { return server_.run_all({&asked, 1}); }).front();
            // A queue that a newer release has rewritten must not hide the others.
            if (given.text.starts_with("NEWER")) continue;
            guarded([&] { server_.check(given); });
            const queue_status totals = status_in(given.items, now);
            if (totals.waiting + totals.quarantined > 0) found.push_back({name, totals, given.items.at(6).number == 1});
        }
        return found;
    }

    std::vector<whole_message> copy_out(std::string_view queue, message_state wanted, std::size_t count) override {
        reply given = run(step(queue, "copy_out", {}, name_of(wanted), count, claim_bytes));
        std::vector<whole_message> found;
        for (reply& each : given.items) {
            if (!fetch_payload(each)) continue;
            found.push_back({message_in(each),
                             time_in(each.items[field::since]),
                             {each.items[field::slot].text, each.items[field::fingerprint].text}});
        }
        return found;
    }

    void copy_in(std::string_view queue, std::span<const whole_message> moved, timestamp now) override {
        prepare_for_messages(std::string{queue});
        std::vector<command> commands;
        for (const auto& [content, since, sums] : moved) {
            commands.push_back(step(queue, "copy_in", now, content.id, name_of(content.state), milliseconds_of(since),
                                    milliseconds_of(content.due), stored_size(content), sums.slot, content.lane));
            commands.back().add("accepted", milliseconds_of(content.accepted), "tries", content.tries, "attempts",
                                content.attempts, "fingerprint", sums.fingerprint, "key", content.key, "subject",
                                content.subject, "context", content.context, "reason", content.reason, "answer",
                                content.answer, "payload", content.payload, "order_key", content.order.key, "commutes",
                                int{content.order.commutes});
        }
        std::vector<reply> replies;
        run_all(commands, replies, replication_);
    }

    void drop_all(std::string_view queue, std::span<const std::string> ids) override {
        command all = step(queue, "drop", {});
        for (const std::string& each : ids) all.add(each);
        run(all);
    }

private:
    static std::string list_key(std::string_view service) { return fmt::format("seawall:queues:{}", service); }
    static std::string plain_key(std::string_view queue) { return fmt::format("{}{}}}", queue_key_start, queue); }

    claim take_lanes(std::string_view queue, const claim_request& wanted, timestamp now) {
        reply given = run(with_lanes(step(queue, "take_lanes", now), wanted));
        if (given.is != reply::kind::list) return {.look_again = now + lane_poll_period};
        claim taken = lanes_in(given);
        for (reply& each : given.items.at(0).items) {
            if (!fetch_payload(each)) continue;
            const timestamp began = time_in(each.items.at(field::since));
            taken.messages.push_back({.content = message_in(each), .since = began});
        }
        return taken;
    }

    void prepare_for_messages(const std::string& queue) {
        // Redis 6.2 lets a script write although it has too few replicas, and WAIT only tells afterwards.
        if (lacks_replicas_ || refusing_.contains(server_.is_cluster() ? queue : "")) probe(queue);
        if (!server_.is_cluster() || listed_.contains(queue)) return;
        run(command{"SADD", list_key(guarded(service_)), plain_key(queue)});
        listed_.insert(queue);
    }

    template <class... Arguments>
    command step(std::string_view queue, std::string_view verb, timestamp now, const Arguments&... arguments) const {
        const bool unadopted = queue.ends_with(unadopted_suffix) && unadopted_.contains(std::string{queue});
        if (unadopted) queue.remove_suffix(unadopted_suffix.size());
        const std::string service = unadopted ? "@" : guarded(service_);
        const std::string plain = plain_key(queue);
        command made{script_, 3, plain, fmt::format("{}@{}", plain, service),
                     server_.is_cluster() ? plain + ":none" : list_key(service)};
        made.add(verb, consumer_, lease_, milliseconds_of(now), service, arguments...);
        return made;
    }

    // Earlier releases kept no list of queues. One pass over the keys is made, a little at a time.
    void look_for_unadopted() {
        for (int turn = 0; turn < 10 && scan_cursor_; ++turn) {
            const command scan{"SCAN", *scan_cursor_, "MATCH", fmt::format("{}*}}", queue_key_start), "COUNT", 1000};
            const reply page = guarded([&] { return server_.run_all({&scan, 1}); }).front();
            if (page.text.starts_with("NOPERM")) return scan_cursor_.reset();
            guarded([&] { server_.check(page); });
            for (const reply& key : page.items.at(1).items) {
                if (run(command{"HEXISTS", key.text, "owner"}).number == 0)
                    unadopted_.insert(name_in(key).append(unadopted_suffix));
            }
            scan_cursor_ = page.items[0].text == "0" ? std::nullopt : std::optional{page.items[0].text};
        }
    }

    // If the script left it out for its size. False if the message has gone since.
    bool fetch_payload(reply& found) {
        if (found.items.size() <= field::payload || found.items[field::payload].is != reply::kind::list) return true;
        reply& payload = found.items[field::payload];
        server_.allow_for(payload.items.at(1).number);
        payload = run(command{"HGET", payload.items[0].text, "payload"});
        return payload.is == reply::kind::text;
    }

    command adding(const addition& added, timestamp now) const {
        const new_message& content = added.content;
        const digests sums = digests_of(content);
        return step(added.queue, "add", now, added.id, milliseconds_of(std::max(now, content.not_before.value_or(now))),
                    stored_size(content), added.room.messages, added.room.bytes, sums.slot, sums.fingerprint,
                    content.key, content.subject, content.context, content.payload, content.order.key,
                    int{content.order.commutes}, content.lane);
    }

    command settling(const settlement& how) const {
        constexpr auto fates =
            std::to_array<std::string_view>({"released", "rescheduled", "delivered", "rescued", "quarantined"});
        return step(how.queue, "settle", {}, how.id, fates.at(static_cast<std::size_t>(how.what)),
                    milliseconds_of(how.due), how.tries, how.attempts, how.reason, how.answer);
    }

    template <class Work>
    static std::invoke_result_t<Work> guarded(const Work& work) {
        try {
            return work();
        } catch (const store::unavailable& fault) {
            throw store_error{fault.what()};
        }
    }

    reply run(const command& one) {
        return guarded([&] { return server_.run(one); });
    }

    void run_all(std::span<const command> commands, std::vector<reply>& replies, const store::replication& wanted) {
        if (commands.empty()) return;
        const auto replicated = [&] {
            try {
                std::vector<reply> given = server_.run_all(commands, wanted);
                if (wanted.replicas > 0) lacks_replicas_ = false;
                return given;
            } catch (const store::unreplicated&) {
                lacks_replicas_ = true;
                throw;
            }
        };
        for (reply& each : guarded(replicated)) {
            guarded([&] { server_.check(each); });
            replies.push_back(std::move(each));
        }
    }

    const store::script script_{
        std::string{redis_script_start}.append(redis_order_script).append(redis_lanes_script).append(redis_script_end)};
    const std::string consumer_ = make_idempotency_key();
    store::redis server_;
    const store::replication replication_;
    std::int64_t lease_;
    std::function<std::string()> service_;
    std::optional<std::string> scan_cursor_ = "0";  // none once the pass is over
    std::set<std::string> unadopted_;
    std::set<std::string> listed_;    // in a cluster: the queues that are known to be in the service's list
    std::set<std::string> refusing_;  // the slot tags whose last probe failed
    bool lacks_replicas_ = false;     // at the last wait
};

}  // namespace

std::unique_ptr<message_store> open_redis_store(const store::address& where, const redis_store_options& options,
                                                std::function<std::string()> service) {
    return std::make_unique<redis_store>(where, options, std::move(service));
}

}  // namespace seawall::queue
