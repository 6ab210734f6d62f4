// A rate holds for starts, even of work that was admitted while every thread was busy.

#include <memory>
#include <thread>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

constexpr int late_count = 6;

/// Keeps the one worker of `pool` computing until `gate` has admitted `late_count` requests, and
/// says when that ended.
future<steady_clock::time_point> hog_until_admitted(task_group& hogs, const limiter& gate) {
    event began;
    auto freed = hogs.async([&began, &gate] {
        began.set();
        while (gate.stats().admitted < late_count) std::this_thread::yield();
        return steady_clock::now();
    });
    began.wait();
    return freed;
}

TEST_CASE("tasks that were admitted while the pool was busy start at the rate") {
    for (const char* spec : {"rate:50/s", "fixed:9+rate:1000/s+rate:50/s"}) {
        scheduler pool({.workers = 1, .spares = 0});
        const limiter gate = limiter::parse(spec);
        task_group hogs(pool);
        auto freed = hog_until_admitted(hogs, gate);
        std::vector<steady_clock::time_point> starts;
        task_group calls(pool, gate);
        for (int i = 0; i < late_count; ++i)
            calls.spawn([&] { starts.push_back(steady_clock::now()); });
        CHECK(calls.wait());
        REQUIRE(starts.size() == late_count);
        CHECK(starts.back() - freed.get() >= (late_count - 1) * 20ms - 5ms);
        CHECK(gate.stats().admitted == late_count);
    }
}

TEST_CASE("coroutines that are resumed together go on at the rate") {
    scheduler pool({.workers = 1});
    const limiter gate = limiter::parse("rate:50/s");
    gate.set_limit(0);
    steady_clock::time_point last;
    task_group calls(pool);
    for (int i = 0; i < late_count; ++i) {
        calls.spawn([&]() -> task<> {
            const permit held = co_await gate.async_acquire();
            last = steady_clock::now();
        });
    }
    await_waiting(gate, late_count);
    auto freed = calls.async([&] {
        gate.set_limit(50);
        while (gate.stats().waiting > 0) std::this_thread::yield();
        return steady_clock::now();
    });
    const steady_clock::time_point since = freed.get();
    CHECK(calls.wait());
    CHECK(last - since >= (late_count - 1) * 20ms - 5ms);
}

TEST_CASE("cancellation drops a task that waits for its turn to start") {
    scheduler pool({.workers = 1, .spares = 0});
    const limiter gate = limiter::rate(1e6);
    task_group hogs(pool);
    std::atomic<bool> is_free = false;
    event began;
    hogs.spawn([&] {
        began.set();
        compute_until(is_free);
    });
    began.wait();
    std::atomic<int> started = 0;
    std::atomic<int> dropped = 0;
    task_group calls(pool, gate);
    for (int i = 0; i < 3; ++i)
        calls.spawn({.weight = 3600}, [&] { ++started; }, [&] { ++dropped; });
    gate.set_limit(1);  // each now costs an hour
    is_free = true;
    CHECK(eventually([&] { return started == 1; }));
    settle();
    calls.cancel();
    CHECK_FALSE(calls.wait());
    CHECK(started == 1);
    CHECK(dropped == 2);
}

}  // namespace
}  // namespace tollgate::test
