// Opt-in: a limiter in front of oneTBB's task groups and arenas. See docs/tbb.md.
#pragma once

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <chrono>
#include <concepts>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <functional>
#include <mutex>
#include <type_traits>
#include <utility>

#include <tollgate/detail/acquire_then.hpp>
#include <tollgate/limiter.hpp>

namespace tollgate {

namespace detail {

/// Where a oneTBB thread waits for a limiter's answer.
///
/// It cannot simply block: the permits may belong to tasks that no other thread can run. Nor can it
/// run tasks on top of the wait, as task_group::wait() does: one of them could ask for the very
/// permit that has just been granted to the waiter under it. So it suspends, and the thread goes on
/// with the arena's tasks on another stack.
class tbb_waiter {
public:
    void answer(std::exception_ptr error, permit granted) {
        std::unique_lock lock(mutex_);
        error_ = std::move(error);
        granted_ = std::move(granted);
        is_answered_ = true;
        answered_.notify_one();
        if (const auto waiter = suspended_) {
            lock.unlock();
            tbb::task::resume(waiter);
        }
    }

    permit wait() {
        if (!is_answered_soon()) {
            tbb::task::suspend([this](tbb::task::suspend_point waiter) {
                std::unique_lock lock(mutex_);
                suspended_ = waiter;
                if (!is_answered_) return;
                lock.unlock();
                tbb::task::resume(waiter);
            });
        }
        if (error_) std::rethrow_exception(error_);
        return std::move(granted_);
    }

private:
    /// Time for idle workers to take the tasks just spawned. A producer that took a long one itself
    /// would leave the gate unfed until it ended.
    static constexpr std::chrono::microseconds grace{200};

    static bool has_colleagues() {
        using tbb::global_control;
        return tbb::this_task_arena::max_concurrency() > 1 &&
               global_control::active_value(global_control::max_allowed_parallelism) > 1;
    }

    bool is_answered_soon() {
        std::unique_lock lock(mutex_);
        return is_answered_ || (has_colleagues() &&
                                answered_.wait_for(lock, grace, [this] { return is_answered_; }));
    }

    std::mutex mutex_;
    std::condition_variable answered_;
    bool is_answered_ = false;
    std::exception_ptr error_;
    permit granted_;
    tbb::task::suspend_point suspended_ = nullptr;
};

/// A function and its permit, which goes back when oneTBB destroys the task, run or not.
template <class F>
class tbb_task {
public:
    template <class G>
    tbb_task(permit held, G&& f) : held_(std::move(held)), f_(std::forward<G>(f)) {
        held_.report(outcome::ignored);  // in case it never runs
    }

    // Isolated, or a wait inside `f` could take up a stranger that wants this permit.
    void operator()() const {
        tbb::this_task_arena::isolate([this] {
            if constexpr (std::invocable<F&>) {
                std::invoke(f_);
                held_.report(outcome::success);
            } else {
                held_.report(outcome::success);  // unless `f` says otherwise
                std::invoke(f_, held_);
            }
        });
    }

private:
    // oneTBB calls a task as const.
    mutable permit held_;
    mutable F f_;
};

/// A task_group tells only the classes derived from it whether it has been cancelled.
struct tbb_group_state : tbb::task_group {
    static bool is_cancelled(tbb::task_group& group) {
        return (group.*&tbb_group_state::context)().is_group_execution_cancelled();
    }
};

}  // namespace detail

/// A callable that takes nothing or its `permit&`, and returns nothing.
template <class F>
concept tbb_function = std::constructible_from<std::decay_t<F>, F> &&
                       (requires(std::decay_t<F>& f) {
                           { std::invoke(f) } -> std::same_as<void>;
                       } || requires(std::decay_t<F>& f, permit& held) {
                           { std::invoke(f, held) } -> std::same_as<void>;
                       });

/// Admits work to oneTBB through a limiter. At a full gate the calling thread runs its arena's
/// tasks, so an arena of one thread does not deadlock. The tasks may outlive the gate.
///
/// A permit is not lent: to use a limiter inside a task that it admitted is to lock a mutex twice.
class tbb_gate {
public:
    explicit tbb_gate(const limiter& limit) noexcept : limit_(limit) {}
    explicit tbb_gate(std::int64_t limit) : limit_(limiter::fixed(limit)) {}

    /// As `group.run(f)`, once `f` has a permit. False, with `f` untouched, if the group is
    /// cancelled or `wanted.stop` fires. Throws admission_error if the limiter refuses.
    template <tbb_function F>
    bool run(tbb::task_group& group, F&& f) const {
        return run(group, {}, std::forward<F>(f));
    }
    template <tbb_function F>
    bool run(tbb::task_group& group, const detail::request_view& wanted, F&& f) const {
        if (detail::tbb_group_state::is_cancelled(group)) return false;
        permit held = admit(wanted);
        if (!held || detail::tbb_group_state::is_cancelled(group)) {
            held.report(outcome::ignored);
            return false;
        }
        // Made first: a task_group that fails to construct a task waits for it all the same.
        detail::tbb_task<std::decay_t<F>> admitted(std::move(held), std::forward<F>(f));
        group.run(std::move(admitted));
        return true;
    }

    /// As `arena.enqueue(f)`, once `f` has a permit. As there, `f` must not throw.
    template <tbb_function F>
    bool enqueue(tbb::task_arena& arena, F&& f) const {
        return enqueue(arena, {}, std::forward<F>(f));
    }
    template <tbb_function F>
    bool enqueue(tbb::task_arena& arena, const detail::request_view& wanted, F&& f) const {
        permit held = admit(wanted);
        if (!held) return false;
        arena.enqueue(detail::tbb_task<std::decay_t<F>>(std::move(held), std::forward<F>(f)));
        return true;
    }

private:
    /// Empty only if `wanted.stop` fired.
    permit admit(const detail::request_view& wanted) const {
        detail::tbb_waiter waiter;
        detail::acquire_then(limit_, wanted, [&waiter](std::exception_ptr error, permit granted) {
            waiter.answer(std::move(error), std::move(granted));
        });
        permit held = waiter.wait();
        if (held || held.refusal() == refusal::cancelled) return held;
        throw held.error();
    }

    limiter limit_;
};

}  // namespace tollgate
