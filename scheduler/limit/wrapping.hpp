#pragma once

#include <cstdint>

namespace tollgate::detail {

/// How far one total is ahead of another, though either may have wrapped around.
[[nodiscard]] constexpr std::int64_t lead_of(std::uint64_t total, std::uint64_t other) noexcept {
    return static_cast<std::int64_t>(total - other);
}

}  // namespace tollgate::detail
