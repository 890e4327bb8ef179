// A registry as a member of its service, from the parts that the sidecar uses.
#include <algorithm>
#include <stdexcept>
#include <thread>
#include <utility>

#include <seawall/redis.hpp>

#include "fleet/forced_breakers.hpp"
#include "fleet/quota_link.hpp"
#include "fleet/service_identity.hpp"
#include "fleet/shared_cool_downs.hpp"
#include "fleet/shared_request.hpp"
#include "fleet/shared_turns.hpp"
#include "registry/store_driver.hpp"

namespace seawall {
namespace {

using health_listener = std::function<void(const std::string&)>;

// Guards and pipelines share it, since they may outlive their registry.
struct service_link {
    service_link(const config::policy& policy, health_listener on_change)
        : service{fleet::join_service(policy)},
          quotas{fleet::store_address(policy.store), *service, policy.store.timeout,
                 fleet::outlasting(policy.store.timeout), std::move(on_change)} {}

    // A waker may hold its last owner, and a thread cannot wait for its own end.
    static void destroy(service_link* link) {
        if (!link->quotas.is_own_thread()) return delete link;
        std::thread{[link] { delete link; }}.detach();
    }

    const std::unique_ptr<fleet::membership> service;
    fleet::quota_link quotas;
};

class redis_question final : public quota_store::question {
public:
    redis_question(fleet::quota_link& link, std::span<const charge> charges, std::vector<fleet::named_limit> limits,
                   instant now, waker_source& wakers, instant deadline)
        : limits_{std::move(limits)}, request_{link, {charges, limits_}, now, wakers, deadline} {}

    void only_observe() override { request_.only_observe(); }
    quota poll(instant now) override { return request_.poll(now); }

private:
    const std::vector<fleet::named_limit> limits_;
    fleet::shared_request request_;
};

class redis_limits final : public quota_store {
public:
    redis_limits(std::shared_ptr<service_link> link, std::vector<detail::live_limit> limits)
        : link_{std::move(link)}, limits_{std::move(limits)} {}

    std::unique_ptr<question> ask(std::span<const charge> charges, instant now, waker_source& wakers,
                                  instant deadline) override {
        std::vector<fleet::named_limit> named;
        named.reserve(charges.size());
        for (const charge& each : charges) {
            const auto is_charged = [&](const detail::live_limit& limit) {
                return limit.limiter.get() == each.limiter;
            };
            const config::limit& settings = std::ranges::find_if(limits_, is_charged)->settings;
            named.push_back({settings.name, &settings.options});
        }
        return std::make_unique<redis_question>(link_->quotas, charges, std::move(named), now, wakers, deadline);
    }

private:
    const std::shared_ptr<service_link> link_;
    const std::vector<detail::live_limit> limits_;
};

struct linked_turns {
    linked_turns(std::shared_ptr<service_link> given, std::string name)
        : link{std::move(given)}, turns{link->quotas, std::move(name)} {}

    const std::shared_ptr<service_link> link;
    fleet::shared_turns turns;
};

// A pipeline is named DEPENDENCY or DEPENDENCY/KEY. The key may be a credential, so Redis gets only its digest.
std::string stored_name_of(const pipeline& guards) {
    const std::string& name = guards.name();
    const std::size_t slash = name.find('/');
    return slash == std::string::npos ? name : name.substr(0, slash + 1) + fleet::short_digest(name.substr(slash + 1));
}

class redis_session final : public detail::store_session {
public:
    redis_session(const config::policy& policy, health_listener on_change)
        : first_{policy},
          link_{new service_link{policy, std::move(on_change)}, service_link::destroy},
          cool_downs_{fleet::store_address(policy.store), *link_->service, fleet::outlasting(policy.store.timeout)},
          // With no breakers to share, it only keeps the service's entry in Redis.
          upkeep_{fleet::share_forced_breakers(fleet::store_address(policy.store), *link_->service,
                                               [] { return std::vector<pipeline>{}; })} {}

    void update(const config::policy& next, const std::string& source) override {
        if (const auto key = fleet::moved_service(first_, next))
            throw std::runtime_error{source + ": " + *key + " cannot change without a restart"};
        link_->service->update(fleet::profile_of(next));
    }

    std::shared_ptr<quota_store> share_limits(std::vector<detail::live_limit> limits) override {
        return std::make_shared<redis_limits>(link_, std::move(limits));
    }

    void share_rate(const pipeline& guards, const pipeline_options& options) override {
        if (options.rate.count <= 0) return;
        const auto made = std::make_shared<linked_turns>(link_, stored_name_of(guards));
        guards.share_pace({made, &made->turns});
    }

    void share_cool_downs(std::vector<pipeline> dependencies) override {
        std::erase_if(dependencies, [](const pipeline& each) { return each.options().cool_down != on; });
        cool_downs_.follow(std::move(dependencies), {});
    }

private:
    const config::policy first_;
    const std::shared_ptr<service_link> link_;
    fleet::shared_cool_downs cool_downs_;
    std::jthread upkeep_;
};

class redis_driver final : public detail::store_driver {
public:
    explicit redis_driver(health_listener on_change) : on_change_{std::move(on_change)} {}

    std::unique_ptr<detail::store_session> join(const config::policy& policy,
                                                const environment& around) const override {
        if (around.clock != nullptr && around.clock != &steady_time())
            throw invalid_options{{"store", "runs in real time, so it cannot go with another clock"}};
        // Without a name, a service is known by its file.
        if (policy.service.file.empty() && fleet::written_service_name(policy).empty())
            throw std::runtime_error{"a policy from text needs `service: {name: NAME}` to use its `store`"};
        return std::make_unique<redis_session>(policy, on_change_);
    }

private:
    const health_listener on_change_;
};

}  // namespace

std::shared_ptr<const detail::store_driver> redis_store(std::function<void(const std::string& fault)> on_change) {
    return std::make_shared<redis_driver>(std::move(on_change));
}

}  // namespace seawall
