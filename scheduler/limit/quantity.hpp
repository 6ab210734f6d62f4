#pragma once

// The numbers in a spec, which is in lower case by the time that they are read.

#include <optional>
#include <string_view>

namespace tollgate::detail {

/// Reads a number with no sign, such as `2`, `.5` or `1e-3`, and removes it from the front of
/// `text`. If there is none, `text` stays as it is. The locale makes no difference.
[[nodiscard]] std::optional<double> take_number(std::string_view& text);

/// A number, and perhaps a unit of bytes after it.
struct quantity {
    double value;
    bool is_in_bytes;  ///< It had a unit, and `value` has been multiplied by it.
};

/// Nothing unless all of `text` is one, such as `100`, `2gib` or `1.5 mb`.
[[nodiscard]] std::optional<quantity> read_quantity(std::string_view text);

/// For a message.
inline constexpr std::string_view byte_unit_names = "B, kB, MB, GB, TB, KiB, MiB, GiB, TiB";

}  // namespace tollgate::detail
