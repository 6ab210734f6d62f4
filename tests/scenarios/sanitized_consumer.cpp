// A program built with ThreadSanitizer and -Werror passes plain data along every path that Tollgate
// orders. It must draw no report, whether or not the library itself was built with the sanitizer.
// Given any argument it commits a real race instead, which must still be reported.

#include <atomic>
#include <cstdint>
#include <cstdlib>
#include <numeric>
#include <thread>
#include <tollgate/tollgate.hpp>
#include <vector>

namespace {

// Enough for a producer to start caching permits, and for task memory to be recycled.
constexpr int many = 20'000;

bool through_groups(tollgate::scheduler& pool) {
    std::vector<int> cells(many, 1);
    tollgate::task_group unlimited(pool);
    tollgate::task_group wide(pool, 64);
    for (tollgate::task_group* group : {&unlimited, &wide}) {
        for (int& cell : cells) group->spawn([&cell, step = std::vector{1}] { cell += step[0]; });
        group->wait();
        for (int& cell : cells) group->spawn([&cell] { ++cell; });
        group->wait();
    }
    int total = 0;
    tollgate::task_group serial(pool, 1, {.backlog = 4});
    for (int i = 0; i < 1000; ++i) serial.spawn([&] { ++total; });
    serial.wait();
    const int seen = serial.async([&] { return total++; }).get();
    return seen == 1000 && total == 1001 && std::reduce(cells.begin(), cells.end()) == 5 * many;
}

bool through_loans(tollgate::scheduler& pool) {
    const tollgate::limiter api = tollgate::limiter::fixed(1);
    int total = 0;
    tollgate::task_group parents(pool, api);
    for (int i = 0; i < 100; ++i) {
        parents.spawn([&] {
            tollgate::task_group children(api);
            children.spawn([&] { ++total; });
            ++total;
        });
    }
    parents.wait();
    return total == 200;
}

bool through_loops() {
    std::vector<int> cells(many);
    tollgate::parallel_for(std::size_t{0}, cells.size(), [&](std::size_t i) { cells[i] = 1; });
    tollgate::for_each(cells, 8, [](int& cell) { ++cell; });
    int total = 0;
    const auto same = [](int cell) { return cell; };
    tollgate::transform(tollgate::transform(cells, 8, same), 8, same, [&](int n) { total += n; });
    const auto cell = [&](std::size_t i) { return cells[i]; };
    return total == 2 * many &&
           tollgate::parallel_reduce(std::size_t{0}, cells.size(), 0, cell, std::plus()) == total;
}

bool through_permits() {
    tollgate::semaphore s(1);
    const tollgate::limiter api = tollgate::limiter::fixed(1);
    int under_semaphore = 0;
    int under_permit = 0;
    const auto by_semaphore = [&] {
        for (int i = 0; i < many; ++i) {
            s.acquire();
            ++under_semaphore;
            s.release();
        }
    };
    const auto by_permit = [&] {
        for (int i = 0; i < many; ++i) {
            const tollgate::permit held = api.acquire();
            ++under_permit;
        }
    };
    {
        const std::jthread first(by_semaphore);
        const std::jthread second(by_semaphore);
        const std::jthread third(by_permit);
        by_permit();
    }
    return under_semaphore == 2 * many && under_permit == 2 * many;
}

int race() {
    tollgate::scheduler pool({.workers = 2});
    tollgate::task_group group(pool, 2);
    // A word of its own: the sanitizer remembers only four accesses to each eight bytes.
    std::int64_t contested = 0;
    std::atomic<int> step = 0;  // Relaxed: it sequences the tasks without ordering their writes.
    const auto await_step = [&](int wanted) {
        while (step.load(std::memory_order_relaxed) < wanted) std::this_thread::yield();
    };
    for (int turn = 0; turn < 2; ++turn) {
        group.spawn([&, turn] {
            step.fetch_add(1, std::memory_order_relaxed);
            await_step(2 + turn);
            ++contested;
            step.fetch_add(1, std::memory_order_relaxed);
            await_step(4);
        });
    }
    group.wait();
    return static_cast<int>(contested);
}

}  // namespace

int main(int argc, char** /*argv*/) {
    if (argc > 1) return race();
    bool right = through_permits();
    for (const int workers : {1, 2, 8}) {
        tollgate::scheduler pool({.workers = workers});
        right = right && through_groups(pool) && through_loans(pool) && pool.run(through_loops);
    }
    return right ? EXIT_SUCCESS : EXIT_FAILURE;
}
