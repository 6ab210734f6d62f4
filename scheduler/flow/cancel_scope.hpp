#pragma once

#include <tollgate/task_group.hpp>
#include <tollgate/this_task.hpp>

#include "task/awaiters.hpp"
#include "task/outer_deadline.hpp"

namespace tollgate::detail {

/// A part of a coroutine that can be cancelled without the rest.
///
/// Cancellation belongs to groups, so this is a nested group with one task. That task shares the
/// coroutine's permit and reports on it, and stops when the coroutine is told to.
class cancel_scope {
public:
    explicit cancel_scope(deadline until = {})
        : group_(with_outer_deadline(
              {.stop = this_task::stop_token(), .deadline = until, .where = {}})) {}

    void cancel() noexcept { group_.cancel(); }

    /// Runs `work` to its end, and leaves the outcome in its promise. If the scope was cancelled
    /// before it could start, that outcome is admission_error.
    ///
    /// If it throws std::bad_alloc, `work` may still be running, and so must outlast the scope.
    task<> run(promise_core& work) {
        this_driver anchor;
        const driver& parent = co_await anchor;
        group_.spawn(
            [&work, &context = parent.context()]() -> task<> {
                frame::current()->report_for(context);
                co_await completion_of(work);
            },
            {}, call_site());
        co_await group_.async_wait();
        if (work.driver == nullptr) {
            work.error = std::make_exception_ptr(admission_error(refusal::cancelled));
        }
    }

private:
    task_group group_;
};

}  // namespace tollgate::detail
