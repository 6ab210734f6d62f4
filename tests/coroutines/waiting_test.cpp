// Promises 8, 9 and 11 for coroutines: who runs them, when a wait is over, and timeouts.

#include <memory>
#include <ranges>

#include "coroutines/helpers.hpp"

namespace tollgate::test {
namespace {

// Out of line, since a coroutine may change threads between two reads.
[[gnu::noinline]] bool& is_inside_call() {
    thread_local bool inside = false;
    return inside;
}

POOL_TEST("a release or a cancellation never runs a coroutine on its own stack", pools::all) {
    for (const bool from_pool : {false, true}) {
        const limiter api = limiter::fixed(1);
        permit held = api.acquire();
        semaphore empty(0);
        const auto then_look = [](auto wait) -> task<> {
            co_await refusal_of(std::move(wait));
            CHECK_FALSE(is_inside_call());
        };
        task_group waiters(pool);
        task_group sleepers(pool);
        sleepers.spawn([&] { return then_look(sleep_for_ages()); });
        waiters.spawn([&] { return then_look(sleepers.async_wait()); });
        waiters.spawn([&] { return then_look(empty.async_acquire()); });
        waiters.spawn([&] { return then_look(api.async_acquire()); });
        await_waiting(api, 1);
        settle();
        const auto wake_all = [&] {
            is_inside_call() = true;
            held.release();
            empty.release();
            sleepers.cancel();
            is_inside_call() = false;
        };
        from_pool ? pool.run(wake_all) : wake_all();
        CHECK(waiters.wait());
    }
}

POOL_TEST("a thread that waits does not run a stranger's coroutine meanwhile", pools::all) {
    semaphore go(0);
    task_group strangers(pool);
    for (int i = 0; i < 20; ++i) {
        strangers.spawn([&]() -> task<> {
            co_await go.async_acquire();
            CHECK_FALSE(is_inside_call());
        });
    }
    pool.run([&] {
        // The strangers become ready on this thread's own queue, between its children.
        const auto child = [&]() -> task<> {
            go.release(5);
            co_await nap();
            go.release(5);
            co_await nap();
        };
        is_inside_call() = true;
        sync_wait(child());
        task_group own;
        own.spawn(child);
        own.wait();
        is_inside_call() = false;
    });
    CHECK(strangers.wait());
}

POOL_TEST("a thread that waits for a coroutine runs its descendants", pools::all) {
    std::atomic<int> ran{0};
    const auto child = [&]() -> task<> {
        co_await nap();
        ++ran;
    };
    const auto parent = [&]() -> task<> {
        task_group children(2);
        for (int i = 0; i < 4; ++i) co_await children.async_spawn(child);
        co_await children.async_wait();
    };
    pool.run([&] {
        sync_wait(parent());
        for_each(std::views::iota(0, 3), 2, [&](int /*item*/) { return parent(); });
    });
    CHECK(ran == 4 * 4);
}

POOL_TEST("when async_wait returns it is over, and the group may be freed", pools::all) {
    run(pool, []() -> task<> {
        for (int round = 0; round < 100; ++round) {
            const limiter api = limiter::fixed(2);
            auto group = std::make_unique<task_group>(api);
            const auto effect = std::make_shared<int>(0);
            const auto child = [effect, round]() -> task<> {
                if (round % 2 == 0) co_await nap();
                ++*effect;
            };
            co_await group->async_spawn(child);
            co_await group->async_wait();
            CHECK(api.stats().in_flight == 0);
            CHECK(effect.use_count() == 2);
            CHECK(*effect == 1);
            group.reset();
        }
    });
}

POOL_TEST("a semaphore may be freed the moment that async_acquire returns", pools::all) {
    task_group releasers(pool);
    run(pool, [&]() -> task<> {
        for (int round = 0; round < 300; ++round) {
            const auto done = std::make_unique<semaphore>(0);
            releasers.spawn([raw = done.get()] { raw->release(); });
            co_await done->async_acquire();
            CHECK(done->available() == 0);
        }
    });
}

POOL_TEST("several coroutines and a thread can wait for one group", pools::all) {
    semaphore go(0);
    bool has_ended = false;
    task_group awaited(pool);
    awaited.spawn([&]() -> task<> {
        co_await go.async_acquire();
        has_ended = true;
    });
    task_group waiters(pool);
    for (int i = 0; i < 5; ++i) {
        waiters.spawn([&]() -> task<> {
            co_await awaited.async_wait();
            CHECK(has_ended);
        });
    }
    sleeper thread([&] { CHECK(awaited.wait()); });
    go.release();
    CHECK(waiters.wait());
    thread.join();
}

POOL_TEST("no sleep or timeout of a coroutine ends early", pools::all) {
    const limiter api = limiter::fixed(1);
    const permit held = api.acquire();
    semaphore empty(0);
    task_group group(pool);
    for (int i = 0; i < 30; ++i) {
        group.spawn([&, wait = 800us + (i * 7us)]() -> task<> {
            const auto start = steady_clock::now();
            co_await sleep_for(wait);
            CHECK(steady_clock::now() - start >= wait);
            co_await expect_result(false, empty.async_try_acquire_for(wait));
            CHECK(steady_clock::now() - start >= 2 * wait);
            const permit none = co_await api.async_try_acquire_for(wait);
            CHECK(steady_clock::now() - start >= 3 * wait);
            CHECK(none.refusal() == refusal::timed_out);
        });
    }
    CHECK(group.wait());
    CHECK(api.stats().refused_as(refusal::timed_out) == 30);
}

POOL_TEST("a coroutine's waits accept any std::chrono value", pools::all) {
    semaphore permits(1);
    run(pool, [&]() -> task<> {
        co_await sleep_for(std::chrono::hours::min());
        co_await sleep_for(std::chrono::duration<double>(1e-5));
        co_await sleep_until(std::chrono::system_clock::now() + 10us);
        co_await expect_result(true, permits.async_try_acquire_for(-1s));
        co_await expect_result(false, permits.async_try_acquire_for(-1s));
    });
    task_group group(pool);
    group.spawn([]() -> task<> {
        co_await sleep_for(std::chrono::hours::max());
        FAIL_CHECK("the longest sleep wrapped round");
    });
    run(pool, []() -> task<> { co_await sleep_for(2ms); });  // behind a later timer
    group.cancel();
    CHECK_FALSE(group.wait());
}

/// Releases at about the time that a wait expires, and counts how that wait ends.
template <class Wait, class Release>
int race_with_deadline(scheduler& pool, int rounds, Wait wait, Release release) {
    int resumed = 0;
    int won = 0;
    task_group group(pool);
    for (int round = 0; round < rounds; ++round) {
        const auto expiry = steady_clock::now() + 100us;
        group.spawn([&]() -> task<> {
            const bool is_admitted = co_await wait(expiry);
            ++resumed;
            won += is_admitted ? 1 : 0;
        });
        // Timers are late by some tens of microseconds, so the releases sweep across that.
        while (steady_clock::now() < expiry + (round % 30 - 5) * 5us) std::this_thread::yield();
        release(group);
    }
    CHECK(resumed == rounds);
    return won;
}

POOL_TEST("a release that races a deadline resumes the coroutine once", pools::all) {
    constexpr int rounds = 90;
    semaphore permits(0);
    int unclaimed = 0;
    const int won = race_with_deadline(
        pool, rounds, [&](deadline expiry) { return permits.async_try_acquire_until(expiry); },
        [&](task_group& group) {
            permits.release();
            group.wait();
            while (permits.try_acquire()) ++unclaimed;
        });
    CHECK(won + unclaimed == rounds);

    const limiter api = limiter::lifo(1);
    permit held = api.acquire();
    const int admitted = race_with_deadline(
        pool, rounds,
        [&](deadline expiry) -> task<bool> {
            const permit own = co_await api.async_try_acquire_until(expiry);
            co_return static_cast<bool>(own);
        },
        [&](task_group& group) {
            held.release();
            group.wait();
            held = api.try_acquire();
            CHECK(held.refusal() == refusal::none);
        });
    CHECK(api.stats().refused == rounds - admitted);
    held.release();
    CHECK(all_permits_are_back(api));
}

}  // namespace
}  // namespace tollgate::test
