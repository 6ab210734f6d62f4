// How threads wait, under the real workers and monitor: guests, kept seats, convoys and pauses. A
// job that is stranded, hidden or held back for good is a deadlock.

#include "pool/visit.hpp"
#include "pool_rig.hpp"

namespace waiting_checks {
namespace {

using namespace model;
using tollgate::detail::visit;
using tollgate::platform::atomic;

/// As a group's wait() does from outside the pool.
void wait_as_caller(pool_rig& workers, const job& target, latch& done) {
    if (visit inside(*workers, visit::entry::if_seated); inside) {
        inside.help(&target, [&] { return done.is_set(); });
    }
    done.wait();
}

MODEL_CHECK(waiting, a_caller_races_a_worker_for_its_job, .bound = 1, .samples = 3000) {
    exclusive effect;
    latch done;
    pool_rig workers(1 + any(2), 1);
    const job& work = workers.post([&] {
        effect.enter();
        done.set();
    });
    wait_as_caller(workers, work, done);
    expect(effect.entries() == 1);
    workers.expect_rest();
}

MODEL_CHECK(waiting, a_caller_passes_on_a_job_that_it_may_not_run, .bound = 1, .samples = 3000) {
    event stranger_ran;
    latch done;
    pool_rig workers(1, 1);
    workers.post([&] {
        expect(!worker::current()->is_guest());
        stranger_ran.set();
    });
    wait_as_caller(workers, workers.post([&] { done.set(); }), done);
    stranger_ran.wait();
    workers.expect_rest();
}

MODEL_CHECK(waiting, a_guest_and_one_worker_never_overlap, .bound = 1, .samples = 3000) {
    exclusive seat;
    pool_rig workers(1, 1);
    workers.post_awaited([&] { seat.enter(); });
    if (visit inside(*workers, visit::entry::if_seated); inside) {
        inside.run(workers.make([&] { seat.enter(); }));
    }
    workers.await();
    workers.expect_rest();
}

MODEL_CHECK(waiting, what_a_guest_leaves_behind_is_run, .bound = 1, .samples = 3000) {
    event left_ran;
    pool_rig workers(1 + any(2), 1);
    concurrently([&] {  // so that its thread ends too
        visit inside(*workers, visit::entry::always);
        inside.run(workers.make([&] { workers.post([&] { left_ran.set(); }); }));
    });
    left_ran.wait();
    workers.expect_rest();
}

/// The first job spins, so the second can only have the seat that the caller kept.
MODEL_CHECK(waiting, a_kept_seat_goes_to_a_job_that_needs_it, .bound = 1, .samples = 2000) {
    atomic<bool> second_ran;
    pool_rig workers(2, 1);
    {
        const unexplored set_up;
        visit(*workers, visit::entry::if_seated).run(workers.make([] {}));
        expect(workers->has_kept_seat());
    }
    workers.post_awaited([&] {
        while (!second_ran.load(order::relaxed)) tollgate::platform::yield();
    });
    workers.post([&] { second_ran.store(true, order::relaxed); });
    workers.await();
}

MODEL_CHECK(waiting, a_blocked_guest_is_replaced, .bound = 1, .samples = 2000) {
    event child_ran;
    pool_rig workers(1, 1);
    visit(*workers, visit::entry::always).run(workers.make([&] {
        workers.post([&] { child_ran.set(); });
        child_ran.wait();
    }));
    workers.expect_rest();
}

/// expect_rest() checks that the woken thread was counted as ready and then counted out again.
MODEL_CHECK(waiting, a_wake_races_a_timeout, .bound = 1, .samples = 3000) {
    latch woken;
    event waited;
    event woke;
    pool_rig workers(1, 1);
    workers.post([&] {
        woken.wait(either() ? eventually() : tollgate::deadline());
        waited.set();
    });
    workers.post([&] {
        if (either()) woken.nudge();
        woken.set();
        woke.set();
    });
    waited.wait();
    woke.wait();
    workers.expect_rest();
}

/// The second waiter forms a convoy, which holds back the only job that can end it.
MODEL_CHECK(waiting, a_convoy_lets_go_of_the_job_that_it_needs, .bound = 1, .samples = 1000) {
    std::array<latch, 2> turns;
    std::array<event, 2> done;
    pool_rig workers(1, 2);
    const auto queue_up = [&](std::size_t i) {
        workers.post([&, i] {
            turns.at(i).wait({}, nullptr, &turns);
            done.at(i).set();
        });
    };
    {
        const unexplored set_up;
        queue_up(0);
        await_quiescence();
    }
    queue_up(1);
    workers.post([&] {
        for (latch& each : turns) each.set();
    });
    done[1].wait();
    const unexplored tear_down;
    done[0].wait();
    workers.expect_rest();
}

MODEL_CHECK(waiting, a_convoy_that_ends_lets_go_of_what_it_held, .bound = 1, .samples = 1000) {
    std::array<latch, 2> turns;
    std::array<event, 2> waiting;
    event last_ran;
    pool_rig workers(1, 2);
    for (std::size_t i = 0; i < turns.size(); ++i) {
        const unexplored set_up;
        workers.post([&, i] {
            waiting.at(i).set();
            turns.at(i).wait({}, nullptr, &turns);
        });
        waiting.at(i).wait();
    }
    workers.post([&] { last_ran.set(); });
    turns[1].set();
    last_ran.wait();
    const unexplored tear_down;
    turns[0].set();
    workers.expect_rest();
}

MODEL_CHECK(waiting, long_work_lets_a_job_by, .bound = 1, .samples = 1000) {
    atomic<bool> small_ran;
    event started;
    pool_rig workers(1, 1);
    workers.post_awaited([&] {
        started.set();
        while (!small_ran.load(order::relaxed)) {
            worker::current()->checkpoint();
            tollgate::platform::yield();
        }
    });
    started.wait();
    job& small = workers.make([&] { small_ran.store(true, order::relaxed); });
    either() ? workers->post(small) : workers->resume(small);
    workers.await();
    workers.expect_rest();
}

MODEL_CHECK(waiting, a_coroutine_is_resumed_as_the_pool_falls_asleep, .bound = 2, .samples = 2000) {
    event ran;
    pool_rig workers(1, 0);
    workers.post([] {});
    workers->resume(workers.make([&] { ran.set(); }));
    ran.wait();
}

MODEL_CHECK(waiting, a_waiter_takes_back_what_a_thief_has_pushed, .bound = 1, .samples = 3000) {
    latch branch_ended;
    pool_rig workers(2, 1);
    workers.run([&] {
        worker& self = *worker::current();
        const std::uint32_t floor = self.position();
        const job& branch = workers.post([&] {
            workers.post([&] { branch_ended.set(); });
            tollgate::platform::yield();
        });
        const interest needs{.target = &branch, .floor = floor};
        self.help(needs, [&] { return branch_ended.is_set(); });
        branch_ended.wait({}, &needs);
    });
    workers.expect_rest();
}

}  // namespace
}  // namespace waiting_checks
