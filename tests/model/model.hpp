#pragma once

// What a check is written with. docs/model-checking.md explains the search and its limits.

#include <array>
#include <climits>
#include <cstdint>
#include <string_view>

#include "platform.hpp"

namespace model {

/// How an execution can go wrong.
enum class fault : std::uint8_t {
    none,
    expectation,
    race,
    use_after_free,
    leak,
    deadlock,
    livelock
};

inline constexpr int exhaustive = INT_MAX;

struct search {
    /// Every execution with at most this many departures is tried. A departure is a preemption, a
    /// stale read, an early timeout, a spurious wake-up, or a thread running out of its turn.
    int bound = exhaustive;

    /// Then this many seeded random executions, with any number of departures.
    int samples = 0;

    /// For checks of the checker, which pass only if the search finds this.
    fault finds = fault::none;
};

struct check {
    check(const char* suite, const char* name, search how, void (*body)()) noexcept;

    std::string_view suite;
    std::string_view name;
    search how;
    void (*body)();
    check* next = nullptr;
};

/// Defines a check. Its body runs once for each execution. The rest initialises a model::search.
#define MODEL_CHECK(suite, name, ...)                                                  \
    void suite##_##name();                                                             \
    model::check suite##_##name##_check(#suite, #name, {__VA_ARGS__}, suite##_##name); \
    void suite##_##name()

void expect(bool holds, place where = place::current()) noexcept;

/// A number below `count`. The search tries each.
int any(int count) noexcept;
inline bool either() noexcept {
    return any(2) == 1;
}

/// A deadline that passes only when the search makes a sleeper time out.
tollgate::deadline eventually() noexcept;

/// Returns once every other thread has ended or sleeps with no timeout.
void await_quiescence() noexcept;

/// Leaves spurious wake-ups to the samples. For checks of a layer that never calls the futex
/// itself, where waking a pool's idle threads at every step would be most of the bounded search.
void only_sample_spurious_wakes() noexcept;

/// Lets a thread read again, as a stale value, what it read before it last yielded or slept. Relacy
/// rules that out, which spares every polling loop some executions.
void stay_stale_across_yields() noexcept;

/// While one exists the search takes no departures, so set-up and tear-down cost it nothing.
class unexplored {
public:
    unexplored() noexcept;
    unexplored(const unexplored&) = delete;
    unexplored& operator=(const unexplored&) = delete;
    ~unexplored();
};

/// Starts a thread, and gives its number.
int spawn(void (*body)(const void*), const void* argument) noexcept;
void join(int thread) noexcept;
int this_thread() noexcept;
bool is_asleep(int thread) noexcept;

/// Makes the system refuse the pool's threads. As every atomic is, it is reset for each execution.
inline constinit tollgate::platform::atomic<bool> refuses_threads;

/// Called by each thread as it ends. system.cpp defines it.
void run_exit_hooks() noexcept;

/// Starts a thread for `body`, which must outlive it.
template <class F>
int spawn(const F& body) noexcept {
    return spawn([](const void* erased) { (*static_cast<const F*>(erased))(); }, &body);
}

/// Runs each function on a thread of its own, and waits for them all.
template <class... F>
void concurrently(const F&... bodies) {
    std::array<int, sizeof...(F)> threads{};
    threads = {spawn(bodies)...};
    for (const int each : threads) join(each);
}

/// Runs `own` on the calling thread and `other` on a new one, either of them first. Beside a pool
/// this has far fewer executions than concurrently(), where each new thread multiplies them.
template <class F, class G>
void race(const F& own, const G& other) {
    const int thread = spawn(other);
    if (either()) tollgate::platform::yield();
    own();
    join(thread);
}

/// A count that the checker does not see: it neither races nor orders anything.
class ghost {
public:
    [[gnu::no_sanitize_thread, gnu::noinline]] std::int64_t add(std::int64_t delta) noexcept {
        return value_ += delta;
    }
    std::int64_t get() noexcept { return add(0); }

private:
    std::int64_t value_ = 0;
};

/// Blocks as the user's own code would, with no word to a pool. For one waiter.
class event {
public:
    void set() noexcept {
        is_set_.store(1, order::release);
        tollgate::platform::futex_wake(&is_set_);
    }
    void wait() noexcept {
        while (is_set_.load(order::acquire) == 0) tollgate::platform::futex_wait(is_set_, 0, {});
    }

private:
    tollgate::platform::atomic<std::uint32_t> is_set_;
};

}  // namespace model
