// Shapes of program in which a careless step would walk every holder, waiter, sibling or ancestor.
#include <atomic>
#include <chrono>
#include <cstdint>
#include <latch>
#include <optional>
#include <stdexcept>
#include <string>
#include <tollgate/tollgate.hpp>
#include <vector>

#include "harness/peer.hpp"

namespace tollgate::bench {
namespace {

/// Runs `Shape` at the round's count and at ten times that, after a run that warms the pool.
template <void (*Shape)(std::int64_t)>
void at_two_sizes(const parameters& /*given*/, const referee& harness) {
    harness.serve([](const round& request) {
        const auto timed = [](std::int64_t size) {
            const stopwatch watch;
            Shape(size);
            return watch.stop(size);
        };
        Shape(request.count);
        const sample small = timed(request.count);
        sample large = timed(10 * request.count);
        large[metric::time_growth] = large[metric::elapsed] / small[metric::elapsed];
        return large;
    });
}

task<> short_nap() {
    co_await sleep_for(std::chrono::milliseconds(1));
}

task<> wait_for_nappers(const limiter& gate, std::atomic<std::int64_t>& finished) {
    co_await short_nap();
    task_group children(gate);
    for (int i = 0; i < 4; ++i) co_await children.async_spawn([] { return short_nap(); });
    if (co_await children.async_wait()) ++finished;
}

void many_lenders(std::int64_t size) {
    const limiter gate = limiter::fixed(size);
    std::atomic<std::int64_t> finished = 0;
    task_group parents(gate);
    for (std::int64_t i = 0; i < 2 * size; ++i) {
        parents.spawn([&] { return wait_for_nappers(gate, finished); });
    }
    parents.wait();
    check_equal("the number of parents that finished", finished.load(), 2 * size);
}

void futures_out_of_order(std::int64_t size) {
    default_scheduler().run([size] {
        task_group group;
        std::vector<future<std::int64_t>> first;
        std::vector<future<std::int64_t>> second;
        for (auto* each : {&first, &second}) {
            for (std::int64_t i = 0; i < size; ++i) each->push_back(group.async([i] { return i; }));
        }
        std::int64_t sum = 0;
        for (std::size_t i = 0; i < first.size(); ++i) sum += first[i].get() + second[i].get();
        check_equal("the sum", sum, size * (size - 1));
    });
}

task<> sleep_until_cancelled(std::latch& asleep) {
    asleep.count_down();
    co_await sleep_until({});
}

task<> throw_when_cancelled(std::latch& asleep) {
    const task_group own;
    try {
        co_await sleep_until_cancelled(asleep);
    } catch (const admission_error&) {
        throw std::runtime_error("interrupted");
    }
}

void errors_of_siblings(std::int64_t size) {
    std::latch asleep(size);
    task_group group;
    for (std::int64_t i = 0; i < size; ++i)
        group.spawn([&] { return throw_when_cancelled(asleep); });
    asleep.wait();
    group.cancel();
    int thrown = 0;
    try {
        group.wait();
    } catch (const std::runtime_error&) {
        ++thrown;
    }
    check_equal("the number of errors that wait() threw", thrown, 1);
}

void full_queue(std::int64_t size) {
    const limiter gate = limiter::parse("fifo:1,queue=" + std::to_string(size));
    permit held = gate.acquire();
    std::atomic<std::int64_t> shed = 0;
    task_group group(gate, {.backlog = 4 * size});
    for (std::int64_t i = 0; i < 2 * size; ++i)
        group.spawn({.priority = 1}, [] {}, [&] { ++shed; });
    held.release();
    group.wait();
    check_equal("the number of tasks shed", shed.load(), size);
}

/// With `asleep`, the groups have no limits and the innermost task sleeps until it is cancelled.
task<> chain_of_groups(std::int64_t depth, std::latch* asleep) {
    if (depth == 0) {
        if (asleep != nullptr) co_await sleep_until_cancelled(*asleep);
        co_return;
    }
    std::optional<task_group> storage;
    task_group& group = asleep != nullptr ? storage.emplace() : storage.emplace(4);
    co_await group.async_spawn([=] { return chain_of_groups(depth - 1, asleep); });
    co_await group.async_wait();
}

void limited_chain(std::int64_t size) {
    sync_wait(chain_of_groups(size, nullptr));
}

void cancelled_chain(std::int64_t size) {
    std::latch asleep(1);
    task_group group;
    group.spawn([&] { return chain_of_groups(size, &asleep); });
    asleep.wait();
    group.cancel();
    check_equal("what wait() said", group.wait(), false);
}

const enrolment growth_enrolled(
    subject, TOLLGATE_BENCH_VERSION,
    {
        {workload::growing_lenders, "task_group", at_two_sizes<many_lenders>},
        {workload::growing_futures, "task_group", at_two_sizes<futures_out_of_order>},
        {workload::growing_errors, "task_group", at_two_sizes<errors_of_siblings>},
        {workload::growing_full_queue, "task_group", at_two_sizes<full_queue>},
        {workload::growing_limited_chain, "task_group", at_two_sizes<limited_chain>},
        {workload::growing_cancelled_chain, "task_group", at_two_sizes<cancelled_chain>},
    });

}  // namespace
}  // namespace tollgate::bench
