#include <fmt/format.h>

#include <array>
#include <optional>

#include "output/format.hpp"
#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

// OpenMP divides a loop in advance and cannot balance it, so it has less to do.
constexpr double openmp_target = 0.85;
constexpr double pipeline_target = 0.95;

/// The speed-up over serial code that two CPUs should give.
struct spawn_aim {
    int limit;
    std::chrono::nanoseconds work;
    double speed_up;
};
constexpr std::array<spawn_aim, 7> spawn_aims{{
    {3, 3us, 1.1},
    {8, 3us, 1.4},
    {2, 10us, 1.3},
    {3, 10us, 1.5},
    {8, 10us, 1.7},
    {4, 30us, 1.7},
    {4, 100us, 1.85},
}};

row short_loop(const settings& chosen, int items, std::chrono::nanoseconds interlude) {
    const std::string pace =
        interlude == 0ns ? "back to back" : format_duration(interlude) + " apart";
    const auto against = [&](const char* rival, double target) {
        return criterion{.title = fmt::format("parallel_for of {}, {}: {}", items, pace, rival),
                         .target = target,
                         .rival = rival};
    };
    return {.name = fmt::format("everyday/loop/items:{}/serial_ns:{}", items, interlude.count()),
            .workload = workload::short_loops,
            .given = {.cpus = chosen.cpus, .size = items, .interlude = interlude},
            .criteria = {against("oneTBB", level_target), against("OpenMP", openmp_target)}};
}

row small_group(const settings& chosen, std::chrono::nanoseconds work) {
    constexpr int tasks = 4;
    const std::string size = work == 0ns ? "empty" : format_duration(work);
    return {
        .name = fmt::format("everyday/group/ns:{}", work.count()),
        .workload = workload::small_groups,
        .given = {.cpus = chosen.cpus, .size = tasks, .work = work},
        .criteria = {{.title = fmt::format("A group of {} tasks, {}, and its wait", tasks, size),
                      .target = level_target}}};
}

row single_join(const settings& chosen) {
    constexpr auto half = 1us;
    return {.name = "everyday/join",
            .workload = workload::single_joins,
            .given = {.cpus = chosen.cpus, .work = half},
            .criteria = {
                {.title = "One join, halves of " + format_duration(half), .target = level_target}}};
}

row limited_spawn(const settings& chosen, const spawn_aim& aim) {
    return {.name = fmt::format("everyday/spawn/limit:{}/ns:{}", aim.limit, aim.work.count()),
            .workload = workload::limited_spawn,
            .given = {.cpus = chosen.cpus, .limit = aim.limit, .work = aim.work},
            .criteria = {{.title = fmt::format("spawn, limit {}, per task of {}", aim.limit,
                                               format_duration(aim.work)),
                          .target = chosen.cpus > 1 ? std::optional(aim.speed_up) : std::nullopt,
                          .rival = "serial"}}};
}

row stream(const settings& chosen, std::chrono::nanoseconds work, bool inside) {
    constexpr int limit = 4;
    return {.name = fmt::format("everyday/stream/{}/ns:{}", inside ? "inside" : "outside",
                                work.count()),
            .workload = inside ? workload::ordered_stream_from_pool : workload::ordered_stream,
            .given = {.cpus = chosen.cpus, .limit = limit, .work = work},
            .criteria = {
                {.title = fmt::format("transform{}, limit {}, per item of {}",
                                      inside ? " in the pool" : "", limit, format_duration(work)),
                 .target = pipeline_target}}};
}

}  // namespace

section everyday_rows(const settings& chosen) {
    section all{"Everyday programs: from main(), on the default pool"};
    for (const auto interlude : {0us, 100us}) {
        for (const int items : {100, 2'000, 20'000, 200'000}) {
            all.rows.push_back(short_loop(chosen, items, interlude));
        }
    }
    for (const auto work : {0us, 2us}) all.rows.push_back(small_group(chosen, work));
    all.rows.push_back(single_join(chosen));
    for (const spawn_aim& aim : spawn_aims) all.rows.push_back(limited_spawn(chosen, aim));
    for (const bool inside : {false, true}) {
        for (const auto work : {1us, 5us, 50us}) all.rows.push_back(stream(chosen, work, inside));
    }
    return all;
}

}  // namespace tollgate::bench
