// An nginx log_format, read backwards: from a line to the values of its variables.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// A quoted variable ends at the first quote that is not escaped. Any other ends at the first
/// place where the format's next text follows, its value looks right, and the rest of the line
/// fits. So `$time_local` or `$request` needs no quotes, though it holds spaces.
class log_format {
public:
    /// The format's text, or its quoted parts, or the whole directive as nginx.conf has it. Throws
    /// std::invalid_argument if it has no variable.
    explicit log_format(std::string_view written);

    /// Without their `$`. Those with nothing between them cannot be parted, so they count as one.
    [[nodiscard]] const std::vector<std::string>& variables() const noexcept { return variables_; }

    [[nodiscard]] bool is_last_quoted() const noexcept { return pieces_.back().is_quoted; }

    /// If the line fits, `values` has one for each variable.
    [[nodiscard]] bool match(std::string_view line, std::vector<std::string_view>& values) const;

private:
    /// What a variable's value looks like.
    enum class shape : std::uint8_t { anything, word, number, list, numbers, stamp, request };

    struct piece {
        shape looks;
        std::string then{};  // the text up to the next variable
        bool is_quoted = false;
    };

    [[nodiscard]] static shape shape_of(std::string_view variable, bool is_quoted);
    [[nodiscard]] static bool fits(shape looks, std::string_view value, std::string_view after);
    [[nodiscard]] bool match_from(std::size_t index, std::string_view rest,
                                  std::span<std::string_view> values, int& tries_left) const;

    std::string lead_;  // the text before the first variable
    std::vector<piece> pieces_;
    std::vector<std::string> variables_;
};

/// The best of nginx's variables for `role` that is among `names`.
[[nodiscard]] std::optional<std::string> nginx_variable_for(column::role role,
                                                            std::span<const std::string> names);

/// Whether it is one of nginx's times, all of which tell when a request ended.
[[nodiscard]] bool is_nginx_stamp(std::string_view name);

/// A value as a cell. Servers write `-` for none, and nginx lists each upstream that it tried.
[[nodiscard]] std::string logged_value(column::role role, std::string_view name,
                                       std::string_view value);

}  // namespace tollgate::compare
