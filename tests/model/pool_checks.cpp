// The idle protocol and seat hand-over as the real workers and monitor use them. A job that nobody
// is woken for, or a thread that misses the stop, is a deadlock.

#include <array>

#include "pool_rig.hpp"

namespace pool_checks {
namespace {

using namespace model;
using tollgate::detail::pool;

MODEL_CHECK(pool, a_job_arrives_as_the_worker_falls_asleep, .bound = 2, .samples = 3000) {
    std::array<event, 2> done;
    pool_rig workers(1, 0);
    for (event& each : done) {
        workers.post([&each] { each.set(); });
        each.wait();
    }
}

MODEL_CHECK(pool, two_jobs_get_two_workers, .bound = 1, .samples = 5000) {
    event second_ran;
    pool_rig workers(2, 0);
    workers.post_awaited([&] { second_ran.wait(); });
    workers.post([&] { second_ran.set(); });
    workers.await();
}

MODEL_CHECK(pool, a_blocked_worker_is_robbed, .bound = 1, .samples = 5000) {
    event child_ran;
    pool_rig workers(2, 0);
    workers.run([&] {
        workers.post([&] { child_ran.set(); });
        child_ran.wait();
    });
}

MODEL_CHECK(pool, a_job_that_was_taken_back_is_offered_again, .bound = 1, .samples = 3000) {
    event child_ran;
    pool_rig workers(2, 0);
    workers.run([&] {
        const job& child = workers.post([&] { child_ran.set(); });
        if (worker::current()->take_back(child)) {
            tollgate::platform::yield();
            worker::current()->offer_again();
        }
        child_ran.wait();
    });
}

struct alarm final : tollgate::detail::timer {
    void expire() noexcept override { rang.set(); }
    event rang;
};

MODEL_CHECK(pool, a_sleeper_learns_of_a_timer, .bound = 1, .samples = 1000) {
    alarm later;
    pool_rig workers(1, any(2));
    if (either()) workers.post([] {});
    workers->arm(later, eventually());
    later.rang.wait();
}

/// With no monitor, the one worker that is idle must keep the timer, whichever that turns out to
/// be.
MODEL_CHECK(pool, a_timer_fires_while_a_task_waits_for_it, .bound = 1, .samples = 5000) {
    alarm later;
    pool_rig workers(2, 0);
    const int armed_at = any(3);
    const auto arm_at = [&](int step) {
        if (step == armed_at) workers->arm(later, eventually());
    };
    arm_at(0);
    if (either()) workers.post([] {});
    workers.post_awaited([&] {
        arm_at(1);
        later.rang.wait();
    });
    arm_at(2);
    workers.await();
}

MODEL_CHECK(pool, a_burst_overflows_the_lane, .bound = 1, .samples = 2000) {
    std::array<event, 4> done;
    pool_rig workers(2, 0);
    for (event& each : done) workers.post([&each] { each.set(); });
    for (event& each : done) each.wait();
    workers.expect_rest();
}

/// The one worker waits for a second job. A latch tells the pool that it waits; an event does not.
template <class Signal>
void wait_for_a_spare() {
    Signal second_ran;
    pool_rig workers(1, 1);
    workers.post_awaited([&] { second_ran.wait(); });
    workers.post([&] { second_ran.set(); });
    workers.await();
    workers.expect_rest();
}

MODEL_CHECK(pool, a_waiter_hands_its_seat_to_a_spare, .bound = 1, .samples = 3000) {
    wait_for_a_spare<latch>();
}

MODEL_CHECK(pool, the_monitor_unseats_a_blocked_worker, .bound = 1, .samples = 3000) {
    wait_for_a_spare<event>();
}

/// The waiter looks through its deque, and has no seat to give up that would tell of it.
MODEL_CHECK(pool, an_unseated_waiter_announces_what_it_puts_back, .bound = 1, .samples = 3000) {
    latch child_ran;
    pool_rig workers(1, 1);
    workers.run([&] {
        worker& self = *worker::current();
        self.step_away();
        const interest needs{.target = &workers.post([&] { child_ran.set(); })};
        child_ran.wait({}, &needs);
        self.come_back();
    });
}

MODEL_CHECK(pool, a_waiter_runs_its_child_if_no_spare_starts, .bound = 1, .samples = 1000) {
    latch child_ran;
    pool_rig workers(1, 1);
    refuses_threads.store(true, order::relaxed);
    workers.run([&] {
        const interest needs{.target = &workers.post([&] { child_ran.set(); })};
        child_ran.wait({}, &needs);
    });
}

MODEL_CHECK(pool, every_thread_sees_the_stop, .bound = 1, .samples = 5000) {
    exclusive effect;
    lambda_job work([&] { effect.enter(); });
    auto lease = pool::start({.workers = 2, .spares = any(2)});
    const bool posts = either();
    if (posts) lease->post(work);
    lease.reset();
    expect(effect.entries() == (posts ? 1 : 0));
}

}  // namespace
}  // namespace pool_checks
