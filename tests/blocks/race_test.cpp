// with_timeout and when_any.

#include <memory>
#include <optional>
#include <stdexcept>
#include <thread>
#include <vector>

#include "blocks/helpers.hpp"

namespace tollgate::test {
namespace {

/// Sleeps until it is cancelled.
task<int> never_answers(event& started, tracer /*kept*/) {
    started.set();
    co_await sleep_for(ages);
    co_return 0;
}

task<int> throws_after(task<> first, const char* what) {
    co_await first;
    throw planned_failure(what);
}

/// Sleeps until it is cancelled, and then returns.
task<> outlast_cancellation() {
    co_await expect_refusal(refusal::cancelled, sleep_for_ages());
}

POOL_TEST("with_timeout gives a result or an exception that comes in time", pools::all) {
    pool.run([] {
        CHECK(**sync_wait(with_timeout(ages, boxed_after_nap(3))) == 3);
        CHECK(sync_wait(with_timeout(std::chrono::hours::max(), nap())));
        CHECK(sync_wait(with_deadline({}, nap())));
        CHECK_THROWS_AS(sync_wait(with_timeout(ages, nap_and_fail())), planned_failure);
        CHECK_THROWS_AS(sync_wait(with_timeout(ages, task<>())), std::logic_error);
    });
}

POOL_TEST("a timeout is never early, and what it cut short is over", pools::all) {
    run(pool, []() -> task<> {
        event started;
        std::atomic<int> destroyed = 0;
        const task<std::optional<int>> timed =
            with_timeout(2ms, never_answers(started, tracer(destroyed)));
        co_await sleep_for(2ms);  // its time has not begun
        const auto began = steady_clock::now();
        const std::optional<int> answer = co_await timed;
        CHECK_FALSE(answer);
        CHECK(steady_clock::now() - began >= 2ms);
        CHECK(destroyed == 1);
        CHECK_FALSE(this_task::stop_requested());
        co_await expect_result(false, with_timeout(-1s, must_not_start()));
    });
}

POOL_TEST("a result or an error that comes after the timeout is not lost", pools::all) {
    // A slow machine may not start a task in time, so the timeout grows until it does.
    pool.run([] {
        auto wait = 1ms;
        while (!sync_wait(with_timeout(wait, outlast_cancellation()))) wait *= 2;
        const auto fail_late = [&] {
            while (!sync_wait(with_timeout(wait, throws_after(outlast_cancellation(), "late"))))
                wait *= 2;
        };
        CHECK_THROWS_WITH(fail_late(), "late");
    });
}

POOL_TEST("a shutdown or an outer timeout is not taken for a timeout", pools::all) {
    event started;
    std::atomic<int> destroyed = 0;
    check_cancellation_ends(pool, started,
                            with_timeout(ages, never_answers(started, tracer(destroyed))));
    CHECK(destroyed == 1);
    pool.run(
        [] { CHECK_FALSE(sync_wait(with_timeout(1ms, with_timeout(ages, sleep_for_ages())))); });
}

POOL_TEST("a task that only polls hears of a timeout through whatever is in between", pools::all) {
    const auto poll = [] {
        while (!this_task::stop_requested()) std::this_thread::yield();
    };
    const auto polling = [&]() -> task<> {
        poll();
        throw admission_error(refusal::cancelled);
        co_return;
    };
    const auto poll_item = [&](int) { poll(); };
    pool.run([&] {
        const auto times_out = [](auto work) {
            return !sync_wait(with_timeout(1ms, std::move(work)));
        };
        CHECK(times_out(with_timeout(ages, when_any(polling()))));
        CHECK(times_out(retry({}, limiter::fixed(1), polling)));
        CHECK(times_out(async_for_each(std::views::iota(0, 9), 1, poll_item)));
        CHECK(times_out(async_for_each(std::views::iota(0), 1, poll_item)));
    });
}

POOL_TEST("a timeout that races a permit never loses it", pools::all) {
    const limiter gate = limiter::fixed(1);
    task_group group(pool);
    for (int i = 0; i < 8; ++i) {
        group.spawn([&]() -> task<> {
            for (int round = 0; round < 20; ++round) {
                const std::optional<permit> held =
                    co_await with_timeout(round * 20us, gate.async_acquire());
                if (held) co_await nap();
            }
        });
    }
    CHECK(group.wait());
    CHECK(all_permits_are_back(gate));
}

POOL_TEST("a task in a race has its parent's permit, to lend and to report on", pools::all) {
    feedback_log log;
    const auto overloaded = []() -> task<> {
        co_await nap();
        this_task::report(outcome::overloaded);
    };
    task_group reporting(pool, log.gate());
    reporting.spawn([&]() -> task<> { co_await with_timeout(ages, when_any(overloaded())); });
    reporting.wait();
    CHECK(log.outcomes() == std::vector{outcome::overloaded});

    const limiter gate = limiter::fixed(1);
    std::atomic<int> ran = 0;
    const auto count = [&](int) { ++ran; };
    task_group lending(pool, gate);
    lending.spawn([&]() -> task<> {
        co_await with_timeout(ages, when_any(async_for_each(std::views::iota(0, 5), gate, count)));
    });
    CHECK(lending.wait());
    CHECK(ran == 5);
}

POOL_TEST("when_any gives the first success, once the losers are over", pools::all) {
    run(pool, []() -> task<> {
        event started;
        std::atomic<int> destroyed = 0;
        std::vector<task<int>> tasks;
        tasks.push_back(never_answers(started, tracer(destroyed)));
        tasks.push_back(throws_after(nap(), "ignored"));
        tasks.push_back([]() -> task<int> {
            co_await sleep_for(1ms);
            co_return 42;
        }());
        tasks.push_back(never_answers(started, tracer(destroyed)));
        const task<std::pair<std::size_t, int>> race = when_any(std::move(tasks));
        const auto [index, value] = co_await race;
        CHECK(index == 2);
        CHECK(value == 42);
        CHECK(destroyed == 2);
        CHECK_FALSE(this_task::stop_requested());
        co_await expect_result(std::size_t{1}, when_any(sleep_for_ages(), nap()));
    });
}

POOL_TEST("when_any of many that end together has one winner", pools::all) {
    for (int round = 0; round < 10; ++round) {
        std::vector<task<std::unique_ptr<int>>> tasks;
        tasks.reserve(100);
        for (int i = 0; i < 100; ++i) tasks.push_back(boxed_after_nap(i));
        const auto [index, box] = pool.run([&] { return sync_wait(when_any(std::move(tasks))); });
        CHECK(std::cmp_equal(index, *box));
    }
}

POOL_TEST("when_any with no winner throws", pools::all) {
    pool.run([] {
        CHECK_THROWS_WITH(
            sync_wait(when_any(throws_after(nap(), "first"), throws_after(nap(), "second"))),
            "first");
    });
    CHECK_THROWS_AS(static_cast<void>(when_any(std::vector<task<int>>())), std::invalid_argument);

    event started;
    std::atomic<int> destroyed = 0;
    check_cancellation_ends(pool, started,
                            when_any(never_answers(started, tracer(destroyed)),
                                     never_answers(started, tracer(destroyed))));
    CHECK(destroyed == 2);
}

}  // namespace
}  // namespace tollgate::test
