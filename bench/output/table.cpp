#include "output/table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cstddef>

namespace tollgate::bench {
namespace {

/// Every character that the table uses is one column wide, so this counts UTF-8 code points.
std::size_t width_of(const std::string& text) {
    return static_cast<std::size_t>(std::ranges::count_if(
        text, [](char byte) { return (static_cast<unsigned char>(byte) & 0xC0U) != 0x80U; }));
}

table_line heading_of(const std::vector<table_column>& columns) {
    table_line heading;
    for (const table_column& each : columns) heading.*each.text = each.title;
    return heading;
}

/// A terminal has no room for idioms, so the rival's name leads the others.
table_line terminal_line(const standing& line, targets wanted) {
    table_line text = to_text(line, wanted);
    if (line.rival) text.others.insert(0, line.rival->peer + (text.others.empty() ? "" : "; "));
    return text;
}

std::string markdown_escaped(std::string_view text) {
    std::string escaped;
    for (const char each : text) {
        if (std::string_view("\\|*`<[").find(each) != std::string_view::npos) escaped += '\\';
        escaped += each;
    }
    return escaped;
}

}  // namespace

void print_table(std::ostream& out, const findings& run) {
    std::vector<table_column> columns = table_columns(run.targets);
    std::erase_if(columns,
                  [](const table_column& each) { return each.text == &table_line::rival; });
    table_line heading = heading_of(columns);
    heading.others = "Peer; others";

    std::vector<std::size_t> widths(columns.size());
    const auto widen = [&](const table_line& line) {
        for (std::size_t i = 0; i < columns.size(); ++i) {
            widths[i] = std::max(widths[i], width_of(line.*columns[i].text));
        }
    };
    const auto print = [&](const table_line& line) {
        std::string text;
        for (std::size_t i = 0; i < columns.size(); ++i) {
            const std::string& cell = line.*columns[i].text;
            const std::string padding(widths[i] - width_of(cell), ' ');
            text.append("  ").append(columns[i].numeric ? padding + cell : cell + padding);
        }
        text.erase(text.find_last_not_of(' ') + 1);
        out << text << '\n';
    };

    widen(heading);
    for (const section& part : run.sections) {
        for (const standing& line : standings(part, run.measured)) {
            widen(terminal_line(line, run.targets));
        }
    }
    out << '\n';
    for (const auto& [name, value] : run.context) out << fmt::format("{:<14}{}\n", name, value);
    out << '\n';
    print(heading);
    for (const section& part : run.sections) {
        const std::vector<standing> lines = standings(part, run.measured);
        if (!lines.empty()) out << part.title << '\n';
        for (const standing& line : lines) print(terminal_line(line, run.targets));
    }
    out << '\n' << how_to_read() << '\n' << score(run) << '\n';
}

void print_markdown(std::ostream& out, const findings& run) {
    const std::vector<table_column> columns = table_columns(run.targets);
    const auto print = [&](const table_line& line) {
        for (const table_column& each : columns)
            out << "| " << markdown_escaped(line.*each.text) << ' ';
        out << "|\n";
    };

    for (const auto& [name, value] : run.context) {
        out << "- " << name << ": " << markdown_escaped(value) << '\n';
    }
    out << '\n' << how_to_read() << '\n' << score(run) << '\n';
    for (const section& part : run.sections) {
        const std::vector<standing> lines = standings(part, run.measured);
        if (lines.empty()) continue;
        out << "\n### " << part.title << "\n\n";
        print(heading_of(columns));
        for (const table_column& each : columns) out << (each.numeric ? "| ---: " : "| --- ");
        out << "|\n";
        for (const standing& line : lines) print(to_text(line, run.targets));
    }
}

}  // namespace tollgate::bench
