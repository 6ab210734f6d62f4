// oneTBB. It has no limit of its own for a group, so moodycamel's semaphore stands in front.
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_invoke.h>
#include <oneapi/tbb/parallel_pipeline.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/partitioner.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>
#include <oneapi/tbb/version.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <utility>

#include "peers/moodycamel.hpp"
#include "workloads/everyday.hpp"
#include "workloads/fan_out.hpp"
#include "workloads/footprint.hpp"
#include "workloads/fork_join.hpp"
#include "workloads/loops.hpp"
#include "workloads/ranges.hpp"

namespace tollgate::bench {
namespace {

/// An arena with a slot for the caller and `workers` more.
class arena {
public:
    explicit arena(int workers)
        : threads_(tbb::global_control::max_allowed_parallelism,
                   static_cast<std::size_t>(workers) + 1),
          arena_(workers + 1) {}

    void run(auto f) { arena_.execute(f); }
    void enqueue(auto task) { arena_.enqueue(std::move(task)); }

private:
    tbb::global_control threads_;
    tbb::task_arena arena_;
};

// oneTBB counts the caller as one of its threads. A caller that waits at a semaphore runs no
// tasks, so there must be one worker at least, and a worker for every CPU is sometimes faster.
int usual_workers(const parameters& given) {
    return std::max(given.cpus - 1, 1);
}
int worker_per_cpu(const parameters& given) {
    return given.cpus;
}
int worker_per_permit(const parameters& given) {
    return given.limit;
}

void loop_over_indices(int n, auto f, auto&& partitioner) {
    const auto each = [f](const tbb::blocked_range<int>& part) {
        for (int i = part.begin(); i < part.end(); ++i) f(i);
    };
    tbb::parallel_for(tbb::blocked_range(0, n), each, partitioner);
}

template <class Partitioner>
auto reduce_indices(int n, auto f) {
    using number = decltype(f(0));
    const auto add = [f](const tbb::blocked_range<int>& part, number sum) {
        for (int i = part.begin(); i < part.end(); ++i) sum += f(i);
        return sum;
    };
    return tbb::parallel_reduce(tbb::blocked_range(0, n), number{0}, add, std::plus<>(),
                                Partitioner());
}

struct pool : arena {
    explicit pool(const parameters& given) : arena(given.cpus - 1) {}

    static std::int64_t both(auto f, auto g) {
        std::int64_t left = 0;
        tbb::task_group group;
        group.run([&left, f] { left = f(); });
        const std::int64_t right = g();
        group.wait();
        return left + right;
    }

    static std::int64_t sum(int n, auto f) {
        if (n == 1) return f(0);
        std::array<std::int64_t, widest_fork> parts;
        tbb::task_group group;
        for (int i = 1; i < n; ++i)
            group.run([&, i] { parts[static_cast<std::size_t>(i)] = f(i); });
        parts[0] = f(0);
        group.wait();
        return std::accumulate(parts.begin(), parts.begin() + n, std::int64_t{0});
    }

    static void all(auto... f) { tbb::parallel_invoke(f...); }

    static void for_each_index(int n, auto f) { loop_over_indices(n, f, tbb::auto_partitioner()); }

    static std::uint64_t sum_indices(int n, auto f) {
        return reduce_indices<tbb::auto_partitioner>(n, f);
    }

    void fan_out(auto produce) {
        run([&] {
            tbb::task_group group;
            produce([&group](auto task) { group.run(task); });
            group.wait();
        });
    }
};

struct working_pool : pool {
    using pool::pool;

    static std::int64_t both(auto f, auto g) {
        std::int64_t left = 0;
        std::int64_t right = 0;
        tbb::task_group group;
        group.run([&left, f] { left = f(); });
        group.run_and_wait([&right, g] { right = g(); });
        return left + right;
    }
};

struct invoking_pool : pool {
    using pool::pool;

    static std::int64_t both(auto f, auto g) {
        std::int64_t left = 0;
        std::int64_t right = 0;
        tbb::parallel_invoke([&left, f] { left = f(); }, [&right, g] { right = g(); });
        return left + right;
    }
};

/// Forks the way that Tollgate's adapter does.
template <class Partitioner>
struct reducing_pool : pool {
    using pool::pool;

    static std::int64_t sum(int n, auto f) {
        return n == 1 ? f(0) : reduce_indices<Partitioner>(n, f);
    }
};

template <auto Workers>
class gated_group : arena {
public:
    explicit gated_group(const parameters& given) : arena(Workers(given)), permits_(given.limit) {}

    void fan_out(auto produce) {
        run([&] {
            tbb::task_group group;
            produce([&](auto task) { group.run(permits_.admit(task)); });
            group.wait();
        });
    }

private:
    lightweight_semaphore permits_;
};

template <auto Workers>
class gated_queue : arena {
public:
    explicit gated_queue(const parameters& given)
        : arena(Workers(given)), limit_(given.limit), permits_(given.limit) {}

    void fan_out(auto produce) {
        produce([this](auto task) { enqueue(permits_.admit(task)); });
        permits_.wait_for_all(limit_);
    }

private:
    int limit_;
    lightweight_semaphore permits_;
};

struct queue : arena {
    explicit queue(const parameters& given) : arena(usual_workers(given)) {}

    void fan_out(auto produce) {
        tbb::task_group group;
        produce([&](auto task) { enqueue(group.defer(task)); });
        run([&] { group.wait(); });
    }
};

/// A pipeline's first stage, which gives out the numbers from `next` up to `n`.
tbb::filter<void, std::int64_t> count_up(std::int64_t& next, std::int64_t n) {
    return {tbb::filter_mode::serial_in_order, [&next, n](tbb::flow_control& flow) {
                if (next == n) flow.stop();
                return next < n ? next++ : n;
            }};
}

class pipeline : pool {
public:
    explicit pipeline(const parameters& given)
        : pool(given), tokens_(static_cast<std::size_t>(given.limit)) {}

    void for_each(std::int64_t n, auto f) {
        std::int64_t next = 0;
        const auto stages =
            count_up(next, n) & tbb::make_filter<std::int64_t, void>(tbb::filter_mode::parallel, f);
        run([&] { tbb::parallel_pipeline(tokens_, stages); });
    }

private:
    std::size_t tokens_;
};

/// The main thread, in the arena that oneTBB makes for it from the affinity mask.
class caller {
public:
    explicit caller(const parameters& given) : tokens_(static_cast<std::size_t>(given.limit)) {
        check_equal("the size of the default arena", tbb::this_task_arena::max_concurrency(),
                    given.cpus);
    }

    static void group(int n, auto f) {
        tbb::task_group tasks;
        for (int i = 0; i < n; ++i) tasks.run([f, i] { f(i); });
        tasks.wait();
    }

    static void join(auto f, auto g) { tbb::parallel_invoke(f, g); }

    void stream(std::int64_t n, auto f, auto sink) const {
        std::int64_t next = 0;
        tbb::parallel_pipeline(
            tokens_,
            count_up(next, n) &
                tbb::make_filter<std::int64_t, std::int64_t>(tbb::filter_mode::parallel, f) &
                tbb::make_filter<std::int64_t, void>(tbb::filter_mode::serial_in_order, sink));
    }

private:
    std::size_t tokens_;
};

/// Runs the last task of a group itself, without queueing it.
struct working_caller : caller {
    using caller::caller;

    static void group(int n, auto f) {
        tbb::task_group tasks;
        for (int i = 0; i < n - 1; ++i) tasks.run([f, i] { f(i); });
        tasks.run_and_wait([f, n] { f(n - 1); });
    }

    static void join(auto f, auto g) {
        tbb::task_group tasks;
        tasks.run(f);
        tasks.run_and_wait(g);
    }
};

/// Keeps one partitioner for all its loops, as affinity_partitioner needs.
template <class Partitioner>
class looping_caller : caller {
public:
    using caller::caller;

    void for_each_index(int n, auto f) { loop_over_indices(n, f, partitioner_); }

private:
    Partitioner partitioner_;
};

using auto_loop = looping_caller<tbb::auto_partitioner>;
using static_loop = looping_caller<tbb::static_partitioner>;
using affinity_loop = looping_caller<tbb::affinity_partitioner>;
using auto_reduce = reducing_pool<tbb::auto_partitioner>;
using static_reduce = reducing_pool<tbb::static_partitioner>;
using usual_group = gated_group<usual_workers>;
using wide_group = gated_group<worker_per_cpu>;
using usual_queue = gated_queue<usual_workers>;
using wide_queue = gated_queue<worker_per_cpu>;

const enrolment enrolled(
    "oneTBB", TBB_runtime_version(),
    {
        {workload::short_loops, "parallel_for", short_loops<auto_loop>},
        {workload::short_loops, "parallel_for, static", short_loops<static_loop>},
        {workload::short_loops, "parallel_for, affinity", short_loops<affinity_loop>},
        {workload::small_groups, "task_group", small_groups<caller>},
        {workload::small_groups, "run_and_wait", small_groups<working_caller>},
        {workload::single_joins, "parallel_invoke", single_joins<caller>},
        {workload::single_joins, "run_and_wait", single_joins<working_caller>},
        {workload::ordered_stream, "parallel_pipeline", ordered_stream<caller>},
        {workload::ordered_stream_from_pool, "parallel_pipeline", ordered_stream<caller>},
        {workload::fib, "task_group", fib<pool>},
        {workload::fib_by_group, "task_group", fib<pool>},
        {workload::fib_by_group, "run_and_wait", fib<working_pool>},
        {workload::fib_by_group, "parallel_invoke", fib<invoking_pool>},
        {workload::fib_by_when_all, "task_group", fib<pool>},
        {workload::fib_by_when_all, "run_and_wait", fib<working_pool>},
        {workload::fib_by_when_all, "parallel_invoke", fib<invoking_pool>},
        {workload::skynet, "task_group", skynet<pool>},
        {workload::skynet, "parallel_reduce", skynet<auto_reduce>},
        {workload::skynet, "parallel_reduce, static", skynet<static_reduce>},
        {workload::skynet_by_group, "task_group", skynet<pool>},
        {workload::nqueens, "task_group", nqueens<pool>},
        {workload::nqueens, "parallel_reduce", nqueens<auto_reduce>},
        {workload::nqueens, "parallel_reduce, static", nqueens<static_reduce>},
        {workload::matmul, "parallel_invoke", matmul<pool>},
        {workload::parallel_for, "parallel_for", loop_for<pool>},
        {workload::parallel_reduce, "parallel_reduce", loop_reduce<pool>},
        {workload::fan_out, "task_group", one_producer<pool>},
        {workload::gated_fan_out, "task_group + semaphore", one_producer<usual_group>},
        {workload::gated_fan_out_from_pool, "task_group + semaphore", one_producer<usual_group>},
        {workload::coroutine_fan_out, "task_group + semaphore", one_producer<usual_group>},
        {workload::coroutine_fan_out_from_pool, "task_group + semaphore",
         one_producer<usual_group>},
        {workload::sized_tasks, "task_group + semaphore", one_producer<usual_group>},
        {workload::sized_tasks, "task_group + semaphore, extra worker", one_producer<wide_group>},
        {workload::sized_tasks, "parallel_pipeline", each_item<pipeline>},
        {workload::many_producers, "enqueue + semaphore", many_producers<usual_queue>},
        {workload::many_producers, "enqueue + semaphore, extra worker", many_producers<wide_queue>},
        {workload::gate_wait, "enqueue + semaphore", gate_wait<usual_queue>},
        {workload::gate_wait, "enqueue + semaphore, extra worker", gate_wait<wide_queue>},
        {workload::for_each, "parallel_pipeline", each_item<pipeline>},
        {workload::slow_after_fast, "parallel_pipeline", slow_after_fast<pipeline>},
        {workload::blocking, "task_group + semaphore, extra worker", sleepers<wide_group>},
        {workload::blocking_with_hint, "enqueue, a worker per permit",
         sleepers<gated_queue<worker_per_permit>>},
        {workload::thread_growth, "task_group + semaphore", thread_growth<usual_group>},
        {workload::memory_growth, "task_group + semaphore", memory_growth<usual_group>},
        {workload::trickle, "enqueue", trickle<queue>},
        {workload::wake_latency, "enqueue", wake_latency<queue>},
        {workload::idle, "task_group + semaphore", idle<usual_group>},
    });

}  // namespace
}  // namespace tollgate::bench
