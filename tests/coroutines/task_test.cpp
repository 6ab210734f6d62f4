// task, sync_wait, when_all and detach, and awaiting what other libraries offer.

#include <algorithm>
#include <coroutine>
#include <memory>
#include <ranges>
#include <tuple>
#include <vector>

#include "coroutines/helpers.hpp"

namespace tollgate::test {
namespace {

template <class T>
task<T> after_a_nap(T value) {
    co_await nap();
    co_return value;
}

/// Notes whether it was ever made at an address that its type forbids.
struct alignas(64) wide_result {
    explicit wide_result(std::atomic<int>& misaligned) : misaligned(&misaligned) { check(); }
    wide_result(wide_result&& other) noexcept : misaligned(other.misaligned) { check(); }

    void check() const {
        const void* volatile const self = this;  // or the compiler would assume the answer
        if (reinterpret_cast<std::uintptr_t>(self) % alignof(wide_result) != 0) ++*misaligned;
    }

    std::atomic<int>* misaligned;
};

task<wide_result> make_wide(std::atomic<int>& misaligned) {
    co_return wide_result(misaligned);
}

TEST_CASE("a result is aligned as its type asks") {
    std::atomic<int> misaligned = 0;
    std::vector<task<int>> others;  // so that the frames land at every offset
    for (int i = 0; i < 16; ++i) {
        others.push_back(after_a_nap(i));
        std::ignore = sync_wait(make_wide(misaligned));
        std::ignore = sync_wait(when_all(make_wide(misaligned), make_wide(misaligned)));
    }
    CHECK(misaligned == 0);
}

POOL_TEST("a task gives a value, a reference or its exception", pools::all) {
    CHECK(sync_wait(after_a_nap(1)) == 1);
    pool.run([] {
        int place = 0;
        CHECK(*sync_wait(after_a_nap(std::make_unique<int>(2))) == 2);
        CHECK(&sync_wait(after_a_nap<int&>(place)) == &place);
        CHECK_THROWS_AS(sync_wait(nap_and_fail()), planned_failure);
    });
}

TEST_CASE("a task starts only when it is awaited, and only once") {
    std::atomic<int> destroyed{0};
    static_cast<void>(after_a_nap(tracer(destroyed)));
    static_cast<void>(must_not_start());
    CHECK(destroyed == 1);

    CHECK_THROWS_AS(sync_wait(task<>()), std::logic_error);
    const auto await_twice = []() -> task<> {
        const task<> once = nap();
        co_await once;
        co_await once;
    };
    CHECK_THROWS_AS(sync_wait(await_twice()), std::logic_error);
}

POOL_TEST("when_all runs its tasks at once and keeps their order", pools::all) {
    run(pool, []() -> task<> {
        // Each needs the one after it to have ended.
        constexpr int count = 100;
        semaphore turns(0);
        const auto in_turn = [&](int index) -> task<int> {
            const int later = count - 1 - index;
            while (turns.available() != later) co_await nap();
            turns.release();
            co_return index;
        };
        std::vector<task<int>> all(count);
        std::ranges::generate(all, [&, index = 0]() mutable { return in_turn(index++); });
        const std::vector<int> results = co_await when_all(std::move(all));
        CHECK(std::ranges::equal(results, std::views::iota(0, count)));

        const auto mixed = co_await when_all(after_a_nap(1), nap(), after_a_nap('c'));
        CHECK(mixed == std::tuple(1, std::monostate(), 'c'));
        std::vector<task<int>> none;
        const std::vector<int> nothing = co_await when_all(std::move(none));
        CHECK(nothing.empty());
    });
}

POOL_TEST("when_all lets every task end before it rethrows", pools::all) {
    bool slow_one_ended = false;
    const auto slow = [&]() -> task<> {
        co_await sleep_for(2ms);
        slow_one_ended = true;
    };
    CHECK_THROWS_AS(pool.run([&] { sync_wait(when_all(nap_and_fail(), slow())); }),
                    planned_failure);
    CHECK(slow_one_ended);
}

POOL_TEST("when_all is a task like any other", pools::all) {
    std::atomic<int> destroyed{0};
    static_cast<void>(when_all(after_a_nap(tracer(destroyed)), must_not_start()));
    CHECK(destroyed == 1);
    CHECK_THROWS_AS(sync_wait(when_all(after_a_nap(tracer(destroyed)), task<>())),
                    std::logic_error);
    CHECK(destroyed == 2);

    run(pool, []() -> task<> {
        int place = 0;
        const auto nested = co_await when_all(when_all(), when_all(after_a_nap<int&>(place)));
        CHECK(&std::get<0>(std::get<1>(nested)) == &place);
    });

    task_group group(pool, 1);
    group.spawn([] {
        std::vector<task<>> both;
        both.push_back(nap());
        both.push_back(nap_and_fail());
        return when_all(std::move(both));
    });
    CHECK_THROWS_AS(group.wait(), planned_failure);
}

/// Its move throws once `*is_brittle`.
struct brittle {
    explicit brittle(const std::atomic<bool>& is_brittle) : is_brittle(&is_brittle) {}
    // NOLINTNEXTLINE(performance-noexcept-move-constructor)
    brittle(brittle&& other) : is_brittle(other.is_brittle) {
        if (*is_brittle) fail();
    }

    const std::atomic<bool>* is_brittle;
};

TEST_CASE("when_all rethrows what the move of a result throws") {
    scheduler pool({.workers = 1});
    std::atomic<bool> is_brittle = false;
    const auto make = [&]() -> task<brittle> { co_return brittle(is_brittle); };
    const auto spoil = [&]() -> task<> {
        co_await nap();
        is_brittle = true;
    };
    CHECK_THROWS_AS(pool.run([&] { sync_wait(when_all(make(), spoil())); }), planned_failure);
}

/// Every so many leaves wait, so that parents go on, and free their frames, on other threads.
task<int> count_leaves(int first, int count) {
    if (count == 1) {
        if (first % 64 == 0) co_await sleep_for(0s);
        co_return 1;
    }
    const int half = count / 2;
    const auto [left, right] =
        co_await when_all(count_leaves(first, half), count_leaves(first + half, count - half));
    co_return left + right;
}

POOL_TEST("a tree of when_all runs each leaf once, and gives its permit back", pools::all) {
    constexpr int leaves = 5'000;
    const limiter api = limiter::fixed(2);
    task_group group(pool, api);
    for (int i = 0; i < 4; ++i)
        group.spawn([] { return expect_result(leaves, count_leaves(0, leaves)); });
    CHECK(group.wait());
    CHECK(all_permits_are_back(api));
}

task<int> count_down_from(int depth) {
    if (depth == 0) co_return 0;
    const int below = co_await count_down_from(depth - 1);
    co_return below + 1;
}

TEST_CASE("long chains of awaits keep the stack flat") {
    // A frame for each link would need many times this.
    scheduler pool({.workers = 2, .stack_size = std::size_t{1} << 20});
    constexpr int links = 100'000;
    run(pool, []() -> task<> {
        co_await expect_result(links, count_down_from(links));
        for (int i = 0; i < links; ++i) co_await count_down_from(0);
    });

    // Each release admits the next waiter.
    semaphore baton(0);
    task_group relay(pool);
    for (int i = 0; i < links / 5; ++i) {
        relay.spawn([&]() -> task<> {
            co_await baton.async_acquire();
            baton.release();
        });
    }
    baton.release();
    CHECK(relay.wait());
    CHECK(baton.available() == 1);
}

/// Another library's awaitable, which resumes its caller on a thread of its own.
struct on_new_thread : std::suspend_always {
    explicit on_new_thread(std::jthread& thread) : thread(&thread) {}
    void await_suspend(std::coroutine_handle<> waiting) const { *thread = std::jthread(waiting); }

    std::jthread* thread;
};

struct declines_to_suspend : std::suspend_always {
    static bool await_suspend(std::coroutine_handle<> /*waiting*/) { return false; }
};

struct fails_to_suspend : std::suspend_always {
    static void await_suspend(std::coroutine_handle<> /*waiting*/) { fail(); }
};

POOL_TEST("after a foreign awaitable a task is in its pool, with its permit", pools::all) {
    const limiter api = limiter::fixed(1);
    std::jthread stranger;
    task_group group(pool, api);
    group.spawn([&]() -> task<> {
        co_await on_new_thread(stranger);
        CHECK(this_task::seat() >= 0);
        co_await declines_to_suspend();
        CHECK(api.stats().in_flight == 1);
        co_await fails_to_suspend();
    });
    CHECK_THROWS_AS(group.wait(), planned_failure);
    CHECK(all_permits_are_back(api));
}

TEST_CASE("a detached task outlives its scheduler, whose handler gets its exception") {
    event reported;
    semaphore go(0);
    const auto fail_later = [&]() -> task<> {
        co_await go.async_acquire();
        co_await nap_and_fail();
    };
    {
        scheduler pool({.on_unhandled_error = [&](std::exception_ptr) { reported.set(); }});
        detach(pool, fail_later());
    }
    CHECK_FALSE(reported.is_set());
    go.release();
    reported.wait();
}

TEST_CASE("bad arguments to the asynchronous calls throw, and name the value") {
    semaphore permits(1);
    const limiter api = limiter::fixed(1);
    task_group group(api);
    const auto complaint = [](const std::function<void()>& call) -> std::string {
        try {
            call();
        } catch (const std::invalid_argument& error) {
            return error.what();
        }
        return "";
    };
    const std::vector<std::function<void()>> calls{
        [&] { sync_wait(permits.async_acquire(-7)); },
        [&] { sync_wait(permits.async_try_acquire_for(ages, -7)); },
        [&] { static_cast<void>(sync_wait(api.async_acquire({.weight = -7}))); },
        [&] { static_cast<void>(sync_wait(api.async_try_acquire_for(ages, {.priority = -7}))); },
        [&] { sync_wait(group.async_spawn({.weight = -7}, must_not_start)); }};
    for (const auto& call : calls) CHECK(complaint(call).find("-7") != std::string::npos);
    CHECK(permits.available() == 1);
    CHECK(all_permits_are_back(api));
}

}  // namespace
}  // namespace tollgate::test
