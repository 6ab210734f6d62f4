// What a request owns, what ends its wait, and what its refusal and the statistics say.

#include <optional>
#include <ranges>
#include <stop_token>
#include <string>
#include <string_view>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

std::string long_key(char letter) {
    return std::string(40, letter);  // NOLINT(modernize-return-braced-init-list)
}

std::string error_of(const std::function<void()>& action) {
    try {
        action();
    } catch (const admission_error& error) {
        return error.what();
    }
    return {};
}

TEST_CASE("a named request keeps its key and its token") {
    const limiter gate = limiter::per_key(1);
    std::stop_source source;
    const request first{.key = long_key('x'), .stop = source.get_token()};
    const request second{.key = std::string_view(long_key('y'))};
    CHECK(first.key == long_key('x'));
    CHECK(second.key == long_key('y'));
    const permit held = gate.acquire(first);
    CHECK(gate.try_acquire({.key = long_key('x')}).refusal() == refusal::full);
    source.request_stop();
    CHECK(gate.try_acquire(first).refusal() == refusal::cancelled);
}

TEST_CASE("a key that a describer computes is the one that is limited") {
    const limiter gate = limiter::parse("fixed:8+per-key:2");
    gauge host;
    const auto visit = [&](int) {
        host.visit();
        CHECK(gate.try_acquire({.weight = 2, .key = long_key('h')}).refused_by() == "per-key:2");
    };
    for_each(std::views::iota(0, 64), gate, visit, {},
             [](int) { return request{.key = long_key('h')}; });
    CHECK(host.peak() <= 2);
}

TEST_CASE("a computed key in braces, and a named request, are safe inside a co_await") {
    const limiter gate = limiter::per_key(1);
    sync_wait([](limiter api) -> task<> {
        const request named{.key = long_key('x')};
        const permit held = co_await api.async_acquire({.key = long_key('x')});
        const permit refused = co_await api.async_try_acquire_for(0s, named);
        CHECK(refused.refusal() == refusal::timed_out);
        task_group group(api);
        co_await group.async_spawn({.key = long_key('y')}, do_nothing);
        const bool is_complete = co_await group.async_wait();
        CHECK(is_complete);
    }(gate));
    CHECK(gate.stats().admitted == 2);
}

POOL_TEST("cancelling a task's group ends its wait for a permit", pools::all) {
    const std::stop_source unused;
    for (const std::stop_token& own : {std::stop_token(), unused.get_token()}) {
        for (const limiter& database : {limiter::fixed(1), limiter::fifo(1)}) {
            const permit busy = database.acquire();
            refusal fate = refusal::none;
            task_group group(pool);
            group.spawn([&] { fate = database.try_acquire_for(ages, {.stop = own}).refusal(); });
            await_waiting(database, 1);
            group.cancel();
            CHECK_FALSE(group.wait());
            CHECK(fate == refusal::cancelled);
        }
    }
}

POOL_TEST("a group's deadline ends its task's wait for a permit", pools::all) {
    const limiter database = limiter::fixed(1);
    const permit busy = database.acquire();
    bool wrote = false;
    task_group group(pool, {.deadline = deadline::after(20ms)});
    group.spawn([&] { wrote = static_cast<bool>(database.acquire()); });
    CHECK_FALSE(group.wait());
    CHECK_FALSE(wrote);
}

TEST_CASE("in a task, a request's own token still ends its wait") {
    const limiter database = limiter::fixed(1);
    const permit busy = database.acquire();
    std::stop_source source;
    task_group group;
    auto fate = group.async(
        [&] { return database.try_acquire_for(ages, {.stop = source.get_token()}).refusal(); });
    await_waiting(database, 1);
    source.request_stop();
    CHECK(fate.get() == refusal::cancelled);
}

TEST_CASE("a chain's statistics are in the unit of its first link") {
    for (const auto& [spec, held] : {std::pair{"fixed:8,unit=request+fixed:1000", 2},
                                     {"fixed:1000+fixed:8,unit=request", 600},
                                     {"fifo:8,unit=request", 2}}) {
        const limiter gate = limiter::parse(spec);
        {
            const permit first = gate.acquire({.weight = 300});
            const permit second = gate.acquire({.weight = 300});
            CHECK(gate.stats().in_flight == held);
        }
        CHECK(gate.stats().in_flight == 0);
    }
}

TEST_CASE("a refusal names the limit as it was at that moment") {
    for (const auto& [spec, name] : {std::pair{"fifo:8", "fifo:1"},
                                     {"codel:8", "codel:1"},
                                     {"per-key:8", "per-key:1"},
                                     {"fixed:8+per-key:4", "fixed:1"},
                                     {"rate:2/h", "rate:1/h"}}) {
        const limiter gate = limiter::parse(spec);
        gate.set_limit(1);
        const permit held = gate.acquire();
        const permit refused = gate.try_acquire();
        gate.set_limit(5);
        CHECK(refused.refused_by() == name);
        CHECK(std::string_view(refused.error().what()).find(name) != std::string_view::npos);
    }
}

TEST_CASE("too_heavy names the weight and the limit") {
    for (const limiter& gate : {limiter::fixed(99), limiter::fifo(99), limiter::per_key(99)}) {
        gate.set_limit(12);
        const auto spawn_heavy = [&] { task_group(gate).spawn({.weight = 345}, do_nothing); };
        for (const std::string& text :
             {error_of([&] { gate.acquire({.weight = 345}).release(); }),
              error_of([&] { sync_wait(gate.async_acquire({.weight = 345})).release(); }),
              error_of(spawn_heavy)}) {
            CHECK(text.ends_with(":12: the weight is 345, and the most that it admits is 12)"));
        }
    }
}

TEST_CASE("permits come back when the total weight is beyond 64 bits") {
    scheduler pool({.workers = 1});
    const limiter gate = limiter::fixed(semaphore::max());
    task_group group(pool, gate);
    for (int i = 0; i < 20'000; ++i) {
        group.spawn({.weight = std::int64_t{1} << 51}, do_nothing);
        if (i % 2 == 1) group.wait();
    }
    CHECK(gate.try_acquire({.weight = semaphore::max()}));
}

}  // namespace
}  // namespace tollgate::test
