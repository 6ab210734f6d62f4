#include <algorithm>
#include <iterator>
#include <numeric>
#include <ranges>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

static_assert(std::ranges::forward_range<per_thread<int>>);
static_assert(std::ranges::forward_range<const per_thread<int>>);

int sum_of(const per_thread<int>& counts) {
    return std::accumulate(counts.begin(), counts.end(), 0);
}

POOL_TEST("tasks that share a seat do not share a value", pools::growing) {
    const int count = pool.workers() + 3;
    per_thread<int> counts;
    countdown everyone(count);
    task_group group(pool, count);
    for (int i = 0; i < count; ++i) {
        group.spawn([&] {
            const int before = counts.local();
            everyone.arrive_and_wait();
            counts.local() = before + 1;
        });
    }
    group.wait();
    CHECK(sum_of(counts) == count);
}

POOL_TEST("no update is lost by loops from several callers, or by coroutines", pools::all) {
    per_thread<int> counts;
    const auto count = [&](int) { ++counts.local(); };
    const auto count_twice = [&](int) -> task<> {
        ++counts.local();
        co_await sleep_for(1us);
        ++counts.local();
    };
    on_threads(4, [&](int) {
        pool.run([&] { parallel_for(0, 10'000, count); });
        pool.run([&] { for_each(std::views::iota(0, 500), 50, count_twice); });
    });
    CHECK(sum_of(counts) == 44'000);
}

TEST_CASE("there are as many values as there have been threads at once") {
    per_thread<int> counts(100);
    for (int i = 0; i < 20; ++i) on_threads(1, [&](int) { ++counts.local(); });
    CHECK(std::ranges::distance(counts) < 20);  // a spare may retire meanwhile and free a number
    counts.clear();
    CHECK(counts.begin() == counts.end());

    countdown everyone(70);
    on_threads(70, [&](int) {
        ++counts.local();
        everyone.arrive_and_wait();
    });
    CHECK(std::ranges::count(counts, 101) == 70);
}

TEST_CASE("a value need not be movable, and a failure to make one leaves none") {
    bool should_fail = true;
    per_thread<std::atomic<int>> counts([&] {
        if (should_fail) fail();
        return std::atomic<int>(7);
    });
    CHECK_THROWS_AS(++counts.local(), planned_failure);
    CHECK(counts.begin() == counts.end());
    should_fail = false;
    CHECK(++counts.local() == 8);
    CHECK(&counts.local() == &*counts.begin());
}

}  // namespace
}  // namespace tollgate::test
