// A long stream of tiny tasks through a backlog bypasses the limiter's queue. Nobody must be able
// to tell.

#include <optional>
#include <thread>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

constexpr int backlog = 256;
constexpr int long_stream = 6000;  // many times the streak that opens a track

struct stream {
    stream(scheduler& pool, int limit)
        : api(limiter::fixed(limit)), group(pool, api, {.backlog = backlog}) {}

    bool spawn_tiny(std::int64_t weight = 1) {
        const auto run = [this, weight] {
            inside.enter(weight);
            inside.leave(weight);
            ran.fetch_add(1, std::memory_order_relaxed);
        };
        const auto drop = [this] { dropped.fetch_add(1, std::memory_order_relaxed); };
        const bool accepted = group.spawn({.weight = weight}, run, drop);
        if (accepted) spawned.fetch_add(1, std::memory_order_relaxed);
        return accepted;
    }

    void run() {
        for (int i = 0; i < long_stream; ++i) spawn_tiny();
    }

    /// Runs `intruder` on another thread in the middle of a run that lasts until it returns.
    void during_a_run(const std::function<void()>& intruder) {
        std::atomic<bool> done = false;
        const std::jthread thread([&] {
            CHECK(eventually([this] { return spawned >= long_stream; }));
            intruder();
            done = true;
        });
        while (!done && spawn_tiny()) {
        }
    }

    limiter api;
    gauge inside;
    std::atomic<int> spawned{0};
    std::atomic<int> ran{0};
    std::atomic<int> dropped{0};
    task_group group;
};

POOL_TEST("a stream through a backlog keeps its order, whatever else its producer spawns",
          pools::all) {
    task_group group(pool, 1, {.backlog = backlog});
    const std::stop_source never;
    int next = 0;
    int out_of_order = 0;
    for (int i = 0; i < 3 * long_stream; ++i) {
        const auto step = [&, i] { out_of_order += next++ == i ? 0 : 1; };
        if (i % 1500 == 700) {
            group.spawn({.stop = never.get_token()}, step);
        } else if (i % 1500 == 1400) {
            std::ignore = group.async(step);
        } else {
            group.spawn(step);
        }
    }
    CHECK(group.wait());
    CHECK(next == 3 * long_stream);
    CHECK(out_of_order == 0);
}

POOL_TEST("a stream through a backlog keeps the limit, and is counted exactly", pools::all) {
    stream tiny(pool, 3);
    tiny.run();
    tiny.spawn_tiny(3);
    tiny.run();
    CHECK(tiny.group.wait());
    CHECK(tiny.ran == tiny.spawned.load());
    CHECK(tiny.inside.peak() == 3);
    CHECK(tiny.api.stats().admitted == tiny.spawned.load());
    CHECK(tiny.api.stats().refused == 0);
    CHECK(all_permits_are_back(tiny.api));
}

POOL_TEST("when a stream stalls, its backlog is counted and has all of its places",
          pools::growing) {
    stream tiny(pool, 1);
    event stalled;
    event go_on;
    tiny.run();
    tiny.group.spawn([&] {
        stalled.set();
        go_on.wait();
    });
    constexpr int behind = 10;
    for (int i = 0; i < behind; ++i) tiny.spawn_tiny();
    stalled.wait();
    CHECK(tiny.api.stats().waiting == behind);
    CHECK(tiny.api.stats().admitted == long_stream + 1);

    int places = 0;
    std::jthread([&] {
        while (tiny.group.try_spawn(do_nothing)) ++places;
    }).join();
    CHECK(places == backlog - behind);
    go_on.set();
    CHECK(tiny.group.wait());
}

POOL_TEST("a stranger gets a permit in the middle of a stream", pools::all) {
    stream tiny(pool, 2);
    tiny.during_a_run([&] {
        const permit all = tiny.api.acquire({.weight = 2});
        tiny.inside.visit(2);
    });
    CHECK(tiny.group.wait());
    CHECK(tiny.inside.peak() == 2);
    CHECK(all_permits_are_back(tiny.api));
}

POOL_TEST("a second producer gets a place in the middle of a stream", pools::all) {
    task_group group(pool, 2, {.backlog = 40});
    std::atomic<int> spawned = 0;
    std::atomic<int> intruded = 0;
    constexpr int intrusions = 50;
    const std::jthread second([&] {
        CHECK(eventually([&] { return spawned >= long_stream; }));
        for (int i = 0; i < intrusions; ++i) group.spawn([&] { ++intruded; });
    });
    for (; intruded < intrusions; spawned.fetch_add(1, std::memory_order_relaxed))
        group.spawn(do_nothing);
    CHECK(group.wait());
}

POOL_TEST("a pause stops a stream", pools::all) {
    stream tiny(pool, 3);
    tiny.during_a_run([&] {
        tiny.api.set_limit(0);
        CHECK(eventually([&] { return tiny.api.stats().in_flight == 0; }));
        const int before = tiny.ran;
        settle();
        CHECK(tiny.ran == before);
        tiny.api.set_limit(3);
    });
    CHECK(tiny.group.wait());
    CHECK(tiny.ran == tiny.spawned.load());
}

POOL_TEST("cancelling a stream runs or drops each task once", pools::all) {
    stream tiny(pool, 3);
    tiny.during_a_run([&] { tiny.group.cancel(); });
    CHECK_FALSE(tiny.group.wait());
    CHECK(tiny.ran + tiny.dropped == tiny.spawned.load());
    CHECK(all_permits_are_back(tiny.api));
}

POOL_TEST("a stream whose last task closes or pauses the limiter is complete", pools::all) {
    for (const bool closes : {false, true}) {
        stream tiny(pool, 1);
        tiny.run();
        tiny.group.spawn([&] { closes ? tiny.api.close() : tiny.api.set_limit(0); });
        CHECK(tiny.group.wait());
        CHECK(tiny.ran == long_stream);
    }
}

TEST_CASE("coroutines that are handed their places all at once leave the backlog whole") {
    constexpr int places = 1000;
    constexpr int producers = 400;
    scheduler pool({.workers = 1, .spares = 0});
    const limiter gate = limiter::fixed(places);
    gate.set_limit(0);
    semaphore go_on(0);
    const auto hold = [&]() -> task<> { co_await go_on.async_acquire(); };
    // Made on the worker, so that its coroutines are the group's owner.
    std::optional<task_group> group;
    std::atomic<int> asking = 0;
    task_group callers(pool);
    pool.run([&] {
        group.emplace(gate, group_options{.backlog = places, .nested = false});
        for (int i = 0; i < places; ++i) group->spawn(hold);
    });
    for (int i = 0; i < producers; ++i) {
        callers.spawn([&]() -> task<> {
            ++asking;
            co_await group->async_spawn(hold);
        });
    }
    REQUIRE(eventually([&] { return asking == producers; }));
    pool.run([&] { gate.set_limit(places); });
    callers.wait();
    CHECK(gate.stats().waiting == producers);
    go_on.release(places + producers);
    CHECK(group->wait());
    CHECK(all_permits_are_back(gate));
}

}  // namespace
}  // namespace tollgate::test
