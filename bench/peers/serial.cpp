// No scheduler at all. Its time divided by the CPUs is the best that any scheduler could do.
#include <algorithm>
#include <cstdint>

#include "workloads/fan_out.hpp"
#include "workloads/fork_join.hpp"

namespace tollgate::bench {
namespace {

struct serial {
    explicit serial(const parameters& /*given*/) {}

    static void run(auto f) { f(); }

    static std::int64_t sum(int n, auto f) {
        std::int64_t total = 0;
        for (int i = 0; i < n; ++i) total += f(i);
        return total;
    }

    static void fan_out(auto produce) {
        produce([](auto task) { task(); });
    }
};

/// Every task costs the same, so one CPU's share of them gives the time of each in a short turn.
void share_of_tasks(const parameters& given, const referee& harness) {
    serial loop(given);
    harness.serve([&](round request) {
        request.count = std::max<std::int64_t>(request.count / given.cpus, 1);
        return time_one_producer(loop, given, request);
    });
}

const enrolment enrolled("serial", "",
                         {
                             {workload::nqueens, "", nqueens<serial>},
                             {workload::limited_spawn, "", share_of_tasks},
                             {workload::sized_tasks, "", share_of_tasks},
                         });

}  // namespace
}  // namespace tollgate::bench
