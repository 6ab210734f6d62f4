#pragma once

#include <chrono>
#include <cstdint>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/request.hpp>

#include "sync/counter.hpp"
#include "sync/latch.hpp"

namespace tollgate::detail {

/// How long a thread polls a full semaphore before it sleeps. A sleep and a wake cost about five
/// times this, and a longer spin is ruinous when threads outnumber CPUs.
inline constexpr std::chrono::nanoseconds spin_before_sleep{platform::sized(2000, 0)};

/// When a wait gives up, and what would end it.
struct wait_terms {
    deadline until{};
    stop_view stop{};
    wait_list* list = nullptr;
    const interest* needs = nullptr;
    int priority = 0;
    wait_target* target = nullptr;  ///< See waiter::target.
};

/// The result of a wait for permits.
struct admission {
    refusal verdict = refusal::none;
    std::uint32_t loan = 0;  ///< See waiter::loan.
};

/// Queues the calling thread and sleeps until it has `request` or is refused.
///
/// `on_queued` runs each time the thread has joined the queue, and may name a reason to leave. That
/// closes the race with anyone who sets a flag and then sweeps the queue.
[[nodiscard]] admission sleep_for_permits(semaphore_state& state, request_handle request,
                                          const wait_terms& terms,
                                          function_ref<refusal()> on_queued) noexcept;

}  // namespace tollgate::detail
