// Cancelling, closing and stop tokens, against tasks and producers on their way in and against
// nested groups. Where the gate stays full, whoever misses the news is a deadlock.

#include <array>
#include <memory>
#include <stop_token>

#include <tollgate/this_task.hpp>

#include "group_rig.hpp"

namespace cancellation_checks {
namespace {

using namespace model;
using tollgate::refusal;
using tollgate::task_group;

/// Blocks the calling task until its stop token fires.
void await_stop() {
    event stopped;
    const std::stop_callback on_stop(tollgate::this_task::stop_token(), [&] { stopped.set(); });
    stopped.wait();
}

/// The producer waits at the gate, or for a place in a full backlog, and `interrupt` ends that.
template <class F>
void turn_a_producer_away(const char* limiter, refusal reason, const F& interrupt) {
    const int backlog = any(2);
    std::stop_source for_group;
    std::stop_source for_request;
    group_rig rig({.limiter = limiter,
                   .group = {.backlog = backlog, .stop = for_group.get_token()},
                   .workers = 1,
                   .is_full = true});
    rig.queue_up(static_cast<std::size_t>(backlog));
    const int producer = this_thread();
    refusal verdict = refusal::none;
    bool was_waiting = false;
    race([&] { verdict = rig.spawn(1, {.stop = for_request.get_token()}); },
         [&] {
             was_waiting = is_asleep(producer);
             interrupt(rig.group(), for_group, for_request);
         });
    const unexplored tear_down;
    const bool is_cancelled = rig.group().cancelled();
    // One that was still on its way may take the place of a dropped task, and be dropped in turn.
    const bool may_get_in = is_cancelled && backlog == 1 && !was_waiting;
    expect(verdict == reason || (verdict == refusal::none && may_get_in));
    if (!is_cancelled) rig.release();
    expect(rig.finish() == !is_cancelled);
    expect(rig.ran(0) == (backlog == 1 && !is_cancelled) && !rig.ran(1));
}

using source = std::stop_source;

MODEL_CHECK(cancellation, cancel_turns_a_producer_away, .bound = 1, .samples = 500) {
    turn_a_producer_away(either() ? "fixed:1" : "lifo:1", refusal::cancelled,
                         [](task_group& group, source&, source&) { group.cancel(); });
}

MODEL_CHECK(cancellation, close_turns_a_producer_away, .bound = 1, .samples = 500) {
    turn_a_producer_away("fixed:1", refusal::closed,
                         [](task_group& group, source&, source&) { group.close(); });
}

MODEL_CHECK(cancellation, a_stop_token_turns_a_producer_away, .bound = 1, .samples = 500) {
    turn_a_producer_away("fixed:1", refusal::cancelled,
                         [](task_group&, source& for_group, source& for_request) {
                             (either() ? for_group : for_request).request_stop();
                         });
}

MODEL_CHECK(cancellation, a_task_is_queued_as_its_group_is_cancelled, .bound = 1, .samples = 500) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    race([&] { rig.spawn(0); }, [&] { rig.group().cancel(); });
    expect(!rig.finish() && !rig.ran(0));
}

MODEL_CHECK(cancellation, cancel_races_the_grant_to_a_queued_task, .bound = 1, .samples = 500) {
    group_rig rig({.limiter = either() ? "fixed:1" : "per-key:1",
                   .group = {.backlog = 1},
                   .workers = 1,
                   .is_full = true});
    rig.queue_up(1);
    race([&] { rig.release(); }, [&] { rig.group().cancel(); });
    expect(!rig.finish());
}

MODEL_CHECK(cancellation, a_task_is_queued_as_its_token_fires, .bound = 1, .samples = 500) {
    source stop;
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    race([&] { rig.spawn(0, {.stop = stop.get_token()}); }, [&] { stop.request_stop(); });
    rig.finish();
    expect(!rig.ran(0));
}

/// The group is freed while the thread that fires the token may still be in its callback.
MODEL_CHECK(cancellation, a_token_races_the_grant_to_a_queued_task, .bound = 1, .samples = 500) {
    source stop;
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    rig.queue_up(1, {.stop = stop.get_token()});
    race([&] { stop.request_stop(); },
         [&] {
             rig.release();
             const bool is_complete = rig.group().wait();
             expect(is_complete == rig.ran(0));
             rig.free_group();
         });
    rig.expect_over();
}

MODEL_CHECK(cancellation, a_task_is_queued_as_the_limiter_closes, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    race([&] { refusal_of([&] { rig.spawn(0); }); }, [&] { rig.gate().close(); });
    rig.finish();
    expect(!rig.ran(0));
}

MODEL_CHECK(cancellation, a_token_fires_as_its_group_is_destroyed, .bound = 2, .samples = 300) {
    source stop;
    group_rig rig({.group = {.stop = stop.get_token()}, .workers = 1, .spares = 0});
    race([&] { stop.request_stop(); }, [&] { rig.free_group(); });
    rig.expect_over();
}

MODEL_CHECK(cancellation, a_deadline_drops_a_queued_task, .bound = 1, .samples = 300) {
    group_rig rig({.workers = 1, .spares = any(2), .is_full = true});
    auto timed = std::make_unique<task_group>(
        rig.pool(), rig.gate(), tollgate::group_options{.backlog = 1, .deadline = eventually()});
    rig.spawn(*timed, 0);
    expect(!timed->wait());
    timed.reset();
    rig.expect_over();
    expect(!rig.ran(0));
}

/// Spawns `body`, and cancels its group as it starts.
template <class F>
void cancel_beside(group_rig& rig, const F& body) {
    event started;
    {
        const unexplored set_up;
        rig.group().spawn([&] {
            started.set();
            tollgate::platform::yield();
            body();
        });
        started.wait();
    }
    if (either()) tollgate::platform::yield();  // so that the task goes first
    rig.group().cancel();
    expect(!rig.finish());
}

MODEL_CHECK(cancellation, a_running_task_hears_of_it, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    cancel_beside(rig, await_stop);
}

MODEL_CHECK(cancellation, it_reaches_a_group_that_is_being_made, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    cancel_beside(rig, [] {
        task_group nested;
        nested.spawn(await_stop);
        expect(!nested.wait());
    });
}

MODEL_CHECK(cancellation, it_races_the_end_of_a_nested_group, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    cancel_beside(rig, [&] {
        auto first = std::make_unique<task_group>();
        auto second = std::make_unique<task_group>(rig.gate());
        first.reset();
        second.reset();
    });
}

MODEL_CHECK(cancellation, it_races_a_loan, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    cancel_beside(rig, [&] {
        task_group children(rig.gate(), {.backlog = any(2)});
        rig.spawn(children, 0);
        children.wait();
        rig.work();
    });
}

/// A wait makes a cancelled group ready for more, but not while its parent is cancelled.
MODEL_CHECK(cancellation, a_nested_reset_does_not_undo_it, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    cancel_beside(rig, [] {
        task_group nested;
        nested.cancel();
        expect(!nested.wait());
        nested.spawn(await_stop);
        expect(!nested.wait());
    });
}

tollgate::task<> wait_for_a_permit(group_rig& rig) {
    const tollgate::permit held = co_await rig.gate().async_acquire();
    rig.work();
}

MODEL_CHECK(cancellation, it_ends_a_coroutines_wait_for_a_permit, .bound = 1, .samples = 300) {
    group_rig rig({.workers = 1, .is_full = true});
    task_group ungated(rig.pool());
    ungated.spawn([&] { return wait_for_a_permit(rig); });
    if (either()) tollgate::platform::yield();  // so that it suspends first
    ungated.cancel();
    expect(!ungated.wait());
    rig.expect_over();
}

/// The parent lets go of a nested group that outlives its task, as another thread destroys that.
MODEL_CHECK(cancellation, a_group_outlives_the_task_that_made_it, .bound = 2, .samples = 300) {
    group_rig rig({.workers = 1, .spares = 0});
    auto parent = std::make_unique<task_group>(rig.pool());
    std::unique_ptr<task_group> left_behind;
    {
        const unexplored set_up;
        parent->async([&] { left_behind = std::make_unique<task_group>(); }).get();
        await_quiescence();
    }
    race(
        [&] {
            parent->cancel();
            expect(!parent->wait());
            parent.reset();
        },
        [&] { left_behind.reset(); });
}

/// The cancellation comes before the wait or after it, so one wait reports it.
MODEL_CHECK(cancellation, a_wait_races_it, .bound = 2, .samples = 500) {
    group_rig rig({.workers = 1, .spares = 0});
    bool was_complete = false;
    race([&] { was_complete = rig.group().wait(); }, [&] { rig.group().cancel(); });
    const unexplored afterwards;
    expect(rig.group().cancelled() == was_complete);
    expect(rig.group().wait() == !was_complete);
    rig.spawn(0);
    expect(rig.finish() && rig.ran(0));
}

MODEL_CHECK(cancellation, a_reset_races_another_cancel, .bound = 2, .samples = 500) {
    group_rig rig({.workers = 1, .spares = 0});
    rig.group().cancel();
    race([&] { expect(!rig.group().wait()); }, [&] { rig.group().cancel(); });
    const unexplored afterwards;
    const bool is_cancelled = rig.group().cancelled();
    expect(rig.group().wait() == !is_cancelled);
    rig.spawn(0);
    expect(rig.finish() && rig.ran(0));
}

/// Whichever wait the second cancellation falls to, the group is as new after both.
MODEL_CHECK(cancellation, a_reset_leaves_no_fired_token_behind, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    bool is_stopped = false;
    const auto look = [&](std::stop_token stop) { is_stopped = stop.stop_requested(); };
    rig.group().cancel();
    race(
        [&] {
            expect(!rig.group().wait());
            rig.group().spawn(look);
            rig.group().wait();
        },
        [&] { rig.group().cancel(); });
    const unexplored afterwards;
    rig.group().wait();
    expect(rig.group().spawn(look));
    expect(rig.finish() && !is_stopped);
}

MODEL_CHECK(cancellation, two_tasks_get_one_token, .bound = 1, .samples = 200) {
    group_rig rig({.spares = 0});
    task_group ungated(rig.pool());
    std::array<std::stop_token, 2> tokens;
    for (std::stop_token& each : tokens) {
        ungated.spawn([&each] {
            tollgate::platform::yield();  // so that both have started
            each = tollgate::this_task::stop_token();
        });
    }
    expect(ungated.wait() && tokens[0] == tokens[1]);
}

/// A task that reads its token. Moving it holds up a spawn that has found the group open.
struct held_up_task {
    held_up_task(event& is_held, event& may_go) : is_held(is_held), may_go(may_go) {}
    held_up_task(held_up_task&& other) noexcept : is_held(other.is_held), may_go(other.may_go) {
        is_held.set();
        may_go.wait();
    }
    void operator()(std::stop_token stop) const { expect(stop.stop_possible()); }

    event& is_held;
    event& may_go;
};

/// The wait frees the group's token, which a task from another thread must not go on to read. That
/// thread has heard of the cancellation, but not of the wait.
MODEL_CHECK(cancellation, a_task_starts_as_a_wait_resets_its_group, .bound = 1, .samples = 300) {
    stay_stale_across_yields();
    group_rig rig({.workers = 1, .spares = 0});
    task_group ungated(rig.pool());
    task_group& group = either() ? ungated : rig.group();
    event is_held;
    event may_go;
    const auto produce = [&] { group.spawn(held_up_task(is_held, may_go)); };
    int producer = 0;
    {
        const unexplored set_up;
        group.spawn([](std::stop_token stop) { expect(stop.stop_possible()); });
        group.wait();
        producer = spawn(produce);
        is_held.wait();
        await_quiescence();
        group.cancel();
    }
    may_go.set();
    expect(!group.wait());
    join(producer);
    await_quiescence();
    const unexplored tear_down;
    group.wait();
}

/// The same, for a thread that has heard of neither.
MODEL_CHECK(cancellation, a_spawn_races_a_cancel_and_a_reset, .bound = 2, .samples = 500) {
    stay_stale_across_yields();
    group_rig rig({.workers = 1, .spares = 0});
    task_group ungated(rig.pool());
    const auto look = [](std::stop_token stop) { expect(stop.stop_possible()); };
    {
        const unexplored set_up;
        ungated.spawn(look);
        ungated.wait();
        await_quiescence();
    }
    race(
        [&] {
            ungated.cancel();
            ungated.wait();
        },
        [&] { ungated.spawn(look); });
    const unexplored tear_down;
    ungated.wait();
}

/// Whichever of them resets the group, the other still reports the cancellation.
MODEL_CHECK(cancellation, two_waiters_both_hear_of_it, .bound = 1, .samples = 300) {
    stay_stale_across_yields();
    group_rig rig({.workers = 1, .spares = 0});
    task_group ungated(rig.pool());
    task_group& group = either() ? ungated : rig.group();
    event may_end;
    const auto wait = [&] { expect(!group.wait()); };
    std::array<int, 2> waiters{};
    {
        const unexplored set_up;
        group.spawn([&] { may_end.wait(); });
        await_quiescence();
        waiters = {spawn(wait), spawn(wait)};
        await_quiescence();
        group.cancel();
    }
    may_end.set();
    for (const int each : waiters) join(each);
}

}  // namespace
}  // namespace cancellation_checks
