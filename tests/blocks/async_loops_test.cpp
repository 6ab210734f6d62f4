// async_for_each and async_transform.

#include <algorithm>
#include <memory>
#include <ranges>
#include <sstream>
#include <stop_token>
#include <string>
#include <vector>

#include "blocks/helpers.hpp"
#include "support/process.hpp"

namespace tollgate::test {
namespace {

using std::views::iota;

POOL_TEST("an asynchronous loop runs each item once, within its limiter", pools::all) {
    for (const char* spec : {"fixed:3", "lifo:3", "fixed:3+rate:100000/s"}) {
        const limiter gate = limiter::parse(spec);
        std::vector<int> visits(100);
        gauge section;
        run(pool, [&]() -> task<> {
            co_await async_for_each(visits, gate, [&](int& count) -> task<> {
                co_await nap_inside(section);
                ++count;
            });
            co_await async_for_each(visits, 3, [&](int& count, const std::stop_token& stop) {
                section.visit();
                count += stop.stop_requested() ? 0 : 1;
            });
        });
        CHECK(std::ranges::count(visits, 2) == 100);
        CHECK(section.peak() <= 3);
        CHECK(gate.stats().in_flight == 0);
    }
}

POOL_TEST("async_for_each counts items, not chunks, and slow ones reach the limit",
          pools::growing) {
    const limiter gate = limiter::fixed(4);
    constexpr int size = 20'000;
    countdown last_four(4);
    std::atomic<int> ran = 0;
    run(pool, [&] {
        return async_for_each(iota(0, size), gate, [&](int i) {
            ++ran;
            if (i >= size - 4) last_four.arrive_and_wait();
        });
    });
    CHECK(ran == size);
    CHECK(gate.stats().admitted == size);
    CHECK(gate.stats().refused == 0);

    CHECK_THROWS_AS(
        pool.run([&] { sync_wait(async_for_each(iota(0, size), gate, [](int) { fail(); })); }),
        planned_failure);
    gate.close();
    run(pool, [&] {
        return expect_refusal(refusal::closed, async_for_each(iota(0, 9), gate, [](int) {}));
    });
}

POOL_TEST("async_transform keeps order, and owns a temporary range and its function", pools::all) {
    std::vector<std::unique_ptr<int>> boxes;
    boxes.reserve(50);
    for (int i = 0; i < 50; ++i) boxes.push_back(std::make_unique<int>(i));
    std::atomic<int> destroyed = 0;
    auto twice = [kept = tracer(destroyed)](const std::unique_ptr<int>& box) {
        return boxed_after_nap(2 * *box);
    };
    const auto later = async_transform(std::move(boxes), 8, moved(twice));
    run(pool, [&]() -> task<> {
        const std::vector<std::unique_ptr<int>> results = co_await later;
        CHECK(destroyed == 1);
        CHECK(std::ranges::equal(results, iota(0, 50), {}, [](auto& box) { return *box / 2; }));
    });
}

POOL_TEST("a streaming async_transform reads no further ahead than its limit", pools::all) {
    std::stringstream text;
    for (int i = 0; i < 200; ++i) text << i << ' ';
    std::atomic<int> read = 0;
    auto numbers = std::views::istream<int>(text) |
                   std::views::transform([&](int number) { return ++read, number; });
    int delivered = 0;
    run(pool, [&]() -> task<> {
        co_await async_transform(numbers, 4, boxed_after_nap, [&](std::unique_ptr<int> box) {
            CHECK(*box == delivered);
            CHECK(read <= delivered++ + 5);
        });
    });
    CHECK(delivered == 200);
}

POOL_TEST("an asynchronous loop takes a group's options, and a request for each item", pools::all) {
    const auto odd_fails = [](int i) { return i % 2 == 0 ? i : (fail(), 0); };
    const auto always_fails = [](int) { return nap_and_fail(); };
    pool.run([&] {
        CHECK_THROWS_AS(sync_wait(async_transform(iota(0, 9), 2, odd_fails)), planned_failure);
        CHECK_THROWS_AS(sync_wait(async_for_each(iota(0), 2, always_fails)), planned_failure);
        const group_options named{.keep_going = true};
        CHECK_THROWS_AS(sync_wait(async_for_each(iota(0, 9), 2, always_fails, named)), task_errors);
        CHECK_THROWS_AS(
            sync_wait(async_for_each(iota(0, 9) | std::views::transform(odd_fails), 2, [](int) {})),
            planned_failure);
    });
    run(pool, [&]() -> task<> {
        std::atomic<int> errors = 0;
        const std::stop_source source;
        const std::vector<int> light = co_await async_transform(
            iota(0, 9), 6, odd_fails,
            {.stop = source.get_token(), .on_error = [&](const std::exception_ptr&) { ++errors; }},
            [](int i) { return request{.weight = i}; });
        CHECK(std::ranges::equal(light, iota(0, 4), {}, [](int i) { return i / 2; }));
        CHECK(errors == 5);
    });
}

POOL_TEST("cancellation or a deadline ends an asynchronous loop", pools::all) {
    event started;
    const auto sleeps = [&](int) { return started.set(), sleep_for_ages(); };
    check_cancellation_ends(pool, started, async_for_each(iota(0), 4, sleeps));
    event detached_started;
    const auto naps = [&](int) { return detached_started.set(), nap(); };
    check_cancellation_ends(pool, detached_started,
                            async_for_each(iota(0), 1, naps, {.nested = false}));
    run(pool, [&] {
        return expect_refusal(
            refusal::cancelled,
            async_for_each(iota(0), 4, sleeps, {.deadline = deadline::after(1ms)}));
    });
}

TEST_CASE("2,000 coroutines that wait in these building blocks add no thread" *
          doctest::skip(sanitized || emulated || portable)) {
    constexpr int callers = 2000;
    scheduler pool({.workers = 2});
    const std::size_t before = thread_ids().size();
    const limiter shared = limiter::fixed(callers);
    semaphore go(0);
    const auto held_up = [&](int i) -> task<int> {
        co_await go.async_acquire();
        co_return i;
    };
    const auto both = [&] { return async_transform(iota(1, 3), shared, held_up); };
    std::atomic<int> sum = 0;
    task_group group(pool);
    for (int i = 0; i < callers; ++i) {
        group.spawn([&]() -> task<> {
            task_group inner;
            future<std::optional<std::vector<int>>> later =
                inner.async([&] { return with_timeout(ages, retry({}, both)); });
            const std::optional<std::vector<int>> results = co_await later;
            sum += results->front() + results->back();
            co_await inner.async_wait();
        });
    }
    // Every caller is now inside its loop. One that took a thread could not have got so far.
    CHECK(eventually([&] {
        return shared.stats().in_flight == callers && shared.stats().waiting >= callers / 2;
    }));
    // A worker that stalls in the kernel, as malloc can, is given a stand-in. A wait is no stall.
    const std::size_t added = thread_ids().size() - before;
    CHECK(std::cmp_less_equal(added, pool.stats().stalls));
    CHECK(added < 20);
    go.release(2 * callers);
    CHECK(group.wait());
    CHECK(sum == 3 * callers);
}

}  // namespace
}  // namespace tollgate::test
