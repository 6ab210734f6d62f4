#include <fmt/format.h>

#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

row asleep(const settings& chosen) {
    const int coroutines = chosen.pick(1'000, 100'000, 100'000);
    return {.name = "coroutines/asleep",
            .workload = workload::sleeping_coroutines,
            .given = {.cpus = chosen.cpus},
            .criteria = {{.title = fmt::format("{} asleep at once: extra threads", coroutines),
                          .metric = metric::threads,
                          .basis = basis::worst,
                          .target = 0},
                         {.title = "The same: memory for each",
                          .metric = metric::memory_growth,
                          .basis = basis::worst,
                          .target = 512}},
            .count = coroutines,
            .rounds = chosen.pick(1, 1, 3),
            .cold = true};
}

row waits(const settings& chosen) {
    constexpr auto nap = 50ms;
    constexpr int limit = 10'000;
    const int waves = chosen.pick(1, 10, 10);
    const int coroutines = chosen.pick(100, waves * limit, waves * limit);
    return {.name = "coroutines/waits",
            .workload = workload::waiting_coroutines,
            .given = {.cpus = chosen.cpus, .limit = limit, .work = nap},
            .criteria = {{.title = fmt::format("{} × 50 ms asleep, limit {}", coroutines, limit),
                          .metric = metric::elapsed,
                          .basis = basis::median,
                          .target = 1.2 * waves * to_seconds(nap)}},
            .count = coroutines,
            .rounds = chosen.pick(1, 3, 9),
            .cold = true};
}

row tiny(const settings& chosen) {
    return {.name = "coroutines/gated/limit:64",
            .workload = workload::coroutine_fan_out,
            .given = {.cpus = chosen.cpus, .limit = 64},
            .criteria = {{.title = "Tiny coroutines, one producer, limit 64", .target = 3}}};
}

row tiny_from_coroutine(const settings& chosen) {
    return {.name = "coroutines/async_spawn/limit:64",
            .workload = workload::coroutine_fan_out_from_pool,
            .given = {.cpus = chosen.cpus, .limit = 64},
            .criteria = {{.title = "The same, and the producer is a coroutine", .target = 2}}};
}

row connections(const settings& chosen) {
    const int limit = chosen.pick(4, 1'000, 1'000);
    const int count = chosen.pick(8, 10'000, 10'000);
    return {.name = "coroutines/connections",
            .workload = workload::connections,
            // The server answers slowly enough for the client to fill its limit.
            .given = {.cpus = chosen.cpus, .limit = limit, .work = chosen.pick(5ms, 100ms, 100ms)},
            .criteria = {{.title = fmt::format("{} connections through Asio, limit {}: most open",
                                               count, limit),
                          .metric = metric::concurrency,
                          .basis = basis::worst,
                          .target = limit},
                         {.title = "The same: until all have completed",
                          .metric = metric::elapsed,
                          .basis = basis::median}},
            .count = count,
            .rounds = chosen.pick(1, 1, 3),
            .cold = true};
}

}  // namespace

section coroutine_rows(const settings& chosen) {
    return {"Coroutines",
            {asleep(chosen), waits(chosen), tiny(chosen), tiny_from_coroutine(chosen),
             connections(chosen)}};
}

}  // namespace tollgate::bench
