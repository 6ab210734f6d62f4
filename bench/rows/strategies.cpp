#include <fmt/format.h>

#include <array>
#include <utility>

#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

/// Each lets two through at once, so that eight threads queue. The rate is one that no machine
/// reaches, so that its row shows the cost of the rule and not the wait.
struct contestant {
    std::string_view name;
    std::string_view spec;
    bool has_cost_target = false;
};
constexpr int permits = 2;
constexpr std::array<contestant, 10> contestants{{
    {"fifo", "fifo:2"},
    {"lifo", "lifo:2"},
    {"per-key", "per-key:2"},
    {"rate", "rate:1e9/s", true},
    {"codel", "codel:2"},
    {"aimd", "aimd:max=2", true},
    {"vegas", "vegas:max=2", true},
    {"gradient2", "gradient2:max=2", true},
    {"adaptive", "adaptive:max=2", true},
    {"chain", "fixed:2+per-key:2+rate:1e9/s"},
}};

/// Uncontended, at most six times the cost of a fixed limit.
constexpr double cost_target = 1.0 / 6;

constexpr double least_capacity_used = 0.7;
constexpr double most_refused = 0.1;

}  // namespace

section strategy_rows(const settings& chosen) {
    section all{.title = "Limiter strategies against fixed:2, per acquire and release"};
    for (const int threads : {1, 2, 8}) {
        for (const auto& [name, spec, has_cost_target] : contestants) {
            const bool is_judged = threads == 1 && has_cost_target;
            all.rows.push_back(
                {.name = fmt::format("limiter/{}/threads:{}", name, threads),
                 .workload = workload::limiter,
                 .given = {.cpus = chosen.cpus,
                           .threads = threads,
                           .limit = permits,
                           .work = threads == 1 ? 0ns : 130ns,
                           .spec = spec},
                 .criteria = {{.title = threads == 1 ? fmt::format("{}, uncontended", name)
                                                     : fmt::format("{}, {} threads", name, threads),
                               .target = is_judged ? std::optional(cost_target) : std::nullopt,
                               .rival = "",
                               .yardstick = true}},
                 .duration = chosen.timing.round_time,
                 .rounds = chosen.pick(1, is_judged ? 0 : 3, 0)});
        }
    }
    return all;
}

section adaptive_rows(const settings& chosen) {
    section all{.title = "adaptive, against a service that takes N at once and refuses the rest"};
    for (const int capacity : {3, 10, 50, 200}) {
        all.rows.push_back(
            {.name = fmt::format("unknown_capacity/n:{}", capacity),
             .workload = workload::unknown_capacity,
             .given = {.cpus = chosen.cpus, .limit = capacity, .work = 10ms, .spec = "adaptive"},
             .criteria = {{.title = fmt::format("N = {}, 10 ms calls: capacity used", capacity),
                           .metric = metric::capacity_used,
                           .basis = basis::worst,
                           .target = least_capacity_used},
                          {.title = "The same: calls refused",
                           .metric = metric::refused_share,
                           .basis = basis::worst,
                           .target = most_refused}},
             .count = std::int64_t{capacity} * chosen.pick(1, 100, 300),
             .rounds = chosen.pick(1, 1, 3),
             .cold = true});
    }
    return all;
}

section tracking_rows(const settings& chosen) {
    struct way {
        std::string_view name;
        bench::workload workload;
        double most_seconds;
    };
    constexpr std::array ways{way{"named", workload::named_fan_out, 60e-9},
                              way{"traced", workload::traced_fan_out, 150e-9}};
    constexpr std::array limits_and_backlogs{std::pair{64, 0}, std::pair{1024, 0},
                                             std::pair{3, 1024}};

    section all{.title = "Seeing inside: the time that it adds to a tiny task"};
    for (const way& each : ways) {
        for (const auto& [limit, backlog] : limits_and_backlogs) {
            all.rows.push_back(
                {.name = fmt::format("tracking/{}/limit:{}/backlog:{}", each.name, limit, backlog),
                 .workload = each.workload,
                 .given = {.cpus = chosen.cpus, .limit = limit, .backlog = backlog},
                 .criteria = {{.title = fmt::format("Added if {}: limit {}, backlog {}", each.name,
                                                    limit, backlog),
                               .basis = basis::excess,
                               .target = each.most_seconds,
                               .rival = "untracked",
                               .yardstick = true}},
                 .count = chosen.pick(1000, 30'000, 50'000)});  // all of which a trace can hold
        }
    }
    return all;
}

}  // namespace tollgate::bench
