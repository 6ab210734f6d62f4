// Tollgate's fork-join and loops, with default options.
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <tollgate/tollgate.hpp>

#include "workloads/fork_join.hpp"
#include "workloads/loops.hpp"

namespace tollgate::bench {
namespace {

class pool {
public:
    explicit pool(const parameters& given) : scheduler_({.workers = given.cpus}) {}

    void run(auto f) { scheduler_.run(f); }

    static std::int64_t both(auto f, auto g) {
        const auto [left, right] = join(f, g);
        return left + right;
    }

    static std::int64_t sum(int n, auto f) {
        return parallel_reduce(0, n, std::int64_t{0}, f, std::plus<>());
    }

    static void all(auto f, auto g, auto h, auto i) {
        join([&] { join(f, g); }, [&] { join(h, i); });
    }

    static void for_each_index(int n, auto f) { parallel_for(0, n, f); }

    static std::uint64_t sum_indices(int n, auto f) {
        return parallel_reduce(0, n, std::uint64_t{0}, f, std::plus<>());
    }

private:
    scheduler scheduler_;
};

/// Forks the way that oneTBB's adapter does.
struct pool_of_groups : pool {
    using pool::pool;

    static std::int64_t both(auto f, auto g) {
        std::int64_t left = 0;
        task_group group;
        group.spawn([&left, f] { left = f(); });
        const std::int64_t right = g();
        group.wait();
        return left + right;
    }

    static std::int64_t sum(int n, auto f) {
        std::array<std::int64_t, widest_fork> parts;
        task_group group;
        for (int i = 1; i < n; ++i)
            group.spawn([&, i] { parts[static_cast<std::size_t>(i)] = f(i); });
        parts[0] = f(0);
        group.wait();
        return std::accumulate(parts.begin(), parts.begin() + n, std::int64_t{0});
    }
};

task<std::int64_t> fib_task(int n) {
    if (n < 2) co_return n;
    const auto [left, right] = co_await when_all(fib_task(n - 1), fib_task(n - 2));
    co_return left + right;
}

void fib_of_coroutines(const parameters& given, const referee& harness) {
    pool workers(given);
    solve_repeatedly(workers, harness, fib_problem(given.size),
                     [&] { return sync_wait(fib_task(given.size)); });
}

const enrolment enrolled(subject, TOLLGATE_BENCH_VERSION,
                         {
                             {workload::fib, "join", fib<pool>},
                             {workload::fib_by_group, "task_group", fib<pool_of_groups>},
                             {workload::fib_by_when_all, "when_all", fib_of_coroutines},
                             {workload::skynet, "parallel_reduce", skynet<pool>},
                             {workload::skynet_by_group, "task_group", skynet<pool_of_groups>},
                             {workload::nqueens, "parallel_reduce", nqueens<pool>},
                             {workload::matmul, "join", matmul<pool>},
                             {workload::parallel_for, "parallel_for", loop_for<pool>},
                             {workload::parallel_reduce, "parallel_reduce", loop_reduce<pool>},
                         });

}  // namespace
}  // namespace tollgate::bench
