#include "limit/quantity.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <limits>
#include <string>

namespace tollgate::detail {
namespace {

struct byte_unit {
    std::string_view name;
    int power_of_ten;
    double factor;
};

constexpr std::array<byte_unit, 9> byte_units{{
    {"b", 0, 1},
    {"kb", 3, 1},
    {"mb", 6, 1},
    {"gb", 9, 1},
    {"tb", 12, 1},
    {"kib", 0, 0x1p10},
    {"mib", 0, 0x1p20},
    {"gib", 0, 0x1p30},
    {"tib", 0, 0x1p40},
}};

std::string_view take_digits(std::string_view& text) noexcept {
    const std::string_view digits = text.substr(0, text.find_first_not_of("0123456789"));
    text.remove_prefix(digits.size());
    return digits;
}

/// Gives strtod() the digits with no point, which is all that a locale could read differently.
/// Scaling there rounds once, so that 1.1 GB is exactly 1,100,000,000.
std::optional<double> take_scaled(std::string_view& text, int power_of_ten) {
    std::string_view rest = text;
    if (rest.starts_with("inf")) {  // for the caller to refuse as too large
        text.remove_prefix(3);
        return std::numeric_limits<double>::infinity();
    }
    std::string digits(take_digits(rest));
    std::int64_t exponent = power_of_ten;
    if (rest.starts_with('.')) {
        rest.remove_prefix(1);
        const std::string_view fraction = take_digits(rest);
        digits += fraction;
        exponent -= std::ssize(fraction);
    }
    if (digits.empty()) return std::nullopt;
    if (rest.starts_with('e')) {
        int given = 0;
        const auto [end, error] =
            std::from_chars(rest.data() + 1, rest.data() + rest.size(), given);
        if (error == std::errc()) rest.remove_prefix(static_cast<std::size_t>(end - rest.data()));
        exponent += given;
    }
    text = rest;
    return std::strtod(digits.append("e").append(std::to_string(exponent)).c_str(), nullptr);
}

}  // namespace

std::optional<double> take_number(std::string_view& text) {
    return take_scaled(text, 0);
}

std::optional<quantity> read_quantity(std::string_view text) {
    std::string_view name = text;
    const std::optional<double> plain = take_number(name);
    if (!plain) return std::nullopt;
    if (name.empty()) return quantity{*plain, false};
    name.remove_prefix(std::min(name.find_first_not_of(" \t"), name.size()));
    const auto unit = std::ranges::find(byte_units, name, &byte_unit::name);
    if (unit == byte_units.end()) return std::nullopt;
    return quantity{*take_scaled(text, unit->power_of_ten) * unit->factor, true};
}

}  // namespace tollgate::detail
