#pragma once

#include <cstdint>

#include <tollgate/task_group.hpp>

#include "limit/gate.hpp"
#include "memory/task_memory.hpp"
#include "pool/lane.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

class backlog;
class worker;

/// A cache of the tail of a group's backlog, for a stream of small tasks at a fixed limit. The
/// owner puts tasks in a ring with plain stores, and a task that ends passes its permit straight to
/// the next. Neither touches the gate's queue.
///
/// The ring is represented in that queue by one *marker*, an ordinary ticket. Whatever happens to
/// the marker, and whatever else is out of the ordinary, *closes* the track: its tasks become
/// tickets, in order, and the usual rules take over.
///
/// Handing over through the queue alone was tried, and costs three and a half times as much: the
/// producer and two workers then take turns at the queue's lock, the places and each ticket.
class fast_track final : public gate::hidden_queue, public recycled<fast_track> {
public:
    /// Smaller backlogs gain too little to pay for the process fence that closes a track.
    static constexpr std::int64_t least_backlog = platform::sized(32, 5);

    explicit fast_track(backlog& line) noexcept;

    [[nodiscard]] bool is_open() const noexcept {
        return is_open_.load(order::acquire);  // pairs with open()
    }

    // For the owner.

    /// Whether more than `tasks` went through it since open() was last called.
    [[nodiscard]] bool has_paid_off(std::int64_t tasks) const noexcept;

    /// Does nothing unless it is closed, and places are coming free quickly.
    void open() noexcept;

    /// False, with `make` not called, if the track is closed or closes because tasks are too slow.
    [[nodiscard]] bool try_push(const request_view& wanted, task_maker make);

    // For anyone.

    /// For a task that has ended. True if the next task has its permit now.
    [[nodiscard]] bool pass_on(raw_permit permit, worker& self) noexcept {
        return is_open() && permit.held && permit.loan == 0 && weight_of(permit.request) == 1 &&
               take_next(permit.request, self);
    }

    /// When it returns, all that was pushed before is in the gate's queue or has been admitted.
    void close() noexcept {
        if (is_in_use_.load(order::acquire)) close_now();  // pairs with close_now()
    }

    /// Nobody must be left waiting for a marker that stands for nothing.
    void close_if_empty() noexcept {
        if (is_open() && ring_.looks_empty()) close_now();
    }

    void add_to(limiter_stats& figures) const noexcept override;

private:
    using ring = basic_lane<platform::sized(88, 3)>;  // as many as fit a block of task memory

    struct marker;

    bool await_room() noexcept;
    bool take_next(request_handle ended, worker& self) noexcept;
    void close_now() noexcept;
    void flush() noexcept;
    void withdraw_marker() noexcept;

    ring ring_;
    std::uint64_t opened_at_ = 0;  // the owner's
    std::int64_t room_ = 0;        // the owner's: pushes that are sure to fit

    alignas(cache_line) backlog& line_;
    const std::int64_t
        size_;  // places in the backlog that it holds while open, beside the marker's
    atomic<bool> is_open_;
    atomic<bool> is_in_use_;  // open, or still closing
    spin_lock lock_;          // for opening and closing, and for the rest
    marker* marker_ = nullptr;
    atomic<std::int64_t> counted_;  // tasks that have left the ring and are in the gate's figures
};

}  // namespace tollgate::detail
