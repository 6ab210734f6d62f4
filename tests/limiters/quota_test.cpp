// Quotas as a program sees them, on the real clock. key_rate_test.cpp has their arithmetic.

#include <future>
#include <thread>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// Whether a wait is one of `whole`, less the little that the test has taken.
bool is_nearly(std::optional<std::chrono::nanoseconds> wait, std::chrono::nanoseconds whole) {
    return wait && *wait <= whole && *wait > whole - 10min;
}

TEST_CASE("every kind of refusal by a rate says when to try again") {
    const limiter api = limiter::per_key_rate(1, 1h, {.burst = 2});
    CHECK(api.try_acquire({.weight = 2, .key = "a"}).retry_after() == std::nullopt);

    const permit refused = api.try_acquire({.key = "a"});
    CHECK(refused.refused_by() == "per-key-rate:1/h");
    CHECK(is_nearly(refused.retry_after(), 1h));
    CHECK(refused.error().retry_after() == refused.retry_after());
    CHECK(is_nearly(api.try_acquire_for(1ms, {.weight = 2, .key = "a"}).retry_after(), 2h));
    CHECK(api.try_acquire({.weight = 3, .key = "a"}).retry_after() == std::nullopt);

    auto waiter =
        std::async(std::launch::async, [&] { return api.try_acquire_for(ages, {.key = "a"}); });
    await_waiting(api, 1);
    CHECK(is_nearly(api.try_acquire({.weight = 2, .key = "a"}).retry_after(), 2h));
    CHECK(api.try_acquire({.key = "b"}));
    api.close();
    CHECK(waiter.get().retry_after() == std::nullopt);
}

TEST_CASE("a spawn that is shed by a rate says when to try again") {
    const limiter api = limiter::parse("rate:1/h,queue=0");
    CHECK(api.retry_after() == std::nullopt);
    task_group group(api);
    group.spawn(do_nothing);
    std::optional<std::chrono::nanoseconds> wait;
    try {
        group.spawn(do_nothing);
    } catch (const admission_error& error) {
        wait = error.retry_after();
    }
    CHECK(is_nearly(wait, 1h));
    CHECK(is_nearly(api.retry_after(), 1h));
    group.wait();
}

TEST_CASE("a pause has a retry_after, and a wait for a release has none") {
    for (const char* spec : {"fixed:1", "fifo:1", "per-key:1", "fixed:1+rate:1/h"}) {
        const limiter gate = limiter::parse(spec);
        permit held = gate.acquire();
        CHECK(gate.try_acquire().retry_after() == std::nullopt);
        held.release();
        gate.pause_for(3h);
        CHECK(is_nearly(gate.try_acquire().retry_after(), 3h));
        CHECK(is_nearly(gate.retry_after(), 3h));
        gate.set_limit(0);
        CHECK(gate.try_acquire().retry_after() == std::nullopt);
    }
}

TEST_CASE("the quota is that of the rate with least left") {
    const limiter api =
        limiter::parse("fixed:9+per-key-rate:1/h,burst=3,keyless=exempt+rate:1/h,burst=5");
    CHECK(api.quota("a") == rate_quota{3, 3, 0s});
    CHECK(api.try_acquire({.weight = 2, .key = "a"}));
    CHECK(api.quota("a")->remaining == 1);
    CHECK(is_nearly(api.quota("a")->full_after, 2h));
    CHECK(api.try_acquire());
    CHECK(api.quota("b")->burst == 5);
    CHECK(api.quota()->remaining == 2);
    api.pause_for(1h);
    CHECK(api.quota()->remaining == 0);

    CHECK(limiter::fixed(1).quota() == std::nullopt);
    CHECK(limiter::per_key(1).quota("a") == std::nullopt);
}

TEST_CASE("a key's own limit goes to the link that is named, and refusals state it") {
    const limiter api = limiter::parse("fixed:20+per-key:2+per-key-rate:1/h,burst=1");
    api.set_limit("a", 1);
    api.set_limit("a", {.limit = 2, .burst = 2, .link = "per-key-rate"});
    CHECK(api.limit("a") == 1);
    CHECK(api.limit("b") == 2);
    CHECK(api.limit() == 20);
    {
        const permit held = api.acquire({.key = "a"});
        CHECK(api.try_acquire({.key = "a"}).refused_by() == "per-key:1");
    }
    CHECK(api.try_acquire({.key = "a"}));
    CHECK(api.try_acquire({.key = "a"}).refused_by() == "per-key-rate:2/h");
    api.reset_limit("a");
    CHECK(api.limit("a") == 2);
    CHECK(api.try_acquire({.key = "a"}).refused_by() == "per-key-rate:1/h");

    api.set_limit("b", 0);
    CHECK(api.try_acquire({.key = "b"}).explanation() == "the key's limit is 0");
}

TEST_CASE("a link is named as the spec has it, and never by a part of another's name") {
    const limiter api = limiter::parse("per-key:1GiB+per-key:10,unit=request+per-key-rate:1MiB/s");
    api.set_limit("a", {.limit = 1, .link = "per-key:10"});
    api.set_limit("a", {.limit = 5, .burst = 9999, .link = "per-key-rate:1MiB/s"});
    CHECK(api.quota("a")->burst == 9999);
    const permit held = api.try_acquire({.weight = 4096, .key = "a"});
    CHECK(held);
    CHECK(api.try_acquire({.key = "a"}).refused_by() == "per-key:1");
}

TEST_CASE("a key's limit that cannot be set is rejected, and changes nothing") {
    using doctest::Contains;
    using std::invalid_argument;
    const limiter keyed = limiter::per_key(2, {.exempts_keyless = true});
    const limiter paced = limiter::per_key_rate(2);
    CHECK_THROWS_WITH_AS(limiter::fixed(3).set_limit("a", 1), Contains("fixed:3"),
                         invalid_argument);
    CHECK_THROWS_WITH_AS(limiter::rate(3).reset_limit("a"), Contains("rate:3/s"), invalid_argument);
    CHECK_THROWS_WITH_AS(keyed.set_limit("a", -1), Contains("not -1"), invalid_argument);
    CHECK_THROWS_WITH_AS(keyed.set_limit("", 1), Contains("exempt"), invalid_argument);
    CHECK_THROWS_WITH_AS(keyed.set_limit("a", {.limit = 1, .burst = 1}), Contains("no burst"),
                         invalid_argument);
    CHECK_THROWS_WITH_AS(paced.set_limit("a", {.limit = 1, .burst = 0}), Contains("not 0"),
                         invalid_argument);
    CHECK_THROWS_WITH_AS(paced.set_limit("a", {.limit = 1, .link = "per-key"}),
                         Contains("named per-key"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::fixed(1, {.exempts_keyless = true}), Contains("no keys"),
                         invalid_argument);
    CHECK(keyed.limit("a") == 2);
    CHECK(paced.limit("a") == 2);
}

POOL_TEST("tasks that wait for a key's rate go on when the key gets a faster one", pools::all) {
    const limiter api = limiter::parse("fixed:2+per-key-rate:1/h");
    std::atomic<int> ran = 0;
    task_group group(pool, api, {.backlog = 100});
    for (int i = 0; i < 20; ++i) group.spawn({.key = "paying"}, [&] { ++ran; });
    group.spawn({.key = "free"}, [&] { ++ran; });
    REQUIRE(eventually([&] { return ran == 2; }));
    api.set_limit("paying", 36'000'000);
    group.wait();
    CHECK(ran == 21);
}

POOL_TEST("a holder that waits for a paused key is not deadlocked", pools::growing) {
    const limiter pools = limiter::per_key(1);
    pools.set_limit("link", 0);
    task_group outer(pool, pools);
    outer.spawn({.key = "compile"}, [&] {
        task_group inner(pool, pools);
        inner.spawn({.key = "link"}, do_nothing);
        inner.wait();
    });
    await_waiting(pools, 1);
    pools.set_limit("link", 1);
    CHECK_NOTHROW(outer.wait());
}

TEST_CASE("tasks of one key that were admitted to a busy pool start at its rate") {
    scheduler pool({.workers = 1, .spares = 0, .callers_work = false});
    const limiter api = limiter::parse("per-key-rate:50/s,burst=1");
    std::promise<void> gate;
    task_group blocker(pool);
    blocker.spawn([open = gate.get_future().share()] { open.wait(); });

    task_group group(pool, api);
    for (int i = 0; i < 5; ++i) group.spawn({.key = "a"}, do_nothing);
    const auto opened = steady_clock::now();
    gate.set_value();
    group.wait();
    CHECK(steady_clock::now() - opened >= 4 * 20ms - 5ms);
    blocker.wait();
}

TEST_CASE("threads that race for keys, and for their limits, never pass a burst or a limit") {
    const limiter api = limiter::parse("per-key:1+per-key-rate:1/d,burst=300");
    std::array<std::atomic<int>, 4> inside{};
    std::array<std::atomic<int>, 4> admitted{};
    std::atomic<int> excesses = 0;
    std::vector<std::jthread> threads;
    threads.reserve(4);
    for (int thread = 0; thread < 4; ++thread) {
        threads.emplace_back([&] {
            for (std::size_t i = 0; i < 400; ++i) {
                const std::size_t which = i % inside.size();
                const std::string key = std::to_string(which);
                if (i % 7 == 0) api.set_limit(key, 2);
                if (i % 11 == 0) api.reset_limit(key);
                permit held;
                while (!(held = api.try_acquire_for(1ms, {.key = key})) && !held.retry_after()) {
                }
                if (!held) continue;
                ++admitted.at(which);
                if (++inside.at(which) > 2) ++excesses;
                --inside.at(which);
                if (admitted.at(which) >= 300) return;
            }
        });
    }
    threads.clear();
    CHECK(excesses == 0);
    for (std::size_t which = 0; which < admitted.size(); ++which) {
        CHECK(admitted.at(which) + api.quota(std::to_string(which))->remaining == 300);
    }
}

}  // namespace
}  // namespace tollgate::test
