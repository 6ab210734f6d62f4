// Sorting, scanning and counting a large array. An operation is an item.
//
// A Pool has `run`, as for the fork-join workloads, and those that it needs of:
//   Pool::sort(items)
//   Pool::scan(items, sums)   sums[i] = items[0] + ... + items[i]
//   Pool::count(items)        their histogram
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "harness/peer.hpp"
#include "workloads/work.hpp"

namespace tollgate::bench {

using numbers = std::vector<std::uint64_t>;

namespace number_shapes {

/// Once is not enough to keep a branch predictor from learning the order.
inline std::uint64_t random(std::uint64_t position) {
    return scramble(scramble(position));
}
inline std::uint64_t sorted(std::uint64_t position) {
    return position;
}
inline std::uint64_t few_distinct(std::uint64_t position) {
    return random(position) % 16;
}

template <auto ValueAt>
numbers make(const parameters& given) {
    numbers items(static_cast<std::size_t>(given.size));
    for (std::size_t i = 0; i < items.size(); ++i) items[i] = ValueAt(i);
    return items;
}

}  // namespace number_shapes

struct histogram {
    void add(std::uint64_t item) { ++bins[item % bins.size()]; }
    void merge(const histogram& other) {
        std::ranges::transform(bins, other.bins, bins.begin(), std::plus<>());
    }

    std::array<std::uint32_t, 1024> bins{};
};

template <class Pool, auto ValueAt>
void sort_numbers(const parameters& given, const referee& harness) {
    Pool pool(given);
    const numbers original = number_shapes::make<ValueAt>(given);
    const auto digest = [](const numbers& all) {
        return std::transform_reduce(all.begin(), all.end(), std::uint64_t{0}, std::plus<>(),
                                     scramble);
    };
    const std::uint64_t expected = digest(original);
    numbers items;
    harness.serve([&](const round& /*request*/) {
        items = original;
        const stopwatch watch;
        pool.run([&] { Pool::sort(items); });
        const sample measured = watch.stop(given.size);
        check_equal("the sorted length", std::ranges::is_sorted_until(items) - items.begin(),
                    std::ssize(items));
        check_equal("the digest of the items", digest(items), expected);
        return measured;
    });
}

template <class Pool>
void scan_numbers(const parameters& given, const referee& harness) {
    Pool pool(given);
    const numbers items = number_shapes::make<number_shapes::random>(given);
    numbers sums(items.size());
    harness.serve([&](const round& request) {
        std::ranges::fill(sums, 0);
        const stopwatch watch;
        pool.run([&] {
            for (std::int64_t pass = 0; pass < request.count; ++pass) Pool::scan(items, sums);
        });
        const sample measured = watch.stop(request.count * given.size);
        std::uint64_t sum = 0;
        for (std::size_t i = 0; i < items.size(); ++i)
            check_equal("a sum", sums[i], sum += items[i]);
        return measured;
    });
}

template <class Pool>
void count_numbers(const parameters& given, const referee& harness) {
    Pool pool(given);
    const numbers items = number_shapes::make<number_shapes::random>(given);
    histogram expected;
    for (const std::uint64_t item : items) expected.add(item);
    harness.serve([&](const round& request) {
        const stopwatch watch;
        pool.run([&] {
            for (std::int64_t pass = 0; pass < request.count; ++pass) {
                check_equal("the histogram's match", Pool::count(items).bins == expected.bins,
                            true);
            }
        });
        return watch.stop(request.count * given.size);
    });
}

}  // namespace tollgate::bench
