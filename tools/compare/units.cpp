#include "units.hpp"

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>
#include <stdexcept>

#include "limit/spec.hpp"

namespace tollgate::compare {

using detail::time_unit;
using detail::time_units;

nanos scaled(nanos time, double factor) noexcept {
    const double most = static_cast<double>(longest_time.count());
    return nanos(std::llround(std::min(static_cast<double>(time.count()) * factor, most)));
}

nanos parse_time(std::string_view text) {
    text = trimmed(text);
    double count = 1;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    const auto* unit =
        std::ranges::find(time_units, lower_case(trimmed({end, text.end()})), &time_unit::name);
    if (unit == time_units.end()) {
        throw std::invalid_argument(fmt::format(
            "'{}' is not a time such as 20ms; the units are ns, us, ms, s, min, h and d", text));
    }
    const bool is_positive = error != std::errc::result_out_of_range && count > 0;
    const nanos time = is_positive ? scaled(unit->length, count) : nanos(0);
    if (time == nanos(0) || time == longest_time) {
        throw std::invalid_argument(fmt::format("'{}' is not between 1ns and ten years", text));
    }
    return time;
}

double parse_rate(std::string_view text) {
    text = trimmed(text);
    double count = 0;
    const std::string_view rest =
        trimmed({std::from_chars(text.begin(), text.end(), count).ptr, text.end()});
    if (!std::isfinite(count) || count <= 0 || !(rest.empty() || rest.starts_with('/'))) {
        throw std::invalid_argument(
            fmt::format("'{}' is not a rate above zero, such as 2000/s or 30/min", text));
    }
    return rest.empty() ? count : count / in_seconds(parse_time(rest.substr(1)));
}

std::string number_text(double value, std::optional<double> margin) {
    const int decimals =
        value == 0
            ? 0
            : std::clamp(2 - static_cast<int>(std::floor(std::log10(std::abs(value)))), 0, 6);
    if (!margin) return fmt::format("{:.{}f}", value, decimals);
    return fmt::format("{0:.{2}f} ±{1:.{2}f}", value, *margin, decimals);
}

std::string measured_time_text(double milliseconds, std::optional<double> margin) {
    if (std::round(milliseconds) < 1e3) return number_text(milliseconds, margin) + " ms";
    if (margin) *margin /= 1e3;
    return number_text(milliseconds / 1e3, margin) + " s";
}

std::string time_text(nanos time) {
    if (time == nanos(0)) return "0s";
    // A unit longer than a second is used only for ten or more of it.
    const time_unit& unit = *std::ranges::find_if(time_units, [&](const time_unit& each) {
        return time >= each.length * (each.length > std::chrono::seconds(1) ? 10 : 1);
    });
    return fmt::format("{:.4g}{}", in_seconds(time) / in_seconds(unit.length), unit.name);
}

std::string_view trimmed(std::string_view text) noexcept {
    constexpr std::string_view no_break_space = "\xC2\xA0";
    const auto is_blank = [](char each) { return each == ' ' || each == '\t'; };
    for (std::size_t before = 0; before != text.size() && !text.empty();) {
        before = text.size();
        while (!text.empty() && is_blank(text.front())) text.remove_prefix(1);
        while (!text.empty() && is_blank(text.back())) text.remove_suffix(1);
        if (text.starts_with(no_break_space)) text.remove_prefix(no_break_space.size());
        if (text.ends_with(no_break_space)) text.remove_suffix(no_break_space.size());
    }
    return text;
}

std::string lower_case(std::string_view text) {
    std::string lower(text);
    for (char& each : lower)
        each = static_cast<char>(std::tolower(static_cast<unsigned char>(each)));
    return lower;
}

bool equal_but_for_case(std::string_view one, std::string_view other) noexcept {
    const auto lower = [](unsigned char each) { return std::tolower(each); };
    return std::ranges::equal(one, other, {}, lower, lower);
}

std::string printable(std::string_view text, std::size_t longest) {
    using nlohmann::json;
    const json cut = std::string(text.substr(0, longest)) + (text.size() > longest ? "..." : "");
    // Writing it as JSON replaces the bytes that are not UTF-8.
    auto shown =
        json::parse(cut.dump(-1, ' ', false, json::error_handler_t::replace)).get<std::string>();
    std::ranges::replace_if(shown, [](unsigned char each) { return std::iscntrl(each); }, ' ');
    return shown;
}

}  // namespace tollgate::compare
