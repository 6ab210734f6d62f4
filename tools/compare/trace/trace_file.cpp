#include "trace/trace_file.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace tollgate::compare {
namespace {

/// A file with a wrong option is refused once its unreadable lines lead by this many, and not after
/// millions.
constexpr std::int64_t hopeless_lead = 100'000;

/// A log that is truncated while its server writes on starts with NULs, and files that are joined
/// end to end keep their byte-order marks.
std::string_view without_padding(std::string_view line) {
    line.remove_prefix(std::min(line.find_first_not_of('\0'), line.size()));
    if (line.starts_with(byte_order_mark)) line.remove_prefix(byte_order_mark.size());
    return trimmed(line);
}

}  // namespace

odd_lines log_file::each_row(const row_visitor& visit) const {
    odd_lines odd;
    odd_lines unreadable;  // those of them that are not merely about something else
    std::int64_t readable = 0;
    text_file::cursor lines = text_.lines();
    const auto count_in = [&](odd_lines& kind, const auto& cause) {
        if (kind.count++ == 0) kind.first = fmt::format("line {}: {}", lines.number(), cause());
    };
    const auto skip_unreadable = [&](const auto& cause) {
        count_in(odd, cause);
        count_in(unreadable, cause);
    };

    trace_row cells;
    while (const auto whole = lines.next()) {
        if (unreadable.count > readable + hopeless_lead) break;
        const std::string_view line = without_padding(*whole);
        if (line.empty()) continue;
        for (std::string& cell : cells) cell.clear();
        if (!split(line, cells)) {
            skip_unreadable([&] {
                return fmt::format("it is not in the format ({}): {}", layout_.format,
                                   printable(line));
            });
            continue;
        }
        const auto lacks = [&](column::role role) {
            return cells[role].empty() && !layout_.titles[role].empty();
        };
        if (lacks(column::duration) || lacks(column::arrival)) {
            const column::role role = lacks(column::duration) ? column::duration : column::arrival;
            count_in(odd, [&] { return "it has no " + printable(layout_.titles[role]); });
            continue;
        }
        try {
            if (!visit(cells)) return odd;
            ++readable;
        } catch (const ambiguous_value& error) {
            text_.fail(lines.number(), error.what());
        } catch (const bad_value& error) {
            skip_unreadable([&] { return error.what(); });
        }
    }
    if (unreadable.count > readable) {
        text_.fail(fmt::format("{} of its first {} lines cannot be read, such as {}",
                               unreadable.count, readable + odd.count, unreadable.first));
    }
    return odd;
}

}  // namespace tollgate::compare
