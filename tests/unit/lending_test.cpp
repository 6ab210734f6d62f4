// Promise 7: a holder that waits for its children lends them its permit, by whatever route.

#include <algorithm>
#include <ranges>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// Holders of a limiter's every permit, which leave their children no way in but a loan.
class full_house {
public:
    full_house(scheduler& pool, int limit) : pool_(pool), api_(limiter::fixed(limit)) {}

    [[nodiscard]] limiter& api() { return api_; }

    /// What a task does while it counts against the limit.
    void work() { inside_.visit(); }

    /// Spawns `count` leaves on the limiter, working in between, and waits for them.
    void spawn_leaves(int count, const group_options& options = {}) {
        task_group leaves(api_, options);
        for (int i = 0; i < count; ++i) {
            CHECK(leaves.spawn([this] { leaf(); }));
            work();
        }
        CHECK(leaves.wait());
        work();
    }

    void leaf() {
        work();
        ++leaves_run_;
    }

    /// Runs `holder` in twice as many tasks as there are permits. Each must run `leaves` leaves.
    void check(int leaves, const std::function<void()>& holder) {
        const std::int64_t holders = 2 * api_.limit();
        leaves_run_ = 0;
        task_group group(pool_, api_);
        for (int i = 0; i < holders; ++i) group.spawn(holder);
        CHECK(group.wait());
        CHECK(leaves_run_ == holders * leaves);
        CHECK(inside_.peak() <= api_.limit());
        CHECK(all_permits_are_back(api_));
    }

private:
    scheduler& pool_;
    limiter api_;
    gauge inside_;
    std::atomic<std::int64_t> leaves_run_{0};
};

void for_small_limits(scheduler& pool, void (*body)(full_house&)) {
    for (const int limit : {1, 2, 3}) {
        CAPTURE(limit);
        full_house house(pool, limit);
        body(house);
    }
}

POOL_TEST("a holder lends in spawn and never works beside its borrower", pools::all) {
    for_small_limits(pool,
                     [](full_house& house) { house.check(30, [&] { house.spawn_leaves(30); }); });
}

POOL_TEST("a holder lends to children that wait in a backlog", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(20, [&] { house.spawn_leaves(20, {.backlog = 3}); });
        house.check(20, [&] { house.spawn_leaves(20, {.backlog = 100}); });
    });
}

POOL_TEST("a holder lends in a destructor, a timed wait and a future's get", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(3, [&] {
            const auto leaf = [&] { house.leaf(); };
            task_group leaves(house.api(), {.backlog = 1});
            leaves.async(leaf).get();
            house.work();
            leaves.spawn(leaf);
            CHECK(leaves.wait_for(ages).complete());
            house.work();
            leaves.spawn(leaf);
        });
    });
}

void descend(full_house& house, int depth) {
    if (depth == 0) return house.leaf();
    task_group children(house.api(), {.backlog = depth % 2});
    for (int i = 0; i < 2; ++i) {
        children.spawn([&house, depth] { descend(house, depth - 1); });
        house.work();
    }
    CHECK(children.wait());
}

POOL_TEST("a borrower lends in its turn", pools::all) {
    for_small_limits(pool, [](full_house& house) { house.check(32, [&] { descend(house, 5); }); });
}

POOL_TEST("a loan passes through ungated children", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(3, [&] {
            task_group child;
            child.spawn([&] {
                task_group grandchild;
                grandchild.spawn([&] { house.spawn_leaves(3); });
            });
        });
    });
}

/// Unlike `spawn_leaves` it does no work of its own, since tasks that share a permit may overlap.
void only_spawn_leaves(full_house& house, int count) {
    task_group leaves(house.api());
    for (int i = 0; i < count; ++i) leaves.spawn([&] { house.leaf(); });
    CHECK(leaves.wait());
}

POOL_TEST("ungated children that share a permit lend it to one borrower at a time", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(4 * 5, [&] {
            task_group sharers;
            for (int i = 0; i < 4; ++i) sharers.spawn([&] { only_spawn_leaves(house, 5); });
            CHECK(sharers.wait());
            house.work();
        });
    });
}

POOL_TEST("a loan passes through both sides of a join", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        const auto side = [&] { only_spawn_leaves(house, 4); };
        house.check(8, [&] { join(side, side); });
        house.check(4, [&] { join(settle, side); });  // Gives a thief time to take the second side.
        house.check(4, [&] { join(side, settle); });
    });
}

POOL_TEST("a loan passes through parallel_for and parallel_reduce", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        const auto two_leaves = [&](int) {
            only_spawn_leaves(house, 2);
            return 2;
        };
        house.check(20, [&] { parallel_for(0, 10, [&](int i) { two_leaves(i); }); });
        house.check(20, [&] { CHECK(parallel_reduce(0, 10, 0, two_leaves, std::plus()) == 20); });
    });
}

POOL_TEST("a holder lends in for_each and transform, and so do their items", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        const auto items = std::views::iota(0, 4);
        const auto three_leaves = [&](int item) {
            house.spawn_leaves(3);
            return item;
        };
        house.check(12, [&] { for_each(items, house.api(), [&](int i) { three_leaves(i); }); });
        house.check(12, [&] { CHECK(transform(items, house.api(), three_leaves).size() == 4); });
        house.check(12, [&] {
            int next = 0;
            transform(items, house.api(), three_leaves, [&](int item) { CHECK(item == next++); });
        });
    });
}

POOL_TEST("a loan passes through a task on another limiter", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        limiter between = limiter::fixed(2);
        house.check(3 * 2, [&] {
            task_group middle(between);
            for (int i = 0; i < 3; ++i) middle.spawn([&] { only_spawn_leaves(house, 2); });
        });
        CHECK(all_permits_are_back(between));
    });
}

void alternate(limiter& mine, limiter& next, int depth, int& deepest) {
    deepest = depth;
    if (depth == 8) return;
    task_group child(next);
    child.spawn([&, depth] { alternate(next, mine, depth + 1, deepest); });
    CHECK(child.wait());
}

POOL_TEST("two limiters of one may alternate down a chain", pools::all) {
    limiter first = limiter::fixed(1);
    limiter second = limiter::fixed(1);
    int deepest = 0;
    pool.run([&] { alternate(first, second, 0, deepest); });
    CHECK(deepest == 8);
    CHECK(all_permits_are_back(first));
    CHECK(all_permits_are_back(second));
}

void alternate_loops(const limiter& mine, const limiter& next, int depth,
                     std::atomic<int>& leaves) {
    if (depth == 0) {
        ++leaves;
        return;
    }
    for_each(std::views::iota(0, 4), mine,
             [&](int) { alternate_loops(next, mine, depth - 1, leaves); });
}

POOL_TEST("loops on two limiters may alternate", pools::all) {
    std::atomic<int> leaves = 0;
    pool.run([&] { alternate_loops(limiter::fixed(4), limiter::fixed(4), 4, leaves); });
    CHECK(leaves == 4 * 4 * 4 * 4);
}

POOL_TEST("a loan reaches children on another pool", pools::growing) {
    scheduler other({.workers = 1});
    full_house house(pool, 1);
    house.check(5, [&] {
        task_group leaves(other, house.api());
        for (int i = 0; i < 5; ++i) leaves.spawn([&] { house.leaf(); });
    });
    house.check(5, [&] { other.run([&] { house.spawn_leaves(5); }); });
}

POOL_TEST("a holder may fill two groups and wait for them in either order", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(6, [&] {
            task_group first(house.api(), {.backlog = 3});
            task_group second(house.api(), {.backlog = 3});
            for (int i = 0; i < 3; ++i) {
                first.spawn([&] { house.leaf(); });
                second.spawn([&] { house.leaf(); });
            }
            CHECK(second.wait());
            house.work();
            CHECK(first.wait());
        });
    });
}

POOL_TEST("a loan reaches what a borrower spawns into the lender's group", pools::all) {
    for_small_limits(pool, [](full_house& house) {
        house.check(10, [&] {
            task_group crawl(house.api());
            crawl.spawn([&] {
                for (int i = 0; i < 10; ++i) crawl.spawn([&] { house.leaf(); });
                house.work();
            });
            CHECK(crawl.wait());
        });
    });
}

POOL_TEST("backpressure and order hold while a holder lends", pools::all) {
    limiter api = limiter::fixed(1);
    task_group outer(pool, api);
    outer.spawn([&] {
        for (const int backlog : {0, 4}) {
            std::vector<int> order;
            std::atomic<int> finished = 0;
            int furthest_ahead = 0;
            task_group inner(api, {.backlog = backlog});
            for (int spawned = 1; spawned <= 100; ++spawned) {
                inner.spawn([&, spawned] {
                    order.push_back(spawned);
                    ++finished;
                });
                furthest_ahead = std::max(furthest_ahead, spawned - finished);
            }
            CHECK(inner.wait());
            CHECK(furthest_ahead <= 1 + backlog);
            CHECK(std::is_sorted(order.begin(), order.end()));
        }
    });
    CHECK(outer.wait());
}

POOL_TEST("children use the free permits as well as the loan", pools::growing) {
    limiter api = limiter::fixed(4);
    countdown four_children(4);
    task_group outer(pool, api);
    outer.spawn([&] {
        task_group inner(api);
        for (int i = 0; i < 4; ++i) inner.spawn([&] { four_children.arrive_and_wait(); });
    });
    CHECK(outer.wait());
    CHECK(all_permits_are_back(api));
}

POOL_TEST("spawning into a group that the holder did not create never waits", pools::all) {
    limiter api = limiter::fixed(1);
    int ran = 0;
    task_group own(pool, api);
    task_group foreign(pool, api);
    own.spawn([&] {
        const auto spawn_both = [&] {
            CHECK(own.spawn([&] { ++ran; }));
            CHECK(foreign.spawn([&] { ++ran; }));
        };
        for (int i = 0; i < 100; ++i) spawn_both();
        task_group sharer;
        sharer.spawn(spawn_both);
        CHECK(sharer.wait());
        CHECK(ran == 0);
    });
    CHECK(own.wait());
    CHECK(foreign.wait());
    CHECK(ran == 202);
}

}  // namespace
}  // namespace tollgate::test
