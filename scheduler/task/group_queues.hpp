#pragma once

#include <cstdint>

#include "limit/gate.hpp"
#include "task/reminder.hpp"

namespace tollgate::detail {

/// Where a group's tasks and producers wait. Only a group with a gate has these.
struct group_queues {
    group_queues(gate& issuer, std::int64_t backlog) noexcept : places(backlog) {
        loans::enrol(at_gate, issuer);
        at_backlog.on_change = [](waiter& who, int delta) noexcept {
            who.target->queued = delta > 0 ? &who : nullptr;
        };
    }

    /// The backlog's free places. A holder's spawn takes one by force, so the count can be
    /// negative.
    semaphore_state places;
    atomic<std::int32_t> tickets_in_a_row;  ///< That could have gone on the fast track.
    wait_list at_backlog;                   ///< The target of each is a place_wait.
    group_waiters at_gate;
    reminder timekeeper;  ///< Under the gate's lock.
};

}  // namespace tollgate::detail
