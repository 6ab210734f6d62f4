#pragma once

#include <cstdint>

#include <tollgate/deadline.hpp>

#include "sync/waiter.hpp"

namespace tollgate::detail {

class locked_queue;

/// What a limiter puts in place of a semaphore's first-come-first-served list. It keeps the
/// waiters, in its own order, and it can take over from the count in deciding who is admitted.
///
/// It may need a timer, and that has no thread. One of the waiters keeps time for all, so the timer
/// exists only while someone waits.
class admission_policy {
public:
    // Outside the queue's lock, for a waiter that joins.

    /// Arrivals are linked only when they are needed. One that goes ahead of others cannot wait.
    [[nodiscard]] virtual bool is_urgent(const waiter& /*who*/) const noexcept { return false; }
    virtual void after_arrival(std::int64_t /*weight*/) noexcept {}

    // Under it.

    /// As wait_list::objection().
    [[nodiscard]] virtual refusal objection(const waiter& /*who*/) const noexcept {
        return refusal::none;
    }
    virtual void insert(waiter& who, bool in_front) noexcept = 0;
    virtual void erase(waiter& who) noexcept = 0;

    /// Whom the count is to serve next, or null if nobody waits.
    [[nodiscard]] virtual waiter* front() const noexcept = 0;

    /// The count is about to serve front().
    virtual void count_turn() noexcept {}

    /// A waiter has left of its own accord.
    virtual void after_departure(locked_queue& /*queue*/) noexcept {}

    /// While the queue is delegated to it: admits and dismisses whoever is due. It runs before
    /// every unlock, and again if anyone arrives or notifies the queue meanwhile.
    virtual void serve(locked_queue& queue) noexcept = 0;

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
};

}  // namespace tollgate::detail
