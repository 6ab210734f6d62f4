// Long work lets short work by. The long work here goes on until the short work has run, so a pool
// that made it wait would hang.

#include <ranges>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

using long_work = std::function<void(const std::atomic<bool>& stop)>;

constexpr std::int64_t endless = std::int64_t{1} << 50U;

struct enough : std::exception {};

void throw_if(const std::atomic<bool>& stop) {
    if (stop) throw enough();
}

void fork_until(const std::atomic<bool>& stop, int depth) {
    if (depth == 0 || stop) return;
    join([&] { fork_until(stop, depth - 1); }, [&] { fork_until(stop, depth - 1); });
}

void spawn_until(const std::atomic<bool>& stop, int depth) {
    if (depth == 0 || stop) return;
    task_group children;
    for (int i = 0; i < 2; ++i) children.spawn([&] { spawn_until(stop, depth - 1); });
    children.wait();
}

void for_each_until(const std::atomic<bool>& stop) {
    for_each(std::views::iota(std::int64_t{0}, endless), 64, [&](std::int64_t) { throw_if(stop); });
}

void stream_until(const std::atomic<bool>& stop) {
    transform(std::views::iota(std::int64_t{0}, endless), 16, std::negate<>(),
              [&](std::int64_t) { throw_if(stop); });
}

/// A timer, an outside task and a coroutine that an outside thread wakes each get a turn.
void check_short_work_passes(scheduler& pool, const long_work& work) {
    std::atomic<bool> stop = false;
    event started;
    semaphore go_on(0);
    task_group short_work(pool);
    short_work.spawn([&]() -> task<> {
        co_await go_on.async_acquire();
        co_await sleep_for(5ms);
    });
    task_group background(pool, {.on_error = [](const std::exception_ptr& /*enough*/) {}});
    background.spawn([&] {
        started.set();
        work(stop);
    });
    started.wait();
    settle();  // so that it spreads to every seat
    go_on.release();
    CHECK(short_work.wait_for(ages));
    short_work.spawn([&] { stop = true; });
    CHECK(short_work.wait_for(ages));
}

POOL_TEST("short work passes a loop, a tree of joins and a tree of groups", pools::growing) {
    check_short_work_passes(pool, [](const std::atomic<bool>& stop) {
        parallel_for(0, endless, [&](std::int64_t) { throw_if(stop); });
    });
    check_short_work_passes(pool, [](const std::atomic<bool>& stop) { fork_until(stop, 60); });
    check_short_work_passes(pool, [](const std::atomic<bool>& stop) { spawn_until(stop, 60); });
}

// A thread that blocks leaves pieces of the loop behind, and those are let by too. They never end.
POOL_TEST("short work passes a loop whose items have blocked", pools::growing) {
    std::atomic<int> naps_left = 8 * pool.workers();
    event has_napped;
    std::atomic<bool> stop = false;
    task_group background(pool, {.on_error = [](const std::exception_ptr& /*enough*/) {}});
    background.spawn([&] {
        parallel_for(0, endless, [&](std::int64_t) {
            throw_if(stop);
            const int nap = naps_left > 0 ? naps_left-- : 0;
            if (nap > 0) std::this_thread::sleep_for(10ms);
            if (nap == 1) has_napped.set();
        });
    });
    has_napped.wait();
    for (int i = 0; i < 5; ++i) settle();
    task_group short_work(pool);
    short_work.spawn([&] { stop = true; });
    CHECK(short_work.wait_for(ages));
}

/// Loops that go on until `stop`, which its destructor sets.
struct endless_loops {
    explicit endless_loops(scheduler& pool)
        : group(pool, {.on_error = [](const std::exception_ptr& /*enough*/) {}}) {}
    ~endless_loops() { stop = true; }

    /// The loop calls `each_item` on whichever thread has an item.
    void add(const std::function<void()>& each_item = do_nothing) {
        group.spawn([this, each_item] {
            ++started;
            parallel_for(0, endless, [&](std::int64_t) {
                throw_if(stop);
                each_item();
            });
        });
    }

    std::atomic<bool> stop = false;
    std::atomic<int> started = 0;
    task_group group;
};

TEST_CASE("short work passes more long jobs than are let by at once") {
    scheduler pool({.workers = 1});
    endless_loops loops(pool);
    for (int i = 1; i <= 3; ++i) {
        loops.add();
        CHECK(eventually([&] { return loops.started == i; }));
    }
    task_group short_work(pool);
    short_work.spawn(do_nothing);
    CHECK(short_work.wait_for(ages));
    loops.stop = true;
}

TEST_CASE("short work passes a long job that was let by in the same batch") {
    scheduler pool({.workers = 1});
    std::atomic<bool> has_posted = false;
    endless_loops loops(pool);
    loops.add([&] { compute_until(has_posted); });
    CHECK(eventually([&] { return loops.started == 1; }));
    loops.add();
    task_group short_work(pool);
    short_work.spawn(do_nothing);
    has_posted = true;
    CHECK(short_work.wait_for(ages));
    loops.stop = true;
}

/// `start` makes work that passes a loop, never ends, and calls its second argument at each step.
/// A step is longer than a thread lends its seat for.
void check_short_work_passes_steps(
    const std::function<void(task_group&, const std::function<bool()>& step)>& start) {
    scheduler pool({.workers = 1});
    endless_loops loops(pool);
    loops.add();
    CHECK(eventually([&] { return loops.started == 1; }));
    std::atomic<int> steps = 0;
    const std::function<bool()> step = [&] {
        for (const auto until = steady_clock::now() + 3ms; steady_clock::now() < until;) {
        }
        ++steps;
        return !loops.stop;
    };
    task_group steppers(pool);
    start(steppers, step);
    CHECK(eventually([&] { return steps > 4; }));
    task_group short_work(pool);
    short_work.spawn(do_nothing);
    CHECK(short_work.wait_for(ages));
    loops.stop = true;
}

void respawn_while(task_group& group, const std::function<bool()>& step) {
    group.spawn([&] {
        if (step()) respawn_while(group, step);
    });
}

TEST_CASE("short work passes a loop and a task that respawns") {
    check_short_work_passes_steps(respawn_while);
}

task<> take_turns_while(semaphore& mine, semaphore& theirs, const std::function<bool()>& step) {
    for (bool goes_on = true; goes_on; theirs.release()) {
        co_await mine.async_acquire();
        goes_on = step();
    }
}

TEST_CASE("short work passes a loop and slow coroutines that wake each other") {
    semaphore ping(1);
    semaphore pong(0);
    check_short_work_passes_steps([&](task_group& group, const std::function<bool()>& step) {
        group.spawn([&] { return take_turns_while(ping, pong, step); });
        group.spawn([&] { return take_turns_while(pong, ping, step); });
    });
}

POOL_TEST("short work passes for_each and a stream", pools::growing) {
    check_short_work_passes(pool, for_each_until);
    check_short_work_passes(pool, stream_until);
}

TEST_CASE("with no spares, short work passes between the items of for_each and a stream") {
    scheduler pool({.workers = 2, .spares = 0});
    check_short_work_passes(pool, for_each_until);
    check_short_work_passes(pool, stream_until);
}

POOL_TEST("a coroutine that an item wakes does not wait for the rest of the loop", pools::growing) {
    std::atomic<bool> stop = false;
    semaphore go_on(0);
    event waiting;
    task_group group(pool);
    group.spawn([&]() -> task<> {
        waiting.set();
        co_await go_on.async_acquire();
        stop = true;
    });
    waiting.wait();
    const auto item = [&](std::int64_t i) { i == 0 ? go_on.release() : throw_if(stop); };
    CHECK_THROWS_AS(pool.run([&] { parallel_for(0, endless, item); }), enough);
}

POOL_TEST("coroutines that wake each other starve nobody", pools::growing) {
    std::atomic<bool> stop = false;
    const auto play = [&](semaphore& mine, semaphore& theirs) -> task<> {
        while (!stop) {
            co_await mine.async_acquire();
            theirs.release();
        }
        theirs.release();
    };
    task_group players(pool);
    for (int i = 0; i < pool.workers(); ++i) {
        players.spawn([&]() -> task<> {
            semaphore ping(1);
            semaphore pong(0);
            co_await when_all(play(ping, pong), play(pong, ping));
        });
    }
    task_group others(pool);
    others.spawn([&] {
        task_group one_at_a_time(1);
        one_at_a_time.spawn(do_nothing);
        one_at_a_time.spawn([&] { stop = true; });
    });
    CHECK(others.wait_for(ages));
}

}  // namespace
}  // namespace tollgate::test
