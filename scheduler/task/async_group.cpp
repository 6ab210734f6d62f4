// A group's waits, for coroutines. They mirror spawn.cpp, backlog.cpp and group.cpp.

#include "task/awaiters.hpp"
#include "task/group.hpp"

namespace tollgate {
namespace detail {

/// For a request that spawn() has just found no room for.
task<refusal> group::async_spawn(const request_view& wanted, task_maker make) {
    pending_request entry(*gate_, wanted, false);
    this_driver anchor;
    co_await anchor;
    wait_target own;
    place_wait place(queues_->places, backlog_);
    blocking_guard away(*this, backlog_ > 0 ? nullptr : &own, false,
                        backlog_ > 0 ? &place : nullptr);
    task<> returning = come_back(away);  // allocated now, so that it cannot fail later
    const auto object = [this] { return backlog_ > 0 ? after_queueing_for_place() : objection(); };
    constexpr auto heeded = queue_stay::cancellation::heeded;
    refusal verdict = refusal::none;
    if (backlog_ > 0) {
        queue_stay stay(queues_->places, nullptr, 1,
                        {.stop = wanted.stop, .list = &queues_->at_backlog, .target = &place},
                        heeded, object);
        const admission result = co_await stay;
        co_await returning;
        verdict = result.verdict == refusal::none ? keep_place(wanted) : result.verdict;
        if (verdict == refusal::none) pin(*this)->enqueue(entry, wanted, make);
    } else {
        const wait_terms terms{.stop = wanted.stop,
                               .list = &queues_->at_gate,
                               .priority = wanted.priority,
                               .target = &own};
        queue_stay stay(gate_->permits(), gate_.get(), entry.get(), terms, heeded, object);
        const admission result = co_await stay;
        away.stop_waiting();
        verdict = result.verdict;
        if (verdict == refusal::none) {
            gate_->count(verdict);
            verdict =
                launch_admitted({.request = entry.take(), .loan = result.loan, .held = true}, make);
        }
        co_await returning;
    }
    co_return verdict == refusal::none ? verdict : refuse(entry, wanted, {}, verdict);
}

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
    enclosing_permit_->redeem();
    return false;
}

task<bool> group::async_wait() {
    if (is_inside()) throw admission_error(refusal::would_deadlock);
    for (;;) {
        if (unfinished_.is_zero()) {
            if (const wait_result result = wait(deadline::immediately()))
                co_return result.complete();
        }
        if (fast_track* ahead = track()) ahead->close_if_empty();
        this_driver anchor;
        co_await anchor;
        blocking_guard away(*this, nullptr, false);
        task<> returning = come_back(away);
        wait_group_awaiter news(unfinished_);
        co_await news;
        co_await returning;
    }
}

}  // namespace detail

task<refusal> task_group::submit_async(const detail::request_view& wanted,
                                       detail::task_maker make) {
    return group_->async_spawn(wanted, make);
}

task<bool> task_group::async_wait() {
    return group_->async_wait();
}

}  // namespace tollgate
