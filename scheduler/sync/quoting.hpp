#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tollgate::detail {

/// The first character of some UTF-8, or its first byte if that begins none.
struct character {
    std::string_view bytes;
    std::optional<char32_t> code;
};

/// Takes it off the front of `text`, which is not empty.
[[nodiscard]] character take_character(std::string_view& text) noexcept;

/// A user's text as it may be shown on a terminal or in a log: on one line, and with whatever would
/// move the cursor or reorder the line written as an escape. It is cut after `most` characters.
[[nodiscard]] std::string printable(std::string_view text, std::size_t most = SIZE_MAX);

/// The same in quotation marks, and cut to a length that suits a message.
[[nodiscard]] std::string quoted_text(std::string_view text);

}  // namespace tollgate::detail
