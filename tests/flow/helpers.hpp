#pragma once

#include <cstdint>
#include <functional>
#include <numeric>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {

/// Runs `body` with a limit of each kind that takes its own path: a number, a limiter that only
/// counts, and one with a strategy. Then checks that every permit is back.
inline void with_each_limit(std::int64_t limit,
                            const std::function<void(const detail::flow_limit&)>& body) {
    body(limit);
    for (const limiter& gate : {limiter::fixed(limit), limiter::lifo(limit)}) {
        body(gate);
        CHECK(all_permits_are_back(gate));
    }
}

inline std::vector<int> numbers_below(int count) {
    std::vector<int> numbers(static_cast<std::size_t>(count));
    std::iota(numbers.begin(), numbers.end(), 0);
    return numbers;
}

/// Runs a coroutine function as a task of `pool`, and waits for it.
template <class F>
void run_as_coroutine(scheduler& pool, F f) {
    task_group group(pool);
    group.spawn(f);
    CHECK(group.wait());
}

}  // namespace tollgate::test
