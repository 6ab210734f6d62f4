// A backlog's fast track. Under the checker it holds three tasks, and opens behind the first task
// that the group's owner queues in a backlog of five. A task that is left on it is a deadlock.

#include "group_rig.hpp"

namespace track_checks {
namespace {

using namespace model;

constexpr std::int64_t places = 5;

void expect_in_order(const group_rig& rig, std::size_t tasks) {
    for (std::size_t task = 0; task < tasks; ++task) {
        expect(rig.turn_of(task) == static_cast<std::int64_t>(task) + 1);
    }
}

/// The producer either stays ahead of the worker, or finds that it has closed the empty track.
MODEL_CHECK(track, a_push_races_the_last_task, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = places}, .workers = 1, .is_full = true});
    rig.queue_up(2);
    rig.release();
    if (either()) tollgate::platform::yield();  // so that the worker goes first
    rig.spawn(2);
    rig.spawn(3);
    expect(rig.finish());
    expect_in_order(rig, 4);
}

MODEL_CHECK(track, a_full_track_keeps_its_order, .bound = 1, .samples = 200) {
    group_rig rig({.group = {.backlog = places}, .workers = 1, .is_full = true});
    rig.queue_up(4);
    rig.release();
    rig.spawn(4);
    rig.spawn(5);
    expect(rig.finish());
    expect_in_order(rig, 6);
}

MODEL_CHECK(track, two_permits_take_each_task_once, .bound = 1, .samples = 200) {
    group_rig rig({.limiter = "fixed:2", .group = {.backlog = places}, .is_full = true});
    tollgate::permit second = rig.gate().acquire();
    rig.queue_up(4);
    second.release();
    rig.release();
    expect(rig.finish());
}

/// Another producer closes it, so as to go behind its tasks. The owner may then open it again.
MODEL_CHECK(track, a_push_races_a_close, .bound = 2, .samples = 300) {
    group_rig rig({.group = {.backlog = places}, .workers = 1, .spares = 0, .is_full = true});
    rig.queue_up(2);
    race([&] { rig.spawn(2); }, [&] { rig.spawn(3); });
    const unexplored afterwards;
    expect(rig.gate().stats().waiting == 4);
    rig.release();
    expect(rig.finish());
    expect_in_order(rig, 2);
}

MODEL_CHECK(track, a_push_races_a_cancel, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = places}, .workers = 1, .is_full = true});
    rig.queue_up(2);
    race([&] { rig.spawn(2); }, [&] { rig.group().cancel(); });
    expect(!rig.finish() && !rig.ran(0) && !rig.ran(1) && !rig.ran(2));
}

/// An open track holds all the free places, and no task ends to free another.
MODEL_CHECK(track, it_opens_as_a_producer_looks_for_a_place, .bound = 2, .samples = 500) {
    group_rig rig({.group = {.backlog = places}, .workers = 1, .spares = 0, .is_full = true});
    race([&] { rig.spawn(0); }, [&] { rig.spawn(1); });
    const unexplored afterwards;
    rig.release();
    expect(rig.finish() && rig.ran(0) && rig.ran(1));
}

}  // namespace
}  // namespace track_checks
