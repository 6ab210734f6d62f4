#include "sync/quoting.hpp"

#include <array>
#include <bit>
#include <cstdio>
#include <tuple>

namespace tollgate::detail {
namespace {

/// The controls, the line separators, and the marks that change the direction of what follows.
bool disturbs_a_line(char32_t code) noexcept {
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || code == 0x61c || code == 0x200e ||
           code == 0x200f || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

}  // namespace

character take_character(std::string_view& text) noexcept {
    const auto take = [&](std::size_t size, std::optional<char32_t> code) {
        const character first{text.substr(0, size), code};
        text.remove_prefix(size);
        return first;
    };
    const auto lead = static_cast<unsigned char>(text.front());
    const auto size = static_cast<std::size_t>(std::countl_one(lead));
    if (size == 0) return take(1, lead);
    if (size == 1 || size > 4 || size > text.size()) return take(1, std::nullopt);

    char32_t code = lead & (0x7fU >> size);
    for (const char each : text.substr(1, size - 1)) {
        const auto byte = static_cast<unsigned char>(each);
        if (std::countl_one(byte) != 1) return take(1, std::nullopt);
        code = (code << 6) | (byte & 0x3fU);
    }
    constexpr std::array<char32_t, 3> least_for_size{0x80, 0x800, 0x10000};
    const bool is_surrogate = code >= 0xd800 && code < 0xe000;
    if (code < least_for_size[size - 2] || code > 0x10ffff || is_surrogate) {
        return take(1, std::nullopt);
    }
    return take(size, code);
}

std::string printable(std::string_view text, std::size_t most) {
    std::string shown;
    for (; !text.empty() && most > 0; --most) {
        const auto [bytes, code] = take_character(text);
        if (code && !disturbs_a_line(*code)) {
            shown.append(*code == '"' || *code == '\\' ? "\\" : "").append(bytes);
            continue;
        }
        const unsigned value = code.value_or(static_cast<unsigned char>(bytes.front()));
        std::array<char, 16> escape{};
        std::ignore = std::snprintf(escape.data(), escape.size(),
                                    bytes.size() == 1 ? "\\x%02x" : "\\u%04x", value);
        shown.append(value == '\n' ? "\\n" : escape.data());
    }
    return text.empty() ? shown : shown + "...";
}

std::string quoted_text(std::string_view text) {
    constexpr std::size_t longest = 128;
    return '"' + printable(text, longest) + '"';
}

}  // namespace tollgate::detail
