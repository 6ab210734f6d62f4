// retry(), blocking and as a coroutine.

#include <algorithm>
#include <memory>
#include <set>
#include <stdexcept>
#include <stop_token>
#include <string_view>
#include <thread>
#include <vector>

#include "blocks/helpers.hpp"
#include "flow/retry_waits.hpp"

namespace tollgate::test {
namespace {

using attempt_function = std::function<void()>;

task<> nap_then(const attempt_function& attempt) {
    co_await nap();
    attempt();
}

/// Calls `check` for each form of retry(). It is handed a function that takes options, a token or a
/// limiter, a plain attempt and perhaps a predicate, and runs them in that form.
template <class Check>
void with_each_form(scheduler& pool, Check check) {
    const auto blocks = [](const retry_options& options, const auto& terms,
                           const attempt_function& attempt,
                           auto... predicate) { retry(options, terms, attempt, predicate...); };
    check(blocks);
    check([&](const retry_options& options, const auto&... rest) {
        task_group group(pool);
        group.spawn([&] { blocks(options, rest...); });
        if (!group.wait()) throw admission_error(refusal::cancelled);
    });
    check([&](const retry_options& options, const auto& terms, const attempt_function& attempt,
              auto... predicate) {
        pool.run([&] {
            sync_wait(retry(options, terms, [&] { return nap_then(attempt); }, predicate...));
        });
    });
}

const std::stop_token never_stopped;

POOL_TEST("retry gives the first result, which need only move", pools::all) {
    int calls = 0;
    const auto third_time = [&] {
        if (++calls % 3 != 0) fail();
        return std::make_unique<int>(calls);
    };
    CHECK(*retry({.backoff = 0ms}, third_time) == 3);
    run(pool, [&]() -> task<> {
        std::atomic<int> destroyed = 0;
        auto attempt = [&, kept = tracer(destroyed)]() -> task<std::unique_ptr<int>> {
            co_return third_time();
        };
        const std::unique_ptr<int> box =
            co_await retry({.attempts = 5, .backoff = 10us}, moved(attempt));
        CHECK(*box == 6);
        CHECK(destroyed == 1);
    });
}

POOL_TEST("retry rethrows the last exception, or the first that is permanent", pools::all) {
    with_each_form(pool, [](auto form) {
        int calls = 0;
        const attempt_function numbered = [&] {
            throw std::runtime_error(std::to_string(++calls));
        };
        CHECK_THROWS_WITH(form({.attempts = 4, .backoff = 1us}, never_stopped, numbered), "4");
        CHECK_THROWS_WITH(form({.attempts = 1, .backoff = ages}, never_stopped, numbered), "5");

        const auto until_seven = [](const std::exception& error) {
            return error.what() != std::string_view("7");
        };
        const retry_options many{.attempts = 99, .backoff = 1us};
        CHECK_THROWS_WITH(form(many, never_stopped, numbered, until_seven), "7");
        CHECK_THROWS_AS(form(many, never_stopped, [&] { throw ++calls; }, until_seven), int);
        CHECK(calls == 8);

        const auto broken = [](const std::exception_ptr&) -> bool { throw planned_failure(); };
        CHECK_THROWS_AS(form(many, never_stopped, numbered, broken), planned_failure);
    });
}

TEST_CASE("retry backs off for at least half of a time that doubles, up to its cap") {
    scheduler pool({.workers = 2});
    with_each_form(pool, [](auto form) {
        std::vector<steady_clock::time_point> starts;
        const attempt_function note = [&] { starts.push_back(steady_clock::now()), fail(); };
        CHECK_THROWS(form({.attempts = 5, .backoff = 1ms}, never_stopped, note));
        REQUIRE(starts.size() == 5);
        for (std::size_t i = 0; i < 4; ++i) CHECK(starts[i + 1] - starts[i] >= 500us * (1 << i));

        // Either would take years with no cap.
        CHECK_THROWS(form({.attempts = 80, .backoff = 1us}, never_stopped, note));
        CHECK_THROWS(
            form({.attempts = 80, .backoff = std::chrono::nanoseconds::max(), .max_backoff = 1us},
                 never_stopped, note));
        CHECK(starts.size() == 165);
    });
}

TEST_CASE("callers that fail together spread over the upper half of each bound") {
    std::vector<detail::retry_waits> callers;
    callers.reserve(100);
    for (std::uint64_t seed = 0; seed < 100; ++seed) {
        callers.emplace_back(retry_options{.backoff = 10ms, .max_backoff = 50ms}, seed);
    }
    for (const auto bound : {10ms, 20ms, 40ms, 50ms, 50ms}) {
        std::set<std::chrono::nanoseconds> waits;
        for (detail::retry_waits& each : callers) waits.insert(each.next());
        CHECK(waits.size() > 90);
        CHECK((*waits.begin() >= bound / 2 && *waits.begin() < bound * 0.6));
        CHECK((*waits.rbegin() <= bound && *waits.rbegin() > bound * 0.9));
    }
}

POOL_TEST("retry tells its limiter how each attempt went", pools::all) {
    with_each_form(pool, [](auto form) {
        feedback_log log;
        int calls = 0;
        const attempt_function attempt = [&] {
            CHECK(log.gate().stats().in_flight == 1);
            if (++calls < 3) fail();
        };
        const auto judge = [&](const std::exception_ptr&) {
            return calls == 1 ? failure::overload : failure::transient;
        };
        form({.backoff = 1us}, log.gate(), attempt, judge);
        CHECK_THROWS(form({.attempts = 1}, log.gate(), fail));
        CHECK(log.outcomes() == std::vector{outcome::overloaded, outcome::ignored, outcome::success,
                                            outcome::overloaded});
    });
}

POOL_TEST("retry holds no permit while it backs off, and cancellation ends that", pools::all) {
    const limiter gate = limiter::fixed(2);
    const attempt_function failing = fail;
    const retry_options slow{.backoff = ages};
    task_group group(pool);
    const auto check_idle = [&](std::int64_t attempts) {
        CHECK(eventually([&] {
            const limiter_stats now = gate.stats();
            return now.admitted == attempts && now.in_flight == 0;
        }));
    };
    group.spawn([&] {
        return expect_refusal(refusal::cancelled,
                              retry(slow, gate, {.weight = 2}, [&] { return nap_then(failing); }));
    });
    check_idle(1);
    group.spawn([&] {
        CHECK(refusal_thrown_by([&] { retry(slow, gate, failing); }) == refusal::cancelled);
    });
    check_idle(2);
    group.cancel();
    CHECK_FALSE(group.wait());
}

POOL_TEST("a stop token or a closed limiter ends a retry at once", pools::all) {
    with_each_form(pool, [](auto form) {
        const retry_options slow{.backoff = ages};
        std::stop_source source;
        event tried;
        const std::jthread stopper([&] {
            tried.wait();
            source.request_stop();
        });
        int calls = 0;
        const attempt_function attempt = [&] { ++calls, tried.set(), fail(); };
        for (int twice = 0; twice < 2; ++twice) {
            CHECK(refusal_thrown_by([&] { form(slow, source.get_token(), attempt); }) ==
                  refusal::cancelled);
        }
        const limiter closed = limiter::fixed(1);
        closed.close();
        CHECK(refusal_thrown_by([&] { form(slow, closed, attempt); }) == refusal::closed);
        CHECK(calls == 1);
    });
}

POOL_TEST("a retry borrows the permit that its caller has of the same limiter", pools::all) {
    const limiter gate = limiter::fixed(1);
    task_group group(pool, gate);
    CHECK(group.async([&] { return retry({}, gate, [] { return 1; }); }).get() == 1);
    const auto attempt = [] { return boxed_after_nap(2); };
    CHECK(*group.async([&] { return retry({}, gate, attempt); }).get() == 2);
}

TEST_CASE("an attempt of a thread's retry is a task, which lends, reports and is stopped") {
    const limiter gate = limiter::fixed(1);
    CHECK(retry({}, gate, [&] { return retry({}, gate, [] { return 1; }); }) == 1);

    feedback_log log;
    std::stop_source source;
    retry({}, log.gate(), {.stop = source.get_token()}, [&] {
        this_task::report(outcome::overloaded);
        source.request_stop();
        CHECK(this_task::stop_token().stop_requested());
    });
    CHECK(log.outcomes() == std::vector{outcome::overloaded});
}

TEST_CASE("bad retry options throw, and name the value") {
    for (const retry_options& bad : {retry_options{.attempts = -7}, retry_options{.backoff = -7ns},
                                     retry_options{.max_backoff = -7ns}}) {
        CHECK_THROWS_WITH_AS(retry(bad, do_nothing), doctest::Contains("-7"),
                             std::invalid_argument);
        CHECK_THROWS_AS(static_cast<void>(retry(bad, nap)), std::invalid_argument);
    }
}

}  // namespace
}  // namespace tollgate::test
