// The programs whose scaling is measured. docs/simulator.md describes each.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <functional>
#include <span>
#include <string_view>

#include "scaling/machine.hpp"

namespace tollgate::scaling {

struct workload {
    std::string_view name;
    std::string_view description;
    void (*run)(const trial&);
};

/// Those that run by default.
[[nodiscard]] std::span<const workload> main_workloads() noexcept;

/// Rows of tollgate-bench, and harder cases.
[[nodiscard]] std::span<const workload> further_workloads() noexcept;

/// Each shows one cost of the machine, with no scheduler.
[[nodiscard]] std::span<const workload> probes() noexcept;

/// `usual` times the trial's size, and at least 1.
[[nodiscard]] inline std::int64_t scaled(std::int64_t usual, const trial& given) noexcept {
    return std::max<std::int64_t>(1, std::llround(static_cast<double>(usual) * given.size));
}

enum class placement : bool { floating, pinned };

/// Calls `body(0)` on this thread and the rest on new ones, and measures from when all are running
/// until all have returned. Each returns how many operations it did.
void measure_threads(int count, const std::function<std::int64_t(int)>& body,
                     placement where = placement::pinned);

}  // namespace tollgate::scaling
