// The idle protocol and seat hand-over as the real workers and monitor use them. A job that nobody
// is woken for, or a thread that misses the stop, is a deadlock.

#include <array>

#include "pool_rig.hpp"

namespace pool_checks {
namespace {

using model::event;
using model::expect;
using model::lambda_job;
using tollgate::detail::job;
using tollgate::detail::latch;
using tollgate::detail::pool;
using tollgate::detail::worker;
using rig = model::pool_rig;

MODEL_CHECK(pool, a_job_arrives_as_the_worker_falls_asleep, .bound = 2, .samples = 3000) {
    std::array<event, 2> done;
    rig workers(1, 0);
    for (event& each : done) {
        workers.post([&each] { each.set(); });
        each.wait();
    }
}

MODEL_CHECK(pool, two_jobs_get_two_workers, .bound = 1, .samples = 5000) {
    event second_ran;
    event done;
    rig workers(2, 0);
    workers.post([&] {
        second_ran.wait();
        done.set();
    });
    workers.post([&] { second_ran.set(); });
    done.wait();
}

MODEL_CHECK(pool, a_blocked_worker_is_robbed, .bound = 1, .samples = 5000) {
    event child_ran;
    event done;
    rig workers(2, 0);
    workers.post([&] {
        workers.post([&] { child_ran.set(); });
        child_ran.wait();
        done.set();
    });
    done.wait();
}

MODEL_CHECK(pool, a_job_that_was_taken_back_is_offered_again, .bound = 1, .samples = 3000) {
    event child_ran;
    event done;
    rig workers(2, 0);
    workers.post([&] {
        const job& child = workers.post([&] { child_ran.set(); });
        if (worker::current()->take_back(child)) {
            tollgate::platform::yield();
            worker::current()->offer_again();
        }
        child_ran.wait();
        done.set();
    });
    done.wait();
}

struct alarm final : tollgate::detail::timer {
    void expire() noexcept override { rang.set(); }
    event rang;
};

MODEL_CHECK(pool, a_sleeper_learns_of_a_timer, .bound = 1, .samples = 1000) {
    alarm later;
    rig workers(1, model::any(2));
    if (model::either()) workers.post([] {});
    workers->arm(later, model::eventually());
    later.rang.wait();
}

/// With no monitor, the one worker that is idle must keep the timer, whichever that turns out to
/// be.
MODEL_CHECK(pool, a_timer_fires_while_a_task_waits_for_it, .bound = 1, .samples = 5000) {
    alarm later;
    event done;
    rig workers(2, 0);
    const int armed_at = model::any(3);
    const auto arm_at = [&](int step) {
        if (step == armed_at) workers->arm(later, model::eventually());
    };
    arm_at(0);
    if (model::either()) workers.post([] {});
    workers.post([&] {
        arm_at(1);
        later.rang.wait();
        done.set();
    });
    arm_at(2);
    done.wait();
}

MODEL_CHECK(pool, a_burst_overflows_the_lane, .bound = 1, .samples = 2000) {
    std::array<event, 4> done;
    rig workers(2, 0);
    for (event& each : done) workers.post([&each] { each.set(); });
    for (event& each : done) each.wait();
    workers.expect_rest();
}

/// The one worker waits for a second job. A latch tells the pool that it waits; an event does not.
template <class Signal>
void wait_for_a_spare() {
    Signal second_ran;
    event done;
    rig workers(1, 1);
    workers.post([&] {
        second_ran.wait();
        done.set();
    });
    workers.post([&] { second_ran.set(); });
    done.wait();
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
    event done;
    rig workers(1, 1);
    workers.post([&] {
        worker& self = *worker::current();
        self.step_away();
        const tollgate::detail::interest needs{.target = &workers.post([&] { child_ran.set(); })};
        child_ran.wait({}, &needs);
        self.come_back();
        done.set();
    });
    done.wait();
}

MODEL_CHECK(pool, a_waiter_runs_its_child_if_no_spare_starts, .bound = 1, .samples = 1000) {
    latch child_ran;
    event done;
    rig workers(1, 1);
    model::refuses_threads.store(true, model::order::relaxed);
    workers.post([&] {
        const tollgate::detail::interest needs{.target = &workers.post([&] { child_ran.set(); })};
        child_ran.wait({}, &needs);
        done.set();
    });
    done.wait();
}

MODEL_CHECK(pool, every_thread_sees_the_stop, .bound = 1, .samples = 5000) {
    model::exclusive effect;
    lambda_job work([&] { effect.enter(); });
    auto lease = pool::start({.workers = 2, .spares = model::any(2)});
    const bool posts = model::either();
    if (posts) lease->post(work);
    lease.reset();
    expect(effect.entries() == (posts ? 1 : 0));
}

}  // namespace
}  // namespace pool_checks
