// Taskflow 4. Its semaphore guards the nodes of a graph, so moodycamel's limits a stream of tasks.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <taskflow/taskflow.hpp>
#include <vector>
// The algorithms need taskflow.hpp first.
#include <taskflow/algorithm/for_each.hpp>
#include <taskflow/algorithm/reduce.hpp>

#include "peers/moodycamel.hpp"
#include "workloads/fan_out.hpp"
#include "workloads/flow.hpp"
#include "workloads/footprint.hpp"
#include "workloads/fork_join.hpp"
#include "workloads/loops.hpp"

namespace tollgate::bench {
namespace {

// Taskflow has no "current executor" to ask for. A contender's process has only this one.
std::optional<tf::Executor> executor;

struct pool {
    explicit pool(const parameters& given) {
        executor.emplace(static_cast<std::size_t>(given.cpus));
    }

    static void run(auto f) { executor->async(f).get(); }

    static std::int64_t both(auto f, auto g) {
        std::int64_t left = 0;
        tf::TaskGroup group = executor->task_group();
        group.silent_async([&left, f] { left = f(); });
        const std::int64_t right = g();
        group.corun();
        return left + right;
    }

    static std::int64_t sum(int n, auto f) {
        if (n == 1) return f(0);
        std::array<std::int64_t, widest_fork> parts;
        tf::TaskGroup group = executor->task_group();
        for (int i = 1; i < n; ++i) {
            group.silent_async([&, i] { parts[static_cast<std::size_t>(i)] = f(i); });
        }
        parts[0] = f(0);
        group.corun();
        return std::accumulate(parts.begin(), parts.begin() + n, std::int64_t{0});
    }

    static void all(auto first, auto... rest) {
        tf::TaskGroup group = executor->task_group();
        (group.silent_async(rest), ...);
        first();
        group.corun();
    }

    static void for_each_index(int n, auto f) {
        tf::Taskflow graph;
        graph.for_each_by_index(tf::IndexRange(0, n, 1), [f](tf::IndexRange<int> part) {
            for (int i = part.begin(); i < part.end(); ++i) f(i);
        });
        executor->corun(graph);
    }

    static std::uint64_t sum_indices(int n, auto f) {
        const auto add = [f](tf::IndexRange<int> part, std::optional<std::uint64_t> so_far) {
            std::uint64_t sum = so_far.value_or(0);
            for (int i = part.begin(); i < part.end(); ++i) sum += f(i);
            return sum;
        };
        std::uint64_t total = 0;
        tf::Taskflow graph;
        graph.reduce_by_index(tf::IndexRange(0, n, 1), total, add, std::plus<>());
        executor->corun(graph);
        return total;
    }

    static void fan_out(auto produce) {
        produce([](auto task) { executor->silent_async(task); });
        executor->wait_for_all();
    }
};

/// A producer inside the pool pushes to its own queue, without the lock that an outsider takes.
struct group : pool {
    using pool::pool;

    static void fan_out(auto produce) {
        run([&] {
            tf::TaskGroup tasks = executor->task_group();
            produce([&tasks](auto task) { tasks.silent_async(task); });
            tasks.corun();
        });
    }
};

class gate : pool {
public:
    explicit gate(const parameters& given) : pool(given), permits_(given.limit) {}

    void fan_out(auto produce) {
        produce([this](auto task) { executor->silent_async(permits_.admit(task)); });
        executor->wait_for_all();
    }

private:
    lightweight_semaphore permits_;
};

class task_graph {
public:
    explicit task_graph(int cpus) {
        if (!executor) executor.emplace(static_cast<std::size_t>(cpus));
    }

    void add(auto f) { nodes_.push_back(graph_.emplace(f)); }
    void connect(std::size_t from, std::size_t to) { nodes_[from].precede(nodes_[to]); }
    void run() { executor->run(graph_).wait(); }

private:
    tf::Taskflow graph_;
    std::vector<tf::Task> nodes_;
};

const enrolment enrolled(
    "Taskflow", tf::version(),
    {
        {workload::fib, "TaskGroup", fib<pool>},
        {workload::skynet, "TaskGroup", skynet<pool>},
        {workload::skynet_by_group, "TaskGroup", skynet<pool>},
        {workload::nqueens, "TaskGroup", nqueens<pool>},
        {workload::matmul, "TaskGroup", matmul<pool>},
        {workload::parallel_for, "for_each_by_index", loop_for<pool>},
        {workload::parallel_reduce, "reduce_by_index", loop_reduce<pool>},
        {workload::wavefront, "Taskflow", graph_nodes<task_graph, graph_shape::wavefront>},
        {workload::chain, "Taskflow", graph_nodes<task_graph, graph_shape::chain>},
        {workload::fresh_wavefront, "Taskflow",
         graph_nodes<task_graph, graph_shape::fresh_wavefront>},
        {workload::fan_out, "TaskGroup", one_producer<group>},
        {workload::gated_fan_out, "silent_async + semaphore", one_producer<gate>},
        {workload::sized_tasks, "silent_async + semaphore", one_producer<gate>},
        {workload::many_producers, "silent_async + semaphore", many_producers<gate>},
        {workload::gate_wait, "silent_async + semaphore", gate_wait<gate>},
        {workload::trickle, "silent_async", trickle<pool>},
        {workload::wake_latency, "silent_async", wake_latency<pool>},
        {workload::idle, "silent_async + semaphore", idle<gate>},
    });

}  // namespace
}  // namespace tollgate::bench
