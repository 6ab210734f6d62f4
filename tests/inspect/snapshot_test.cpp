// Names, snapshots and statistics.

#include <algorithm>
#include <numeric>
#include <ranges>
#include <thread>
#include <vector>

#include "inspect/helpers.hpp"

namespace tollgate::test {
namespace {

TEST_CASE("a holder is shown with its label, key, weight, age and call site") {
    for (const char* spec : {"fixed:8", "fifo:8", "fixed:8+per-key:4", "lifo:8"}) {
        CAPTURE(spec);
        const limiter db = limiter::parse(spec).named("db");
        const std::string label(300, 'x');
        const auto before = steady_clock::now();
        const unsigned line = call_site::current().line() + 1;
        permit first = db.acquire({.weight = 3, .key = "eu", .label = label});
        std::this_thread::sleep_for(2ms);
        const permit second = db.try_acquire();

        const limiter_snapshot now = db.snapshot();
        CHECK(now.name == "db");
        CHECK(now.links.at(0).limit == 8);
        CHECK(now.links.at(0).in_flight == 4);
        CHECK(now.waiters.empty());
        REQUIRE(now.holders.size() == 2);
        const request_snapshot& oldest = now.holders[0];
        CHECK(oldest.label == label);
        CHECK(oldest.key == "eu");
        CHECK(oldest.weight == 3);
        CHECK(oldest.age >= 2ms);
        CHECK(oldest.age <= steady_clock::now() - before);
        CHECK(oldest.where.line() == line);
        CHECK(has(oldest.where.file_name(), "snapshot_test.cpp"));
        CHECK(oldest.kind == requester::thread);
        CHECK(now.holders[1].where.line() == line + 2);

        CHECK(first.weight() == 3);
        first.release();
        CHECK(db.snapshot().holders.size() == 1);
    }
}

TEST_CASE("each link has its own figures, in its own unit") {
    const limiter api = limiter::parse("fixed:100+per-key:2,unit=request+rate:1000/s,burst=50");
    const permit held = api.acquire({.weight = 30, .key = "a"});
    api.set_limit(60);
    const std::vector<link_snapshot> links = api.snapshot().links;
    REQUIRE(links.size() == 3);
    CHECK(links[0].spec == "fixed:60");
    CHECK(links[0].limit == 60);
    CHECK(links[0].in_flight == 30);
    CHECK(links[1].is_keyed);
    CHECK(links[1].limit == 2);
    CHECK(links[1].in_flight == 1);
    CHECK(links[2].paces);
}

POOL_TEST("threads, queued tasks and coroutines are all shown as waiters", pools::all) {
    for (const char* spec : {"fixed:1", "fixed:1+per-key:1"}) {
        const limiter db = limiter::parse(spec).named("db");
        permit held = db.acquire();
        const std::jthread thread([&] { const permit own = db.acquire({.label = "thread"}); });
        await_waiting(db, 1);
        task_group queued(pool, db, {.backlog = 1, .name = "ingest"});
        const unsigned line = call_site::current().line() + 1;
        queued.spawn({.priority = 2, .label = "task"}, do_nothing);
        task_group free(pool);
        free.spawn([&] { return pass_through(db, "coroutine"); });
        await_waiting(db, 3);
        std::this_thread::sleep_for(20ms);

        const std::vector<request_snapshot> waiters = db.snapshot().waiters;
        CHECK(db.stats().oldest_wait >= 20ms);
        CHECK(queued.stats().waiting == 1);
        held.release();
        REQUIRE(waiters.size() == 3);
        CHECK(waiters[0].label == "thread");
        CHECK(waiters[0].kind == requester::thread);
        CHECK(waiters[1].label == "task");
        CHECK(waiters[1].kind == requester::task);
        CHECK(waiters[1].group == "ingest");
        CHECK(waiters[1].priority == 2);
        CHECK(waiters[1].where.line() == line);
        CHECK(waiters[2].label == "coroutine");
        CHECK(waiters[2].kind == requester::coroutine);
        CHECK(waiters[2].age >= 20ms);
    }
}

TEST_CASE("a limiter with no name knows its oldest wait, and tracks nobody") {
    const limiter db = limiter::fixed(1);
    permit held = db.acquire();
    CHECK(db.stats().oldest_wait == 0s);
    const std::jthread thread([&] { const permit own = db.acquire(); });
    CHECK(eventually([&] { return db.stats().oldest_wait > 5ms; }));
    CHECK(db.snapshot().links.at(0).in_flight == 1);
    CHECK(db.snapshot().holders.empty());
    held.release();
}

TEST_CASE("the oldest wait goes on through a sleeper's being woken and beaten") {
    const limiter db = limiter::fixed(1);
    permit held = db.acquire();
    std::atomic<bool> is_through = false;
    const std::jthread thread([&] {
        const permit own = db.acquire();
        is_through = true;
    });
    await_waiting(db, 1);
    std::this_thread::sleep_for(100ms);
    held.release();
    held = db.try_acquire();
    settle();
    // Nearly always we have won, and the sleeper is back in the queue.
    const limiter_stats figures = db.stats();
    if (held && !is_through && figures.oldest_wait > 0s) CHECK(figures.oldest_wait >= 100ms);
    held.release();
}

TEST_CASE("a counter does not fall when one of two limiters with its name is destroyed") {
    const limiter stays = limiter::fixed(1).named("twin");
    const auto use = [](const limiter& gate, int times) {
        for (int i = 0; i < times; ++i) gate.acquire().release();
    };
    const auto counts = [](const std::string& count) {
        const std::string page = metrics();
        return has(page, "admitted_total{limiter=\"twin\"} " + count + "\n") &&
               has(page, "hold_seconds_count{limiter=\"twin\"} " + count + "\n");
    };
    use(stays, 10);
    {
        const limiter goes = limiter::fixed(1).named("twin");
        use(goes, 5);
        CHECK(counts("15"));
    }
    CHECK(counts("15"));
    use(stays, 1);
    CHECK(counts("16"));
}

TEST_CASE("percentiles tell the few long waits and holds from the rest") {
    const limiter db = limiter::fixed(1).named("db");
    for (int i = 0; i < 18; ++i) db.acquire().release();
    permit held = db.acquire();
    std::jthread thread([&] { const permit own = db.acquire(); });
    await_waiting(db, 1);
    std::this_thread::sleep_for(30ms);
    held.release();
    thread.join();

    const limiter_stats figures = db.stats();
    CHECK(figures.waits.count == 20);
    CHECK(figures.waits.p90 == 0s);
    CHECK(figures.waits.max >= 30ms);
    CHECK(figures.waits.p99 <= figures.waits.max);
    CHECK(figures.waits.p99 >= figures.waits.max * 6 / 7);
    CHECK(figures.holds.count == 20);
    CHECK(figures.holds.max >= 30ms);
}

TEST_CASE("a group and its pool say what is queued, running, blocked and suspended") {
    scheduler pool({.workers = 1, .callers_work = false});
    semaphore door(0);
    std::atomic<bool> may_end = false;
    task_group group(pool, 7, {.backlog = 9, .name = "work"});
    for (int i = 0; i < 2; ++i) group.spawn([&] { return door.async_acquire(); });
    group.spawn([&] { door.acquire(); });
    CHECK(eventually([&] { return group.stats().blocked == 1 && group.stats().suspended == 2; }));
    group.spawn([&] { compute_until(may_end); });
    CHECK(eventually([&] { return group.stats().running == 1; }));
    for (int i = 0; i < 8; ++i) group.spawn([&] { compute_until(may_end); });

    // A worker that gets no CPU for long may be given a stand-in, which starts another.
    const group_stats tasks = group.stats();
    CHECK(tasks.unfinished == 12);
    CHECK(tasks.waiting == 5);
    CHECK(tasks.queued + tasks.running + tasks.blocked == 5);
    CHECK(eventually([&] {
        const scheduler_stats jobs = pool.stats();
        return jobs.suspended == 2 && jobs.blocked >= 1 && jobs.running >= 1 &&
               jobs.queued + jobs.running + jobs.blocked == 5;
    }));

    may_end = true;
    door.release(3);
    group.wait();
    CHECK(group.stats().unfinished == 0);
    CHECK(eventually([&] {
        const scheduler_stats jobs = pool.stats();
        return jobs.suspended + jobs.blocked + jobs.running + jobs.queued == 0;
    }));
}

POOL_TEST("a child on its parent's permit is shown as a borrower", pools::all) {
    const limiter db = limiter::fixed(1).named("db");
    limiter_snapshot seen;
    task_group outer(pool, db);
    outer.spawn({.label = "parent"}, [&] {
        task_group inner(db);
        inner.spawn({.label = "child"}, [&] { seen = db.snapshot(); });
        inner.wait();
    });
    outer.wait();
    CHECK(seen.links.at(0).in_flight == 1);
    REQUIRE(seen.holders.size() == 2);
    CHECK_FALSE(seen.holders[0].is_borrowed);
    CHECK(seen.holders[1].label == "child");
    CHECK(seen.holders[1].is_borrowed);
}

TEST_CASE("a borrower that has been given a permit of its own is one no longer") {
    scheduler pool({.workers = 2});
    const limiter db = limiter::fixed(2).named("db");
    permit other = db.acquire();
    event child_runs;
    event may_end;
    const auto borrowers = [&] {
        return std::ranges::count_if(db.snapshot().holders, &request_snapshot::is_borrowed);
    };
    task_group outer(pool, db);
    outer.spawn([&] {
        task_group inner(db, {.backlog = 1});
        inner.spawn([&] {
            child_runs.set();
            may_end.wait();
        });
        while (!inner.wait_for(1ms) && !child_runs.is_set()) {
        }
        may_end.wait();
    });
    child_runs.wait();
    CHECK(borrowers() == 1);
    other.release();
    CHECK(eventually([&] { return borrowers() == 0; }));
    CHECK(db.snapshot().holders.size() == 2);
    may_end.set();
}

TEST_CASE("a loop's items have its call site, and each counts as a hold") {
    const limiter db = limiter::fixed(2).named("db");
    const std::vector<int> items(500);
    std::atomic<unsigned> seen = 0;
    const auto look = [&](const int& item) {
        if (&item == items.data()) seen = db.snapshot().holders.at(0).where.line();
    };
    const unsigned line = call_site::current().line() + 1;
    for_each(items, db, look);
    CHECK(seen == line);
    CHECK(db.stats().holds.count >= 500);
    transform(items, db, [](int item) { return item; }, [](int /*result*/) {});
    CHECK(db.stats().holds.count >= 1000);
    CHECK(db.snapshot().holders.empty());
}

TEST_CASE("errors use the names") {
    const limiter db = limiter::fixed(2).named("orders\ndb");
    const auto message_of = [](const std::function<void()>& action) -> std::string {
        try {
            action();
        } catch (const admission_error& error) {
            return error.what();
        }
        return "";
    };
    CHECK(has(message_of([&] { db.acquire({.weight = 3}).release(); }),
              R"(limiter "orders\ndb", fixed:2)"));
    CHECK(db.try_acquire({.weight = 3}).refused_by() == "fixed:2");
    task_group group(db, {.name = "ingest"});
    CHECK(has(message_of([&] { group.spawn({.weight = 3}, do_nothing); }),
              R"(group "ingest", limiter "orders\ndb")"));
    db.close();
    CHECK(has(db.try_acquire().error().what(), R"((limiter "orders\ndb"))"));
}

TEST_CASE("a name belongs to the budget, survives a chain, and is checked") {
    const limiter db = limiter::fixed(1);
    CHECK(db.name().empty());
    CHECK(db.named("first") == db);
    const std::string_view earlier = db.name();
    CHECK(db.named("second").name() == "second");
    CHECK(earlier == "first");
    CHECK((limiter::fixed(4) + limiter::per_key(2).named("hosts")).name() == "hosts");
    CHECK_THROWS_AS(db.named(""), std::invalid_argument);
    CHECK(short_name(std::string(short_name::max_size, 'n')).view().size() == short_name::max_size);
    CHECK_THROWS_WITH_AS(task_group({.name = std::string(128, 'n')}), doctest::Contains("not 128"),
                         std::invalid_argument);
}

TEST_CASE("an observer learns which task runs, each time that a coroutine is resumed too") {
    struct recorder : observer {
        void task_enter(int /*seat*/, const task_info& task) override {
            const std::lock_guard guard(lock);
            entered.emplace_back(task.id, std::string(task.group) + "/" + std::string(task.label));
        }
        void task_leave(int /*seat*/, std::uint64_t id) override { left += id; }

        std::mutex lock;
        std::vector<std::pair<std::uint64_t, std::string>> entered;
        std::atomic<std::uint64_t> left = 0;
    } seen;
    {
        scheduler pool({.workers = 2, .observer = &seen});
        task_group bare(pool);
        bare.spawn({.label = "plain"}, do_nothing);
        bare.wait();
        semaphore door(0);
        task_group named(pool, {.name = "g"});
        named.spawn({.label = "sleepy"}, [&] { return door.async_acquire(); });
        CHECK(eventually([&] { return pool.stats().suspended == 1 && pool.stats().running == 0; }));
        door.release();
    }
    REQUIRE(seen.entered.size() == 3);
    CHECK(seen.entered[0].second == "/plain");
    CHECK(seen.entered[1].second == "g/sleepy");
    CHECK(seen.entered[2] == seen.entered[1]);
    CHECK(seen.entered[0].first != seen.entered[1].first);
    CHECK(seen.left == seen.entered[0].first + (2 * seen.entered[1].first));
}

}  // namespace
}  // namespace tollgate::test
