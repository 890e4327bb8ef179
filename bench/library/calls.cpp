// What the guards add to a call, in reads of the steady clock measured in the same run.
#include <cstdio>
#include <map>
#include <optional>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <benchmark/benchmark.h>

#include <seawall/async.hpp>
#include <seawall/seawall.hpp>

#include "measure.hpp"

namespace {

using namespace std::chrono_literals;

// The rate is far above what a loop reaches, so every call is counted against it and none waits.
const seawall::pipeline_options all_guards{.timeout = {.attempt = 2s, .total = 10s},
                                           .retry = {.attempts = 3},
                                           .breaker = {.failure_rate = 0.5},
                                           .bulkhead = {.concurrent = 100},
                                           .rate = {1'000'000'000, 1s}};

void clock_read(benchmark::State& state) {
    measure(state, [] { return std::chrono::steady_clock::now(); });
}

void call(benchmark::State& state) {
    static const seawall::pipeline bank{"bank", all_guards};
    measure(state, [] { return bank.call(seawall::idempotent, [] { return 1; }); });
}

void call_with_defaults(benchmark::State& state) {
    static const seawall::pipeline bank{"bank"};
    measure(state, [] { return bank.call(seawall::idempotent, [] { return 1; }); });
}

void call_with_kind(benchmark::State& state) {
    const seawall::pipeline bank{"bank"};
    measure(state, [&] { return bank.call({.idempotent = true, .kind = "balance"}, [] { return 1; }); });
}

void call_with_stop_token(benchmark::State& state) {
    const seawall::pipeline bank{"bank", all_guards};
    measure(state, [&] {
        return bank.call(seawall::idempotent, [](seawall::attempt& a) { return a.stop_token().stop_requested(); });
    });
}

void refusal(benchmark::State& state) {
    const seawall::pipeline bank{"bank", {.breaker = {.failures = 1, .open_for = 1h}}};
    (void)bank.try_call([] { return std::make_error_code(std::errc::io_error); });
    measure(state, [&] { return bank.try_call(seawall::idempotent, [] { return 1; }).has_value(); });
}

// On a loop that is only a list of tasks. With `later`, `done` is called after the function has returned, as a real
// client calls it: the call then sets a timer and takes a second turn.
void call_on_loop(benchmark::State& state, bool later) {
    std::vector<seawall::event_loop::task> posted;
    const auto post = [&](seawall::event_loop::task work) { posted.push_back(std::move(work)); };
    const seawall::async_pipeline bank{seawall::pipeline{"bank"}, {.post = post}};
    std::optional<seawall::completion<int>> pending;
    const auto function = [&](seawall::attempt&, seawall::completion<int> done) {
        if (!later) return done(1);
        pending = std::move(done);
    };
    measure(state, [&] {
        int answer = 0;
        bank.start<int>(seawall::idempotent, function, [&](const seawall::result<int>& ended) { answer = *ended; });
        while (!posted.empty()) {
            const seawall::event_loop::task work = std::move(posted.back());
            posted.pop_back();
            work();
            if (pending) (*std::exchange(pending, std::nullopt))(1);
        }
        return answer;
    });
}

void async_call(benchmark::State& state) {
    call_on_loop(state, true);
}

void async_call_done_inline(benchmark::State& state) {
    call_on_loop(state, false);
}

BENCHMARK(async_call);
BENCHMARK(async_call_done_inline);
BENCHMARK(clock_read);
BENCHMARK(call);
BENCHMARK(call)->Threads(2);
BENCHMARK(call_with_defaults);
BENCHMARK(call_with_defaults)->Threads(2);
BENCHMARK(call_with_kind);
BENCHMARK(call_with_stop_token);
BENCHMARK(refusal);

class ratio_reporter final : public benchmark::BenchmarkReporter {
public:
    bool ReportContext(const Context& /*context*/) override { return true; }

    void ReportRuns(const std::vector<Run>& runs) override {
        for (const Run& run : runs) {
            if (run.aggregate_name != "median") continue;
            medians_[run.run_name.str()] = {run.GetAdjustedCPUTime(), run.counters.at("allocations").value};
        }
    }

    void Finalize() override {
        const double clock_read = medians_["clock_read"].nanoseconds;
        std::printf("%-24s%10s%14s%14s\n", "", "CPU ns", "clock reads", "allocations");
        for (const auto& [name, cost] : medians_) {
            std::printf("%-24s%10.1f%14.2f%14.2f\n", name.c_str(), cost.nanoseconds, cost.nanoseconds / clock_read,
                        cost.allocations);
        }
    }

private:
    struct cost_per_call {
        double nanoseconds = 0;
        double allocations = 0;
    };
    std::map<std::string, cost_per_call> medians_;
};

}  // namespace

int main(int argc, char** argv) {
    // glibc skips locked instructions until a process has had a second thread. Real services have.
    std::thread{[] {}}.join();

    std::vector<std::string> defaults{"--benchmark_repetitions=15", "--benchmark_min_time=0.05",
                                      "--benchmark_enable_random_interleaving=true"};
    std::vector<char*> arguments{argv, argv + argc};
    for (std::string& flag : defaults) arguments.insert(arguments.begin() + 1, flag.data());
    auto count = static_cast<int>(arguments.size());
    benchmark::Initialize(&count, arguments.data());
    ratio_reporter reporter;
    benchmark::RunSpecifiedBenchmarks(&reporter);
}
