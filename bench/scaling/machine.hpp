// What the scaling workloads run on. simulator/ defines these for tollgate-simulate, and
// real_machine.cpp for tollgate-scaling. Everything else in the two programs is the same.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <optional>
#include <source_location>
#include <string_view>

namespace tollgate::scaling {

/// Time that cores spent waiting for one cache line, or at one line of source.
struct hot_spot {
    std::source_location where{};  ///< The atomic operation that waited last.
    bool is_plain = false;         ///< Whether it was rather a plain access that followed `where`.
    std::int64_t transfers = 0;    ///< 0 marks the end of a list.
    double share = 0;              ///< Of all the cores' time.
};

/// What only a simulation can see. Shares are of all the cores' time, idle or not.
struct insight {
    static constexpr std::size_t listed = 8;

    double seconds = 0;  ///< From start_measuring() to stop_measuring().
    std::int64_t process_fences = 0;
    std::int64_t wakes = 0;
    std::int64_t transfers = 0;
    std::int64_t shared_writes = 0;  ///< Read-modify-writes on lines that several threads wrote.
    double computing = 0;            ///< In compute().
    double spinning = 0;             ///< In pauses and yields.
    double stalled = 0;              ///< Waiting for cache lines.
    double fencing = 0;              ///< In process fences, of the time that is not idle.
    double idle = 0;
    std::array<hot_spot, listed> lines{};
    std::array<hot_spot, listed> sites{};
};

/// Plain data, since it comes back from a child process.
struct outcome {
    double seconds = 0;
    std::int64_t operations = 0;
    std::optional<insight> seen{};
};

struct trial {
    int cores = 1;
    double size = 1;  ///< Of the job, as a multiple of the usual.
};

namespace machine {

[[nodiscard]] bool is_simulated() noexcept;
[[nodiscard]] std::string_view program_name() noexcept;
[[nodiscard]] int most_cores();

/// Runs `workload` on `given.cores` cores. Once in a process, which must have no other thread.
[[nodiscard]] outcome run(void (*workload)(const trial&), const trial& given);

// For a workload.

/// Keeps the core busy, and touches no memory.
void compute(std::chrono::nanoseconds length) noexcept;

/// Pins the calling thread, where the system might leave a few short-lived threads on one core.
void stay_on_core(int index);

/// Around the part that counts.
void start_measuring() noexcept;
void stop_measuring(std::int64_t operations) noexcept;

/// After those, for a workload that has timed a part of each operation itself.
void report_time(std::chrono::nanoseconds total) noexcept;

}  // namespace machine
}  // namespace tollgate::scaling
