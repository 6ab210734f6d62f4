#pragma once

#include <array>
#include <chrono>
#include <string_view>
#include <vector>

#include "limit/chain.hpp"

namespace tollgate::detail {

struct time_unit {
    std::string_view name;
    std::chrono::nanoseconds length;
};

/// Longest first.
inline constexpr std::array<time_unit, 7> time_units{{
    {"d", std::chrono::days(1)},
    {"h", std::chrono::hours(1)},
    {"min", std::chrono::minutes(1)},
    {"s", std::chrono::seconds(1)},
    {"ms", std::chrono::milliseconds(1)},
    {"us", std::chrono::microseconds(1)},
    {"ns", std::chrono::nanoseconds(1)},
}};

/// The links of a spec such as `fixed:20+rate:100/s,burst=10`, fit to make a chain of. Throws
/// std::invalid_argument, quoting the bad part and saying what is allowed there.
[[nodiscard]] TOLLGATE_API std::vector<chain_link> parse_spec(std::string_view spec);

/// Whether a key_limit's `link` means the link with this name, or one of the rules that a shared
/// link's name lists. It is empty, a kind, or a link as a spec has it. Throws as parse_spec() does.
[[nodiscard]] TOLLGATE_API bool is_meant(std::string_view name, std::string_view link);

}  // namespace tollgate::detail
