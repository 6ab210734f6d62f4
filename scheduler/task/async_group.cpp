// A group's waits that take no thread: for its tasks to end, and for a permit that is out on loan.

#include "task/awaiters.hpp"
#include "task/group.hpp"

namespace tollgate {
namespace detail {

/// For a task that shares a permit which is out on loan: posts it again once that is back, so that
/// it occupies no thread meanwhile. False if it had to wait here after all.
bool group::defer(task_record& record) noexcept {
    const auto post_later = [](task<> redeeming, pool& home, task_record& deferred) -> task<> {
        co_await redeeming;
        home.post(deferred);
    };
    try {
        // With no spares a plain task waits here, and runs the borrower. Deferred, it would be a
        // coroutine that nobody's wait covers, and would have to be rescued as a last resort.
        if (record.is_coroutine || pool_->can_add_threads()) {
            task<> redeeming = async_redeem(*enclosing_permit_);
            start_unowned(*pool_,
                          task_access::release(post_later(std::move(redeeming), *pool_, record)));
            return true;
        }
    } catch (const std::bad_alloc&) {  // then this thread waits
    }
    redeem(*enclosing_permit_);
    return false;
}

task<bool> group::async_wait() {
    if (is_inside()) throw admission_error(refusal::would_deadlock);
    for (;;) {
        if (unfinished_.is_zero()) {
            if (const wait_result result = wait(deadline::immediately()))
                co_return result.complete();
        }
        if (gate_) backlog_->close_track_if_empty();
        this_driver anchor;
        co_await anchor;
        blocking_guard away(*this, nullptr, false);
        task<> returning = come_back(away);
        {
            const tracked_wait shown(*this, nullptr, false);
            wait_group_awaiter news(unfinished_);
            co_await news;
        }
        co_await returning;
    }
}

}  // namespace detail

task<bool> task_group::async_wait() {
    return group_->async_wait();
}

}  // namespace tollgate
