#include "inspect/text.hpp"

#include <array>
#include <charconv>
#include <cmath>
#include <utility>

#include "sync/quoting.hpp"

namespace tollgate::detail {
namespace {

std::string quote_for_machine(std::string_view text, bool escapes_controls) {
    constexpr std::string_view digits = "0123456789abcdef";
    std::string out(1, '"');
    while (!text.empty()) {
        const auto [bytes, code] = take_character(text);
        if (!code) {
            out += "\xef\xbf\xbd";
        } else if (*code == '\n') {
            out += "\\n";
        } else if (*code < ' ' && escapes_controls) {
            out.append("\\u00").append({digits[*code / 16], digits[*code % 16]});
        } else {
            out.append(*code == '"' || *code == '\\' ? "\\" : "").append(bytes);
        }
    }
    out += '"';
    return out;
}

template <class... Format>
std::string digits_of(double value, Format... format) {
    std::array<char, 32> room{};
    return {room.data(),
            std::to_chars(room.data(), room.data() + room.size(), value, format...).ptr};
}

}  // namespace

std::string json_string(std::string_view text) {
    return quote_for_machine(text, true);
}

std::string prometheus_string(std::string_view text) {
    return quote_for_machine(text, false);  // the format has no other escapes
}

std::string exact_number(double value) {
    const bool is_whole = std::trunc(value) == value && std::abs(value) < 1e19;
    return digits_of(value, is_whole ? std::chars_format::fixed : std::chars_format::general);
}

std::string readable_time(std::chrono::duration<double> time) {
    static constexpr std::array<std::pair<double, std::string_view>, 5> units{
        {{3600, " h"}, {60, " min"}, {1, " s"}, {1e-3, " ms"}, {1e-6, " us"}}};
    for (const auto& [seconds, name] : units) {
        const double value = time.count() / seconds;
        if (value < 1) continue;
        return digits_of(value, std::chars_format::fixed, value < 9.95 ? 1 : 0).append(name);
    }
    return "0 us";
}

std::string file_and_line(const recorded_site& where) {
    if (where.line() == 0) return {};
    const std::string_view path = where.file_name();
    return std::string(path.substr(path.rfind('/') + 1)) + ':' + std::to_string(where.line());
}

std::string counted(std::int64_t count, std::string_view noun) {
    return std::to_string(count).append(" ").append(noun).append(count == 1 ? "" : "s");
}

}  // namespace tollgate::detail
