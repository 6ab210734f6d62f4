// parallel_sort.

#include <algorithm>
#include <bit>
#include <deque>
#include <limits>
#include <memory>
#include <numeric>
#include <random>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

using shape = int (*)(int position, int size);

int scattered(int position, int /*size*/) {
    return static_cast<int>((static_cast<std::uint32_t>(position) * 2'654'435'761U) >> 8);
}

const std::array<shape, 8> shapes = {
    scattered,
    [](int i, int) { return i; },
    [](int i, int) { return -i; },
    [](int, int) { return 7; },
    [](int i, int size) { return scattered(i, size) % 4; },
    [](int i, int size) { return std::min(i, size - i); },
    [](int i, int) { return i % 100; },
    [](int i, int size) { return i == size / 2 ? i - 2 : i; },
};

std::vector<int> shaped(shape value_at, int size) {
    std::vector<int> values;
    values.reserve(static_cast<std::size_t>(size));
    for (int i = 0; i < size; ++i) values.push_back(value_at(i, size));
    return values;
}

/// Whether `values` holds each number below its size once.
bool has_each_once(const std::vector<int>& values) {
    std::vector<bool> seen(values.size());
    for (const int each : values) seen.at(static_cast<std::size_t>(each)) = true;
    return std::ranges::count(seen, false) == 0;
}

std::vector<int> shuffled(int size) {
    std::vector<int> values = shaped(shapes[1], size);
    std::ranges::shuffle(values, std::minstd_rand(1));
    return values;
}

TEST_CASE("a sort agrees with the standard one, and takes O(n log n) comparisons") {
    for (const int size : {0, 1, 2, 3, 16, 17, 18, 64, 65, 511, 512, 5000}) {
        for (const shape each : shapes) {
            std::vector<int> values = shaped(each, size);
            std::vector<int> expected = values;
            std::ranges::sort(expected);
            std::atomic<int> comparisons = 0;
            parallel_sort(values, [&](int a, int b) { return ++comparisons, a < b; });
            CHECK(values == expected);
            CHECK(comparisons <= 2 * size * static_cast<int>(std::bit_width(values.size()) + 1));
        }
    }
}

TEST_CASE("a range that is long enough to be partitioned in parallel is sorted too") {
    constexpr int size = 70'000;
    scheduler pool({.workers = 8});
    std::vector<int> values = shuffled(size);
    pool.run([&] { parallel_sort(values); });
    const std::vector<int> sorted = shaped(shapes[1], size);
    CHECK(values == sorted);

    // The check for a sorted range cuts it near the middle, and must miss no pair there.
    for (const std::size_t place : {(sorted.size() / 2) - 1, sorted.size() / 2}) {
        for (std::size_t i = 0; i < values.size(); ++i) values[i] = i < place ? 1 : 0;
        values.back() = 1;
        values.front() = 0;
        pool.run([&] { parallel_sort(values); });
        CHECK(std::ranges::is_sorted(values));
        CHECK(std::cmp_equal(std::ranges::count(values, 1), place));
    }

    std::ranges::reverse_copy(sorted, values.begin());
    pool.run([&] { parallel_sort(values); });
    CHECK(values == sorted);
}

POOL_TEST("a sort takes elements that only move, iterators and a projection", pools::all) {
    std::deque<std::unique_ptr<int>> boxes;
    for (const int each : shuffled(2000)) boxes.push_back(std::make_unique<int>(each));
    const auto content = [](const std::unique_ptr<int>& box) { return *box; };
    pool.run([&] { parallel_sort(boxes.begin(), boxes.end(), std::greater<>(), content); });
    int expected = 2000;
    CHECK(std::ranges::all_of(boxes, [&](int each) { return each == --expected; }, content));
}

/// McIlroy's adversary ("A Killer Adversary for Quicksort") settles each value as late as it can,
/// so that whatever is chosen as a pivot turns out to be among the least.
TEST_CASE("an adversary cannot make a sort quadratic") {
    constexpr int size = 4000;
    constexpr int unsettled = size;
    std::vector<int> values(size, unsettled);
    values[0] = 1;  // or it would find the range sorted, one way or the other
    values[1] = 0;
    values[2] = 2;
    int settled = 3;
    int candidate = 0;
    int comparisons = 0;
    const auto value = [&](int item) -> int& { return values[static_cast<std::size_t>(item)]; };
    const auto less = [&](int a, int b) {
        ++comparisons;
        if (value(a) == unsettled && value(b) == unsettled)
            value(a == candidate ? a : b) = settled++;
        if (value(a) == unsettled) candidate = a;
        if (value(b) == unsettled) candidate = b;
        return value(a) < value(b);
    };
    std::vector<int> items = shaped(shapes[1], size);
    scheduler alone({.workers = 1, .spares = 0});
    alone.run([&] { parallel_sort(items, less); });
    CHECK(std::ranges::is_sorted(items, {}, value));
    CHECK(has_each_once(items));
    CHECK(comparisons < 5 * size * 12);
}

TEST_CASE("a comparison that makes no sense loses no element") {
    std::atomic<int> calls = 0;
    const std::array<std::function<bool(int, int)>, 3> comparisons = {
        [](int, int) { return true; }, [](int a, int b) { return a % 3 <= b % 3; },
        [&](int, int) { return scattered(++calls, 0) % 2 == 0; }};
    for (const auto& less : comparisons) {
        std::vector<int> values = shuffled(2000);
        parallel_sort(values, less);
        CHECK(has_each_once(values));
    }
}

POOL_TEST("a comparison that throws loses no element", pools::all) {
    constexpr int size = 1500;
    for (const int fatal_call : {1, 20, 1000, 4000, 12'000}) {
        std::vector<int> values = shuffled(size);
        std::vector<std::unique_ptr<int>> boxes;
        boxes.reserve(size);
        for (const int each : values) boxes.push_back(std::make_unique<int>(each));
        std::atomic<int> calls = 0;
        const auto less = [&](int a, int b) {
            if (++calls == fatal_call) fail();
            return a < b;
        };
        CHECK_THROWS_AS(pool.run([&] { parallel_sort(values, less); }), planned_failure);
        CHECK(has_each_once(values));

        calls = 0;
        const auto content = [](const std::unique_ptr<int>& box) { return *box; };
        CHECK_THROWS_AS(pool.run([&] { parallel_sort(boxes, less, content); }), planned_failure);
        REQUIRE(std::count(boxes.begin(), boxes.end(), nullptr) == 0);
        std::ranges::transform(boxes, values.begin(), content);
        CHECK(has_each_once(values));
    }
}

POOL_TEST("cancellation ends a sort, and loses no element", pools::all) {
    std::vector<int> values = shuffled(5000);
    std::atomic<int> calls = 0;
    task_group group(pool);
    const auto less = [&](int a, int b) {
        if (++calls == 100) group.cancel();
        return a < b;
    };
    group.spawn([&] {
        CHECK(refusal_thrown_by([&] { parallel_sort(values, less); }) == refusal::cancelled);
    });
    CHECK_FALSE(group.wait());
    CHECK(calls < 10'000);
    CHECK(has_each_once(values));
}

}  // namespace
}  // namespace tollgate::test
