#include "trace/numbers.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <string>

#include "units.hpp"

namespace tollgate::compare {
namespace {

/// Without its marks, if they stand between groups of three digits.
std::optional<std::string> ungrouped(std::string_view whole, char decimal_mark) {
    const std::string_view other = decimal_mark == '.' ? "," : ".";
    for (const std::string_view mark :
         std::initializer_list<std::string_view>{other, " ", "'", "\u00A0", "\u202F"}) {
        const std::size_t first = whole.find(mark);
        if (first == std::string_view::npos) continue;
        if (first == 0 || first > 3 || whole.front() == '0') return std::nullopt;
        std::string digits(whole.substr(0, first));
        for (whole.remove_prefix(first); !whole.empty(); whole.remove_prefix(mark.size() + 3)) {
            if (!whole.starts_with(mark) || whole.size() < mark.size() + 3) return std::nullopt;
            digits += whole.substr(mark.size(), 3);
        }
        return digits;
    }
    return std::string(whole);
}

std::optional<double> plain_number(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error != std::errc() || end != text.end() || !std::isfinite(value)) return std::nullopt;
    return value;
}

std::optional<long double> read_with(std::string_view text, char decimal_mark) {
    const long double sign = text.starts_with('-') ? -1 : 1;
    if (text.starts_with('-') || text.starts_with('+')) text.remove_prefix(1);
    const std::size_t point = std::min(text.find(decimal_mark), text.size());
    const std::optional<std::string> whole = ungrouped(text.substr(0, point), decimal_mark);
    if (!whole || whole->starts_with('-')) return std::nullopt;

    std::string spelled = *whole;
    if (point < text.size()) spelled.append(".").append(text.substr(point + 1));
    const std::optional<double> value = plain_number(spelled);
    if (!value) return std::nullopt;
    // A double holds a Unix time only to a quarter of a microsecond, so its parts are read apart.
    constexpr double precise_below = 1e6;
    if (*value < precise_below || spelled.find_first_of("eE") != std::string::npos) {
        return sign * *value;
    }
    const double fraction = plain_number(spelled.substr(whole->size())).value_or(0);
    return sign * (static_cast<long double>(plain_number(*whole).value_or(0)) + fraction);
}

}  // namespace

number_reader::number_reader(const trace_file& file, std::optional<char> mark)
    : file_(file), stated_(mark) {}

std::optional<long double> number_reader::read(std::string_view text) {
    if (stated_) return read_with(text, *stated_);
    const auto by_point = read_with(text, '.');
    if (file_.layout().is_log && text.find(',') == std::string_view::npos) return by_point;
    const auto by_comma = read_with(text, ',');
    if (!by_point || !by_comma || by_point == by_comma) return by_point ? by_point : by_comma;
    if (!inferred_) inferred_ = mark_for(text);
    return inferred_ == '.' ? by_point : by_comma;
}

char number_reader::mark_for(std::string_view doubtful) {
    bool has_points = false;
    bool has_commas = false;
    file_.each_row([&](const trace_row& cells) {
        for (const column::role role : {column::arrival, column::duration, column::weight}) {
            const std::string& text = cells[role];
            const bool by_point = read_with(text, '.').has_value();
            const bool by_comma = read_with(text, ',').has_value();
            has_points |= by_point && !by_comma;
            has_commas |= by_comma && !by_point;
        }
        return true;
    });
    if (has_points != has_commas) return has_points ? '.' : ',';
    // With nothing else to go on, trust only the mark that is usual with this separator.
    const char usual = file_.layout().usual_decimal_mark;
    if (!has_points && doubtful.find(usual) != std::string_view::npos) return usual;
    throw ambiguous_value(fmt::format(
        "'{}' is ambiguous: its mark may set off decimals or thousands. Say which mark is the "
        "decimal one with --decimal point or --decimal comma",
        printable(doubtful)));
}

}  // namespace tollgate::compare
