#pragma once

#include <functional>

#include "support/test.hpp"

namespace tollgate::test {

/// Runs `body` in `count` tasks that are all in flight at once, and so on `count` threads.
inline void on_pool_threads(scheduler& pool, int count, const std::function<void()>& body) {
    countdown everyone(count + 1);
    task_group group(pool, count);
    for (int i = 0; i < count; ++i) {
        group.spawn([&] {
            body();
            everyone.arrive_and_wait();
        });
    }
    everyone.arrive_and_wait();
    CHECK(group.wait());
}

/// On each of the pool's workers and on two spares.
inline void on_pool_threads(scheduler& pool, const std::function<void()>& body) {
    on_pool_threads(pool, pool.workers() + 2, body);
}

}  // namespace tollgate::test
