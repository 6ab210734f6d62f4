// Small programs that each show one cost of the machine. On a real one they give the figures of
// simulator/costs.hpp, and on the simulated one they show that those are charged as stated.

#include <array>
#include <chrono>
#include <utility>

#include "platform/atomic.hpp"
#include "platform/probe.hpp"
#include "scaling/workloads.hpp"

namespace tollgate::scaling {
namespace {

using namespace std::chrono_literals;

template <class T>
struct alignas(2 * detail::cache_line) own_line : platform::atomic<T> {};

/// Every core repeats `step`.
void on_each_core(const trial& given, std::int64_t usual, std::invocable auto step) {
    const std::int64_t steps = std::max<std::int64_t>(1, scaled(usual, given) / given.cores);
    measure_threads(given.cores, [steps, step](int) {
        for (std::int64_t i = 0; i < steps; ++i) step();
        return steps;
    });
}

template <int Gap>
void shared_counter(const trial& given) {
    own_line<std::int64_t> count;
    on_each_core(given, 200'000, [&count] {
        count.fetch_add(1, platform::order::relaxed);
        if (Gap > 0) machine::compute(Gap * 1ns);
    });
}

void test_and_set_lock(const trial& given) {
    own_line<bool> held;
    on_each_core(given, 20'000, [&held] {
        while (held.exchange(true, platform::order::acquire)) platform::pause();
        machine::compute(100ns);
        held.store(false, platform::order::release);
        machine::compute(400ns);
    });
}

void pauses(const trial& given) {
    on_each_core(given, 200'000, [] { platform::pause(); });
}

void clock_reads(const trial& given) {
    on_each_core(given, 200'000, [] { static_cast<void>(platform::now()); });
}

void yields(const trial& given) {
    on_each_core(given, 20'000, [] { platform::yield(); });
}

void empty_wakes(const trial& given) {
    const own_line<std::uint32_t> word;
    on_each_core(given, 20'000, [&word] { platform::futex_wake(&word); });
}

void cpu_clock_reads(const trial& given) {
    platform::probe self;
    self.attach();
    on_each_core(given, 20'000, [&self] { static_cast<void>(self.cpu_time()); });
}

void state_reads(const trial& given) {
    platform::probe self;
    self.attach();
    on_each_core(given, 2000, [&self] { static_cast<void>(self.may_be_asleep()); });
}

/// The first and the last core take turns at one word. On one core, two threads do, and yield.
void ping_pong(const trial& given) {
    own_line<std::int64_t> ball;
    const std::int64_t turns = scaled(20'000, given);
    const int last = std::max(given.cores - 1, 1);
    measure_threads(last + 1, [&ball, turns, last, shares_core = given.cores == 1](int index) {
        if (index != 0 && index != last) return std::int64_t{0};
        for (std::int64_t turn = index == 0 ? 0 : 1; turn < 2 * turns; turn += 2) {
            for (std::int64_t seen = turn;
                 !ball.compare_exchange(seen, turn + 1, platform::order::relaxed); seen = turn) {
                if (shares_core) platform::yield();
            }
        }
        return turns;
    });
}

/// One thread wakes another that has slept a while. Times the call, or until the sleeper runs.
template <bool UntilItRuns, int Microseconds = 200>
void wakes(const trial& given) {
    own_line<std::uint32_t> round;
    own_line<deadline::clock::rep> called_at;
    const auto rounds = static_cast<std::uint32_t>(scaled(60'000 / Microseconds, given));
    const auto ticks = [] { return platform::now().time_since_epoch().count(); };
    std::array<deadline::clock::rep, 2> totals{};
    measure_threads(2, [&](int index) {
        for (std::uint32_t done = 0; done < rounds; ++done) {
            if (index == 0) {
                machine::compute(Microseconds * 1us);
                called_at.store(ticks(), platform::order::relaxed);
                round.store(done + 1, platform::order::release);
                platform::futex_wake(&round);
            }
            while (round.load(platform::order::acquire) == done) {
                platform::futex_wait(round, done, {});
            }
            totals.at(index == 0 ? 0 : 1) += ticks() - called_at.load(platform::order::relaxed);
        }
        return std::int64_t{index == 0 ? rounds : 0};
    });
    machine::report_time(deadline::clock::duration(totals[UntilItRuns ? 1 : 0]));
}

/// One core runs process fences while the others compute. Times the call, or what another loses.
template <bool ForTheInterrupted>
void process_fences(const trial& given) {
    static_cast<void>(platform::has_process_fence());
    constexpr std::chrono::nanoseconds step = 1us;
    own_line<bool> is_over;
    const std::int64_t fences = scaled(1000, given);
    deadline::clock::duration spent{};
    measure_threads(given.cores, [&](int index) {
        deadline::clock::duration mine{};
        for (std::int64_t fence = 0; index == 0 && fence < fences; ++fence) {
            machine::compute(20us);
            const auto began = platform::now();
            platform::process_fence();
            mine += platform::now() - began;
        }
        if (index == 0) is_over.store(true, platform::order::relaxed);
        for (auto last = platform::now(); !is_over.load(platform::order::relaxed);) {
            machine::compute(step);
            const auto began = std::exchange(last, platform::now());
            if (const auto lost = last - began - step; lost > step / 2) mine += lost;
        }
        if (index == (ForTheInterrupted ? given.cores - 1 : 0)) spent = mine;
        return index == 0 ? fences : 0;
    });
    machine::report_time(spent);
}

constexpr auto probe_list = std::to_array<workload>({
    {"shared_counter", "Every core adds to one word, 20 ns apart; per add", shared_counter<20>},
    {"tight_counter", "The same with no time between", shared_counter<0>},
    {"test_and_set", "A lock that retries with a write: 100 ns in, 400 out", test_and_set_lock},
    {"ping_pong", "Passing a cache line between the first core and the last", ping_pong},
    {"pause", "The processor's pause instruction", pauses},
    {"clock", "Reading steady_clock", clock_reads},
    {"yield", "A yield with nobody to yield to", yields},
    {"empty_wake", "A futex wake with nobody asleep", empty_wakes},
    {"wake_call", "A futex wake of a sleeper, for the caller", wakes<false>},
    {"wake_latency", "The same, until the sleeper runs", wakes<true>},
    {"deep_wake", "The same after a sleep of 2 ms, not 200 µs", wakes<true, 2000>},
    {"fence_call", "A process fence, for the caller", process_fences<false>},
    {"fence_interrupt", "The same, for a core that it interrupts", process_fences<true>},
    {"cpu_clock", "Reading a thread's CPU clock", cpu_clock_reads},
    {"thread_state", "Reading a thread's state from /proc", state_reads},
});

}  // namespace

std::span<const workload> probes() noexcept {
    return probe_list;
}

}  // namespace tollgate::scaling
