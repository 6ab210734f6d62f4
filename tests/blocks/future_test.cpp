// Futures of coroutines, and coroutines that await futures.

#include <memory>
#include <stdexcept>
#include <vector>

#include "blocks/helpers.hpp"

namespace tollgate::test {
namespace {

POOL_TEST("get() of a coroutine returns with its permit back and its closure gone", pools::all) {
    const limiter gate = limiter::fixed(1);
    task_group group(pool, gate);
    for (int i = 0; i < 200; ++i) {
        std::atomic<int> destroyed = 0;
        future<std::unique_ptr<int>> later =
            group.async([i, kept = tracer(destroyed)]() -> task<std::unique_ptr<int>> {
                if (i % 2 == 0) co_await nap();
                co_return std::make_unique<int>(i);
            });
        CHECK(*later.get() == i);
        CHECK(destroyed == 1);
        CHECK(gate.stats().in_flight == 0);
    }
}

POOL_TEST("a coroutine awaits futures of every kind", pools::all) {
    run(pool, []() -> task<> {
        int place = 0;
        task_group group(2, {.backlog = 2});
        future<std::unique_ptr<int>> boxed = group.async([] { return boxed_after_nap(1); });
        future<int> plain = group.async([] { return 2; });
        future<void> nothing = group.async(nap);
        future<int&> reference = group.async([&]() -> task<int&> { co_return place; });

        const std::unique_ptr<int> one = co_await std::move(boxed);
        const int two = co_await plain;
        co_await std::move(nothing);
        const int& same = co_await reference;
        CHECK(*one == 1);
        CHECK(two == 2);
        CHECK(&same == &place);
        CHECK_FALSE(plain.valid());
        co_await group.async_wait();
    });
}

POOL_TEST("a coroutine's exception reaches its future and its group", pools::all) {
    task_group group(pool);
    future<void> later = group.async(nap_and_fail);
    CHECK_THROWS_AS(pool.run([&] { sync_wait(later.async_get()); }), planned_failure);
    CHECK_THROWS_AS(group.wait(), planned_failure);
    CHECK_THROWS_AS(sync_wait(later.async_get()), std::logic_error);
}

POOL_TEST("the future of a coroutine that is cancelled or dropped says so", pools::all) {
    task_group group(pool, 1, {.backlog = 1});
    future<void> running = group.async(sleep_for_ages);
    future<void> queued = group.async(must_not_start);
    group.cancel();
    future<void> refused = group.async(must_not_start);
    for (future<void>* each : {&running, &queued, &refused}) {
        run(pool, [&] { return expect_refusal(refusal::cancelled, each->async_get()); });
    }
    CHECK_FALSE(group.wait());
}

POOL_TEST("cancellation ends the wait for another group's future, which goes on", pools::all) {
    semaphore go(0);
    task_group other(pool);
    future<int> later = other.async([&]() -> task<int> {
        co_await go.async_acquire();
        co_return 7;
    });
    event waiting;
    task_group group(pool);
    group.spawn([&] {
        waiting.set();
        return expect_refusal(refusal::cancelled, later.async_wait());
    });
    waiting.wait();
    group.cancel();
    group.wait();
    go.release();
    CHECK(later.get() == 7);
}

task<int> fib_by_futures(const limiter& gate, int n) {
    if (n < 2) co_return n;
    task_group group(gate, {.backlog = 2});
    future<int> left = group.async([&] { return fib_by_futures(gate, n - 1); });
    future<int> right = group.async([&] { return fib_by_futures(gate, n - 2); });
    const int first = co_await left;
    const int second = co_await right;
    co_await group.async_wait();
    co_return first + second;
}

POOL_TEST("a coroutine that awaits a future lends its permit", pools::all) {
    const limiter gate = limiter::fixed(1);
    pool.run([&] {
        task_group group(gate);
        CHECK(group.async([&] { return fib_by_futures(gate, 10); }).get() == 55);
    });
    CHECK(all_permits_are_back(gate));
}

POOL_TEST("a future of a coroutine may be dropped, or outlive its group", pools::all) {
    future<std::unique_ptr<int>> kept;
    {
        task_group group(pool);
        static_cast<void>(group.async([] { return boxed_after_nap(1); }));
        kept = group.async([] { return boxed_after_nap(2); });
    }
    CHECK(*kept.get() == 2);
}

}  // namespace
}  // namespace tollgate::test
