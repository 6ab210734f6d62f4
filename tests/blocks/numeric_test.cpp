// parallel_for_chunks, parallel_accumulate and parallel_scan.

#include <algorithm>
#include <any>
#include <array>
#include <limits>
#include <memory>
#include <mutex>
#include <numeric>
#include <ranges>
#include <string>
#include <utility>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

template <class Index>
std::vector<std::pair<Index, Index>> chunks_of(Index first, Index last,
                                               std::optional<std::int64_t> size = {}) {
    std::mutex lock;
    std::vector<std::pair<Index, Index>> chunks;
    const auto note = [&](Index start, Index end) {
        const std::lock_guard guard(lock);
        chunks.emplace_back(start, end);
    };
    parallel_for_chunks(first, last, note, size);
    std::ranges::sort(chunks);
    return chunks;
}

template <class Index>
void check_chunks_tile(Index first, Index last) {
    Index next = first;
    for (const auto& [start, end] : chunks_of(first, last)) {
        REQUIRE((start == next && end > start));
        next = end;
    }
    CHECK(next == last);
}

POOL_TEST("chunks cover every index once, and none is empty", pools::all) {
    pool.run([] {
        for (const int size : {0, 1, 2, 63, 64, 65, 100'003}) check_chunks_tile(-7, size - 7);
        check_chunks_tile<std::int8_t>(-128, 127);
        check_chunks_tile(UINT64_MAX - 1000, UINT64_MAX);
        check_chunks_tile(INT32_MIN, INT32_MAX);
        CHECK(chunks_of(5, 2).empty());
    });
}

TEST_CASE("chunks are few however slow they are, or have the size that was asked for") {
    scheduler pool({.workers = 2});
    CHECK(pool.run([] { return chunks_of(0, 1'000'000).size(); }) <= 100);
    CHECK(chunks_of(1, 9, 3) == std::vector<std::pair<int, int>>{{1, 4}, {4, 7}, {7, 9}});
    CHECK_THROWS_WITH_AS(chunks_of(0, 0, -7), doctest::Contains("-7"), std::invalid_argument);
    CHECK_THROWS_AS(parallel_for_chunks(-1, 5U, [](unsigned, unsigned) {}), std::invalid_argument);
}

POOL_TEST("an accumulation keeps order, and takes totals that only move", pools::all) {
    using list = std::unique_ptr<std::vector<int>>;
    for (const int size : {0, 1, 50, 20'000}) {
        const list all = pool.run([&] {
            return parallel_accumulate(
                0, size, [] { return std::make_unique<std::vector<int>>(); },
                [](list& total, int i) { total->push_back(i); },
                [](list& total, list later) {
                    total->insert(total->end(), later->begin(), later->end());
                });
        });
        CHECK(std::ranges::equal(*all, std::views::iota(0, size)));
    }
}

TEST_CASE("an accumulation makes a total only for a thread that joins in") {
    std::atomic<int> made = 0;
    const auto count = [&](int size) {
        return parallel_accumulate(
            0, size, [&] { return ++made * 0; }, [](int& total, int) { ++total; },
            [](int& total, int later) { total += later; });
    };
    scheduler alone({.workers = 1, .spares = 0});
    CHECK(alone.run([&] { return count(100'000); }) == 100'000);
    CHECK(made == 1);

    // The first item waits for the last, which another thread must therefore take.
    event last_added;
    using bins = std::array<int, 10>;
    const bins found = parallel_accumulate(
        0, 1000, bins{},
        [&](bins& total, int i) {
            if (i == 0) last_added.wait();
            if (i == 999) last_added.set();
            ++total.at(static_cast<std::size_t>(i % 10));
        },
        [](bins& total, const bins& later) {
            std::ranges::transform(total, later, total.begin(), std::plus<>());
        });
    CHECK(std::ranges::count(found, 100) == 10);
}

/// x -> scale * x + shift. Composing these is associative, and does not commute.
struct affine {
    std::uint32_t scale = 1;
    std::uint32_t shift = 0;

    static affine then(affine f, affine g) {
        return {f.scale * g.scale, (f.shift * g.scale) + g.shift};
    }
    bool operator==(const affine&) const = default;
};

POOL_TEST("a scan gives what the serial one does, also in place", pools::all) {
    for (const std::uint32_t size : {0U, 1U, 2U, 65U, 1000U, 300'001U}) {
        std::vector<affine> items(size);
        for (std::uint32_t i = 0; i < size; ++i) items[i] = {(2 * i) + 3, i};
        std::vector<affine> expected(size);
        std::inclusive_scan(items.begin(), items.end(), expected.begin(), affine::then,
                            affine{5, 7});
        pool.run([&] {
            CHECK(parallel_scan(items, items.begin(), affine{5, 7}, affine::then) == items.end());
        });
        CHECK(items == expected);
    }
}

TEST_CASE("a scan's totals have the type that combining gives") {
    std::vector<double> sums(3);
    parallel_scan(std::array{0.5, 0.25, 0.125}, sums.begin(), 0);
    CHECK(sums == std::vector{0.5, 0.75, 0.875});

    const std::vector<std::string> words(200, "ab");
    std::vector<std::string> prefixes(words.size());
    parallel_scan(words, prefixes.begin(), std::string(">"));
    CHECK(prefixes[1] == ">abab");
    CHECK(prefixes.back().size() == 401);
}

template <class Item, class Total>
concept scans_into =
    requires(std::vector<Item> items, Total* out, Total (*combine)(Total, std::any)) {
        parallel_scan(items, out, Total(), combine);
    };
static_assert(scans_into<int, long>);
// A chunk's total starts as its first item, and std::vector<int>(7) is not a list of that item.
static_assert(!scans_into<int, std::vector<int>>);

TEST_CASE("a scan does not move from items, since it may read them twice") {
    std::vector<std::string> words(100, std::string(20, 'a'));
    std::vector<std::string> prefixes(words.size());
    const auto as_rvalue = [](std::string& word) -> std::string&& { return std::move(word); };
    parallel_scan(
        words | std::views::transform(as_rvalue), prefixes.begin(), std::string(),
        [](std::string total, std::string word) { return std::move(total) + std::move(word); });
    CHECK(prefixes.back().size() == 2000);
    CHECK(std::ranges::count(words, std::string(20, 'a')) == 100);
}

POOL_TEST("an exception or a cancellation ends a numeric loop", pools::all) {
    using loop = void (*)(const std::function<void()>& step);
    const std::array<loop, 3> loops = {
        [](const std::function<void()>& step) {
            parallel_for_chunks(0, 100'000, [&](int, int) { step(); });
        },
        [](const std::function<void()>& step) {
            static_cast<void>(
                parallel_accumulate(0, 100'000, 0, [&](int&, int) { step(); }, [](int&, int) {}));
        },
        [](const std::function<void()>& step) {
            std::vector<int> items(10'000);
            parallel_scan(items, items.begin(), 0, [&](int, int) { return step(), 0; });
        }};
    for (const loop each : loops) {
        CHECK_THROWS_AS(pool.run([&] { each(fail); }), planned_failure);

        task_group group(pool);
        group.spawn([&] {
            const auto cancel = [&] {
                if (!group.cancelled()) group.cancel();
            };
            CHECK(refusal_thrown_by([&] { each(cancel); }) == refusal::cancelled);
        });
        CHECK_FALSE(group.wait());
    }
}

}  // namespace
}  // namespace tollgate::test
