// Workers that block on what only a coroutine can give them.

#include "coroutines/helpers.hpp"

namespace tollgate::test {
namespace {

/// Lets `holder` run up to a wait for the semaphore that it is given, and releases that once every
/// worker is inside `block`.
void block_every_worker(scheduler& pool, const std::function<task<>(semaphore&, event&)>& holder,
                        const std::function<void()>& block) {
    semaphore go_on(0);
    event holding;
    task_group holders(pool);
    holders.spawn([&] { return holder(go_on, holding); });
    holding.wait();

    countdown everyone(pool.workers() + 1);
    std::atomic<int> unblocked = 0;
    task_group blocked(pool);
    for (int i = 0; i < pool.workers(); ++i) {
        blocked.spawn([&] {
            everyone.arrive_and_wait();
            block();
            ++unblocked;
        });
    }
    everyone.arrive_and_wait();
    go_on.release();
    CHECK(blocked.wait());
    CHECK(holders.wait());
    CHECK(unblocked == pool.workers());
}

task<> hold_until_told(limiter api, semaphore& go_on, event& holding) {
    const permit held = co_await api.async_acquire();
    holding.set();
    co_await go_on.async_acquire();
    co_await nap();
}

POOL_TEST("workers that block at a gate let the coroutine that holds it end", pools::all) {
    const limiter api = limiter::fixed(1);
    const auto holder = std::bind_front(hold_until_told, api);
    block_every_worker(pool, holder, [&] { const permit held = api.acquire(); });
    block_every_worker(pool, holder, [&] { task_group(api).spawn(do_nothing); });
    block_every_worker(pool, holder, [&] { task_group(api, {.backlog = 1}).spawn(do_nothing); });
    block_every_worker(pool, holder, [&] { const permit held = sync_wait(api.async_acquire()); });
    CHECK(all_permits_are_back(api));
}

POOL_TEST("workers that keep timing out at a gate let the coroutine that holds it end",
          pools::all) {
    const limiter api = limiter::fixed(1);
    block_every_worker(pool, std::bind_front(hold_until_told, api), [&] {
        while (!api.try_acquire_for(5ms)) {
        }
    });
    CHECK(all_permits_are_back(api));
}

POOL_TEST("workers that block on a semaphore let a coroutine release it", pools::all) {
    semaphore given(0);
    const auto give = [&](semaphore& go_on, event& holding) -> task<> {
        holding.set();
        co_await go_on.async_acquire();
        given.release(pool.workers());
    };
    block_every_worker(pool, give, [&] { given.acquire(); });
    CHECK(given.available() == 0);
}

POOL_TEST("workers that block at a gate run the tasks that its holder awaits", pools::all) {
    const limiter api = limiter::fixed(1);
    for (const bool is_gated : {false, true}) {
        CAPTURE(is_gated);
        task_group others = is_gated ? task_group(pool, 1) : task_group(pool);
        std::atomic<int> ran = 0;
        const auto holder = [&](semaphore& go_on, event& holding) -> task<> {
            const permit held = co_await api.async_acquire();
            holding.set();
            co_await go_on.async_acquire();
            const auto count = [&ran] { ++ran; };
            for (int i = 0; i < 3; ++i) co_await others.async_spawn(count);
            co_await others.async_wait();
        };
        block_every_worker(pool, holder, [&] { const permit held = api.acquire(); });
        CHECK(ran == 3);
    }
    CHECK(all_permits_are_back(api));
}

TEST_CASE("a timeout long ago does not bring a worker's last resort forward") {
    scheduler pool({.workers = 1, .spares = 0});
    semaphore never(0);
    semaphore go_on(0);
    steady_clock::time_point began;
    task_group group(pool);
    group.spawn([&]() -> task<> {
        group.spawn([&] {
            CHECK_FALSE(never.try_acquire_for(1ms));
            std::this_thread::sleep_for(30ms);
            began = steady_clock::now();
            go_on.release();
            never.acquire();
        });
        co_await go_on.async_acquire();
        CHECK(steady_clock::now() - began >= 20ms);
        never.release();
    });
    CHECK(group.wait());
}

TEST_CASE("a blocked lender runs a sharer that has had the permit back and is keeping it") {
    scheduler pool({.workers = 1, .spares = 0});
    const limiter api = limiter::fixed(1);
    semaphore go_on(0);
    event borrowing;
    std::string steps;
    task_group holder(pool, api);
    holder.spawn([&] {
        task_group sharers;
        task_group borrowers(api, {.backlog = 2});
        borrowers.spawn([&]() -> task<> {
            borrowing.set();
            co_await go_on.async_acquire();
            steps += "first ";
        });
        borrowers.spawn([&] { steps += "second"; });
        sharers.spawn([&]() -> task<> {
            steps += "sharer ";
            co_return;
        });
        borrowers.wait();
    });
    borrowing.wait();
    await_waiting(api, 2);  // the second borrower, and the sharer
    go_on.release();
    CHECK(holder.wait());
    CHECK(steps == "first sharer second");
}

}  // namespace
}  // namespace tollgate::test
