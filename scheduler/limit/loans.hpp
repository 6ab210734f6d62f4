#pragma once

#include <cstdint>

#include "sync/counter.hpp"

namespace tollgate::detail {

class gate;
class hold;

/// A wait, by a permit's holder or a descendant, for a party of waiters at that permit's own gate.
struct stake {
    party* company = nullptr;
    const void* task = nullptr;  ///< The one task that it waits for, or null for the whole party.
    bool may_lend = false;
    bool is_timed = false;
    bool may_bury_waiters = false;  ///< Its pool runs tasks on top of threads that wait.
    links<stake> in_hold{};
};
using stake_list = list_of<stake, &stake::in_hold>;

/// Keeps nested work on one limiter from deadlocking. It watches the permits whose holders are all
/// waiting at this gate, lends each to the children that it waits for, and refuses a child when no
/// permit can ever come free. Everything here is guarded by the gate's queue lock.
class loans {
public:
    explicit loans(gate& owner) noexcept : gate_(owner) {}

    /// Follows anything that frees a permit or queues a request.
    void review_if_needed() noexcept {
        // Seq_cst: with watch(), either we see the idle permit or its review sees our change.
        if (any_idle_.load(order::seq_cst)) [[unlikely]] {
            review();
        }
    }
    /// Leaves it to the usher, if there is one, who calls review_now() when it has served the
    /// queue.
    void review(locked_queue& queue) noexcept;
    void review_now(locked_queue& queue) noexcept;

    void watch(hold& idle) noexcept;
    void unwatch(hold& busy) noexcept;

    /// Notes a permit that a finished task keeps until an earlier task ends. These need no lock.
    void park(std::int64_t load) noexcept;

    /// What a permit counts for in finding a deadlock. Under a policy even a weight of 0 may fill a
    /// link, so each counts as 1.
    [[nodiscard]] static std::int64_t load_of(share portion) noexcept {
        return portion.is_plain() ? portion.plain_weight() : 1;
    }

private:
    void review() noexcept;
    bool lend(locked_queue& queue, hold& idle, bool heeds_cut) noexcept;
    [[nodiscard]] bool is_stuck(const hold& idle) const noexcept;
    [[nodiscard]] waiter* borrower_for(const hold& idle, const stake& awaited) const noexcept;
    [[nodiscard]] bool fits_after_cut(const waiter& child, const stake& awaited) const noexcept;
    [[nodiscard]] std::int64_t idle_total(bool counts_permits) const noexcept;
    [[nodiscard]] std::int64_t weight_in_use() const noexcept;
    [[nodiscard]] std::int64_t load_in_use() const noexcept;
    void break_deadlock(locked_queue& queue) noexcept;

    gate& gate_;
    list_ends<hold> idle_;
    atomic<bool> any_idle_;
    [[maybe_unused]] line_gap gap_;
    atomic<std::int64_t> parked_;
};

}  // namespace tollgate::detail
