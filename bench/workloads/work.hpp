// Computation of a known cost.
#pragma once

#include <chrono>
#include <cstdint>

namespace tollgate::bench {

/// A cheap bijection that scatters neighbouring values.
constexpr std::uint64_t scramble(std::uint64_t value) {
    constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
    value = (value + 1) * golden_ratio;
    return value ^ (value >> 32U);
}

/// Scrambles `value` `steps` times. Out of line, so every contender runs the same machine code.
std::uint64_t churn(std::uint64_t value, std::int64_t steps);

/// Times `churn`. Called once, before any contender starts, so that all are given the same steps.
void calibrate_work();

/// Computes for about a given time. It counts steps and does not watch the clock, because a
/// task that has lost its CPU must not make progress.
class busy_work {
public:
    explicit busy_work(std::chrono::nanoseconds duration);

    void operator()() const {
        if (steps_ > 0) run();
    }

    /// The same on `value`. Passing each result to the next call keeps the processor from
    /// overlapping them.
    [[nodiscard]] std::uint64_t operator()(std::uint64_t value) const {
        return churn(value, steps_);
    }

private:
    void run() const;

    std::int64_t steps_;
};

}  // namespace tollgate::bench
