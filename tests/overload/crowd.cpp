#include "overload/crowd.hpp"

#include <algorithm>
#include <cmath>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <optional>
#include <string>

#include <seawall/execution.hpp>
#include <seawall/pipeline.hpp>
#include <seawall/random.hpp>

#include "core/seconds.hpp"

namespace seawall::crowd_model {
namespace {

using detail::from_seconds;
using detail::in_seconds;

class site {
public:
    explicit site(const crowd& given)
        : given_{given},
          random_{given.seed},
          guards_{"site", {}, {.seed = given.seed}},
          tallies_(given.streams.size()) {}

    std::vector<tally> play() {
        for (std::size_t index = 0; index < given_.streams.size(); ++index)
            after(given_.streams[index].begins, [this, index] { begin_stream(index); });
        while (!agenda_.empty() && agenda_.begin()->first < instant{from_seconds(given_.length)}) {
            const auto due = agenda_.extract(agenda_.begin());
            now_ = due.key();
            due.mapped()();
        }
        over_ = true;
        return tallies_;
    }

private:
    struct visit {
        std::size_t stream = 0;
        int number = 0;
        bool counts = false;
        int reloads_left = 0;
        std::size_t page = 0;
        int open = 0;
        int counted_answers = 0;
        bool failed = false;
        bool refused = false;
    };
    struct request final : waker_source, std::enable_shared_from_this<request> {
        request(site& home, std::shared_ptr<visit> whose) : around{home}, of{std::move(whose)}, began{home.now_} {}
        waker make_waker() override {
            return [&home = around, self = weak_from_this()] { home.look_at(home.now_, self); };
        }

        site& around;
        std::shared_ptr<visit> of;
        instant began;
        std::optional<execution> call;  // until it is over
    };
    struct job {
        std::shared_ptr<request> from;
        attempt_id attempt;
    };

    [[nodiscard]] double seconds() const { return in_seconds(now_.time_since_epoch()); }
    [[nodiscard]] bool is_counted() const {
        return seconds() >= given_.counted_from && seconds() < given_.counted_until;
    }
    [[nodiscard]] double one_answer() const {
        return 1 / (given_.capacity() * (given_.counted_until - given_.counted_from));
    }
    void after(double delay, std::function<void()> what) {
        agenda_.emplace(now_ + from_seconds(delay), std::move(what));
    }

    void look_at(instant when, const std::weak_ptr<request>& which) {
        // Calls that are dropped with the agenda still wake others.
        if (over_) return;
        agenda_.emplace(when, [this, which] {
            if (const auto still_here = which.lock()) drive(still_here);
        });
    }

    void begin_stream(std::size_t index) {
        const stream& shape = given_.streams[index];
        const double pages_a_second =
            shape.load * given_.capacity() / std::reduce(shape.pages.begin(), shape.pages.end());
        if (!shape.endless) return keep_arriving(index, pages_a_second);
        for (int left = static_cast<int>(pages_a_second * shape.think); left > 0; --left)
            after(random_.unit() * shape.think, [this, index] { arrive(index); });
    }

    void keep_arriving(std::size_t index, double rate) {
        after(random_.exponential(1 / rate), [this, index, rate] {
            if (seconds() >= given_.streams[index].ends) return;
            arrive(index);
            keep_arriving(index, rate);
        });
    }

    void arrive(std::size_t index) {
        tallies_[index].visits += is_counted() ? 1 : 0;
        open_page(std::make_shared<visit>(visit{index, ++visits_, is_counted(), given_.streams[index].reloads}));
    }

    static std::string cookie_of(const visit& who, cookies sort) {
        if (sort == cookies::none || (sort == cookies::after_first_answer && who.page == 0)) return {};
        return std::to_string(who.number);
    }

    void open_page(const std::shared_ptr<visit>& who) {
        const stream& shape = given_.streams[who->stream];
        const std::string address = std::to_string(who->stream) + '.' +
                                    std::to_string(shape.addresses > 0 ? who->number % shape.addresses : who->number);
        who->failed = who->refused = false;
        who->open = shape.pages[who->page % shape.pages.size()];
        for (int left = who->open; left > 0; --left) {
            const std::string cookie = cookie_of(*who, shape.cookies);
            const auto sent = std::make_shared<request>(*this, who);
            sent->call.emplace(
                guards_,
                call_options{.idempotent = true, .priority = shape.priority, .caller = address, .credential = cookie},
                now_, *sent);
            after(given_.patience, [this, sent] {
                if (sent->call) sent->call->cancel(now_);
                drive(sent);
            });
            drive(sent);
        }
    }

    void end_request(request& which, std::optional<reason> failure) {
        which.call.reset();
        visit& who = *which.of;
        tally& counts = tallies_[who.stream];
        who.failed |= failure.has_value();
        if (!failure && is_counted()) {
            ++who.counted_answers;
            counts.answered += one_answer();
        }
        if (failure == reason::overloaded && who.page == 0 && who.counts) {
            who.refused = true;
            counts.longest_refusal = std::max(counts.longest_refusal, in_seconds(now_ - which.began));
        }
        if (--who.open == 0) end_page(which.of);
    }

    void end_page(const std::shared_ptr<visit>& who) {
        const stream& shape = given_.streams[who->stream];
        tally& counts = tallies_[who->stream];
        const int counted = who->counts ? 1 : 0;
        if (who->failed && !shape.endless) {
            if (who->page > 0) return;
            if (who->reloads_left-- > 0) return after(2 + 3 * random_.unit(), [this, who] { open_page(who); });
            counts.refused += who->refused ? counted : 0;
            return;
        }
        counts.let_in += who->page == 0 ? counted : 0;
        if (++who->page < shape.pages.size() || shape.endless)
            return after(shape.think * (0.5 + random_.unit()), [this, who] { open_page(who); });
        counts.finished += counted;
        counts.useful += who->counted_answers * one_answer();
    }

    void drive(const std::shared_ptr<request>& which) {
        while (which->call) {
            const step next = which->call->next(now_);
            switch (next.what) {
                case step::action::start:
                    queue_.push_back({which, next.attempt});
                    serve();
                    break;
                case step::action::abort: which->call->closed(next.attempt, {}, now_); break;
                case step::action::wait:
                    if (next.until < which->began + from_seconds(given_.patience)) look_at(next.until, which);
                    return;
                case step::action::deliver: return end_request(*which, std::nullopt);
                case step::action::fail: return end_request(*which, next.reason);
            }
        }
    }

    void serve() {
        for (; busy_ < given_.workers && !queue_.empty(); queue_.pop_front()) {
            ++busy_;
            const double spread = std::exp(random_.normal(-given_.sigma * given_.sigma / 2, given_.sigma));
            after(given_.service_time * spread, [this, work = queue_.front()] {
                --busy_;
                serve();
                if (work.from->call) work.from->call->closed(work.attempt, {}, now_);
                drive(work.from);
            });
        }
    }

    const crowd& given_;
    random_source random_;
    pipeline guards_;
    std::vector<tally> tallies_;
    instant now_{};
    bool over_ = false;
    std::multimap<instant, std::function<void()>> agenda_;
    std::deque<job> queue_;
    int busy_ = 0;
    int visits_ = 0;
};

}  // namespace

std::vector<tally> play(const crowd& given) {
    return site{given}.play();
}

}  // namespace seawall::crowd_model
