// Whichever allocation fails, the result is std::bad_alloc or success. Nothing is lost or hangs.

#include <array>
#include <exception>
#include <new>
#include <stop_token>

#include "faults/interpose.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

using lasting = fault_point::lasting;

/// Accounts for tasks, without allocating.
struct ledger {
    void spawn(task_group& group) {
        ++offered;
        const auto count = [this] { ++ended; };
        const auto drop = [this](refusal) { ++ended; };
        if (group.spawn([count, owned = tracer(destroyed)] { count(); }, drop)) ++accepted;
    }

    limiter api = limiter::fixed(2);
    std::atomic<int> offered{0};
    std::atomic<int> accepted{0};
    std::atomic<int> ended{0};
    std::atomic<int> destroyed{0};
    std::atomic<int> uncollected_errors{0};
};

using workload = void (*)(scheduler&, ledger&);

/// Fails one allocation of `work`, or all from that one on. False if it does not make that many.
bool check_survives(workload work, int workers, int successes, lasting how_long) {
    INFO("workers = ", workers, ", successes = ", successes,
         ", for good = ", how_long == lasting::for_good);
    ledger book;
    const auto count_error = [&](const std::exception_ptr&) { ++book.uncollected_errors; };
    scheduler pool({.workers = workers, .on_unhandled_error = count_error});
    bool threw = false;
    allocations.arm(successes, how_long);
    try {
        work(pool, book);
    } catch (const std::bad_alloc&) {
        threw = true;
    }
    const bool failed = allocations.disarm();
    CHECK((failed || (!threw && book.uncollected_errors == 0)));
    CHECK(book.ended == book.accepted.load());
    CHECK(book.destroyed == book.offered.load());
    CHECK(all_permits_are_back(book.api));
    CHECK_NOTHROW(work(pool, book));
    return failed;
}

void sweep(workload work) {
    int failures = 0;
    for (const int workers : {1, 2, 8}) {
        for (const lasting how_long : {lasting::once, lasting::for_good}) {
            for (int n = 0; check_survives(work, workers, n, how_long); ++n) ++failures;
        }
    }
    CHECK(failures > 0);
}

TEST_CASE("a failed allocation in a fan-out loses no task and no permit") {
    sweep([](scheduler& pool, ledger& book) {
        task_group unlimited(pool);
        task_group gated(pool, book.api, {.backlog = 4});
        for (int i = 0; i < 20; ++i) {
            book.spawn(unlimited);
            book.spawn(gated);
        }
        CHECK(gated.async([] { return 7; }).get() == 7);
        gated.spawn([huge = std::array<char, 5000>()] { static_cast<void>(huge); });
        gated.spawn([](const std::stop_token&) {});
        gated.wait();
        unlimited.wait();
    });
}

TEST_CASE("a failed allocation as a worker's queue grows loses no task") {
    sweep([](scheduler& pool, ledger& book) {
        pool.run([&] {
            task_group group;
            for (int i = 0; i < 3000; ++i) book.spawn(group);
            group.wait();
        });
    });
}

TEST_CASE("a failed allocation during a loan loses no task and no permit") {
    sweep([](scheduler& pool, ledger& book) {
        task_group parents(pool, book.api, {.deadline = steady_clock::now() + ages});
        for (int i = 0; i < 3; ++i) {
            parents.spawn([&] {
                task_group children(book.api);
                const auto spawn_child = [&] { book.spawn(children); };
                join(spawn_child, spawn_child);
                book.spawn(parents);
                children.wait();
            });
        }
        parents.wait();
    });
}

TEST_CASE("a failed allocation in a loop gives the whole result or none") {
    sweep([](scheduler& pool, ledger& book) {
        pool.run([&] {
            const std::array items{1, 2, 3, 4, 5};
            int total = 0;
            transform(transform(items, book.api, std::negate()), 2, std::negate(),
                      [&](int item) { total += item; });
            CHECK(total == 15);
        });
    });
}

TEST_CASE("a failed allocation in a pipeline or a graph leaves no gap, and loses no permit") {
    sweep([](scheduler& pool, ledger& book) {
        pool.run([&] {
            const std::array items{0, 1, 2, 3, 4, 5};
            int next = 0;
            const auto later = [](int item) -> task<int> { co_return item; };
            const auto in_turn = in_order([&](int item) { next += item == next % 6 ? 1 : 100; });
            try {
                pipeline(4, items, stage(2, std::identity()), in_turn);
                pipeline(4, items, stage(book.api, later), in_turn);
            } catch (const std::bad_alloc&) {
                CHECK(next <= 12);
                throw;
            }
            CHECK(next == 12);
        });
    });
    sweep([](scheduler& pool, ledger& book) {
        std::atomic<int> calls{0};
        graph work;
        const graph::node last = work.add([&] { ++calls; });
        for (const char* label : {"a", "b"})
            last.after(work.add({.label = label}, [&] { ++calls; }));
        pool.run([&] {
            work.run(2);
            work.run(book.api);
        });
        CHECK(calls == 6);
    });
}

TEST_CASE("a failed allocation in a race, a retry or an asynchronous loop leaves nothing running") {
    sweep([](scheduler& pool, ledger& book) {
        const std::array items{1, 2, 3};
        const auto total = [&]() -> task<int> {
            std::atomic<int> sum = 0;
            const auto results = co_await async_transform(items, book.api, std::negate());
            co_await async_for_each(results, book.api, [&](int item) { sum -= item; });
            co_return sum.load();
        };
        const auto retried = [&] { return retry({.attempts = 1}, book.api, total); };
        pool.run([&] {
            task_group group;
            future<std::optional<std::pair<std::size_t, int>>> later =
                group.async([&] { return with_timeout(ages, when_any(retried(), total())); });
            CHECK(sync_wait(later.async_get())->second == 6);
        });
    });
}

TEST_CASE("a failed allocation while errors are collected still reports an error") {
    sweep([](scheduler& pool, ledger& book) {
        struct plain_error : std::exception {};
        task_group group(pool, book.api, {.keep_going = true});
        const int uncollected_before = book.uncollected_errors;
        int accepted = 0;
        try {
            for (; accepted < 5; ++accepted) group.spawn([] { throw plain_error(); });
        } catch (const std::bad_alloc&) {
        }
        bool threw = false;
        try {
            group.wait();
        } catch (const std::exception&) {
            threw = true;
        }
        CHECK((threw || book.uncollected_errors > uncollected_before || accepted == 0));
    });
}

TEST_CASE("a scheduler that cannot allocate throws or works") {
    int successes = 0;
    for (bool failed = true; failed; ++successes) {
        CAPTURE(successes);
        int answer = 0;
        allocations.arm(successes, lasting::once);
        try {
            answer = scheduler({.workers = 3}).run([] { return 42; });
        } catch (const std::bad_alloc&) {
            answer = -1;
        }
        failed = allocations.disarm();
        CHECK((answer == 42 || (failed && answer == -1)));
    }
    CHECK(successes > 1);
}

}  // namespace
}  // namespace tollgate::test
