#pragma once

#include <chrono>

#include "sync/counter.hpp"
#include "sync/latch.hpp"

namespace tollgate::detail {

/// How long a thread polls a full semaphore before it sleeps. A sleep and a wake cost about five
/// times this, and a longer spin is ruinous when threads outnumber CPUs.
inline constexpr std::chrono::nanoseconds spin_before_sleep{platform::sized(2000, 0)};

/// Queues the calling thread and sleeps until it has its permits or is refused. `needs` is the work
/// that would end the wait, for the thread's pool if it has one.
[[nodiscard]] refusal sleep_in_queue(const wait_terms& terms,
                                     const interest* needs = nullptr) noexcept;

}  // namespace tollgate::detail
