// What dump() says, and what it does not.

#include <algorithm>
#include <thread>
#include <vector>

#include "inspect/helpers.hpp"

namespace tollgate::test {
namespace {

task<> take_both(limiter first, limiter second, semaphore& go, std::string label) {
    const permit one = co_await first.async_acquire({.label = label});
    co_await go.async_acquire();
    const permit two = co_await second.async_acquire();
}

POOL_TEST("coroutines that take two limiters in opposite orders are a cycle", pools::all) {
    const limiter a = limiter::fixed(1).named("a");
    const limiter b = limiter::parse("per-key:1").named("b");
    semaphore go(0);
    task_group group(pool);
    group.spawn([&] { return take_both(a, b, go, "forth"); });
    group.spawn([&] { return take_both(b, a, go, "back"); });
    CHECK(eventually([&] { return a.stats().in_flight + b.stats().in_flight == 2; }));
    go.release(1);
    CHECK(eventually([&] { return a.stats().waiting + b.stats().waiting == 1; }));
    CHECK_FALSE(has(dump(), "Deadlock"));
    go.release(1);
    CHECK(dump_comes_to_say("Deadlock"));
    CHECK(has(dump(), R"(holds limiter "a" ("forth" at dump_test.cpp:)"));
    CHECK(has(dump(), R"(holds limiter "b" ("back" at dump_test.cpp:)"));
    abandon(group);
}

TEST_CASE("a cycle is no deadlock while another holder can go on, or a wait is timed") {
    const limiter a = limiter::fixed(2).named("a");
    const limiter b = limiter::fixed(1).named("b");
    for (const bool is_timed : {false, true}) {
        permit bystander = a.acquire();
        std::stop_source stop;
        countdown both_hold(2);
        const auto cross = [&](const limiter& first, const limiter& second, deadline until) {
            const permit one = first.acquire();
            both_hold.arrive_and_wait();
            const permit two = second.try_acquire_until(until, {.stop = stop.get_token()});
        };
        const std::jthread forth(cross, a, b, is_timed ? deadline::after(ages) : deadline());
        const std::jthread back(cross, b, a, deadline());
        await_waiting(a, 1);
        await_waiting(b, 1);
        CHECK_FALSE(has(dump(), "Deadlock"));
        a.set_limit(1);
        bystander.release();
        CHECK(has(dump(), "Deadlock") == !is_timed);
        stop.request_stop();
        a.set_limit(2);
    }
}

TEST_CASE("a holder that waits for a group whose task wants its permit is a cycle") {
    scheduler pool({.workers = 2});
    const limiter db = limiter::fixed(1).named("db");
    task_group reports(pool, {.name = "reports"});
    const std::jthread holder([&] {
        const permit held = db.acquire();
        reports.spawn({.label = "monthly"}, [&] { const permit own = db.acquire(); });
        reports.wait();
    });
    CHECK(dump_comes_to_say("Deadlock"));
    CHECK(has(dump(), R"("monthly" belongs to group "reports")"));
    reports.cancel();
}

POOL_TEST("a holder that waits for a future whose task wants its permit is a cycle", pools::all) {
    const limiter db = limiter::fixed(1).named("db");
    task_group group(pool, db, {.backlog = 1});
    const std::jthread holder([&] {
        const permit held = db.acquire();
        future<int> answer = group.async({.label = "lookup"}, [] { return 1; });
        CHECK_THROWS_AS(answer.get(), admission_error);
    });
    CHECK(dump_comes_to_say("Deadlock"));
    group.cancel();
}

TEST_CASE("a dump and a scrape get past a limiter whose strategy is stuck") {
    struct stuck final : strategy {
        stuck(event& entered, event& freed)
            : strategy({.name = "stuck"}), entered(entered), freed(freed) {}
        answer try_take(const claim& /*wanted*/, time_point /*now*/) noexcept override {
            return answer::yes();
        }
        void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}
        [[nodiscard]] std::int64_t limit() const noexcept override { return 1; }
        void set_limit(std::int64_t /*limit*/) override {
            entered.set();
            freed.wait();
        }
        event& entered;
        event& freed;
    };
    event entered;
    event freed;
    const limiter bad = limiter::custom(std::make_unique<stuck>(entered, freed)).named("bad");
    const limiter good = limiter::fixed(3).named("good");
    const std::jthread thread([&] { bad.set_limit(2); });
    entered.wait();
    CHECK(has(dump(), R"(Locked: the queue of limiter "bad")"));
    const std::string page = metrics();
    CHECK(has(page, R"(limit{limiter="good"} 3)"));
    CHECK_FALSE(has(page, R"(in_flight{limiter="bad"})"));
    freed.set();
}

TEST_CASE("a wait for one's own permit is only a possible deadlock, since it may have moved") {
    const limiter db = limiter::fixed(1).named("db");
    std::stop_source stop;
    const std::jthread thread([&] {
        const permit first = db.acquire();
        const permit second = db.try_acquire_until({}, {.stop = stop.get_token()});
    });
    CHECK(dump_comes_to_say("Possible deadlock"));
    CHECK(db.snapshot().waiters.at(0).age >= 1s);
    CHECK_FALSE(has(dump(), "Deadlock"));
    stop.request_stop();
}

TEST_CASE("siblings that share a limiter are a queue, and no cycle") {
    const limiter db = limiter::fixed(1).named("db");
    semaphore go(0);
    db.acquire().release();  // so that 100 ms is a long wait
    const auto query = [](limiter gate, semaphore& done) -> task<> {
        const permit held = co_await gate.async_acquire();
        co_await done.async_acquire();
    };
    task_group group({.name = "g"});
    group.spawn(
        [&]() -> task<> { co_await when_all(query(db, go), query(db, go), query(db, go)); });
    await_waiting(db, 2);
    std::this_thread::sleep_for(150ms);
    CHECK_FALSE(has(dump(), "eadlock"));
    go.release(3);
}

TEST_CASE("a permit that outlives its task is called a leak") {
    const limiter db = limiter::fixed(4).named("db");
    permit leaked;
    task_group group({.name = "g"});
    group.spawn([&] { leaked = db.acquire({.label = "export"}); });
    group.wait();
    for (int i = 0; i < 200; ++i) db.acquire().release();
    CHECK(dump_comes_to_say("far longer than the rest"));
    CHECK(has(dump(), "probably leaked"));
    leaked.release();
    CHECK(has(dump(), "Nothing looks wrong"));
}

TEST_CASE("a pool at its cap on spares is diagnosed") {
    scheduler pool({.workers = 1, .spares = 2, .name = "io"});
    event done;
    task_group group(pool);
    for (int i = 0; i < 10; ++i) group.spawn([&] { blocking([&] { done.wait(); }); });
    CHECK(dump_comes_to_say(R"(pool "io" has reached its cap of 2 spares)"));
    done.set();
}

TEST_CASE("the stage that holds up the others is the bottleneck") {
    const limiter parse = limiter::fixed(2).named("parse");
    const limiter store = limiter::fixed(1).named("store");
    permit slow = store.acquire();
    task_group group(parse, {.backlog = 4});
    for (int i = 0; i < 4; ++i) group.spawn([&] { return pass_through(store, "row"); });
    await_waiting(store, 2);
    const std::string page = dump();
    CHECK((has(page, R"(Bottleneck: limiter "store")") || has(page, "Long hold")));
    CHECK_FALSE(has(page, R"(Bottleneck: limiter "parse")"));
    CHECK(has(page, R"(waits for limiter "store" (and 1 more like it))"));
    slow.release();
}

TEST_CASE("a limiter with no name is counted, and a paused one is called so") {
    const limiter db = limiter::fixed(7);
    permit held = db.acquire({.weight = 7});
    task_group group(db, {.backlog = 3});
    for (int i = 0; i < 3; ++i) group.spawn(do_nothing);
    CHECK(has(dump(), "(fixed:7): 7 in flight of 7, 3 waiting"));
    CHECK(has(dump(), "TOLLGATE_DEBUG=1"));
    db.set_limit(0);
    CHECK(has(dump(), "has a limit of 0"));
    db.set_limit(7);
    held.release();
}

TEST_CASE("a dump is a page, with 100,000 waiters and 1,000 limiters") {
    constexpr int waiters = 100'000;
    const limiter db = limiter::fixed(1).named("db");
    std::vector<limiter> others;
    others.reserve(1000);
    for (int i = 0; i < 1000; ++i) others.push_back(limiter::fixed(1).named(std::to_string(i)));
    const permit held = db.acquire({.label = std::string(100'000, 'x')});
    task_group group(db, {.backlog = waiters});
    for (int i = 0; i < waiters; ++i) group.spawn({.label = std::to_string(i)}, do_nothing);
    const std::string page = dump();
    CHECK(page.size() < 8000);
    CHECK(has(page, "100000 waiting"));
    CHECK(has(page, "and 99992 others"));
    CHECK(has(page, "and 981 quieter limiters"));
    abandon(group);
}

TEST_CASE("names, labels and keys cannot drive a terminal") {
    // An escape, a control in two bytes, a change of direction, a stray byte, and then a letter.
    const std::string text = std::string("a\x1b[2J\r\n\xc2\x9b\xe2\x80") + "\xae\xff\"\xc3\xa9";
    const limiter db = limiter::fixed(1).named(text);
    const task_group group({.name = text});
    const permit held = db.acquire({.key = text, .label = text});
    const std::string shown = R"("a\x1b[2J\x0d\n\u009b\u202e\xff\")"
                              "\xc3\xa9\"";
    const std::string page = dump();
    for (const char* before : {"limiter ", "group ", "key ", ": "})
        CHECK(has(page, before + shown));
    CHECK(page.find_first_of("\x1b\r\xff") == std::string::npos);
}

}  // namespace
}  // namespace tollgate::test
