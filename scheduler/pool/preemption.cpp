// Long work lets short work by.
//
// When jobs have waited for a few milliseconds, the monitor sets a flag on each running thread. One
// that is between jobs takes such a job itself. One that is deep in a loop may not run it on top of
// that loop (promise 8), so it *pauses*: it lends its seat to a stand-in for an *interlude*, and
// sleeps until a seat is empty again. Running the stand-in beside it was rejected, since a pool of
// one worker would then compute two things at once.
//
// Nobody knows beforehand that a job is short. If the *interloper* proves long, it and the paused
// thread take turns at their checkpoints, and pool::overdue() lets only a few such jobs in at once.

#include <algorithm>
#include <chrono>
#include <utility>

#include "pool/pool.hpp"
#include "pool/worker.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;

/// A stand-in starts jobs for this long, so that a crowd of small ones does not need a pause each.
constexpr std::chrono::nanoseconds interlude_time = 2ms;

/// An interloper that reaches no checkpoint may be spinning until the paused thread goes on, so a
/// pause must end. A pool of one worker holds out longer, since its user counts on one at a time.
constexpr std::chrono::nanoseconds longest_pause = 100ms;
constexpr std::chrono::nanoseconds longest_pause_of_one = platform::sized(20, 1) * longest_pause;
constexpr std::chrono::nanoseconds seat_poll = 2ms;

/// After a pause for a new job, a thread lets no other by for this many times as long.
constexpr int work_per_pause = 2;

/// With no monitor, how often a thread looks at the timers and the other queues. It reads the clock
/// at every step while steps are slow, and at every so many while they are fast.
constexpr std::chrono::nanoseconds time_slice = 1ms;
constexpr std::uint32_t most_steps_per_clock = 32;

}  // namespace

/// True if it was asked before, in this same job, and no thread has been between jobs since.
bool worker::has_kept_others_waiting() noexcept {
    is_preempted_.store(false, order::relaxed);
    owes_turn_ = true;
    jobs_to_fair_turn_ = 1;
    const bool was_asked = std::exchange(preempted_in_, roots()) == roots();
    const std::uint32_t turns = home_.turns();
    return std::exchange(turns_seen_, turns) == turns && was_asked;
}

[[gnu::cold, gnu::noinline]] void worker::give_way() noexcept {
    if (!has_kept_others_waiting() || works_while_waiting()) return;
    if (!is_seated() && !(is_counted() && idle_.sit_down(*this))) return;

    const time_point began = platform::now();
    pool::job_kinds due = home_.overdue();
    if (began < undisturbed_until_) due.injected = due.batched = due.left_over = false;
    const bool lets_by = home_.has_queued(due) && home_.can_find_stand_in();
    if (!lets_by && !home_.has_paused_threads()) return;

    settle();
    deque_.open_up();
    home_.count_paused(1);
    if (!lets_by) {
        idle_.stand_up(*this);  // for a thread that paused earlier
        await_seat();
    } else if (idle_.call_stand_in(*this) || !idle_.sit_down(*this)) {
        await_seat();
    }
    home_.count_paused(-1);
    preempted_in_ = 0;
    // Threads that only take turns pause all the time, and would never let anything by again.
    if (!lets_by) return;
    const time_point ended = platform::now();
    undisturbed_until_ = std::max(undisturbed_until_, ended) + (work_per_pause * (ended - began));
    undisturbed_until_ = std::min(undisturbed_until_, ended + (work_per_pause * longest_pause));
}

void worker::await_seat() noexcept {
    shown.is_paused.store(true, order::relaxed);
    event_count& emptied = idle_.seat_emptied();
    const deadline until =
        deadline::after(idle_.seats() == 1 ? longest_pause_of_one : longest_pause);
    std::uint32_t subscription = emptied.subscribe();
    do {
        emptied.sleep(subscription, deadline::after(seat_poll));
        subscription = emptied.subscribe();
        // While a call is out, the empty seat is the stand-in's.
    } while ((idle_.now().is_calling() || !idle_.sit_down(*this)) && is_counted() &&
             !has_passed(until));
    shown.is_paused.store(false, order::relaxed);
    if (!is_counted()) idle_.enter(*this, true);
}

[[gnu::noinline]] void worker::run_interlude() noexcept {
    constexpr int jobs_per_turn = 8;  // or coroutines that wake each other would have it all
    const deadline until = deadline::after(interlude_time);
    int jobs = 0;
    overdue_job next;  // what is in its own queues is of the same kind as the job before
    do {
        next.work = deque_.pop();
        if (next.work == nullptr && ++jobs % jobs_per_turn == 0) next = take_overdue();
        if (next.work == nullptr && home_.overflow().has_resumed()) {
            next = {.work = home_.overflow().take_resumed()};
        }
        if (next.work == nullptr) next.work = run_queue_.take_one();
        if (next.work == nullptr) next = take_overdue();
        if (next.work == nullptr) break;
        shown.let_by_as.store(next.kind, order::relaxed);
        run_root(*next.work);
    } while (is_seated() && !has_passed(until));
    settle();
}

/// A job that the usual order would leave waiting. Each call starts with another kind of queue.
worker::overdue_job worker::take_overdue() noexcept {
    const pool::job_kinds due = home_.overdue();
    if (!due.injected) return {.work = home_.overflow().take_resumed()};
    // Its own batch may be older than any of the others, but not than another producer's jobs.
    if (!run_queue_.looks_empty()) return {.work = take_injected()};

    const auto take_from = [&](std::uint32_t queue, std::uint32_t turn) -> overdue_job {
        if (queue == 0) return {.work = take_injected()};
        if (queue == 1) {
            return {.work = steal(
                        [due](const worker& each) { return due.covers_injected_jobs_of(each); })};
        }
        if (!due.left_over) return {.work = home_.overflow().take_resumed()};
        return {.work = queue == 2
                            ? home_.overflow().take_in_turn(turn)
                            : steal([](const worker& each) { return each.has_stranded_jobs(); }),
                .kind = interloper::leftover};
    };
    constexpr std::uint32_t queues = 4;
    for (std::uint32_t tried = 0; tried < queues; ++tried) {
        const std::uint32_t turn = overdue_turns_++;
        if (const overdue_job found = take_from(turn % queues, turn / queues);
            found.work != nullptr)
            return found;
    }
    return {};
}

/// With no monitor to ask it, a thread goes by the clock. It fires no timer here, since a stop
/// callback must not run on top of a task.
bool worker::is_wanted_elsewhere() noexcept {
    if (!home_.has_monitor() && --steps_to_clock_ == 0) {
        const time_point now = platform::now();
        const bool is_due =
            now - clock_read_ >= time_slice || now >= home_.timers().next_due().when();
        steps_per_clock_ = is_due ? 1 : std::min(2 * steps_per_clock_, most_steps_per_clock);
        steps_to_clock_ = steps_per_clock_;
        if (is_due) clock_read_ = now;
        owes_turn_ = owes_turn_ || is_due;
    }
    return owes_turn_ || is_preempted_.load(order::relaxed);
}

}  // namespace tollgate::detail
