#include "trace/log_format.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <stdexcept>

namespace tollgate::compare {
namespace {

// The most precise first.
constexpr std::array<std::string_view, 3> nginx_stamps{"msec", "time_iso8601", "time_local"};
constexpr std::array<std::string_view, 2> nginx_durations{"request_time", "upstream_response_time"};

/// The ends that are tried for a line's variables, beyond one each. It is ample for the spaces in a
/// user agent, and keeps the time for a line that does not fit in proportion to its length.
constexpr int spare_tries = 500;

bool is_digit(char each) {
    return each >= '0' && each <= '9';
}

bool is_upstream_time(std::string_view name) {
    return name.starts_with("upstream_") && name.ends_with("_time");
}

/// Where the first `quote` is that no backslash escapes.
std::size_t closing_quote(std::string_view text, char quote) {
    for (std::size_t at = 0; at < text.size(); at += text[at] == '\\' ? 2U : 1U) {
        if (text[at] == quote) return at;
    }
    return std::string_view::npos;
}

std::string unescaped(std::string_view text) {
    std::string plain;
    for (std::size_t at = 0; at < text.size(); ++at) {
        const bool is_escape = text[at] == '\\' && at + 1 < text.size() &&
                               std::string_view("t\"'\\").find(text[at + 1]) != std::string::npos;
        if (is_escape) ++at;
        plain += is_escape && text[at] == 't' ? '\t' : text[at];
    }
    return plain;
}

/// nginx joins the quoted parts of a directive. Its name and `escape=` are not quoted.
std::string format_text(std::string_view written) {
    written.remove_prefix(std::min(written.find_first_not_of(" \t\r\n"), written.size()));
    if (!written.starts_with("log_format") && !written.starts_with('\'')) return unescaped(written);
    std::string joined;
    for (std::size_t at = 0; (at = written.find_first_of("'\"#")) != std::string_view::npos;) {
        const char mark = written[at];
        written.remove_prefix(at + 1);
        const std::size_t end = mark == '#' ? written.find('\n') : closing_quote(written, mark);
        if (mark != '#') joined += unescaped(written.substr(0, end));
        if (end == std::string_view::npos) break;
        written.remove_prefix(end + 1);
    }
    return joined;
}

/// Removes `$name` or `${name}` from the front of `text`, and returns the name, if one is there.
std::string take_variable(std::string_view& text) {
    if (!text.starts_with('$')) return "";
    const bool has_braces = text.starts_with("${");
    const std::string_view rest = text.substr(has_braces ? 2 : 1);
    const std::string_view name(rest.begin(), std::ranges::find_if(rest, [](unsigned char each) {
                                    return std::isalnum(each) == 0 && each != '_';
                                }));
    if (name.empty()) return "";
    text = rest.substr(name.size());
    if (has_braces && text.starts_with('}')) text.remove_prefix(1);
    return lower_case(name);
}

/// Of a list such as `0.250, - : 0.020`. Empty if it has no number.
std::string sum_of_times(std::string_view list) {
    std::optional<double> sum;
    for (const auto* at = list.begin();
         (at = std::find_if(at, list.end(), is_digit)) != list.end();) {
        double time = 0;
        at = std::from_chars(at, list.end(), time).ptr;
        sum = sum.value_or(0) + time;
    }
    return sum ? fmt::format("{:.6f}", *sum) : "";
}

}  // namespace

log_format::log_format(std::string_view written) {
    const std::string text = format_text(written);
    for (std::string_view rest = trimmed(text); !rest.empty();) {
        std::string& before = pieces_.empty() ? lead_ : pieces_.back().then;
        std::string name = take_variable(rest);
        if (name.empty()) {
            before += rest.front();
            rest.remove_prefix(1);
        } else if (before.empty() && !pieces_.empty()) {
            variables_.back() += '$' + name;
            pieces_.back().looks = shape::anything;
        } else {
            const bool is_quoted = before.ends_with('"') && rest.starts_with('"');
            pieces_.push_back({.looks = shape_of(name, is_quoted), .is_quoted = is_quoted});
            variables_.push_back(std::move(name));
        }
    }
    if (!pieces_.empty()) return;
    throw std::invalid_argument(
        "it has no variable such as $request_time. Put it in single quotes, so that the shell "
        "leaves it alone, and spell an Apache format with nginx's variables");
}

log_format::shape log_format::shape_of(std::string_view variable, bool is_quoted) {
    const auto is_among = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::count(names, variable) > 0;
    };
    if (is_among({"msec", "request_time", "status", "body_bytes_sent", "bytes_sent",
                  "request_length", "server_port"})) {
        return shape::number;
    }
    if (is_among({"remote_addr", "remote_ident", "host", "server_name", "request_method"})) {
        return shape::word;
    }
    if (is_upstream_time(variable) || variable == "upstream_status") return shape::numbers;
    if (is_nginx_stamp(variable)) return shape::stamp;
    if (is_quoted) return shape::anything;  // a client may send anything, and its end is known
    if (variable.starts_with("upstream_") || variable.ends_with("forwarded_for"))
        return shape::list;
    return variable == "request" ? shape::request : shape::anything;
}

bool log_format::fits(shape looks, std::string_view value, std::string_view after) {
    switch (looks) {
        case shape::anything:
            break;
        case shape::word:
            return value.find(' ') == std::string_view::npos;
        case shape::number:
            if (value.empty()) return false;
            return value == "-" || (std::ranges::count(value, '.') <= 1 &&
                                    std::ranges::all_of(value, [](char each) {
                                        return is_digit(each) || each == '.';
                                    }));
        case shape::numbers:
            if (value.find_first_not_of("0123456789.-,: ") != std::string_view::npos) return false;
            [[fallthrough]];
        case shape::list:  // as in `a, b : c`, which must not be cut in the middle
            return !value.ends_with(',') && !value.ends_with(" :") && !after.starts_with(" : ");
        case shape::request:
            return value.size() <= 1 || value.find(" HTTP/") != std::string_view::npos;
        case shape::stamp: {
            // It must reach its zone, as in 2024-05-31T14:00:00Z or 31/May/2024:14:00:00 +0000.
            constexpr std::size_t zone_from = 19;
            return value.find_first_of("+-Z", zone_from) != std::string_view::npos;
        }
    }
    return true;
}

bool log_format::match(std::string_view line, std::vector<std::string_view>& values) const {
    values.resize(pieces_.size());
    int tries_left = spare_tries;
    return line.starts_with(lead_) && match_from(0, line.substr(lead_.size()), values, tries_left);
}

bool log_format::match_from(std::size_t index, std::string_view rest,
                            std::span<std::string_view> values, int& tries_left) const {
    if (index == pieces_.size()) return rest.empty();
    const piece& next = pieces_[index];
    const std::string& then = next.then;
    const auto ends_at = [&](std::size_t end) {
        values[index] = rest.substr(0, end);
        return rest.substr(end).starts_with(then) &&
               fits(next.looks, values[index], rest.substr(end)) &&
               match_from(index + 1, rest.substr(end + then.size()), values, tries_left);
    };
    if (then.empty()) return ends_at(rest.size());
    if (next.is_quoted) {
        const std::size_t end = closing_quote(rest, '"');
        return end != std::string_view::npos && ends_at(end);
    }
    for (std::size_t end = rest.find(then); end != std::string_view::npos;
         end = rest.find(then, end + 1)) {
        if (ends_at(end)) return true;
        if (--tries_left < 0) break;
    }
    return false;
}

std::optional<std::string> nginx_variable_for(column::role role,
                                              std::span<const std::string> names) {
    std::span<const std::string_view> suitable;
    if (role == column::arrival) suitable = nginx_stamps;
    if (role == column::duration) suitable = nginx_durations;
    const auto found = std::ranges::find_first_of(suitable, names);
    return found == suitable.end() ? std::nullopt : std::optional<std::string>(*found);
}

bool is_nginx_stamp(std::string_view name) {
    return std::ranges::count(nginx_stamps, name) > 0;
}

std::string logged_value(column::role role, std::string_view name, std::string_view value) {
    value = trimmed(value);
    if (role == column::key) return std::string(value);
    if (value == "-") return role == column::weight && name.ends_with("bytes_sent") ? "0" : "";
    const bool is_list = is_upstream_time(name) && value.find(' ') != std::string_view::npos;
    return is_list ? sum_of_times(value) : std::string(value);
}

}  // namespace tollgate::compare
