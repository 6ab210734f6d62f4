#include <fmt/format.h>

#include "rows/catalogue.hpp"

namespace tollgate::bench {

section fork_join_rows(const settings& chosen) {
    const int cpus = chosen.cpus;
    // The quick sizes grow with the machine, so that a solution stays long enough to spread.
    const int larger = cpus > 16 ? 1 : 0;
    const int fib = chosen.pick(18, 30 + (4 * larger), 39);
    const int depth = chosen.pick(3, 6 + larger, 8);
    const int queens = chosen.pick(7, 12 + larger, 14);
    const int side = chosen.pick(128, 512 << larger, 2048);
    const alternative_target near_ideal{
        .rival = "serial", .ratio = cpus / 1.1, .wording = "within 10% of serial ÷ CPUs"};
    return {"Fork-join",
            {
                {.name = fmt::format("fib/n:{}", fib),
                 .workload = workload::fib,
                 .given = {.cpus = cpus, .size = fib},
                 .criteria = {{.title = fmt::format("fib({}) with join, per fork", fib),
                               .target = 12}}},
                {.name = fmt::format("fib_by_group/n:{}", fib),
                 .workload = workload::fib_by_group,
                 .given = {.cpus = cpus, .size = fib},
                 .criteria = {{.title = "fib with task_group, per fork", .target = 2}}},
                {.name = fmt::format("fib_by_when_all/n:{}", fib),
                 .workload = workload::fib_by_when_all,
                 .given = {.cpus = cpus, .size = fib},
                 .criteria = {{.title = "fib with when_all, per fork", .target = 1.8}}},
                {.name = fmt::format("skynet/depth:{}", depth),
                 .workload = workload::skynet,
                 .given = {.cpus = cpus, .size = depth},
                 .criteria = {{.title = fmt::format("skynet, depth {}, per leaf", depth),
                               .target = 6}}},
                {.name = fmt::format("skynet_by_group/depth:{}", depth),
                 .workload = workload::skynet_by_group,
                 .given = {.cpus = cpus, .size = depth},
                 .criteria = {{.title = "skynet with task_group, per leaf"}}},
                {.name = fmt::format("nqueens/n:{}", queens),
                 .workload = workload::nqueens,
                 .given = {.cpus = cpus, .size = queens},
                 .criteria = {{.title = fmt::format("nqueens({})", queens),
                               .target = 1.8,
                               .alternative = near_ideal}}},
                {.name = fmt::format("matmul/n:{}", side),
                 .workload = workload::matmul,
                 .given = {.cpus = cpus, .size = side},
                 .criteria = {{.title = fmt::format("matmul, {}²", side), .target = level_target}}},
            }};
}

section loop_rows(const settings& chosen) {
    section loops{"Parallel loops, per item"};
    for (const workload loop : {workload::parallel_for, workload::parallel_reduce}) {
        for (const bool skewed : {false, true}) {
            const char* name = loop == workload::parallel_for ? "parallel_for" : "parallel_reduce";
            const char* shape = skewed ? "skewed" : "even";
            loops.rows.push_back({
                .name = fmt::format("{}/{}", name, shape),
                .workload = loop,
                .given = {.cpus = chosen.cpus, .skewed = skewed},
                .criteria = {{.title = fmt::format("{}, {} work", name, shape),
                              .target = level_target}},
            });
        }
    }
    return loops;
}

}  // namespace tollgate::bench
