#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "output/format.hpp"
#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

/// Neighbouring points steady a sweep, so each gets by on fewer rounds.
int rounds_of_a_point(const settings& chosen) {
    return std::max(chosen.timing.rounds / 2, 1);
}

}  // namespace

section sweep_rows(const settings& chosen) {
    constexpr int limit = 64;
    section all{"Sweeps, per task"};
    const auto add = [&](row point, const sweep_point& where, const std::string& value) {
        point.criteria = {{.title = fmt::format("{}; {}: {}", where.curve, where.axis, value)}};
        point.rounds = rounds_of_a_point(chosen);
        point.sweep = where;
        all.rows.push_back(std::move(point));
    };

    for (const int cpus : chosen.threads) {
        add({.name = fmt::format("sweep/threads/fib/cpus:{}", cpus),
             .workload = workload::fib,
             .given = {.cpus = cpus, .size = chosen.pick(18, cpus > 16 ? 34 : 28, 34)}},
            {"fib", "CPUs", static_cast<double>(cpus)}, std::to_string(cpus));
    }
    for (const int cpus : chosen.threads) {
        add({.name = fmt::format("sweep/threads/gated/cpus:{}", cpus),
             .workload = workload::gated_fan_out,
             .given = {.cpus = cpus, .limit = limit}},
            {"One producer, limit 64", "CPUs", static_cast<double>(cpus)}, std::to_string(cpus));
    }
    for (const int producers : chosen.producers) {
        add({.name = fmt::format("sweep/producers:{}", producers),
             .workload = workload::many_producers,
             .given = {.cpus = chosen.cpus, .threads = producers, .limit = limit},
             .duration = chosen.timing.round_time},
            {"Limit 64", "producers", static_cast<double>(producers)}, std::to_string(producers));
    }
    for (const int each : chosen.limits) {
        add({.name = fmt::format("sweep/limit:{}", each),
             .workload = workload::gated_fan_out,
             .given = {.cpus = chosen.cpus, .limit = each}},
            {"One producer", "limit", static_cast<double>(each)}, std::to_string(each));
    }
    for (const std::chrono::nanoseconds work : chosen.task_sizes) {
        row point = sized_tasks_row(chosen, limit, work);
        point.name = fmt::format("sweep/task/ns:{}", work.count());
        add(point, {"Limit 64", "task size", to_seconds(work), unit::seconds},
            format_duration(work));
    }
    return all;
}

section grid_rows(const settings& chosen) {
    section all{.title = "Limit against task size, per task", .grid = true};
    for (const std::chrono::nanoseconds work : chosen.task_sizes) {
        for (const int limit : chosen.limits) {
            row point = sized_tasks_row(chosen, limit, work);
            point.name = fmt::format("sweep/grid/limit:{}/ns:{}", limit, work.count());
            point.criteria = {
                {.title = fmt::format("Tasks of {}, limit {}", format_duration(work), limit)}};
            point.rounds = rounds_of_a_point(chosen);
            all.rows.push_back(std::move(point));
        }
    }
    return all;
}

}  // namespace tollgate::bench
