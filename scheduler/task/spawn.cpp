// How a task gets into a group: on cached credit, with a permit, or through the backlog.

#include <utility>

#include "limit/try_once.hpp"
#include "sync/errors.hpp"
#include "task/future_core.hpp"
#include "task/group.hpp"
#include "task/pacer.hpp"

namespace tollgate {
namespace detail {

refusal group::spawn(const request_view& wanted, wait_mode wait, task_maker make) {
    gate::check(wanted);
    pool_->require_alive();
    if (const refusal reason = turn_away(wanted); reason != refusal::none) return reason;
    if (!gate_) {
        launch(*make());
        return refusal::none;
    }
    if (is_owner() && credit_ != nullptr && wanted.weight == 1 && gate_->spend(*credit_)) {
        return launch_admitted({.request = 1, .held = true}, make);
    }
    if (fast_track* ahead = track();
        ahead != nullptr && suits_fast_track(wanted, wait) && ahead->has_room()) {
        task_record& task = *make();
        task.request = 1;
        const bool has_future = task.sort == task_record::kind::future;
        adopt(task);
        ahead->push(task);
        if (has_future) ahead->close();  // whoever waits for it must find it in the queue
        return refusal::none;
    }
    return spawn_at_gate(wanted, wait, make);
}

void group::spawn_runners(const std::stop_token& all_started, function_ref<bool()> needs_runner,
                          task_maker make) {
    while (needs_runner()) {
        // The limiter's statistics are about items, so the runners do their own counting.
        const wait_mode wait{.how = wait_mode::timed, .counts_refusal = false};
        const refusal verdict = spawn({.stop = all_started}, wait, make);
        if (verdict == refusal::none) continue;
        if (verdict == refusal::cancelled || !needs_runner()) return;
        gate_->count(verdict);
        throw admission_error(verdict);
    }
}

bool group::suits_fast_track(const request_view& wanted, wait_mode wait) const noexcept {
    return is_owner() && wanted.weight == 1 && wanted.priority == 0 &&
           !wanted.stop.stop_possible() && wait.how == wait_mode::endless && !gate_->is_closed();
}

[[gnu::noinline]] refusal group::spawn_at_gate(const request_view& wanted, wait_mode wait,
                                               task_maker make) {
    // A timeout does not follow a task into the backlog.
    pending_request entry(*gate_, wanted, !wait.until.is_never() && backlog_ == 0);
    const refusal verdict = admit_or_enqueue(entry, wanted, wait, make);
    return verdict == refusal::none ? verdict : refuse(entry, wanted, wait, verdict);
}

refusal group::refuse(const pending_request& entry, const request_view& wanted, wait_mode wait,
                      refusal verdict) {
    if (wait.how == wait_mode::brief && verdict == refusal::full) return verdict;  // not final
    if (wait.counts_refusal) gate_->count(verdict);
    // The group's own reasons come first, and are not exceptions.
    if (const refusal reason = turn_away(wanted); reason != refusal::none) return reason;
    const bool throws = wait.how == wait_mode::endless || wait.how == wait_mode::brief;
    if (throws && verdict != refusal::cancelled) {
        throw_refusal(verdict, entry.get());
    }
    return verdict;
}

/// For a producer that has just joined a queue.
refusal group::objection() const noexcept {
    // Seq_cst, both: with dismiss_waiters(), either it finds the producer or we find its flag.
    if (cancelled_.load(order::seq_cst)) return refusal::cancelled;
    return closed_.load(order::seq_cst) ? refusal::closed : refusal::none;
}

/// A holder that waited here, for a group that is not its own, could wait for ever.
bool group::is_foreign_to_holder() const noexcept {
    const frame* running = frame::current();
    return running != nullptr && running->holds_permit_of(*gate_) &&
           (!lender_ || running->permit_of(*gate_) != lender_.get());
}

refusal group::admit_or_enqueue(pending_request& entry, const request_view& wanted, wait_mode wait,
                                task_maker make) {
    if (const refusal reason = gate_->screen(entry.get()); reason != refusal::none) {
        return reason;
    }

    const bool must_not_wait = is_foreign_to_holder();
    if (backlog_ == 0 && !must_not_wait) return admit_and_launch(entry, wanted, wait, make);

    leave_fast_track();
    // A backlog of other keys is no reason to wait, even a full one.
    if ((!has_backlog() || gate_->is_keyed()) && gate_->try_admit(entry.get()) == refusal::none) {
        return launch_admitted({.request = entry.take(), .held = true}, make);
    }
    if (must_not_wait && wait.how != wait_mode::none) {
        counter(queues_->places).add(-1);
    } else if (const refusal reason = take_place(wanted, wait); reason != refusal::none) {
        return reason;
    }
    // The task may end, and someone who waits only for it destroy the group, before we are done.
    const pin alive(*this);
    enqueue(entry, wanted, make);
    if (!must_not_wait && suits_fast_track(wanted, wait)) {
        consider_fast_track();
    } else if (track() != nullptr) {
        queues_->tickets_in_a_row.store(0, order::relaxed);
    }
    return refusal::none;
}

refusal group::admit_and_launch(pending_request& entry, const request_view& wanted, wait_mode wait,
                                task_maker make) {
    const bool may_cache = gate_->is_plain() && pool_->fences().asymmetric();
    const bool has_credit = may_cache && is_owner();
    if (has_credit && credit_ == nullptr) credit_ = gate_->claim_slot();

    const bool may_sleep = wait.how == wait_mode::endless || wait.how == wait_mode::timed;
    refusal verdict = refusal::none;
    if (wait.how == wait_mode::none) {
        verdict = try_once(*gate_, entry.get(), wanted.stop);
    } else if (wait.how == wait_mode::brief && pool_->options().workers == 1) {
        verdict = gate_->try_admit(entry.get());  // nobody could free a permit while we polled
    } else if (gate::slot* credit = has_credit ? credit_ : nullptr;
               !(may_sleep ? pacer(*pool_, *gate_, entry.get(), credit).admit(wait.until)
                           : gate_->admit_soon(entry.get(), credit))) {
        verdict = refusal::full;
    }
    if (verdict == refusal::none) {
        if (may_cache) gate_->consider_caching();
        return launch_admitted({.request = entry.take(), .held = true}, make);
    }
    if (!may_sleep) return verdict;

    // If the task borrows our permit, `away` keeps us here until we have one again.
    wait_target own;
    blocking_guard away(*this, &own, !wait.until.is_never());
    const interest needs = interest_in(nullptr);
    const deadline until = extras_ ? std::min(wait.until, extras_->until) : wait.until;
    const admission result = gate_->wait(
        entry.get(), {until, wanted.stop, &queues_->at_gate, &needs, wanted.priority, &own},
        [this] { return objection(); });
    away.stop_waiting();
    if (result.verdict != refusal::none) return result.verdict;
    gate_->count(refusal::none);
    return launch_admitted({.request = entry.take(), .loan = result.loan, .held = true}, make);
}

refusal group::launch_admitted(raw_permit permit, task_maker make) {
    const auto give_back = [&] {
        if (!permit.request.is_plain()) permit.request.record().discount();
        release(permit);
    };
    // The permit may be that of a task which has just failed.
    if (cancelled_.load(order::relaxed)) [[unlikely]] {
        give_back();
        return refusal::cancelled;
    }
    task_record* task = nullptr;
    try {
        task = make();
    } catch (...) {
        give_back();
        throw;
    }
    task->request = permit.request;
    task->loan = permit.loan;
    launch(*task);
    return refusal::none;
}

[[gnu::flatten]] void group::launch(task_record& task) noexcept {
    adopt(task);
    pool_->post(task);
}

void group::adopt(task_record& task) noexcept {
    task.owner = this;
    if (task.sort == task_record::kind::future) [[unlikely]] {
        static_cast<future_record&>(task).core->home = this;
    }
    if (is_owner()) {
        unfinished_.add_as_owner();
    } else {
        unfinished_.add(1);
    }
}

}  // namespace detail

refusal task_group::submit(const detail::request_view& wanted, detail::wait_mode wait,
                           detail::task_maker make) {
    return group_->spawn(wanted, wait, make);
}

}  // namespace tollgate
