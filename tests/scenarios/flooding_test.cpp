// Programs that could fill the process with threads, or that need many quickly. Each bound is far
// below what a thread for each waiting task would come to, and far above what a quiet machine
// needs.

#include <future>
#include <mutex>
#include <ranges>
#include <vector>

#include "support/process.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

void compute_a_little() {
    for (int step = 0; step < 5000; ++step) std::atomic_signal_fence(std::memory_order_seq_cst);
}

void fan_out_through(const limiter& gate) {
    task_group inner(gate);
    for (int i = 0; i < 16; ++i) inner.spawn(compute_a_little);
    inner.wait();
}

void spawn_many(int count, const std::function<void()>& task) {
    task_group outer;
    for (int i = 0; i < count; ++i) outer.spawn([&] { task(); });
    outer.wait();
}

void limited_tree(int depth) {
    compute_a_little();
    if (depth == 0) return;
    task_group children(3);
    for (int i = 0; i < 6; ++i) children.spawn([depth] { limited_tree(depth - 1); });
    children.wait();
}

void lopsided_join(int depth) {
    if (depth == 0) return;
    join([] { parallel_for(0, 10, [](int /*i*/) { compute_a_little(); }); },
         [depth] { lopsided_join(depth - 1); });
}

int threads_for(const std::function<void()>& program) {
    scheduler pool({.workers = 2});
    pool.run(program);
    return pool.stats().peak_threads;
}

// A sanitizer or an emulator puts threads to sleep on locks of its own. The portable back end
// cannot tell what a thread waits for, or whether it only waits for a CPU.
TEST_SUITE("few threads" * doctest::skip(sanitized || emulated || portable)) {
    constexpr int few = 64;

    TEST_CASE("many tasks fan out through one limiter") {
        const limiter api = limiter::fixed(8);
        const auto fan_out = [&] { fan_out_through(api); };
        CHECK(threads_for([&] { spawn_many(3000, fan_out); }) <= few);
        CHECK(threads_for([&] { parallel_for(0, 3000, [&](int /*i*/) { fan_out(); }); }) <= few);
        CHECK(threads_for([&] { spawn_many(50, [&] { spawn_many(50, fan_out); }); }) <= few);
    }

    TEST_CASE("many tasks fan out through a limiter each") {
        CHECK(threads_for([] { spawn_many(2000, [] { fan_out_through(limiter::fixed(3)); }); }) <=
              few);
    }

    TEST_CASE("many tasks queue for one permit, or for another pool") {
        const limiter api = limiter::fixed(1);
        const auto under_permit = [&] {
            const permit held = api.acquire();
            compute_a_little();
        };
        CHECK(threads_for([&] { spawn_many(10'000, under_permit); }) <= few);
        scheduler other({.workers = 1});
        CHECK(threads_for([&] { spawn_many(3000, [&] { other.run(compute_a_little); }); }) <= few);
    }

    TEST_CASE("a tree of limited groups, and a lopsided join") {
        CHECK(threads_for([] { limited_tree(6); }) <= few);
        CHECK(threads_for([] { lopsided_join(2000); }) <= few);
    }

    TEST_CASE("long loops from outside are let by only a few at a time") {
        scheduler pool({.workers = 2});
        std::atomic<bool> stop = false;
        task_group loops(pool, {.on_error = [](const std::exception_ptr& /*stopped*/) {}});
        for (int i = 0; i < 500; ++i) {
            loops.spawn([&] {
                parallel_for(0, INT64_MAX, [&](std::int64_t /*i*/) {
                    if (stop) throw std::exception();
                });
            });
        }
        std::this_thread::sleep_for(1s);
        CHECK(pool.stats().peak_threads <= few);
        stop = true;
    }

    TEST_CASE("tasks queue on one mutex whose holder sleeps") {
        std::mutex mutex;
        const auto sleep_inside = [&] {
            const std::lock_guard lock(mutex);
            std::this_thread::sleep_for(200us);
        };
        CHECK(threads_for([&] { spawn_many(600, sleep_inside); }) <= 2 * few);
    }

    TEST_CASE("tasks that sleep with no limit get threads while others are finishing") {
        // Tasks end all the time, so only the kind of their sleep says that more threads would
        // help.
        scheduler pool({.workers = 2});
        task_group group(pool);
        std::atomic<int> asleep = 0;
        for (int i = 0; i < 20'000; ++i) {
            group.spawn([&] {
                if (++asleep == 300) group.cancel();
                std::this_thread::sleep_for(group.cancelled() ? 0ms : 200ms);
                --asleep;
            });
        }
        CHECK_FALSE(group.wait());
    }
}

POOL_TEST("a limit is reached however the permit was got, whoever blocks", pools::growing) {
    constexpr int limit = 30;
    const limiter api = limiter::fixed(limit);
    const auto reach_limit = [&](const std::function<void(const std::function<void()>&)>& start) {
        countdown everyone(limit);
        pool.run([&] { start([&] { everyone.arrive_and_wait(); }); });
        CHECK(everyone.is_open());
    };
    const auto holders = std::views::iota(0, limit);
    reach_limit(
        [&](const auto& block) { for_each(holders, api, [&](int) { spawn_many(1, block); }); });
    reach_limit(
        [&](const auto& block) { for_each(holders, api, [&](int) { join(do_nothing, block); }); });
    reach_limit([&](const auto& block) {
        spawn_many(limit, [&] {
            const permit held = api.acquire();
            spawn_many(1, block);
        });
    });
}

POOL_TEST("a convoy does not hold back the task that it waits for", pools::growing) {
    constexpr int waiters = 40;
    semaphore go_on(0);
    std::atomic<int> arrived = 0;
    pool.run([&] {
        spawn_many(waiters + 1,
                   [&] { ++arrived > waiters ? go_on.release(waiters) : go_on.acquire(); });
    });
    CHECK(go_on.available() == 0);
}

/// Spawns tasks that each wait, in their own code, for the one before. Waits for them all.
void run_chain(task_group& group, std::size_t length) {
    std::vector<std::promise<void>> ends(length + 1);
    std::vector<std::future<void>> ended;
    ended.reserve(ends.size());
    for (std::promise<void>& each : ends) ended.push_back(each.get_future());
    ends[0].set_value();
    for (std::size_t i = 0; i < length; ++i) {
        group.spawn([&, i] {
            ended[i].wait();
            ends[i + 1].set_value();
        });
    }
    CHECK(group.wait());
}

TEST_CASE("what a first-come-first-served pool of one thread would finish, finishes") {
    const std::size_t length = sanitized || emulated ? 300 : 2000;
    for (const int spares : {4, 512}) {
        CAPTURE(spares);
        scheduler pool({.workers = 2, .spares = spares});
        task_group unlimited(pool);
        task_group limited(pool, 1000);
        for (task_group* group : {&unlimited, &limited}) {
            run_chain(*group, length);
            pool.run([&] { run_chain(*group, length); });
        }
    }
    scheduler pool({.workers = 2});
    pool.run([&] {
        spawn_many(static_cast<int>(length / 2), [] {
            task_group own;
            run_chain(own, 3);
        });
    });
}

}  // namespace
}  // namespace tollgate::test
