#include <fmt/format.h>

#include <optional>

#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

constexpr double mebibyte = 1 << 20;

row trickle(const settings& chosen) {
    return {.name = "trickle",
            .workload = workload::trickle,
            .given = {.cpus = chosen.cpus},
            .criteria = {{.title = "One task each millisecond: share of a CPU",
                          .metric = metric::cpu_share,
                          .target = 5}},
            .count = chosen.pick(4, 50, 200)};
}

row wake_latency(const settings& chosen) {
    return {.name = "wake_latency",
            .workload = workload::wake_latency,
            .given = {.cpus = chosen.cpus},
            .criteria = {{.title = "Spawn to start, pool asleep: median",
                          .metric = metric::wait_median,
                          .target = 1},
                         {.title = "The same: 99th percentile",
                          .metric = metric::wait_p99,
                          .target = 1}},
            .count = chosen.pick(4, 100, 300)};
}

row idle(const settings& chosen) {
    const auto watched = chosen.pick(10ms, 500ms, 5000ms);
    return {.name = "idle",
            .workload = workload::idle,
            .given = {.cpus = chosen.cpus, .limit = 64},
            .criteria = {{.title = fmt::format("Wake-ups of an idle pool in {:g} s",
                                               to_seconds(watched)),
                          .metric = metric::wakeups,
                          .basis = basis::worst,
                          .target = 0}},
            .count = 10'000,
            .duration = watched,
            .rounds = 1,
            .cold = true};
}

row thread_growth(const settings& chosen) {
    constexpr int monitor = 1;
    return {.name = "thread_growth",
            .workload = workload::thread_growth,
            .given = {.cpus = chosen.cpus, .limit = 100, .work = 1ms},
            .criteria = {{.title = "Threads while tasks compute, limit 100",
                          .metric = metric::threads,
                          .basis = basis::worst,
                          .target = chosen.cpus + monitor}},
            .count = std::int64_t{chosen.pick(4, 200, 1'000)} * chosen.cpus,
            .rounds = chosen.pick(1, 1, 3),
            .cold = true};
}

row memory_growth(const settings& chosen) {
    const int tasks = chosen.pick(10'000, 10'000'000, 10'000'000);
    return {.name = "memory_growth",
            .workload = workload::memory_growth,
            .given = {.cpus = chosen.cpus, .limit = 64},
            .criteria = {{.title = fmt::format("Peak memory: {:g}M tasks less {:g}M, limit 64",
                                               tasks / 1e6, tasks / 1e7),
                          .metric = metric::memory_growth,
                          .basis = basis::worst,
                          .target = 2 * mebibyte}},
            .count = tasks,
            .rounds = chosen.pick(1, 1, 3),
            .cold = true,
            .alone = chosen.preset == preset::quick};
}

}  // namespace

section footprint_rows(const settings& chosen) {
    return {"Waking and footprint",
            {trickle(chosen), wake_latency(chosen), idle(chosen), thread_growth(chosen),
             memory_growth(chosen)}};
}

section shared_write_rows(const settings& chosen) {
    section all{"Read-modify-writes on shared cache lines, per task, on simulated cores"};
    const auto add = [&](workload counted, const char* name, const char* title,
                         std::optional<double> target) {
        for (const int workers : {2, 8, 64}) {
            all.rows.push_back(
                {.name = fmt::format("writes/{}/workers:{}", name, workers),
                 .workload = counted,
                 .given = {.cpus = chosen.cpus, .threads = workers},
                 .criteria = {{.title = fmt::format("{}, {} workers", title, workers),
                               .metric = metric::shared_writes,
                               .basis = basis::median,
                               .target = target}},
                 .count = chosen.pick(2'000, 100'000, 1'000'000),
                 .rounds = 1,  // every simulation is the same
                 .cold = true});
        }
    };
    add(workload::writes_of_unstolen_fork, "unstolen_fork", "An unstolen fork", 0);
    add(workload::writes_of_fork, "fork", "A fork of fib, steals included", std::nullopt);
    add(workload::writes_of_fan_out, "fan_out", "Gated fan-out, limit 1024", 0.25);
    return all;
}

}  // namespace tollgate::bench
