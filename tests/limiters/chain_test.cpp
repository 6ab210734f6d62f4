// Chains, keys and shedding, on real threads.

#include "support/test.hpp"

namespace tollgate::test {
namespace {

TEST_CASE("a refusal names its link, and gives back what the others took") {
    for (const limiter& gate :
         {limiter::parse("fixed:2+per-key:1+rate:1/h,burst=3"),
          limiter::fixed(2) + limiter::per_key(1) + limiter::rate(1, 1h, {.burst = 3})}) {
        permit a = gate.acquire({.key = "a"});
        CHECK(gate.try_acquire({.key = "a"}).refused_by() == "per-key:1");
        permit b = gate.acquire({.key = "b"});
        CHECK(gate.try_acquire_for(1ms, {.key = "c"}).refused_by() == "fixed:2");
        a.release();
        b.release();
        CHECK(gate.try_acquire({.key = "c"}));
        CHECK(gate.try_acquire({.key = "c"}).refused_by() == "rate:1/h");
        CHECK(gate.stats().in_flight == 0);
        CHECK_THROWS_WITH(
            (void)gate.acquire({.weight = 2}),
            doctest::Contains("(per-key:1: the weight is 2, and the most that it admits is 1)"));
    }
}

TEST_CASE("only a limiter that nobody else uses can be chained") {
    limiter shared = limiter::fifo(1);
    const permit held = shared.acquire();
    CHECK_THROWS_AS((void)(limiter(shared) + limiter::fixed(1)), std::invalid_argument);
    CHECK_THROWS_AS((void)(limiter::lifo(1) + limiter::codel(1)), std::invalid_argument);
    CHECK(shared.stats().in_flight == 1);
}

TEST_CASE("a link may count requests while another counts bytes") {
    const limiter gate = limiter::parse("fixed:2147483648+fixed:2,unit=request");
    const permit large = gate.acquire({.weight = 2'000'000'000});
    CHECK(gate.try_acquire({.weight = 200'000'000}).refused_by() == "fixed:2147483648");
    const permit empty = gate.acquire({.weight = 0});
    CHECK(gate.try_acquire({.weight = 0}).refused_by() == "fixed:2");
}

TEST_CASE("a waiter is in the way of its own key only") {
    const limiter gate = limiter::per_key(2);
    permit held = gate.acquire({.key = "a"});
    std::jthread heavy([&] { const permit both = gate.acquire({.weight = 2, .key = "a"}); });
    await_waiting(gate, 1);
    CHECK(gate.try_acquire({.key = "a"}).refused_by() == "per-key:2");
    CHECK(gate.try_acquire({.key = "b"}));
    CHECK(gate.try_acquire_for(0s, {.key = "b"}));
    CHECK(gate.acquire({.key = "b"}));
    held.release();
}

POOL_TEST("a backlog full of one slow host holds up no other", pools::all) {
    const limiter gate = limiter::parse("fixed:4+per-key:1");
    permit slow = gate.acquire({.key = "slow"});
    task_group group(pool, gate, {.backlog = 8});
    std::vector<int> order;
    for (int i = 0; i < 8; ++i) {
        group.spawn({.key = std::string("slow")}, [&order, i] { order.push_back(i); });
    }
    for (int i = 0; i < 20; ++i) CHECK(group.async({.key = "fast"}, [i] { return i; }).get() == i);
    CHECK(order.empty());
    slow.release();
    group.wait();
    CHECK(order == std::vector{0, 1, 2, 3, 4, 5, 6, 7});
}

TEST_CASE("many keys on many threads keep to every link") {
    const limiter gate = limiter::parse("per-key:2+fifo:3");
    gauge all;
    std::array<gauge, 3> of_key;
    on_threads(8, [&](int thread) {
        for (int i = 0; i < 400; ++i) {
            const auto key = static_cast<std::size_t>((i * thread) % 3);
            const std::string name = std::to_string(key);
            const permit held =
                thread < 2 ? gate.try_acquire({.key = name}) : gate.acquire({.key = name});
            if (!held) continue;
            all.enter();
            of_key.at(key).visit();
            all.leave();
        }
    });
    CHECK(all.peak() <= 3);
    for (const gauge& each : of_key) CHECK(each.peak() <= 2);
    CHECK(gate.stats().in_flight == 0);
}

POOL_TEST("what a full queue sheds is never lost in silence", pools::all) {
    const limiter gate = limiter::fixed(1, {.queue = 1});
    permit only = gate.acquire();
    task_group group(pool, gate, {.backlog = 8, .keep_going = true});
    std::atomic<refusal> told{refusal::none};
    std::atomic<bool> ran{false};
    group.spawn([&] { ran = true; });
    group.spawn(fail, [&](refusal reason) { told = reason; });
    group.spawn(fail);
    CHECK(refusal_thrown_by([&] { (void)gate.acquire(); }) == refusal::shed);
    only.release();
    CHECK_THROWS_WITH(group.wait(), doctest::Contains("(fixed:1: the queue is full)"));
    CHECK(ran);
    CHECK(told == refusal::shed);
    CHECK(gate.stats().refused_as(refusal::shed) == 3);
}

POOL_TEST("codel sheds threads and tasks though no permit comes back", pools::all) {
    const limiter gate = limiter::codel(1, {.target = 1ms, .interval = 2ms});
    const permit only = gate.acquire();
    CHECK(gate.try_acquire_for(ages).refusal() == refusal::shed);
    task_group group(pool, gate, {.backlog = 1});
    group.spawn(fail);
    CHECK(refusal_thrown_by([&] { group.wait(); }) == refusal::shed);
}

}  // namespace
}  // namespace tollgate::test
