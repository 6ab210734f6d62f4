#include "scaling/workloads.hpp"

#include <array>
#include <chrono>
#include <stdexcept>
#include <utility>
#include <vector>

#include <tollgate/parallel.hpp>
#include <tollgate/scheduler.hpp>
#include <tollgate/semaphore.hpp>
#include <tollgate/task_group.hpp>

#include "platform/atomic.hpp"
#include "platform/thread.hpp"

namespace tollgate::scaling {
namespace {

using namespace std::chrono_literals;
using machine::compute;
using platform::atomic;
using platform::order;
using std::chrono::nanoseconds;

void require(bool is_right) {
    if (!is_right) throw std::logic_error("the workload's result is wrong");
}

/// A pool whose workers have all started, run and touched their memory, as they have in a program
/// that has been going for a while.
struct warm_pool : scheduler {
    explicit warm_pool(const trial& given) : scheduler({.workers = given.cores}) {
        for (const int items : {100, 10, 10, 10}) {
            run([&] { parallel_for(0, items * given.cores, [](int) { compute(20us); }); });
        }
    }
};

/// Measures `job`, which returns how many operations it did.
void measure(std::invocable auto job) {
    machine::start_measuring();
    machine::stop_measuring(job());
}

// Fork and join.

std::int64_t fib_by_join(int n) {
    if (n < 2) return n;
    const auto [left, right] =
        join([n] { return fib_by_join(n - 1); }, [n] { return fib_by_join(n - 2); });
    return left + right;
}

std::int64_t fib_by_group(int n) {
    if (n < 2) return n;
    std::int64_t left = 0;
    task_group group;
    group.spawn([&left, n] { left = fib_by_group(n - 1); });
    const std::int64_t right = fib_by_group(n - 2);
    group.wait();
    return left + right;
}

/// Runs the smallest fib that has at least `least` forks, and says how many it had.
std::int64_t run_forks(std::int64_t (*fib)(int), std::int64_t least) {
    int n = 2;
    std::int64_t answer = 1;
    std::int64_t next = 2;
    for (; next - 1 < least; ++n) next += std::exchange(answer, next);
    require(fib(n) == answer);
    return next - 1;
}

template <std::int64_t (*Fib)(int), std::int64_t Forks>
void fib(const trial& given) {
    warm_pool pool(given);
    measure([&] { return pool.run([&] { return run_forks(Fib, scaled(Forks, given)); }); });
}

/// Every worker runs a fib of its own, and stays busy until all have finished. The measurement
/// starts once each deque has been left alone for long enough to go quiet.
void unstolen_forks(const trial& given) {
    constexpr std::int64_t settling_forks = 1024;
    warm_pool pool(given);
    std::vector<atomic<int>> stages(static_cast<std::size_t>(given.cores));
    task_group group(pool);
    for (atomic<int>& mine : stages) {
        group.spawn([&] {
            // With no read-modify-write, since those are what is counted.
            const auto meet = [&](int stage) {
                mine.store(stage, order::release);
                for (const atomic<int>& each : stages) {
                    while (each.load(order::acquire) < stage) platform::yield();
                }
            };
            const bool is_first = &mine == stages.data();
            meet(1);
            run_forks(fib_by_join, settling_forks);
            meet(2);
            if (is_first) machine::start_measuring();
            meet(3);
            const std::int64_t forks = run_forks(fib_by_join, scaled(500'000, given) / given.cores);
            meet(4);
            if (is_first) machine::stop_measuring(forks * given.cores);
            meet(5);
        });
    }
    group.wait();
}

void grow_tree(int depth) {
    if (depth == 0) return compute(2us);
    task_group group;
    for (int child = 0; child < 8; ++child) group.spawn([depth] { grow_tree(depth - 1); });
    group.wait();
}

void nested_groups(const trial& given) {
    constexpr int depth = 5;
    constexpr std::int64_t leaves = 32'768;
    warm_pool pool(given);
    const std::int64_t trees = scaled(8, given);
    measure([&] {
        task_group forest(pool);
        for (std::int64_t tree = 0; tree < trees; ++tree) forest.spawn([] { grow_tree(depth); });
        forest.wait();
        return trees * leaves;
    });
}

/// A few strands, each of which computes alone and then joins two halves, again and again.
void strands(const trial& given, int count, std::int64_t steps, nanoseconds alone,
             nanoseconds half) {
    warm_pool pool(given);
    measure([&] {
        task_group group(pool);
        for (int strand = 0; strand < count; ++strand) {
            group.spawn([=] {
                for (std::int64_t step = 0; step < steps; ++step) {
                    compute(alone);
                    join([half] { compute(half); }, [half] { compute(half); });
                }
            });
        }
        group.wait();
        return count * steps;
    });
}

void half_idle(const trial& given) {
    strands(given, 8, scaled(8000, given), 1us, 50ns);
}

void half_idle_steals(const trial& given) {
    strands(given, 4, scaled(500, given), 0ns, 20us);
}

// Loops.

void loops(const trial& given, std::int64_t count, int items, nanoseconds item, nanoseconds rest) {
    warm_pool pool(given);
    nanoseconds total{};
    measure([&] {
        for (std::int64_t loop = 0; loop < count; ++loop) {
            if (rest > 0ns) platform::nap(rest);
            const auto began = platform::now();
            pool.run([&] { parallel_for(0, items, [item](int) { compute(item); }); });
            total += platform::now() - began;
        }
        return count;
    });
    machine::report_time(total);
}

void long_loops(const trial& given) {
    loops(given, scaled(30, given), 10'000, 1us, 0ns);
}

void cold_loops(const trial& given) {
    loops(given, scaled(10, given), 10'000, 1us, 5ms);
}

void short_loops(const trial& given) {
    loops(given, scaled(300, given), 2000, 100ns, 0ns);
}

void tiny_loops(const trial& given) {
    loops(given, scaled(3000, given), 200, 20ns, 0ns);
}

// Admission.

std::int64_t produce(scheduler& pool, const limiter& gate, std::int64_t tasks, nanoseconds length) {
    task_group group(pool, gate);
    for (std::int64_t task = 0; task < tasks; ++task) group.spawn([length] { compute(length); });
    group.wait();
    require(gate.stats().admitted >= tasks);
    return tasks;
}

template <std::int64_t Tasks, std::int64_t Nanoseconds, std::int64_t Limit>
void one_producer(const trial& given) {
    warm_pool pool(given);
    const limiter gate = limiter::fixed(Limit);
    measure([&] { return produce(pool, gate, scaled(Tasks, given), nanoseconds(Nanoseconds)); });
}

void producers(const trial& given) {
    warm_pool pool(given);
    const limiter gate = limiter::fixed(256);
    measure_threads(
        16, [&](int) { return produce(pool, gate, scaled(4000, given), 10us); },
        placement::floating);
}

void contended_semaphore(const trial& given) {
    constexpr std::int64_t permits = 8;
    struct alignas(2 * detail::cache_line) isolated {
        semaphore gate{permits};
    } shared;
    const nanoseconds length(scaled(20'000'000, given));
    measure_threads(given.cores, [&gate = shared.gate, length](int) {
        constexpr int per_clock_read = 16;
        std::int64_t done = 0;
        for (const auto end = platform::now() + length; platform::now() < end;) {
            for (int i = 0; i < per_clock_read; ++i, ++done) {
                gate.acquire();
                compute(1us);
                gate.release();
            }
        }
        return done;
    });
    require(shared.gate.available() == permits);
}

void lone_semaphore(const trial& given) {
    semaphore gate(1);
    measure([&] {
        const std::int64_t turns = scaled(2'000'000, given);
        for (std::int64_t turn = 0; turn < turns; ++turn) {
            gate.acquire();
            gate.release();
        }
        return turns;
    });
}

constexpr auto main_list = std::to_array<workload>({
    {"fib", "fib(35) with join; per fork", fib<fib_by_join, 14'000'000>},
    {"parallel_for", "Loops of 10,000 items of 1 µs, back to back; per loop", long_loops},
    {"cold_loops", "As parallel_for, but the pool is asleep before each; per loop", cold_loops},
    {"short_loops", "Loops of 2,000 items of 100 ns, back to back; per loop", short_loops},
    {"gated", "One producer, 50 µs tasks, limit 256; per task", one_producer<30'000, 50'000, 256>},
    {"producers", "16 producers, 10 µs tasks, limit 256; per task", producers},
    {"nested_groups", "Groups of eight, six deep, with 2 µs leaves; per leaf", nested_groups},
    {"semaphore", "A thread a core, 8 permits, 1 µs inside; per acquire", contended_semaphore},
    {"half_idle", "Eight strands that each join twice 50 ns every 1 µs; per join", half_idle},
});

constexpr auto further_list = std::to_array<workload>({
    {"half_idle_steals", "Four strands that each join twice 20 µs; per join", half_idle_steals},
    {"tiny_loops", "Loops of 200 items of 20 ns, back to back; per loop", tiny_loops},
    {"lone_semaphore", "One thread, one permit; per acquire and release", lone_semaphore},
    {"fib_by_group", "fib(28) with task_group; per fork", fib<fib_by_group, 500'000>},
    {"unstolen_forks", "A fib for each worker; per fork", unstolen_forks},
    {"fan_out", "One producer, empty tasks, limit 1024; per task", one_producer<200'000, 0, 1024>},
    {"fan_out_1us", "One producer, 1 µs tasks, limit 64; per task", one_producer<30'000, 1000, 64>},
    {"fan_out_10us", "The same with 10 µs tasks", one_producer<10'000, 10'000, 64>},
});

}  // namespace

std::span<const workload> main_workloads() noexcept {
    return main_list;
}

std::span<const workload> further_workloads() noexcept {
    return further_list;
}

void measure_threads(int count, const std::function<std::int64_t(int)>& body, placement where) {
    atomic<int> to_start{count - 1};
    atomic<bool> has_begun;
    atomic<int> to_finish{count};
    atomic<std::int64_t> operations;
    const auto take_part = [&](int index) {
        operations.fetch_add(body(index), order::relaxed);
        if (to_finish.fetch_sub(1, order::acq_rel) == 1) {
            machine::stop_measuring(operations.load(order::relaxed));
        }
    };

    const platform::cpu_mask cpus = platform::cpu_mask::of_this_thread();
    const platform::thread::settings usual{"scaling", 0, cpus, false};
    std::vector<platform::thread> others(static_cast<std::size_t>(count - 1));
    for (int index = 1; platform::thread & each : others) {
        each.start(usual, [&, mine = index++] {
            if (where == placement::pinned) machine::stay_on_core(mine);
            to_start.fetch_sub(1, order::relaxed);
            while (!has_begun.load(order::acquire)) platform::yield();
            take_part(mine);
        });
    }
    if (where == placement::pinned) machine::stay_on_core(0);
    while (to_start.load(order::relaxed) != 0) platform::yield();
    machine::start_measuring();
    has_begun.store(true, order::release);
    take_part(0);
    for (platform::thread& each : others) each.join();
}

}  // namespace tollgate::scaling
