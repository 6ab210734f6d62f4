// A holder lends its permit to its children under every strategy.

#include <list>
#include <ranges>

#include "specs.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// What becomes of a child that a holder of `gate` spawns and waits for.
refusal fate_of_child(scheduler& pool, const limiter& gate, const request& parent,
                      const request& child, const group_options& options = {}) {
    task_group outer(pool, gate);
    return outer
        .async(parent,
               [&] {
                   return refusal_thrown_by([&] {
                       task_group inner(gate, options);
                       inner.spawn(child, do_nothing);
                       inner.wait();
                   });
               })
        .get();
}

POOL_TEST("loops nest three deep on every strategy, within the limit", pools::all) {
    for (const std::string& spec : limits_of_two) {
        CAPTURE(spec);
        const limiter gate = limiter::parse(spec);
        gauge inside;
        std::atomic<int> leaves{0};
        const std::function<void(int)> descend = [&](int depth) {
            inside.visit();
            if (depth == 3) return void(++leaves);
            for_each(std::views::iota(0, 3), gate, [&](int) { descend(depth + 1); },
                     {.backlog = depth % 2});
            if (depth > 0) inside.visit();
        };
        pool.run([&] { descend(0); });
        CHECK(leaves == 27);
        CHECK(inside.peak() <= 2);
        CHECK(gate.stats().in_flight == 0);
        CHECK(gate.try_acquire_for(ages, {.weight = 2}));
    }
}

POOL_TEST("a loan covers the same key and no greater weight", pools::all) {
    const limiter gate = limiter::parse("fixed:2+per-key:2");
    const request both{.weight = 2, .key = "a"};
    for (const std::int64_t backlog : {0, 1}) {
        const auto fate = [&](const request& parent, const request& child, bool lend = true) {
            return fate_of_child(pool, gate, parent, child, {.backlog = backlog, .lend = lend});
        };
        CHECK(fate(both, both) == refusal::none);
        CHECK(fate(both, {.key = "a"}) == refusal::none);
        CHECK(fate({.key = "a"}, {.key = "b"}) == refusal::none);
        CHECK(fate(both, {.key = "b"}) == refusal::would_deadlock);
        CHECK(fate({.key = "a"}, both) == refusal::would_deadlock);
        CHECK(fate(both, both, false) == refusal::would_deadlock);
    }
    CHECK(gate.try_acquire(both));
}

POOL_TEST("a rate is never lent, and waiting for one is no deadlock", pools::all) {
    for (const char* spec : {"rate:200/s", "fixed:1+rate:200/s", "fixed:2+rate:200/s"}) {
        for (const std::int64_t backlog : {0, 1}) {
            const auto began = steady_clock::now();
            const limiter gate = limiter::parse(spec);
            const group_options options{.backlog = backlog, .lend = gate.limit() == 1};
            CHECK(fate_of_child(pool, gate, {}, {}, options) == refusal::none);
            CHECK(steady_clock::now() - began >= 5ms);
        }
    }
}

POOL_TEST("a holder of no weight that will end is no deadlock", pools::growing) {
    const limiter gate = limiter::parse("fifo:2,unit=request");
    permit weightless = gate.acquire({.weight = 0});
    const std::jthread releaser([&] {
        await_waiting(gate, 1);
        settle();
        weightless.release();
    });
    CHECK(fate_of_child(pool, gate, {}, {}, {.lend = false}) == refusal::none);
}

POOL_TEST("a lender goes on once its borrower can have a permit of its own", pools::growing) {
    const limiter gate = limiter::parse("per-key:2+fifo:2");
    permit other = gate.acquire({.key = "a"});
    event child_started;
    event parent_went_on;
    event checked;
    task_group outer(pool, gate);
    outer.spawn({.key = "a"}, [&] {
        task_group inner(gate);
        inner.spawn({.key = "a"}, [&] {
            child_started.set();
            checked.wait();
        });
        parent_went_on.set();
    });
    child_started.wait();
    settle();
    CHECK_FALSE(parent_went_on.is_set());
    other.release();
    parent_went_on.wait();
    CHECK(gate.stats().in_flight == 2);
    checked.set();
    outer.wait();
    CHECK(gate.try_acquire({.weight = 2, .key = "a"}));
}

POOL_TEST("a crawler spawns into its own group, whatever the keys", pools::all) {
    const limiter gate = limiter::parse("fixed:2+per-key:1");
    task_group group(pool, gate);
    gauge inside;
    std::atomic<int> pages{0};
    const std::function<void(int)> crawl = [&](int depth) {
        inside.visit();
        ++pages;
        if (depth == 6) return;
        for (const char* host : {"a", "b"}) {
            group.spawn({.key = host}, [&, depth] { crawl(depth + 1); });
        }
    };
    group.spawn([&] { crawl(0); });
    group.wait();
    CHECK(pages == 127);
    CHECK(inside.peak() <= 2);
}

POOL_TEST("an item of a holder's stream that is shed makes the stream throw", pools::all) {
    const limiter gate = limiter::parse("fixed:1,queue=0");
    task_group holder(pool, gate);
    holder.spawn([&] {
        const std::list items{1, 2};
        transform(items, gate, std::negate<>(), [](int /*result*/) {}, {.nested = false});
    });
    CHECK(refusal_thrown_by([&] { holder.wait(); }) == refusal::shed);
    CHECK(all_permits_are_back(gate));
}

}  // namespace
}  // namespace tollgate::test
