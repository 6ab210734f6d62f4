// A group's backlog: its places, and the tickets that stand for its tasks in the limiter's queue.

#include <optional>
#include <utility>

#include "memory/task_memory.hpp"
#include "platform/coarse_clock.hpp"
#include "platform/spin.hpp"
#include "task/future_core.hpp"
#include "task/group.hpp"

namespace tollgate::detail {

/// A task's place in its limiter's queue. When its stay ends the task is posted, to run or to be
/// dropped, so the thread that released a permit never runs a stranger's code.
class group::ticket : public waiter, public recycled<ticket> {
public:
    ticket(group& home, request_handle request, int priority) noexcept
        : waiter(request, &home.queues_->at_gate, priority), home_(home) {}
    virtual ~ticket() = default;

    void resume() noexcept final {
        group& home = home_;
        auto& record = *static_cast<task_record*>(task);
        record.dropped = verdict;
        record.loan = loan;
        if (request.is_plain()) home.gate_->count_wait(platform::coarse_now() - since_);
        release();
        if (record.sort != task_record::kind::marker) home.gate_->count(record.dropped);
        counter(home.queues_->places).add(1);
        home.pool_->post(record);
    }

    bool remind_at(deadline when) noexcept final {
        return home_.queues_->timekeeper.set(*home_.pool_, home_.gate_->permits(), when);
    }

    virtual void enqueue() noexcept { home_.gate_->enqueue(*this); }

protected:
    virtual void release() noexcept { delete this; }

    group& home_;

private:
    const std::chrono::nanoseconds since_ = platform::coarse_now();
};

/// One whose request has a stop token.
class group::stoppable_ticket final : public ticket {
public:
    stoppable_ticket(group& home, request_handle request, const request_view& wanted) noexcept
        : ticket(home, request, wanted.priority), stop_(wanted.stop.token()) {}

    void enqueue() noexcept override {
        ticket::enqueue();
        on_stop_.emplace(stop_, leaver{this, home_.gate_});
        release();
    }

private:
    struct leaver {
        stoppable_ticket* self;
        std::shared_ptr<gate> issuer;

        void operator()() const noexcept {
            const std::shared_ptr<gate> kept = issuer;  // resuming the ticket destroys this leaver
            locked_queue queue(kept->permits());
            queue.dismiss_if_queued(*self, refusal::cancelled);
            kept->lending().review(queue);
        }
    };

    void release() noexcept override {
        // Acq_rel: pairs with itself.
        if (owners_.fetch_sub(1, order::acq_rel) == 1) delete this;
    }

    const std::stop_token stop_;
    std::optional<std::stop_callback<leaver>> on_stop_;
    atomic<int> owners_{2};  // the queue and enqueue()
};

/// For an owner that has just queued a task that would have suited one.
void group::consider_fast_track() noexcept {
    constexpr std::int32_t streak = 128;  // these cost ten times the fence that will close it
    if (backlog_ < fast_track::least_backlog || lender_ || !gate_->is_plain()) return;
    const bool was_busy = track() != nullptr && track()->has_paid_off(2 * std::int64_t{streak});
    if (queues_->tickets_in_a_row.fetch_add(1, order::relaxed) < streak && !was_busy) return;
    queues_->tickets_in_a_row.store(0, order::relaxed);
    try {
        if (track() == nullptr) track_.store(new fast_track(*this), order::release);  // see track()
        track()->open();
    } catch (const std::bad_alloc&) {  // the tickets will do
    }
}

/// Before anything else is queued, so that it goes behind the track's tasks and may have its
/// places.
void group::leave_fast_track() const noexcept {
    if (fast_track* ahead = track()) ahead->close();
}

refusal group::take_place(const request_view& wanted, wait_mode wait) noexcept {
    counter places(queues_->places);
    if (places.try_take(1)) return refusal::none;
    if (wait.how == wait_mode::none || wait.how == wait_mode::brief) return refusal::full;
    pool_->release_kept_seat();
    for (spin polling(spin_before_sleep, 64); polling.again();) {
        if (places.try_take(1)) return refusal::none;
    }

    // Woken for each place, a producer that shares a CPU with the workers would make one move a
    // turn.
    if (backlog_ >= fast_track::least_backlog && wait.how == wait_mode::endless &&
        worker::current() == nullptr) {
        platform::nap(std::chrono::microseconds(50));
        if (places.try_take(1)) return keep_place(wanted);
    }

    refusal verdict = refusal::none;
    {
        place_wait own(queues_->places, backlog_);
        const blocking_guard away(*this, nullptr, !wait.until.is_never(), &own);
        const interest needs = interest_in(nullptr);
        const deadline until = extras_ ? std::min(wait.until, extras_->until) : wait.until;
        verdict = sleep_for_permits(queues_->places, 1,
                                    {until, wanted.stop, &queues_->at_backlog, &needs, 0, &own},
                                    [this] { return after_queueing_for_place(); })
                      .verdict;
    }
    return verdict == refusal::none ? keep_place(wanted) : verdict;
}

/// As objection(). A holder is held up only from now on, so this may complete a deadlock.
refusal group::after_queueing_for_place() const noexcept {
    const refusal reason = objection();
    if (reason == refusal::none) gate_->lending().review_if_needed();
    return reason;
}

/// A place may have come free because everything ahead of us was turned away.
refusal group::keep_place(const request_view& wanted) noexcept {
    const refusal verdict = gate_->is_closed() ? refusal::closed : turn_away(wanted);
    if (verdict != refusal::none) counter(queues_->places).add(1);
    return verdict;
}

/// The caller has taken a place in the backlog, and holds a pin.
void group::enqueue(pending_request& entry, const request_view& wanted, task_maker make) {
    std::unique_ptr<ticket> place;
    task_record* task = nullptr;
    try {
        place = wanted.stop.stop_possible()
                    ? std::make_unique<stoppable_ticket>(*this, entry.get(), wanted)
                    : std::make_unique<ticket>(*this, entry.get(), wanted.priority);
        task = make();
    } catch (...) {
        counter(queues_->places).add(1);
        throw;
    }
    task->request = entry.take();
    adopt(*task);

    queue_up(std::move(place), *task);
}

void group::queue_up(std::unique_ptr<ticket> place, task_record& task) noexcept {
    place->task = &task;
    place->target = future_core::target_of(task);
    place.release()->enqueue();
    if (objection() == refusal::cancelled) dismiss_waiters(refusal::cancelled);
}

void group::enqueue_marker(task_maker make) {
    pending_request entry(*gate_, {}, false);
    enqueue(entry, {}, make);
}

/// For a task that comes off the fast track, and is counted as unfinished already.
void group::requeue(task_record& task) noexcept {
    const pin alive(*this);
    try {
        auto place = std::make_unique<ticket>(*this, 1, 0);
        counter(queues_->places).add(-1);
        queue_up(std::move(place), task);
    } catch (const std::bad_alloc&) {
        task.dropped = refusal::shed;
        pool_->post(task);
    }
}

/// Takes a task out of the backlog as if it had never been spawned. False if it has left already.
bool group::withdraw_ticket(const task_record& task) noexcept {
    std::unique_ptr<ticket> place;
    {
        locked_queue queue(gate_->permits());
        waiter* found = queues_->at_gate.last;
        while (found != nullptr && found->task != &task) found = found->in_list.previous;
        if (found == nullptr) return false;
        queue.withdraw(*found);
        place.reset(static_cast<ticket*>(found));
    }
    counter(queues_->places).add(1);
    unfinished_.finish(1);
    return true;
}

}  // namespace tollgate::detail
