// How a library enters the benchmark: it enrols an idiom for each workload that it can do.
#pragma once

#include <chrono>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "harness/referee.hpp"

namespace tollgate::bench {

/// The library under test. Every ratio is another's time divided by its time.
inline constexpr std::string_view subject = "Tollgate";

enum class workload : std::uint8_t {
    short_loops,
    small_groups,
    single_joins,
    limited_spawn,
    ordered_stream,
    ordered_stream_from_pool,
    fib,
    fib_by_group,
    fib_by_when_all,
    skynet,
    skynet_by_group,
    nqueens,
    matmul,
    parallel_for,
    parallel_reduce,
    sort_random,
    sort_sorted,
    sort_few_distinct,
    scan,
    histogram,
    channel,
    pipeline,
    wavefront,
    fresh_wavefront,
    chain,
    fan_out,
    gated_fan_out,
    gated_fan_out_from_pool,
    sized_tasks,
    named_fan_out,
    traced_fan_out,
    many_producers,
    gate_wait,
    for_each,
    slow_after_fast,
    blocking,
    blocking_with_hint,
    thread_growth,
    memory_growth,
    trickle,
    wake_latency,
    idle,
    semaphore,
    limiter,
    unknown_capacity,
    shared_acquire,
    shared_limit,
    sleeping_coroutines,
    waiting_coroutines,
    coroutine_fan_out,
    coroutine_fan_out_from_pool,
    connections,
    growing_lenders,
    growing_futures,
    growing_errors,
    growing_full_queue,
    growing_limited_chain,
    growing_cancelled_chain,
    writes_of_unstolen_fork,
    writes_of_fork,
    writes_of_fan_out,
};

struct parameters {
    int cpus = 1;                     ///< The process is confined to this many.
    int threads = 1;                  ///< Producers, users of a semaphore, or counted workers.
    int limit = 0;                    ///< Tasks in flight, or a semaphore's permits. 0 is no limit.
    int backlog = 0;                  ///< Places for tasks that wait for a permit.
    int size = 0;                     ///< The n of a recursion, or a loop's or a group's items.
    std::chrono::nanoseconds work{};  ///< How long each task computes or sleeps.
    std::chrono::nanoseconds interlude{};  ///< How long the caller computes before each loop.
    bool sleeps = false;                   ///< Slow items sleep where they would otherwise compute.
    bool skewed = false;                   ///< A few of a loop's items hold most of its work.
    std::string_view spec{};               ///< A limiter's.
};

/// Sets the library up, then serves rounds. It runs in a process of its own.
using program = void (*)(const parameters&, const referee&);

struct entry {
    bench::workload workload;
    std::string_view idiom;
    bench::program program;
};

struct peer {
    std::string name;
    std::string version;
    std::vector<entry> entries;
};

/// An adapter file defines one of these at namespace scope. A peer that has a version is listed in
/// the header of the results.
struct enrolment {
    enrolment(std::string_view name, std::string_view version,
              std::initializer_list<entry> entries) noexcept;
};

/// The subject first, then the rest by name.
std::span<const peer> peers();

}  // namespace tollgate::bench
