// Times and rates, as a user writes and reads them.
#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

namespace tollgate::compare {

/// A length of time, or a moment counted from the start of a run.
using nanos = std::chrono::nanoseconds;
inline constexpr nanos never = nanos::max();

/// No input may be longer, which keeps sums of a few of them far from overflow.
inline constexpr nanos longest_time = std::chrono::years(10);

[[nodiscard]] constexpr double in_seconds(nanos time) noexcept {
    return std::chrono::duration<double>(time).count();
}

/// Stops at longest_time.
[[nodiscard]] nanos scaled(nanos time, double factor) noexcept;

/// `20ms`, `1.5 s`, or a unit alone for one of it. Throws std::invalid_argument unless it is
/// above zero.
[[nodiscard]] nanos parse_time(std::string_view text);

/// `2000/s` or `5/100ms`, as a number per second. Throws likewise.
[[nodiscard]] double parse_rate(std::string_view text);

/// About three significant digits, and no exponent.
[[nodiscard]] std::string number_text(double value, std::optional<double> margin = std::nullopt);
[[nodiscard]] std::string time_text(nanos time);

/// A measured time, as `16.1 ms` or, from a second up, `282 s`. A margin shares its unit and its
/// decimals, as in `20.4 ±0.6 s`.
[[nodiscard]] std::string measured_time_text(double milliseconds,
                                             std::optional<double> margin = std::nullopt);

[[nodiscard]] std::string_view trimmed(std::string_view text) noexcept;
[[nodiscard]] std::string lower_case(std::string_view text);
[[nodiscard]] bool equal_but_for_case(std::string_view one, std::string_view other) noexcept;

/// For a terminal: it is valid UTF-8, control characters become spaces, and a text of over
/// `longest` bytes is cut short.
[[nodiscard]] std::string printable(std::string_view text, std::size_t longest = 120);

}  // namespace tollgate::compare
