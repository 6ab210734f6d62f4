// Tasks that wait for a permit on no thread, and producers that wait for a place among them. A
// task or a producer that is forgotten is a deadlock.

#include "group_rig.hpp"

namespace backlog_checks {
namespace {

using namespace model;
using tollgate::refusal;

/// The third task has to wait for a place, unless the first has ended.
void produce_three(const char* limiter) {
    group_rig rig({.limiter = limiter, .group = {.backlog = 1}});
    for (std::size_t task = 0; task < 3; ++task) expect(rig.spawn(task) == refusal::none);
    expect(rig.turn_of(0) == 1);  // or more were accepted than the limit and the backlog hold
    expect(rig.finish());
    expect(rig.turn_of(1) == 2 && rig.turn_of(2) == 3);
}

MODEL_CHECK(backlog, a_producer_waits_for_a_place, .bound = 1, .samples = 500) {
    produce_three("fixed:1");
}

MODEL_CHECK(backlog, a_producer_waits_for_a_place_under_a_strategy, .bound = 1, .samples = 300) {
    produce_three("per-key:1");
}

MODEL_CHECK(backlog, a_newcomer_does_not_pass_a_queued_task, .bound = 1, .samples = 500) {
    group_rig rig({.group = {.backlog = 2}, .is_full = true});
    rig.queue_up(1);
    race([&] { rig.release(); }, [&] { rig.spawn(1); });
    expect(rig.finish());
    expect(rig.turn_of(0) == 1 && rig.turn_of(1) == 2);
}

MODEL_CHECK(backlog, a_task_is_queued_as_the_permit_comes_free, .bound = 1, .samples = 500) {
    group_rig rig({.limiter = either() ? "fixed:1" : "lifo:1",
                   .group = {.backlog = 1},
                   .workers = 1,
                   .is_full = true});
    race([&] { rig.release(); }, [&] { rig.spawn(0); });
    expect(rig.finish() && rig.ran(0));
}

/// Whoever waits only for the task may free the group while its producer is still in spawn().
MODEL_CHECK(backlog, a_task_ends_before_its_spawn_returns, .bound = 1, .samples = 500) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    tollgate::task_group& group = rig.group();
    event ran;
    race([&] { expect(group.spawn([&] { ran.set(); })); },
         [&] {
             rig.release();
             ran.wait();
             rig.free_group();
         });
    rig.expect_over();
}

MODEL_CHECK(backlog, two_producers_share_one_place, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    rig.queue_up(1);
    const auto produce = [&] { rig.spawn(1); };
    int producer = 0;
    {
        const unexplored set_up;
        producer = spawn(produce);
        await_quiescence();
    }
    race([&] { rig.spawn(2); }, [&] { rig.release(); });
    join(producer);
    expect(rig.finish());
    expect(rig.turn_of(0) == 1 && rig.ran(1) && rig.ran(2));
}

MODEL_CHECK(backlog, the_last_place_goes_to_one_of_two, .bound = 2, .samples = 300) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .spares = 0, .is_full = true});
    ghost accepted;
    const auto offer = [&] { accepted.add(rig.group().try_spawn([&] { rig.work(); }) ? 1 : 0); };
    race(offer, offer);
    expect(accepted.get() == 1);
    const unexplored tear_down;
    rig.release();
    expect(rig.finish());
}

MODEL_CHECK(backlog, a_timeout_loses_no_place, .bound = 1, .samples = 500) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1, .is_full = true});
    rig.queue_up(1);
    bool is_accepted = false;
    bool ran = false;
    race(
        [&] {
            is_accepted = rig.group().try_spawn_for(std::chrono::hours(1), [&] { ran = true; });
        },
        [&] { rig.release(); });
    expect(rig.group().wait() && ran == is_accepted);

    const unexplored count_places;
    tollgate::permit held = rig.gate().acquire();
    const auto offer = [&]() -> bool { return rig.group().try_spawn([] {}); };
    expect(offer() && !offer());
    held.release();
    expect(rig.finish());
}

/// Its spawns must not wait, though the group has no backlog: the permit is its own.
MODEL_CHECK(backlog, a_holder_spawns_into_its_own_group, .bound = 1, .samples = 500) {
    group_rig rig({});
    rig.group().spawn([&] {
        rig.spawn(0);
        rig.spawn(1);
        rig.work();
    });
    expect(rig.finish());
    expect(rig.turn_of(0) == 1 && rig.turn_of(1) == 2);
}

MODEL_CHECK(backlog, a_raised_limit_admits_a_queued_task, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = 1}, .workers = 1});
    rig.gate().set_limit(0);
    race([&] { rig.gate().set_limit(1); }, [&] { rig.spawn(0); });
    expect(rig.finish() && rig.ran(0));
}

}  // namespace
}  // namespace backlog_checks
