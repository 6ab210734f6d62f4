#pragma once

#include <chrono>
#include <cstdint>

#include <tollgate/detail/request_handle.hpp>

#include "sync/waiter.hpp"

namespace tollgate::detail {

struct wait_target;

/// What a gate knows of each waiter in its queue.
struct queued_request : waiter_context {
    request_handle handle;

    /// What stands for this request alone, if a permit's holder may wait for it.
    wait_target* target = nullptr;

    /// Not 0 if it was admitted on a loan, and so took nothing from the limit.
    std::uint32_t loan = 0;

    std::uint8_t priority = 0;

    /// Whether it is an accepted task's, and not that of a thread or coroutine that waits.
    bool is_task = false;

    // Its policy's.
    waiter* place = nullptr;
    links<queued_request> in_urgent{};
    std::chrono::nanoseconds arrived{};
    std::chrono::nanoseconds since{};  ///< The part of its wait that has yet to be counted.
};

[[nodiscard]] inline queued_request& request_of(const waiter& who) noexcept {
    return *static_cast<queued_request*>(who.context);
}

}  // namespace tollgate::detail
