// Promises 1 and 2: the limit is exact, and it is reached.

#include "support/process.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// Spawns tasks that can end only by all being in flight at once.
void spawn_rendezvous(task_group& group, countdown& everyone, int count) {
    for (int i = 0; i < count; ++i) group.spawn([&] { everyone.arrive_and_wait(); });
}

POOL_TEST("no more tasks run than the limit allows", pools::all) {
    for (const int limit : {1, 2, 3, 64}) {
        gauge inside;
        task_group group(pool, limit);
        for (int i = 0; i < 1000; ++i) group.spawn([&] { inside.visit(); });
        CHECK(group.wait());
        CHECK(inside.peak() <= limit);
    }
}

POOL_TEST("a limit of one guards plain data", pools::all) {
    int total = 0;
    task_group group(pool, 1, {.backlog = 3});
    on_threads(3, [&](int) {
        for (int i = 0; i < 500; ++i) group.spawn([&] { ++total; });
    });
    CHECK(group.wait());
    CHECK(total == 3 * 500);
}

POOL_TEST("the weight in flight never exceeds the limit", pools::all) {
    gauge inside;
    task_group group(pool, 7, {.backlog = 4});
    for (int i = 0; i < 100; ++i) {
        const std::int64_t weight = 1 + (i * 3 % 7);
        group.spawn({.weight = weight, .key = "host"}, [&, weight] {
            inside.enter(weight);
            std::this_thread::sleep_for(50us);
            inside.leave(weight);
        });
    }
    CHECK(group.wait());
    CHECK(inside.peak() == 7);
}

POOL_TEST("groups, pools and plain threads share one limit", pools::all) {
    scheduler other({.workers = 2});
    limiter api = limiter::fixed(2);
    gauge inside;
    on_threads(4, [&](int role) {
        task_group group(role == 0 ? other : pool, api);
        for (int i = 0; i < 400; ++i) {
            if (role == 3) {
                const permit held = api.acquire();
                inside.visit();
            } else {
                group.spawn([&] { inside.visit(); });
            }
        }
    });
    CHECK(inside.peak() <= 2);
    CHECK(api.stats().admitted == 4 * 400);
    CHECK(all_permits_are_back(api));
}

POOL_TEST("a finishing task does not pass its permit on past a lowered limit", pools::growing) {
    limiter api = limiter::fixed(4);
    countdown first_wave(4 + 1);
    gauge inside;
    task_group group(pool, api, {.backlog = 20});
    spawn_rendezvous(group, first_wave, 4);
    for (int i = 0; i < 20; ++i) {
        group.spawn([&] {
            inside.enter();
            CHECK(api.stats().in_flight == 1);
            std::this_thread::sleep_for(100us);
            inside.leave();
        });
    }
    api.set_limit(1);
    first_wave.count_down();
    CHECK(group.wait());
    CHECK(inside.peak() == 1);
    CHECK(all_permits_are_back(api));
}

POOL_TEST("a limit of zero pauses a group until it is raised", pools::all) {
    limiter api = limiter::fixed(2);
    std::atomic<int> ran = 0;
    task_group group(pool, api, {.backlog = 3});
    api.set_limit(0);
    sleeper producer([&] {
        for (int i = 0; i < 10; ++i) group.spawn([&] { ++ran; });
    });
    settle();
    CHECK(ran == 0);
    api.set_limit(2);
    producer.join();
    CHECK(group.wait());
    CHECK(ran == 10);
}

POOL_TEST("a limit of 100 means 100 blocked tasks at once, with no hint", pools::growing) {
    countdown everyone(100);
    gauge inside;
    task_group group(pool, 100);
    for (int i = 0; i < 300; ++i) {
        group.spawn([&] {
            inside.enter();
            everyone.arrive_and_wait();
            inside.leave();
        });
    }
    CHECK(group.wait());
    CHECK(inside.peak() == 100);
}

POOL_TEST("the limit is reached when the producer is itself a task", pools::growing) {
    countdown everyone(30 + 1);
    pool.run([&] {
        task_group group(30);
        spawn_rendezvous(group, everyone, 30);
        everyone.arrive_and_wait();
    });
    CHECK(pool.stats().peak_threads >= 30);
}

POOL_TEST("the limit is reached from the backlog once it is raised", pools::growing) {
    limiter api = limiter::fixed(1);
    countdown everyone(20);
    task_group group(pool, api, {.backlog = 20});
    spawn_rendezvous(group, everyone, 20);
    api.set_limit(20);
    CHECK(group.wait());
}

POOL_TEST("a heavy task's permit goes to as many light ones as it covers", pools::growing) {
    event finish;
    countdown everyone(10);
    task_group group(pool, 10, {.backlog = 10});
    group.spawn({.weight = 10}, [&] { finish.wait(); });
    spawn_rendezvous(group, everyone, 10);
    finish.set();
    CHECK(group.wait());
}

POOL_TEST("blocked tasks with no limit all get to run", pools::growing) {
    const int count = pool.workers() + 4;
    countdown everyone(count);
    task_group group(pool);
    spawn_rendezvous(group, everyone, count);
    CHECK(group.wait());
}

POOL_TEST("a blocked task is noticed after the pool has been idle", pools::growing) {
    task_group group(pool, 64);
    for (int round = 1; round <= 3; ++round) {
        countdown everyone(pool.workers() + round);
        spawn_rendezvous(group, everyone, pool.workers() + round);
        CHECK(group.wait());
        settle();
    }
}

POOL_TEST("a task is not stranded behind the computing task that spawned it", pools::all) {
    if (pool.workers() == 1) return;  // The child needs a second seat.
    std::atomic<bool> child_ran = false;
    pool.run([&] {
        task_group group(4);
        group.spawn([&] { child_ran = true; });
        compute_until(child_ran);
        CHECK(group.wait());
    });
}

POOL_TEST("every seat is put to use", pools::all) {
    std::atomic<int> arrived = 0;
    std::atomic<bool> everyone = false;
    task_group group(pool, 100);
    for (int i = 0; i < pool.workers(); ++i) {
        group.spawn([&] {
            if (++arrived == pool.workers()) everyone = true;
            compute_until(everyone);
        });
    }
    CHECK(eventually([&] { return everyone.load(); }));
}

// A sanitizer or an emulator puts threads to sleep on locks of its own, which is a real stall. The
// portable back end cannot promise this on a busy machine: portable/probe_test.cpp has what it can.
TEST_CASE("tasks that only compute do not make the pool grow" *
          doctest::skip(sanitized || emulated || portable)) {
    for (const int workers : {1, 2, 8}) {
        CAPTURE(workers);
        scheduler pool({.workers = workers});
        task_group group(pool, 100);
        for (int i = 0; i < 30; ++i) {
            group.spawn([] {
                const auto end = steady_clock::now() + 3ms;
                while (steady_clock::now() < end) {
                }
            });
        }
        CHECK(group.wait());
        CHECK(pool.stats().peak_threads <= workers);
    }
}

TEST_CASE("a limit of 0 keeps out even a weight of 0, until it is raised") {
    for (const char* spec : {"fixed:2", "fifo:2", "lifo:2"}) {
        CAPTURE(spec);
        const limiter gate = limiter::parse(spec);
        gate.set_limit(0);
        CHECK(gate.try_acquire({.weight = 0}).refusal() == refusal::full);
        sleeper weightless([&] { CHECK(gate.acquire({.weight = 0})); });
        CHECK_FALSE(weightless.has_returned());
        gate.set_limit(1);
    }
}

}  // namespace
}  // namespace tollgate::test
