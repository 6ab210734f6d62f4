#include <fmt/format.h>

#include <algorithm>
#include <string_view>

#include "output/format.hpp"
#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

row ungated(const settings& chosen) {
    return {.name = "ungated",
            .workload = workload::fan_out,
            .given = {.cpus = chosen.cpus},
            .criteria = {{.title = "One producer, no limit", .target = 5}}};
}

row gated(const settings& chosen, int limit, double target) {
    return {
        .name = fmt::format("gated/limit:{}", limit),
        .workload = workload::gated_fan_out,
        .given = {.cpus = chosen.cpus, .limit = limit},
        .criteria = {{.title = fmt::format("One producer, limit {}", limit), .target = target}}};
}

row with_backlog(const settings& chosen) {
    return {.name = "gated/limit:3/backlog:1024",
            .workload = workload::gated_fan_out,
            .given = {.cpus = chosen.cpus, .limit = 3, .backlog = 1024},
            .criteria = {{.title = "One producer, limit 3, backlog 1024", .target = 5}}};
}

/// Each `spec` admits 64 at once, as the peers' semaphore does, and has no rate that a machine
/// reaches. So the row shows what the rules cost, and not a wait.
row behind(const settings& chosen, std::string_view name, std::string_view spec, double target) {
    return {
        .name = fmt::format("gated_by/{}", name),
        .workload = workload::gated_fan_out,
        .given = {.cpus = chosen.cpus, .limit = 64, .spec = spec},
        .criteria = {{.title = fmt::format("One producer, limit 64, {}", name), .target = target}}};
}

row from_pool(const settings& chosen, int limit) {
    return {.name = fmt::format("gated_from_pool/limit:{}", limit),
            .workload = workload::gated_fan_out_from_pool,
            .given = {.cpus = chosen.cpus, .limit = limit},
            .criteria = {{.title = fmt::format("Producer inside the pool, limit {}", limit)}}};
}

row eight_producers(const settings& chosen, int limit, double target) {
    return {
        .name = fmt::format("producers:8/limit:{}", limit),
        .workload = workload::many_producers,
        .given = {.cpus = chosen.cpus, .threads = 8, .limit = limit},
        .criteria = {{.title = fmt::format("Eight producers, limit {}", limit), .target = target}},
        .duration = chosen.timing.round_time};
}

row range(const settings& chosen, int limit) {
    return {.name = fmt::format("for_each/limit:{}", limit),
            .workload = workload::for_each,
            .given = {.cpus = chosen.cpus, .limit = limit},
            .criteria = {{.title = fmt::format("for_each, limit {}", limit), .target = 5}}};
}

row sized(const settings& chosen, std::chrono::nanoseconds work) {
    row tasks = sized_tasks_row(chosen, 64, work);
    tasks.name = fmt::format("sized/ns:{}", work.count());
    tasks.criteria = {
        {.title = fmt::format("Tasks of {}, limit 64", format_duration(work)), .target = 1}};
    return tasks;
}

row slow_after_fast(const settings& chosen, int limit, bool sleeps) {
    const char* verb = sleeps ? "sleep" : "compute";
    return {.name = fmt::format("slow_after_fast/{}/limit:{}", verb, limit),
            .workload = workload::slow_after_fast,
            .given = {.cpus = chosen.cpus,
                      .limit = limit,
                      .work = sleeps ? 50ms : 1ms,
                      .sleeps = sleeps},
            .criteria = {{.title = fmt::format("for_each, limit {}: late items that {}, at once",
                                               limit, verb),
                          .metric = metric::concurrency,
                          .basis = basis::worst,
                          .target = sleeps ? limit : std::min(limit, chosen.cpus)}},
            .count = chosen.pick(1'000, 100'000, 100'000),
            .rounds = chosen.pick(1, 3, 9),
            .cold = true,
            .alone = chosen.preset != preset::full};
}

row sleepers(const settings& chosen, bool hint) {
    constexpr int limit = 100;
    constexpr auto nap = 5ms;
    const int tasks = chosen.pick(20, 1'000, 1'000);
    const double ideal = to_seconds(nap) * std::max(tasks / limit, 1);
    return {.name = hint ? "blocking/hint" : "blocking/no_hint",
            .workload = hint ? workload::blocking_with_hint : workload::blocking,
            .given = {.cpus = chosen.cpus, .limit = limit, .work = nap},
            .criteria = {{.title = fmt::format("{} × 5 ms asleep, limit 100, {}", tasks,
                                               hint ? "in blocking()" : "no hint"),
                          .metric = metric::elapsed,
                          .basis = basis::median,
                          .target = ideal * (hint ? 1.3 : 2)}},
            .count = tasks,
            .cold = true};
}

}  // namespace

row sized_tasks_row(const settings& chosen, int limit, std::chrono::nanoseconds work) {
    // Filling a wider gate than this with long tasks would take too long.
    constexpr int widest_filled = 64;
    row tasks{.name = "",
              .workload = workload::sized_tasks,
              .given = {.cpus = chosen.cpus, .limit = limit, .work = work}};
    // A round holds few long tasks, so how they divide among the CPUs would decide it. Everyone is
    // given the same number instead: a multiple of the CPUs, and enough to fill the gate.
    if (work >= 100us) {
        const std::int64_t lanes = std::min(chosen.cpus, limit);
        const int twice_full = 2 * std::min(limit, widest_filled);
        const std::int64_t filling = chosen.pick(1, twice_full, twice_full) / lanes;
        tasks.count = lanes * std::max({chosen.timing.round_time / work, filling, std::int64_t{1}});
    }
    return tasks;
}

section fan_out_rows(const settings& chosen) {
    return {"Fan-out, per task; tiny tasks unless stated",
            {ungated(chosen), gated(chosen, 1, 2), gated(chosen, 3, 2), gated(chosen, 64, 5),
             gated(chosen, 1024, 5), with_backlog(chosen), behind(chosen, "fifo", "fifo:64", 3),
             behind(chosen, "adaptive", "adaptive:64,min=64,max=64", 1.2),
             behind(chosen, "per-key", "fixed:64+per-key:64", 1.2),
             behind(chosen, "rate", "fixed:64+rate:1e9/s", 1.2), from_pool(chosen, 3),
             from_pool(chosen, 64), eight_producers(chosen, 3, 15), eight_producers(chosen, 64, 4),
             range(chosen, 3), range(chosen, 64), sized(chosen, 1us), sized(chosen, 10us),
             sized(chosen, 1ms)}};
}

section blocking_rows(const settings& chosen) {
    return {"Reaching the limit, in a new pool",
            {sleepers(chosen, false), sleepers(chosen, true), slow_after_fast(chosen, 3, true),
             slow_after_fast(chosen, 64, true), slow_after_fast(chosen, 64, false)}};
}

section demo_rows(const settings& chosen) {
    return {"Gated fan-out; tiny tasks, per task, unless stated",
            {gated(chosen, 3, 2), gated(chosen, 64, 5), eight_producers(chosen, 3, 15),
             range(chosen, 3), sleepers(chosen, false)}};
}

}  // namespace tollgate::bench
