// How a group stops: its flag, its producers and backlog, its stop token, and its nested groups.

#include <mutex>
#include <utility>

#include "sync/spin_lock.hpp"
#include "task/group.hpp"

namespace tollgate {
namespace detail {

void group::cancel() noexcept {
    const pin alive(*this);
    // Seq_cst: pairs with objection() and reset(). An exchange, so that reset() acquires from every
    // canceller and not only from the last.
    cancelled_.exchange(true, order::seq_cst);

    // Even if another thread is at it, so that the stop token has fired when this returns.
    std::stop_source source(std::nostopstate);
    {
        const std::lock_guard guard(lock_for(this));
        has_news_.store(true, order::relaxed);
        if (const stop_state* stop = stop_.load(order::relaxed)) source = stop->source;
    }
    dismiss_waiters(refusal::cancelled);

    // No lock is held across a child's cancellation, since it runs the user's stop callbacks. Each
    // child moves to the back, so the walk can resume from the front.
    for (;;) {
        std::unique_lock guard(lock_for(this));
        group* child = children_.first;
        while (child != nullptr && child->cancelled_.load(order::relaxed)) {
            child = child_list::next(*child);
        }
        if (child == nullptr) break;
        child_list::remove(children_, *child);
        child_list::push_back(children_, *child);
        const pin alive(*child);
        guard.unlock();
        child->cancel();
    }
    source.request_stop();
}

void group::close() noexcept {
    closed_.store(true, order::seq_cst);  // pairs with objection()
    dismiss_waiters(refusal::closed);
}

/// Closing turns away producers. Cancelling drops the backlog too.
void group::dismiss_waiters(refusal reason) noexcept {
    if (!gate_) return;
    const auto sweep = [reason](locked_queue& queue, const party& company) {
        for (waiter* next = company.first; next != nullptr;) {
            waiter& each = *std::exchange(next, party_list::next(*next));
            if (each.task == nullptr || reason == refusal::cancelled) queue.dismiss(each, reason);
        }
    };
    const pin alive(*this);
    pool_->low_water().notify_all();
    if (backlog_ > 0) {
        locked_queue queue(places_);
        sweep(queue, at_backlog_);
    }
    locked_queue queue(gate_->permits());
    sweep(queue, at_gate_);
}

bool group::cancel_if_due() noexcept {
    if (!extras_->stop.stop_requested() && !has_passed(extras_->until)) return false;
    cancel();
    return true;
}

const std::stop_token& group::stop_token() {
    if (const stop_state* stop = stop_.load(order::acquire))
        return stop->token;  // pairs with below
    auto made = std::make_unique<stop_state>();
    const std::lock_guard guard(lock_for(this));
    if (stop_.load(order::relaxed) == nullptr) {
        // Nobody has the token yet, so this runs no callback.
        if (cancelled_.load(order::relaxed)) made->source.request_stop();
        stop_.store(made.release(), order::release);
    }
    return stop_.load(order::relaxed)->token;
}

/// Whether something outside the group still wants it cancelled.
bool group::has_lasting_cause() noexcept {
    if (extras_ && (extras_->stop.stop_requested() || has_passed(extras_->until))) return true;
    const group* parent = parent_.load(order::relaxed);
    if (parent == nullptr) return false;
    const std::lock_guard guard(lock_for(parent));
    return parent_.load(order::relaxed) == parent && parent->cancelled_.load(order::relaxed);
}

/// Takes the errors, and makes the group ready for more. False if it has work again already.
bool group::reset(error_log& errors) noexcept {
    const bool stays_cancelled = has_lasting_cause();
    std::unique_ptr<stop_state> fired;
    {
        const std::lock_guard guard(lock_for(this));
        // Read before the count: a task that starts after this is dropped, and reads no token.
        const bool is_cancelled = cancelled_.load(order::seq_cst);
        if (!unfinished_.is_zero()) return false;
        errors = std::exchange(errors_, {});
        resets_.fetch_add(1, order::relaxed);
        if (stays_cancelled) return true;
        has_news_.store(false, order::release);  // pairs with wait()
        if (!is_cancelled) return true;
        fired.reset(stop_.exchange(nullptr, order::relaxed));
        // Seq_cst: pairs with cancel(). If this wipes out its flag, we see its cause below.
        cancelled_.exchange(false, order::seq_cst);
    }
    if (has_lasting_cause()) cancel();
    return true;
}

void group::link_to(group& parent) noexcept {
    {
        const std::lock_guard guard(lock_for(&parent));
        parent_.store(&parent, order::relaxed);
        child_list::push_front(parent.children_, *this);
        parent.has_children_.store(true, order::relaxed);
    }
    if (parent.cancelled_.load(order::relaxed)) cancel();
}

void group::unlink() noexcept {
    group* parent = parent_.load(order::acquire);  // pairs with orphan_children()
    if (parent == nullptr) return;
    const std::lock_guard guard(lock_for(parent));
    if (parent_.load(order::relaxed) != parent) return;
    child_list::remove(parent->children_, *this);
    // Release: pairs with orphan_children(), and is our last touch of the parent.
    parent->has_children_.store(parent->children_.first != nullptr, order::release);
}

/// Once its tasks have ended, a group that one of them left behind is on its own.
void group::orphan_children() noexcept {
    if (!has_children_.load(order::acquire)) return;  // pairs with unlink()
    const std::lock_guard guard(lock_for(this));
    if (!unfinished_.is_zero()) return;
    while (group* child = children_.first) {
        child_list::remove(children_, *child);
        child->parent_.store(nullptr, order::release);  // pairs with unlink()
    }
    has_children_.store(false, order::relaxed);
}

}  // namespace detail

void task_group::cancel() noexcept {
    group_->cancel();
}

bool task_group::cancelled() const noexcept {
    return group_->check_cancelled();
}

void task_group::close() noexcept {
    group_->close();
}

}  // namespace tollgate
