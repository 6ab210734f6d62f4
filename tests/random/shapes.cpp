#include "random/shapes.hpp"

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <functional>
#include <future>
#include <optional>
#include <ranges>
#include <vector>

#include "support/process.hpp"

namespace tollgate::test {
namespace {

/// Those put threads to sleep on locks of their own, or cannot tell a sleeper from a busy machine.
constexpr bool can_bound_threads = !sanitized && !emulated && !portable;

class computing_program {
public:
    static constexpr int depth = 4;

    explicit computing_program(dice& roll)
        : shared_(limiter::fixed(roll.between(1, 8))),
          by_hand_(limiter::fixed(roll.between(1, 2))),
          other_pool_({.workers = roll.between(1, 2)}) {}

    /// Shares `leaves` among random children.
    void split(dice roll, int leaves, int level) {
        if (level == depth - 1 || leaves == 1) return run_leaves(roll, leaves);
        const int width = roll.one_in(3) ? std::max(leaves / 8, 2) : roll.between(2, 6);
        const int seed = roll.between(0, 1 << 30);
        const auto child = [=, this](int i) {
            const int part = (leaves / width) + (i < leaves % width ? 1 : 0);
            if (part > 0) split(dice(static_cast<std::uint64_t>(seed + i)), part, level + 1);
            return i;
        };
        const auto indices = std::views::iota(0, width);
        const int limit = roll.between(1, 4);
        switch (roll.between(0, 5)) {
            case 0:
                return parallel_for(0, width, child);
            case 1:
                return join([&] { parallel_for(0, 1, child); },
                            [&] { parallel_for(1, width, child); });
            case 2:
                return for_each(indices, limit, [&](int i) { child(i); });
            case 3:
                return transform(indices, limit, child, [](int /*i*/) {});
            default:
                std::optional<task_group> group;
                roll.one_in(2) ? group.emplace(limit) : group.emplace();
                for (const int i : indices) group->spawn([&child, i] { child(i); });
                group->wait();
        }
    }

    [[nodiscard]] std::int64_t leaves_run() const { return leaves_run_; }

private:
    void run_leaves(dice& roll, int count) {
        const auto leaf = [this] {
            for (int step = 0; step < 2000; ++step)
                std::atomic_signal_fence(std::memory_order_seq_cst);
            leaves_run_.fetch_add(1, std::memory_order_relaxed);
        };
        const auto all_leaves = [&] { parallel_for(0, count, [&](int /*i*/) { leaf(); }); };
        const int choice = roll.between(0, 3);
        if (choice == 0) return other_pool_.run(all_leaves);
        if (choice == 1) {
            const permit held = by_hand_.acquire();
            return all_leaves();
        }
        task_group group(shared_);
        for (int i = 0; i < count; ++i) group.spawn(leaf);
        group.wait();
    }

    limiter shared_;
    limiter by_hand_;
    scheduler other_pool_;
    std::atomic<std::int64_t> leaves_run_{0};
};

}  // namespace

std::int64_t run_computing_program(dice roll, int workers) {
    scheduler pool({.workers = workers, .membarrier = !roll.one_in(4)});
    set_default_scheduler(pool);
    computing_program program(roll);
    const int callers = roll.between(1, 3);
    const int leaves = roll.between(1, sanitized || emulated ? 500 : 8000);
    const int seed = roll.between(0, 1 << 30);
    on_threads(callers, [&](int caller) {
        program.split(dice(static_cast<std::uint64_t>(seed + caller)), leaves, 0);
    });
    set_default_scheduler(nullptr);

    expect(program.leaves_run() == std::int64_t{callers} * leaves, "exactly once, in any nesting");
    const int most_threads = (2 * (workers + callers) * computing_program::depth) + 32;
    expect(!can_bound_threads || pool.stats().peak_threads <= most_threads,
           "work that only computes keeps the threads near workers times depth");
    return program.leaves_run();
}

std::int64_t run_chain_program(dice roll, int workers) {
    const int spares = roll.one_in(2) ? scheduler_options().spares : roll.between(2, 16);
    scheduler pool({.workers = workers, .spares = spares});
    const auto length =
        static_cast<std::size_t>(roll.between(1, sanitized || emulated ? 150 : 700));
    const int reach = roll.between(1, 8);
    std::vector<std::promise<void>> ends(length);
    std::vector<std::shared_future<void>> ended;
    ended.reserve(length);
    for (std::promise<void>& each : ends) ended.emplace_back(each.get_future());

    std::optional<task_group> group;
    roll.one_in(2) ? group.emplace(pool, roll.between(1, 1000)) : group.emplace(pool);
    const auto spawn_all = [&] {
        for (std::size_t i = 0; i < length; ++i) {
            const auto back = static_cast<std::size_t>(roll.between(1, reach));
            group->spawn([&, i, back] {
                if (i >= back) ended[i - back].wait();
                ends[i].set_value();
            });
        }
    };
    roll.one_in(2) ? pool.run(spawn_all) : spawn_all();
    expect(group->wait(), "a chain of waits finishes");
    expect(pool.stats().peak_threads <= workers + spares + 1, "a chain keeps to the cap on spares");
    return static_cast<std::int64_t>(length);
}

}  // namespace tollgate::test
