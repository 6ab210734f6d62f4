// Rates and limits for each key, across processes.

#include <array>
#include <thread>

#include "fixture.hpp"

namespace tollgate::test {
namespace {

TEST_CASE_FIXTURE(with_redis, "processes share each key's burst, and are told when to come back") {
    const limiter one = join("per-key-rate:1/h,burst=3");
    const limiter other = join("per-key-rate:1/h,burst=3");
    const std::string odd("a=\0\xff", 4);
    CHECK(one.try_acquire({.weight = 2, .key = odd}));
    CHECK(one.quota(odd)->remaining == 1);
    CHECK(other.try_acquire({.key = odd}));
    CHECK(other.quota(odd)->remaining == 0);
    CHECK(other.try_acquire({.weight = 3, .key = "a"}));

    const permit refused = one.try_acquire({.key = odd});
    CHECK(refused.refusal() == refusal::full);
    CHECK(refused.retry_after() > 50min);
    CHECK(refused.retry_after() < 70min);
    CHECK(one.try_acquire({.weight = 4, .key = "b"}).refusal() == refusal::too_heavy);

    await_tickets(0);
    const std::int64_t calls = statistic("cmdstat_evalsha:calls=");
    for (int i = 0; i < 100; ++i) CHECK_FALSE(one.try_acquire({.key = odd}));
    CHECK(statistic("cmdstat_evalsha:calls=") - calls < 50);  // it knows without asking
}

TEST_CASE_FIXTURE(with_redis, "a shared rate's retry_after is long enough") {
    for (const char* spec : {"rate:20/s", "per-key-rate:20/s", "per-key-rate:90/s+rate:20/s"}) {
        const limiter gate = join(spec);
        permit last;
        while ((last = gate.try_acquire({.key = "a"})) || !last.retry_after()) {
        }
        std::this_thread::sleep_for(*last.retry_after());
        CHECK(gate.try_acquire({.key = "a"}));
    }
}

TEST_CASE_FIXTURE(with_redis, "a key that waits for its rate holds up no other, in any chain") {
    for (const char* spec :
         {"per-key-rate:1/h", "per-key-rate:1/h+rate:500/s", "fixed:1+per-key-rate:1/h"}) {
        server.call({"FLUSHALL"});
        const limiter one = join(spec);
        const limiter other = join(spec);
        task_group stuck(one, {.backlog = 100});
        for (int i = 0; i < 20; ++i) {
            CHECK(other.acquire({.key = std::to_string(i)}));
            stuck.spawn({.key = std::to_string(i)}, fail);
        }
        std::atomic<int> ran = 0;
        task_group rest(one, {.backlog = 100});
        for (int i = 20; i < 40; ++i) rest.spawn({.key = std::to_string(i)}, [&] { ++ran; });
        rest.wait();
        CHECK(ran == 20);
        CHECK(other.acquire({.key = "last"}));
        stuck.cancel();
        stuck.wait();
    }
}

TEST_CASE_FIXTURE(with_redis,
                  "processes that contend pass neither a key's rate nor the common one") {
    const auto began = steady_clock::now();
    const auto run = [&](int keys) {
        task_group group(join("per-key-rate:100/s,burst=1+rate:250/s,burst=1"), {.backlog = 100});
        for (int i = 0; i < 20; ++i) group.spawn({.key = std::to_string(i % keys)}, do_nothing);
        group.wait();
    };
    int keys = 1;
    std::chrono::milliseconds gap = 10ms;
    SUBCASE("one key") {}
    SUBCASE("many keys") {
        keys = 20;
        gap = 4ms;
    }
    auto second = std::async(std::launch::async, run, keys);
    run(keys);
    second.get();
    CHECK(steady_clock::now() - began >= 39 * gap);
}

TEST_CASE_FIXTURE(with_redis, "a heavy request gets its turn among another process's light ones") {
    const limiter light = join("per-key-rate:200/s,burst=5");
    const limiter heavy = join("per-key-rate:200/s,burst=5");
    CHECK(light.acquire({.weight = 5, .key = "a"}));
    auto waiter = acquiring(heavy, {.weight = 5, .key = "a"});
    while (waiter.wait_for(0s) != std::future_status::ready)
        std::ignore = light.acquire({.key = "a"});
    CHECK(waiter.get());
}

TEST_CASE_FIXTURE(with_redis, "a key's rate that was granted and never used goes back") {
    const limiter gate = limiter::fifo(1) + join("per-key-rate:1/h");
    task_group group(gate, {.backlog = 100});
    for (int i = 0; i < 6; ++i) {
        // Long enough for the grants of the other keys to lapse.
        group.spawn({.key = std::to_string(i)}, [] { std::this_thread::sleep_for(60ms); });
    }
    CHECK(group.wait_for(30min).complete());
}

TEST_CASE_FIXTURE(with_redis, "Redis forgets the keys that have earned their burst back") {
    const limiter gate = join("per-key-rate:10/s,burst=100000", short_lease);
    CHECK(gate.acquire({.weight = 100'000, .key = "greedy"}));
    task_group group(gate, {.backlog = 1000});
    for (int i = 0; i < 1000; ++i) group.spawn({.key = std::to_string(i)}, do_nothing);
    group.wait();
    CHECK(eventually([&] { return stored("turns:") == 1; }));
    CHECK_FALSE(join("per-key-rate:10/s,burst=100000", short_lease)
                    .try_acquire({.weight = 50'000, .key = "greedy"}));
}

TEST_CASE_FIXTURE(with_redis, "a key's own limit holds against what all processes have") {
    const limiter one = join("fixed:9+per-key:1");
    const limiter other = join("fixed:9+per-key:1");
    const permit first = other.acquire({.key = "a"});
    auto waiter = acquiring(one, {.key = "a"});
    await_tickets(2);
    one.set_limit("a", 2);
    permit second = waiter.get();
    CHECK(one.limit("a") == 2);
    CHECK(one.limit("b") == 1);
    CHECK_FALSE(one.try_acquire({.key = "a"}));

    one.reset_limit("a");
    second.release();
    await_tickets(1);
    CHECK_FALSE(one.try_acquire({.key = "a"}));
    one.set_limit("b", 0);
    CHECK(one.try_acquire({.key = "b"}).explanation() == "the key's limit is 0");
}

TEST_CASE_FIXTURE(with_redis, "a key that is given a faster rate stops waiting for the old one") {
    const limiter gate = join("per-key-rate:1/d");
    CHECK(gate.acquire({.key = "a"}));
    auto waiter = acquiring(gate, {.key = "a"});
    await_waiting(gate, 1);
    gate.set_limit("a", 8'640'000);
    CHECK(waiter.get());
    gate.set_limit("b", {.limit = 1, .burst = 5});
    CHECK(gate.try_acquire({.weight = 5, .key = "b"}));
    CHECK(gate.try_acquire({.key = "b"}).retry_after() > 23h);
}

TEST_CASE_FIXTURE(with_redis, "a key's rate that is raised during a round trip takes effect") {
    const limiter gate = join("per-key-rate:1/h");
    server.call({"CLIENT", "PAUSE", "200"});
    auto waiter = acquiring(gate, {.key = "a"});
    await_waiting(gate, 1);
    std::this_thread::sleep_for(20ms);  // for its ticket to go out at the old rate
    gate.set_limit("a", 3'600'000);
    CHECK(waiter.get());
    CHECK(gate.acquire({.key = "a"}));
}

TEST_CASE_FIXTURE(with_redis, "a rate that one process gives back reaches another that waits") {
    for (const char* spec : {"per-key-rate:1/h", "per-key-rate:9/s+rate:1/h"}) {
        const limiter fickle = join(spec);
        const limiter steady = join(spec);
        server.call({"CLIENT", "PAUSE", "200"});  // so that both ask before the first gives back
        CHECK_FALSE(fickle.try_acquire_for(20ms, {.key = "a"}));
        CHECK(steady.acquire({.key = "a"}));
    }
}

TEST_CASE_FIXTURE(with_redis,
                  "a key that holds more than its limit loses nothing by reconnecting") {
    const limiter gate = join("fixed:9+per-key:1");
    const limiter peer = join("fixed:9+per-key:1");
    permit first = peer.acquire({.key = "a"});
    gate.set_limit("a", 4);
    permit second = gate.acquire({.weight = 3, .key = "a"});
    gate.reset_limit("a");

    const std::int64_t scripts = statistic("cmdstat_script|load:calls=");
    server.call({"CLIENT", "KILL", "TYPE", "pubsub"});
    REQUIRE(eventually([&] { return statistic("cmdstat_script|load:calls=") == scripts + 2; }));
    CHECK(gate.acquire({.key = "b"}));
    CHECK(peer.acquire({.key = "c"}));
    CHECK_FALSE(first.stop_token().stop_requested());
    CHECK_FALSE(second.stop_token().stop_requested());
}

TEST_CASE_FIXTURE(with_redis, "requests with no key pass only the shared links that exempt them") {
    const limiter gate = join("fixed:3+per-key:1,keyless=exempt+per-key-rate:1/h,keyless=exempt");
    const std::array held{gate.try_acquire(), gate.try_acquire({.weight = 2})};
    CHECK(held[0]);
    CHECK(held[1]);
    CHECK_FALSE(gate.try_acquire());
    CHECK(gate.quota() == std::nullopt);
}

}  // namespace
}  // namespace tollgate::test
