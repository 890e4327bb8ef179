#include "overload/model.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>

#include <seawall/execution.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/random.hpp>

namespace seawall::overload_model {
namespace {

double draw_work(spread shape, random_source& random) {
    switch (shape) {
        case spread::constant: return 1;
        case spread::exponential: return random.exponential(1);
        case spread::lognormal: return std::exp(random.normal(-0.5, 1));
        case spread::mostly_quick: return random.chance(0.2) ? 4.2 : 0.2;
        case spread::mostly_slow: return random.chance(0.1) ? 0.1 : 1.1;
        case spread::stalling: return random.chance(0.02) ? 50 : 0.75 + random.unit() / 2;
    }
    return 1;
}

class world {
public:
    explicit world(const scenario& given)
        : given_{given}, random_{given.seed}, guards_{"model", given.options, {.seed = given.seed}} {}

    std::vector<tally> run() {
        std::vector<tally> tallies(given_.phases.size());
        instant begins = now_;
        for (std::size_t i = 0; i < tallies.size(); ++i) {
            const phase& next = given_.phases[i];
            const instant ends = begins + span(next.lasts);
            const instant settled = begins + span(given_.settling * next.slowness);
            tallies[i].capacity = (next.lasts / next.slowness - given_.settling) * next.workers;
            run_until(begins);
            phase_ = next;
            serve();
            while (next.offered > 0 && (begins += span(random_.exponential(1 / next.offered))) < ends) {
                run_until(begins);
                arrive(now_ >= settled ? tallies[i] : uncounted_);
            }
            begins = ends;
        }
        run_until(never);
        return tallies;
    }

private:
    struct caller final : waker_source, std::enable_shared_from_this<caller> {
        caller(world& home, tally& counts) : around{home}, counted_in{counts}, arrived{home.now_} {}

        waker make_waker() override {
            return [&home = around, self = weak_from_this()] {
                home.ask_at(home.now_ + home.span(home.given_.wake_delay), self);
            };
        }

        world& around;
        tally& counted_in;
        instant arrived;
        bool critical = false;
        std::optional<execution> call;  // until it is over
    };
    struct job {
        std::shared_ptr<caller> from;
        attempt_id attempt;
    };

    [[nodiscard]] duration span(double service_times) const {
        return std::chrono::duration_cast<duration>(given_.service_time * service_times);
    }

    void run_until(instant end) {
        while (!agenda_.empty() && agenda_.begin()->first <= end) {
            const auto due = agenda_.extract(agenda_.begin());
            now_ = due.key();
            due.mapped()();
        }
        now_ = end;
    }

    void ask_at(instant when, const std::weak_ptr<caller>& who) {
        agenda_.emplace(when, [this, who] {
            if (const auto still_here = who.lock()) drive(still_here);
        });
    }

    void arrive(tally& counts) {
        const auto who = std::make_shared<caller>(*this, counts);
        who->critical = random_.chance(given_.critical_share);
        ++counts.offered;
        counts.critical += who->critical ? 1 : 0;
        const priority rank = who->critical ? priority::critical : priority::normal;
        who->call.emplace(guards_, call_options{.idempotent = true, .priority = rank}, now_, *who);
        agenda_.emplace(now_ + span(given_.patience * phase_.slowness), [this, who] {
            if (who->call) who->call->cancel(now_);
            drive(who);
        });
        drive(who);
    }

    void drive(const std::shared_ptr<caller>& who) {
        tally& counts = who->counted_in;
        while (who->call) {
            const step next = who->call->next(now_);
            switch (next.what) {
                case step::action::start: send({who, next.attempt}); break;
                case step::action::abort: who->call->closed(next.attempt, {}, now_); break;
                case step::action::wait: return ask_at(next.until, who);
                case step::action::deliver:
                    counts.latencies.push_back((now_ - who->arrived) / (1.0 * given_.service_time));
                    counts.critical_answered += who->critical ? 1 : 0;
                    return who->call.reset();
                case step::action::fail:
                    counts.refused += next.reason == reason::cancelled ? 0 : 1;
                    return who->call.reset();
            }
        }
    }

    void send(const job& work) {
        ++work.from->counted_in.sent;
        if (given_.backlog && busy_ + std::ssize(queue_) >= phase_.workers + *given_.backlog) {
            ++work.from->counted_in.turned_away;
            agenda_.emplace(now_ + span(0.01), [this, work] {
                reply(work, {.verdict = verdict::failure, .retry = true, .overloaded = true});
            });
            return;
        }
        queue_.push_back(work);
        serve();
    }

    void serve() {
        for (; busy_ < phase_.workers && !queue_.empty(); queue_.pop_front()) {
            ++busy_;
            const duration takes = span(draw_work(given_.spread, random_) * phase_.slowness);
            agenda_.emplace(now_ + takes, [this, work = queue_.front()] {
                --busy_;
                serve();
                const bool fails = given_.error_share > 0 && random_.chance(given_.error_share);
                reply(work, {.verdict = fails ? verdict::failure : verdict::success});
            });
        }
    }

    void reply(const job& work, const outcome& how) {
        if (work.from->call) work.from->call->closed(work.attempt, how, now_);
        drive(work.from);
    }

    const scenario& given_;
    random_source random_;
    pipeline guards_;
    instant now_{};
    phase phase_;
    tally uncounted_;
    std::multimap<instant, std::function<void()>> agenda_;
    std::deque<job> queue_;
    int busy_ = 0;
};

}  // namespace

double tally::mean_latency() const {
    return std::reduce(latencies.begin(), latencies.end()) / static_cast<double>(latencies.size());
}

double tally::latency_percentile(double share) const {
    std::vector<double> sorted = latencies;
    std::ranges::sort(sorted);
    return sorted.at(static_cast<std::size_t>(share * static_cast<double>(sorted.size())));
}

std::vector<tally> run(const scenario& given) {
    return world{given}.run();
}

}  // namespace seawall::overload_model
