#pragma once

#include <cstdint>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/request_handle.hpp>
#include <tollgate/errors.hpp>

#include "sync/list.hpp"

namespace tollgate::detail {

/// The waiters of one queue that belong together, oldest first, such as those of one task group.
/// Guarded by that queue's lock.
struct wait_list : list_ends<waiter> {
    /// If set, it is called once a waiter has joined, with 1, or left, with -1.
    void (*on_change)(waiter& who, int delta) noexcept = nullptr;
};

struct wait_target;

/// A place in a semaphore's queue. A sleeping thread and a queued task differ only in how they
/// are woken.
///
/// Each stay in the queue ends once: either the waiter is withdrawn, or it is resumed. Whoever
/// unlinks it owns it until then.
class waiter {
public:
    waiter(request_handle request, wait_list* list, int priority = 0) noexcept
        : request(request), list(list), priority(static_cast<std::uint8_t>(priority)) {}
    waiter(const waiter&) = delete;
    waiter& operator=(const waiter&) = delete;

    /// Called outside the queue's lock, on whichever thread ended the stay, so it must be brief and
    /// run no user code. It may destroy the waiter.
    virtual void resume() noexcept = 0;

    /// Called under the queue's lock. It must call counter::notify() at `when`, in place of any
    /// earlier reminder; never means that none is needed. False if it cannot, and it is then shed.
    [[nodiscard]] virtual bool remind_at(deadline when) noexcept = 0;

    /// Only for a semaphore or a plain fixed limit.
    [[nodiscard]] std::int64_t weight() const noexcept { return request.plain_weight(); }

    links<waiter> in_queue;
    links<waiter> in_list;
    links<waiter> in_urgent;
    const request_handle request;
    wait_list* const list;

    /// The queued task, or null for a thread.
    void* task = nullptr;

    /// What stands for this request alone, if a permit's holder may wait for it.
    wait_target* target = nullptr;

    /// Not 0 if it was admitted on a loan and so took nothing from the count.
    std::uint32_t loan = 0;

    const std::uint8_t priority;

    /// `none` if it has its permits; `full` if it was only woken to compete for them.
    refusal verdict = refusal::none;

    /// Whether newcomers may take permits ahead of it. If so it is woken to compete; if not it is
    /// handed them.
    bool overtakable = false;

protected:
    ~waiter() = default;
};

using waiter_queue = list_of<waiter, &waiter::in_queue>;
using wait_list_links = list_of<waiter, &waiter::in_list>;

}  // namespace tollgate::detail
