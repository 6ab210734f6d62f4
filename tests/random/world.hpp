#pragma once

// What the tasks of one random program share, and the checks on it.

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <tollgate/tollgate.hpp>

#include "support/sync.hpp"

namespace tollgate::test {

/// Aborts, naming `promise`, unless it `holds`.
void expect(bool holds, const char* promise);

/// SplitMix64. Unlike the standard distributions, it gives the same numbers everywhere.
class dice {
public:
    explicit dice(std::uint64_t seed) : state_(seed) {}

    int between(int low, int high) {
        return low + static_cast<int>(next() % static_cast<std::uint64_t>(high - low + 1));
    }
    bool one_in(int odds) { return between(1, odds) == 1; }
    /// Dice for a child, so that its choices do not depend on when it runs.
    dice split() { return dice(next()); }

private:
    std::uint64_t next();

    std::uint64_t state_;
};

/// A limiter, and an independent measure of what runs under it.
struct metered_gate {
    metered_gate(int lowest_limit, int highest_limit);

    /// Checks the limit, and that every permit has come back.
    void check_at_rest();

    int lowest;   ///< No task is heavier than this, so a resize never makes one too heavy.
    int highest;  ///< Equal to `lowest` for a gate that is never resized.
    limiter api;
    gauge inside;
};

/// The permit that a task was granted, which its ungated descendants share.
class grant {
public:
    grant(metered_gate& gate, int weight) : gate_(gate), weight_(weight) {}

    /// Counts the permit as in use for a moment, once however many of its sharers are working.
    void work();

    [[nodiscard]] const metered_gate& gate() const { return gate_; }
    [[nodiscard]] int weight() const { return weight_; }

private:
    metered_gate& gate_;
    int weight_;
    std::atomic<bool> counted_{false};
};

struct world {
    explicit world(dice& roll);

    /// A task spawns only on its own gate or a later one. Like a lock order, that rules out
    /// deadlocks that are the program's own fault.
    std::array<metered_gate, 3> gates;

    int longest_burst = 0;  ///< Of tiny tasks from one producer.

    /// Whoever holds a seat waits for nothing but a timer.
    static constexpr int seat_count = 2;
    semaphore seats{seat_count};
    gauge seated;

    std::atomic<std::int64_t> tasks{0};
    std::atomic<std::int64_t> tiny_tasks{0};
};

}  // namespace tollgate::test
