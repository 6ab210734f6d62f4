#pragma once

#include <tollgate/deadline.hpp>

#include "sync/priority_queue.hpp"
#include "sync/waiter.hpp"

namespace tollgate::detail {

class locked_queue;

/// What a limiter adds to a semaphore's queue: priorities, a timer, and a rule that can take over
/// from the count in deciding who is admitted. Everything here runs under the queue's lock.
///
/// The timer has no thread. One of the waiters keeps time for all, so it exists only while someone
/// waits.
class admission_policy {
public:
    /// While the queue is delegated: admits and dismisses whoever is due. It runs before every
    /// unlock, and again if anyone arrives or notifies the queue meanwhile.
    virtual void serve(locked_queue& queue) noexcept = 0;

    /// For waiters whose share is not plain. Neither may change the queue.
    virtual void joined(waiter& /*who*/) noexcept {}
    virtual void left(waiter& /*who*/) noexcept {}

protected:
    admission_policy() = default;
    ~admission_policy() = default;

    /// Has the queue served at `due` or sooner, by `keeper` unless another waiter has the job.
    /// False if `keeper` cannot do it.
    [[nodiscard]] bool serve_again_at(deadline due, deadline now, waiter& keeper) noexcept {
        if (timekeeper_ != nullptr && now < reminder_ && reminder_ <= due) return true;
        if (timekeeper_ != &keeper) relieve_timekeeper();
        if (!keeper.remind_at(due)) return false;
        timekeeper_ = &keeper;
        reminder_ = due;
        return true;
    }

private:
    friend class locked_queue;

    void relieve_timekeeper() noexcept {
        if (timekeeper_ != nullptr) static_cast<void>(timekeeper_->remind_at({}));
        timekeeper_ = nullptr;
    }

    waiter* timekeeper_ = nullptr;
    deadline reminder_;
    priority_queue<waiter, &waiter::in_urgent> urgent_;  // of those whose share is plain
};

}  // namespace tollgate::detail
