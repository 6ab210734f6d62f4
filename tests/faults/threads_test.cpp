// When threads run out, because the system refuses them or the cap on spares is reached.

#include <system_error>

#include "faults/interpose.hpp"
#include "support/process.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

using lasting = fault_point::lasting;

// Under a sanitizer a thread takes milliseconds to start, so the cap and the crowd both shrink.
constexpr int default_spares = sanitized ? 32 : 512;
constexpr int crowd = sanitized ? 125 : 2000;

void check_runs_blocking_tasks(scheduler& pool) {
    std::atomic<int> ran = 0;
    const auto nap = [&] {
        std::this_thread::sleep_for(500us);
        ++ran;
    };
    task_group group(pool, 10);
    for (int i = 0; i < 10; ++i) {
        group.spawn(nap);
        group.spawn([&] { blocking(nap); });
    }
    CHECK(group.wait());
    CHECK(ran == 20);
}

TEST_CASE("whichever thread cannot be created, the result is an error or a smaller pool") {
    const std::size_t threads = threads_at_rest();
    for (const lasting how_long : {lasting::once, lasting::for_good}) {
        for (int successes = 0; successes < 8; ++successes) {
            CAPTURE(successes);
            std::atomic<int> alive = 0;
            thread_creations.arm(successes, how_long);
            try {
                scheduler pool({.workers = 4,
                                .on_thread_start = [&] { ++alive; },
                                .on_thread_stop = [&] { --alive; }});
                check_runs_blocking_tasks(pool);
            } catch (const std::system_error& error) {
                CHECK(error.code() == std::errc::resource_unavailable_try_again);
            }
            const bool failed = thread_creations.disarm();
            if (successes < 4) CHECK(failed);
            CHECK(alive == 0);
            CHECK(eventually([&] { return thread_ids().size() == threads; }));
        }
    }
}

POOL_TEST("gates, loans and joins carry on when no spare can be created", pools::growing) {
    limiter api = limiter::fixed(1);
    std::atomic<int> ran = 0;
    const auto spawn_children = [&] {
        task_group children(api);
        for (int i = 0; i < 5; ++i) children.spawn([&] { ++ran; });
    };
    thread_creations.arm(0, lasting::for_good);
    task_group producers(pool);
    for (int i = 0; i < 20; ++i) {
        producers.spawn([&] {
            task_group parent(api);
            parent.spawn([&] { join(spawn_children, spawn_children); });
        });
    }
    CHECK(producers.wait());
    thread_creations.disarm();
    CHECK(ran == 200);
}

TEST_CASE("a worker that is refused a spare runs what a coroutine was awaiting before that") {
    scheduler pool({.workers = 1});
    const limiter api = limiter::fixed(1);
    std::atomic<bool> is_awaited = false;
    event blocking_began;
    event unblocked;
    task_group others(pool);
    task_group group(pool);
    thread_creations.arm(0, lasting::for_good);
    group.spawn([&]() -> task<> {
        const permit held = co_await api.async_acquire();
        others.spawn(do_nothing);
        group.spawn([&] {  // the newest, so it is next
            CHECK(is_awaited);
            blocking_began.set();
            const permit mine = api.acquire();
            unblocked.set();
        });
        is_awaited = true;
        co_await others.async_wait();
    });
    blocking_began.wait();
    CHECK(eventually([&] { return unblocked.is_set(); }));
    thread_creations.disarm();
    CHECK(group.wait());
}

POOL_TEST("a pool grows again once threads can be created again", pools::growing) {
    const int count = pool.workers() + 2;
    countdown everyone(count);
    thread_creations.arm(0, lasting::for_good);
    const std::int64_t attempts = thread_creations.calls();
    task_group group(pool, count);
    for (int i = 0; i < count; ++i) group.spawn([&] { everyone.arrive_and_wait(); });
    CHECK(eventually([&] { return thread_creations.calls() > attempts + 1; }));
    CHECK(thread_creations.disarm());
    CHECK(group.wait());
}

TEST_CASE("tasks blocked in user code get no more spares than the cap") {
    for (const int workers : {1, 2, 8}) {
        CAPTURE(workers);
        scheduler pool({.workers = workers, .spares = 3});
        std::atomic<int> started = 0;
        event finish;
        const auto block = [&] {
            ++started;
            finish.wait();
        };
        task_group group(pool, 50);
        for (int i = 0; i < 25; ++i) {
            group.spawn(block);
            group.spawn([&] { blocking(block); });
        }
        CHECK(eventually([&] { return started >= workers + 3; }));
        settle();
        CHECK(started == workers + 3);
        finish.set();
        CHECK(group.wait());
        CHECK(started == 50);
        CHECK(pool.stats().peak_threads == workers + 3);
    }
}

TEST_CASE("waits that keep ending do not take a thread for each task") {
    constexpr int tasks = 1000;
    scheduler pool({.workers = 2, .spares = 8});
    limiter api = limiter::fixed(1);
    task_group producers(pool);
    for (int i = 0; i < tasks; ++i) {
        producers.spawn([&] {
            task_group gated(api);
            gated.spawn([] { std::this_thread::sleep_for(50us); });
        });
    }
    CHECK(producers.wait());
    // A busy machine can look like a standstill now and then, which rightly passes the cap.
    CHECK(pool.stats().peak_threads < tasks / 20);
}

/// Stacks are kept small, so that thousands of threads fit a modest address space.
scheduler_options for_a_crowd(int workers, int spares) {
    return {.workers = workers, .spares = spares, .stack_size = std::size_t{1} << 20U};
}

TEST_CASE("2,000 tasks may wait at one gate") {
    for (const int spares : {0, 4, default_spares}) {
        CAPTURE(spares);
        scheduler pool(for_a_crowd(2, spares));
        limiter api = limiter::fixed(1);
        permit held = api.acquire();
        int ran = 0;
        task_group producers(pool);
        for (int i = 0; i < crowd; ++i) {
            producers.spawn([&] {
                task_group group(api);
                group.spawn([&] { ++ran; });
            });
        }
        CHECK(eventually([&] { return api.stats().waiting >= 2 + spares; }));
        held.release();
        CHECK(producers.wait());
        CHECK(ran == crowd);
        CHECK(all_permits_are_back(api));
    }
}

TEST_CASE("2,000 tasks may wait on a semaphore whose releaser is queued last") {
    scheduler pool(for_a_crowd(2, default_spares));
    semaphore s(0);
    std::atomic<int> ran = 0;
    task_group group(pool);
    for (int i = 0; i < crowd; ++i) {
        group.spawn([&] {
            s.acquire();
            ++ran;
        });
    }
    group.spawn([&] { s.release(crowd); });
    CHECK(group.wait());
    CHECK(ran == crowd);
}

}  // namespace
}  // namespace tollgate::test
