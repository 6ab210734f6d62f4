// Tollgate as a first program uses it: from the main thread, on the default pool.
#include <cstdint>
#include <ranges>
#include <tollgate/tollgate.hpp>

#include "workloads/everyday.hpp"
#include "workloads/fan_out.hpp"

namespace tollgate::bench {
namespace {

class caller {
public:
    /// The default pool takes its size from the affinity mask, which the harness has set.
    explicit caller(const parameters& given) : limit_(given.limit) {
        check_equal("the size of the default pool", default_scheduler().workers(), given.cpus);
    }

    static void for_each_index(int n, auto f) { parallel_for(0, n, f); }

    static void group(int n, auto f) {
        task_group tasks;
        for (int i = 0; i < n; ++i) tasks.spawn([f, i] { f(i); });
        tasks.wait();
    }

    static void join(auto f, auto g) { tollgate::join(f, g); }

    void fan_out(auto produce) const {
        task_group tasks(limit_);
        produce([&tasks](auto task) { tasks.spawn(task); });
        tasks.wait();
    }

    void stream(std::int64_t n, auto f, auto sink) const {
        tollgate::transform(std::views::iota(std::int64_t{0}, n), limit_, f, sink);
    }

private:
    int limit_;
};

struct caller_in_pool : caller {
    using caller::caller;

    void stream(std::int64_t n, auto f, auto sink) const {
        default_scheduler().run([&] { caller::stream(n, f, sink); });
    }
};

const enrolment enrolled(subject, TOLLGATE_BENCH_VERSION,
                         {
                             {workload::short_loops, "parallel_for", short_loops<caller>},
                             {workload::small_groups, "task_group", small_groups<caller>},
                             {workload::single_joins, "join", single_joins<caller>},
                             {workload::limited_spawn, "task_group", one_producer<caller>},
                             {workload::ordered_stream, "transform", ordered_stream<caller>},
                             {workload::ordered_stream_from_pool, "transform",
                              ordered_stream<caller_in_pool>},
                         });

}  // namespace
}  // namespace tollgate::bench
