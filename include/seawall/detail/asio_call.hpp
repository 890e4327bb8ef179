// The driver behind `async_call` and `async_try_call`. Not part of the API.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <utility>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/cancellation_signal.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/system/system_error.hpp>

#include <seawall/detail/attempt_executor.hpp>
#include <seawall/detail/overlapping_call.hpp>

namespace seawall::detail {

// It and its attempts run on one strand. Only Asio's pending handlers own it, so it goes when its context does.
class asio_call : public overlapping_call, public std::enable_shared_from_this<asio_call> {
public:
    asio_call(pipeline guards, const call_options& call, const boost::asio::any_io_executor& caller)
        : overlapping_call{std::move(guards), call, attempt_executor::attempt_of(caller)},
          // An attempt must begin inside `launch`: co_spawn throws if it is cancelled before it has begun.
          strand_{boost::asio::make_strand(boost::asio::prefer(caller, boost::asio::execution::blocking.possibly))},
          timer_{strand_} {}

    ~asio_call() override {
        clear_alarm();
        const std::scoped_lock lock{bell_->mutex};
        bell_->strand = nullptr;
    }

    void begin(boost::asio::cancellation_slot slot) {
        bell_->strand = strand_;
        bell_->call = weak_from_this();
        listen([bell = bell_] { bell->ring(); });
        if (slot.is_connected()) {
            slot.assign([call = weak_from_this()](boost::asio::cancellation_type kind) {
                // The weaker kinds promise that nothing took effect, which nobody can say of a request in flight.
                if (!(kind & boost::asio::cancellation_type::terminal)) return;
                if (const auto self = call.lock()) self->cancel();
            });
        }
        boost::asio::post(strand_, [self = shared_from_this()] { self->resume(); });
    }

protected:
    template <class Returned>
    struct cancellable_run : run_returning<Returned> {
        boost::asio::cancellation_signal signal;
    };

    void spawn(const std::shared_ptr<run>& attempt, boost::asio::awaitable<void> body,
               boost::asio::cancellation_slot slot) {
        auto on_end = [self = shared_from_this(), attempt](const std::exception_ptr&) {
            self->finish(*attempt, self->guards().clock().now());
            self->resume();
        };
        boost::asio::co_spawn(boost::asio::any_io_executor{attempt_executor{strand_, attempt->shared}}, std::move(body),
                              boost::asio::bind_cancellation_slot(slot, std::move(on_end)));
    }

private:
    // Wakers ring from any thread, even while the call's context is being destroyed.
    struct doorbell {
        void ring() {
            const std::scoped_lock lock{mutex};
            if (!strand) return;
            boost::asio::post(strand, [weak = call] {
                if (const auto self = weak.lock()) self->resume();
            });
        }

        std::mutex mutex;
        boost::asio::any_io_executor strand;
        std::weak_ptr<asio_call> call;
    };

    virtual void complete() = 0;

    void resume() {
        // An attempt may end inside the `advance` that cancels it. That `advance` sees it.
        if (completed_ || std::exchange(advancing_, true)) return;
        const std::optional<instant> until = advance();
        advancing_ = false;
        if (until) return wait_until(*until);
        clear_alarm();
        timer_.cancel();
        // They may refer to the caller's frame.
        if (attempts_running()) return;
        completed_ = true;
        complete();
    }

    void wait_until(instant until) {
        time_source& clock = guards().clock();
        if (&clock != &steady_time()) {
            clear_alarm();
            alarm_ = clock.set_alarm(until, [bell = bell_] { bell->ring(); });
            // The timer then only keeps the call, and its context, alive.
            until = never;
        }
        if (std::exchange(timer_set_for_, until) == until) return;
        timer_.expires_at(until);
        timer_.async_wait([self = shared_from_this()](boost::system::error_code superseded) {
            if (superseded) return;
            self->timer_set_for_.reset();
            self->resume();
        });
    }

    void clear_alarm() {
        if (alarm_) guards().clock().cancel_alarm(*std::exchange(alarm_, std::nullopt));
    }

    boost::asio::any_io_executor strand_;
    boost::asio::steady_timer timer_;
    std::optional<instant> timer_set_for_;
    std::optional<time_source::alarm_id> alarm_;
    std::shared_ptr<doorbell> bell_ = std::make_shared<doorbell>();
    bool advancing_ = false;
    bool completed_ = false;
};

template <class Operation>
    requires boost::asio::is_deferred<Operation>::value
inline constexpr bool is_deferred_operation<Operation> = true;

template <class Value>
boost::asio::awaitable<Value> as_awaitable(boost::asio::awaitable<Value> coroutine) {
    return coroutine;
}

template <class Deferred>
auto as_awaitable(Deferred operation) -> decltype(std::move(operation)(boost::asio::use_awaitable)) {
    return std::move(operation)(boost::asio::use_awaitable);
}

template <class Function>
using awaited_from = typename decltype(as_awaitable(std::declval<returned_by<Function>>()))::value_type;

// `Ending` makes the handler's arguments from the call.
template <class Ending, class Function, class Classifier, class Handler>
class asio_call_of final : public asio_call {
    using returned = awaited_from<Function>;
    using typed_run = cancellable_run<returned>;

public:
    asio_call_of(pipeline guards, const call_options& call, Function function, Classifier classifier, Handler handler)
        : asio_call{std::move(guards), call, boost::asio::get_associated_executor(handler)},
          function_{std::move(function)},
          classifier_{std::move(classifier)},
          handler_{std::move(handler)} {
        expect<returned, Classifier>();
    }

private:
    std::shared_ptr<run> make_run() override { return std::make_shared<typed_run>(); }

    void launch(const std::shared_ptr<run>& untyped) override {
        auto attempt = std::static_pointer_cast<typed_run>(untyped);
        spawn(attempt, perform(std::static_pointer_cast<asio_call_of>(shared_from_this()), attempt),
              attempt->signal.slot());
    }

    void interrupt(run& attempt) override {
        static_cast<typed_run&>(attempt).signal.emit(boost::asio::cancellation_type::terminal);
    }

    static boost::asio::awaitable<void> perform(std::shared_ptr<asio_call_of> self,
                                                std::shared_ptr<typed_run> attempt) {
        try {
            auto work = as_awaitable(invoke_attempt(self->function_, *attempt->context));
            if constexpr (std::is_void_v<returned>) {
                co_await std::move(work);
                attempt->returned.emplace();
            } else {
                attempt->returned.emplace(co_await std::move(work));
            }
            attempt->how = judge_returned(*attempt->returned, self->classifier_, *attempt->context, attempt->spoil,
                                          attempt->voting);
        } catch (...) {
            attempt->caught([&](std::exception& error) { return self->classify_error(error, *attempt); });
        }
    }

    // Asio throws Boost's system_error, which is not the standard one.
    outcome classify_error(std::exception& error, run& attempt) {
        if (const auto* system = dynamic_cast<const boost::system::system_error*>(&error)) {
            attempt.error = system->code();
        }
        const bool users_own =
            classifies<Classifier, std::exception> || judging::takes_thrown(judging::classifier_of(*attempt.context));
        if (attempt.error && !users_own) return classify(attempt.error);
        return classify_thrown(error, classifier_, *attempt.context);
    }

    void complete() override {
        auto last = take_returned<returned>();
        const auto executor = boost::asio::get_associated_executor(handler_);
        boost::asio::post(executor, [handler = std::move(handler_), arguments = Ending::make(*this, last)]() mutable {
            boost::asio::get_associated_cancellation_slot(handler).clear();
            std::apply(std::move(handler), std::move(arguments));
        });
    }

    Function function_;
    Classifier classifier_;
    Handler handler_;
};

}  // namespace seawall::detail
