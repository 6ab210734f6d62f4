// Promise 7 across limiters: one holder in a cycle is refused, and nobody else.

#include <deque>
#include <vector>

#include "support/test.hpp"
#include "unit/holders.hpp"

namespace tollgate::test {
namespace {

/// Has a holder of each limiter wait for a child on the next. Returns the refusals' messages.
std::vector<std::string> wait_in_a_ring(scheduler& pool, const std::vector<limiter>& ring,
                                        std::int64_t backlog) {
    countdown everyone_holds(static_cast<int>(ring.size()));
    std::deque<task_group> holders;
    for (std::size_t i = 0; i < ring.size(); ++i) {
        holders.emplace_back(pool, ring[i]).spawn([&, i] {
            everyone_holds.arrive_and_wait();
            task_group child(ring[(i + 1) % ring.size()], {.backlog = backlog});
            child.spawn(do_nothing);
            child.wait();
        });
    }
    std::vector<std::string> messages;
    for (task_group& each : holders) {
        try {
            each.wait();
        } catch (const admission_error& refused) {
            CHECK(refused.refusal() == refusal::would_deadlock);
            messages.emplace_back(refused.what());
        }
    }
    return messages;
}

POOL_TEST("one holder in a ring of limiters is refused, and told which", pools::growing) {
    const std::vector<std::vector<std::string>> rings{
        {"fixed:1", "fixed:1"}, {"fixed:1", "fifo:1"}, {"lifo:1", "fifo:1", "fixed:1"}};
    for (const std::vector<std::string>& specs : rings) {
        std::vector<limiter> ring;
        ring.reserve(specs.size());
        for (const std::string& spec : specs) ring.push_back(limiter::parse(spec));
        for (int round = 0; round < 10; ++round) {
            const std::vector<std::string> messages = wait_in_a_ring(pool, ring, round % 2);
            REQUIRE(messages.size() == 1);
            for (const std::string& spec : specs)
                CHECK(messages[0].find(spec) != std::string::npos);
        }
        for (const limiter& each : ring) CHECK(each.stats().in_flight == 0);
    }
}

POOL_TEST("a holder that only waits for a cycle is not the one refused", pools::growing) {
    const limiter first = limiter::fixed(1);
    const limiter second = limiter::fixed(1);
    countdown both_hold(2 + 1);
    event close_the_cycle;
    std::atomic<int> refused = 0;
    const auto cross_to = [&](const limiter& other) {
        both_hold.count_down();
        close_the_cycle.wait();
        if (try_child(other, 1) == refusal::would_deadlock) ++refused;
    };
    task_group on_first(pool, first);
    task_group on_second(pool, second);
    task_group bystander(pool, 1);
    on_first.spawn([&] { cross_to(second); });
    on_second.spawn([&] { cross_to(first); });
    both_hold.arrive_and_wait();
    bystander.spawn([&] { CHECK(try_child(first, 1) == refusal::none); });
    await_waiting(first, 1);
    close_the_cycle.set();
    CHECK(bystander.wait());
    CHECK(on_first.wait());
    CHECK(on_second.wait());
    CHECK(refused == 1);
}

POOL_TEST("opposite orders are no deadlock while a permit can still come free", pools::growing) {
    const limiter first = limiter::fixed(1);
    const limiter second = limiter::fixed(2);
    permit held = second.acquire();
    countdown both_hold(2);
    const auto cross_to = [&](const limiter& other) {
        both_hold.arrive_and_wait();
        CHECK(try_child(other, 1) == refusal::none);
    };
    task_group on_first(pool, first);
    task_group on_second(pool, second);
    on_first.spawn([&] { cross_to(second); });
    on_second.spawn([&] { cross_to(first); });
    await_waiting(first, 1);
    await_waiting(second, 1);
    settle();
    held.release();
    CHECK(on_first.wait());
    CHECK(on_second.wait());
}

POOL_TEST("a release closes a cycle through a limiter that has no queue", pools::growing) {
    for (const char* spec : {"fixed:2", "lifo:2", "per-key:2", "adaptive:2,min=2,max=2"}) {
        const limiter first = limiter::parse(spec);
        const limiter second = limiter::fixed(1);
        event second_is_held;
        event may_end;
        refusal heard = refusal::none;
        task_group on_first(pool, first);
        task_group on_second(pool, second);
        on_first.spawn([&] { may_end.wait(); });
        on_first.spawn([&] {
            second_is_held.wait();
            heard = try_child(second, 1);
        });
        on_second.spawn([&] {
            second_is_held.set();
            on_first.wait();
        });
        await_waiting(second, 1);
        settle();
        may_end.set();
        CHECK(on_second.wait());
        CHECK(heard == refusal::would_deadlock);
    }
}

POOL_TEST("a producer ahead of a holder's future is not refused in its place", pools::growing) {
    const limiter api = limiter::fixed(1);
    event producer_waits;
    refusal holder_heard = refusal::none;
    refusal producer_heard = refusal::full;
    task_group group(pool, api, {.keep_going = true});
    group.spawn([&] {
        producer_waits.wait();
        holder_heard = refusal_thrown_by([&] { group.async(do_nothing).get(); });
    });
    sleeper producer([&] { producer_heard = refusal_thrown_by([&] { group.spawn(do_nothing); }); });
    await_waiting(api, 1);
    producer_waits.set();
    producer.join();
    CHECK_THROWS_AS(group.wait(), task_errors);
    CHECK(holder_heard == refusal::would_deadlock);
    CHECK(producer_heard == refusal::none);
}

POOL_TEST("a holder whose wait for a place has ended is on no cycle", pools::growing) {
    for (int round = 0; round < 20; ++round) {
        const bool is_turned_away = round % 2 == 1;
        const limiter first = limiter::fixed(1);
        const limiter second = limiter::fixed(1);
        task_group on_first(pool, first);
        task_group on_second(pool, second, {.backlog = 1});
        event holder_runs;
        event go_on;
        const auto cross = [&] { CHECK(try_child(first, 1) == refusal::none); };
        on_second.spawn([&] {
            go_on.wait();
            if (!is_turned_away) return;
            on_second.close();
            cross();
        });
        on_second.spawn(cross);
        on_first.spawn([&] {
            holder_runs.set();
            CHECK(refusal_thrown_by([&] { on_second.spawn(do_nothing); }) !=
                  refusal::would_deadlock);
        });
        holder_runs.wait();
        std::this_thread::sleep_for(std::chrono::milliseconds(2));
        go_on.set();
        CHECK(on_first.wait());
        CHECK(on_second.wait());
    }
}

POOL_TEST("a cycle through full backlogs refuses a holder, not what fills them", pools::growing) {
    for (const std::int64_t first_backlog : {0, 1, 0, 1}) {
        task_group on_first(pool, 1, {.backlog = first_backlog});
        task_group on_second(pool, 1, {.backlog = 1});
        event backlogs_are_full;
        std::atomic<int> refused = 0;
        std::atomic<int> bystanders = 0;
        countdown both_are_through(2);
        const auto cross_to = [&](task_group& other) {
            backlogs_are_full.wait();
            if (refusal_thrown_by([&] { other.spawn(do_nothing); }) == refusal::would_deadlock)
                ++refused;
            both_are_through.count_down();
        };
        on_first.spawn([&] { cross_to(on_second); });
        on_second.spawn([&] { cross_to(on_first); });
        if (first_backlog > 0) on_first.spawn([&] { ++bystanders; });
        on_second.spawn([&] { ++bystanders; });
        backlogs_are_full.set();
        both_are_through.wait();
        CHECK(on_first.wait());
        CHECK(on_second.wait());
        CHECK(refused == 1);
        CHECK(bystanders == first_backlog + 1);
    }
}

POOL_TEST("a cycle that closes during a pause is broken when that ends", pools::growing) {
    for (const char* spec : {"fixed:1", "fifo:1", "lifo:1"}) {
        const limiter first = limiter::fixed(1);
        limiter second = limiter::parse(spec);
        countdown both_hold(2 + 1);
        event is_paused;
        std::atomic<int> refused = 0;
        const auto cross_to = [&](const limiter& other) {
            both_hold.count_down();
            is_paused.wait();
            if (try_child(other, 1) == refusal::would_deadlock) ++refused;
        };
        task_group on_first(pool, first);
        task_group on_second(pool, second);
        on_first.spawn([&] { cross_to(second); });
        on_second.spawn([&] { cross_to(first); });
        both_hold.arrive_and_wait();
        second.pause_for(std::chrono::milliseconds(30));
        is_paused.set();
        CHECK(on_first.wait());
        CHECK(on_second.wait());
        CHECK(refused == 1);
    }
}

/// A holder of another limiter waits for a task on `second`, which waits for that holder's permit.
/// Nothing is queued at `second`. `prepare` runs once both hold, and may use the task's group.
void check_cycle_through_future(scheduler& pool, const limiter& second,
                                const std::function<void(task_group&)>& prepare) {
    const limiter first = limiter::fixed(1);
    countdown both_hold(2 + 1);
    event close_the_cycle;
    task_group on_first(pool, first);
    task_group on_second(pool, second);
    auto answer = on_second.async([&] {
        both_hold.count_down();
        close_the_cycle.wait();
        return try_child(first, 1);
    });
    event has_answer;
    on_first.spawn([&] {
        both_hold.count_down();
        CHECK(answer.get() == refusal::would_deadlock);
        has_answer.set();
    });
    both_hold.arrive_and_wait();
    prepare(on_second);
    close_the_cycle.set();
    has_answer.wait();  // not a group's wait, which would give back this thread's credit
    CHECK(on_first.wait());
    CHECK(on_second.wait());
}

POOL_TEST("a pause does not hide a cycle at a limiter with no queue", pools::growing) {
    limiter second = limiter::fixed(1);
    check_cycle_through_future(pool, second,
                               [&](task_group&) { second.pause_for(std::chrono::hours(1)); });
}

POOL_TEST("cached permits do not hide a cycle at a limiter with no queue", pools::growing) {
    check_cycle_through_future(pool, limiter::fixed(1000), [](task_group& producer) {
        for (int i = 0; i < 300; ++i) producer.spawn(do_nothing);
    });
}

}  // namespace
}  // namespace tollgate::test
