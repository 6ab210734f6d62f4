// A document for a terminal, or in Markdown.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>

#include "output/document.hpp"

namespace tollgate::compare {
namespace {

using labelled_lines = std::vector<std::pair<std::string, std::string>>;

constexpr std::size_t page_width = 100;

/// In code points, which is how fmt pads these tables.
std::size_t width_of(std::string_view text) {
    return static_cast<std::size_t>(
        std::ranges::count_if(text, [](unsigned char each) { return (each & 0xC0) != 0x80; }));
}

std::vector<report::cell> titles_of(const table& data) {
    std::vector<report::cell> titles;
    titles.reserve(data.columns.size());
    for (const auto& column : data.columns) titles.push_back({column.title});
    return titles;
}

std::string text_of(const labelled_lines& lines) {
    std::size_t indent = 0;
    for (const auto& [label, value] : lines) indent = std::max(indent, label.size() + 1);
    std::string text;
    for (const auto& [label, value] : lines) {
        std::string line = fmt::format("{:{}}", label + ":", indent);
        std::istringstream words(value);
        for (std::string word; words >> word; line += " " + word) {
            if (line.size() == indent || width_of(line) + width_of(word) < page_width) continue;
            text += line + "\n";
            line.assign(indent, ' ');
        }
        text += line + "\n";
    }
    return text;
}

std::string text_of(table data, bool in_colour) {
    data.rows.insert(data.rows.begin(), titles_of(data));
    std::vector<std::size_t> widths(data.columns.size());
    for (const auto& row : data.rows) {
        for (std::size_t at = 0; at < row.size(); ++at) {
            widths[at] = std::max(widths[at], width_of(row[at].text));
        }
    }
    std::string text;
    for (const auto& row : data.rows) {
        std::string line;
        for (std::size_t at = 0; at < row.size(); ++at) {
            using report::tone;
            const auto& [content, mood] = row[at];
            const std::string padding(widths[at] - width_of(content), ' ');
            const std::string shown =
                in_colour && mood != tone::neutral
                    ? fmt::format("\x1b[1;{}m{}\x1b[0m", mood == tone::good ? 32 : 31, content)
                    : content;
            line += (data.columns[at].numeric ? padding + shown : shown + padding) + "  ";
        }
        text += line.substr(0, line.find_last_not_of(' ') + 1) + "\n";
    }
    return text;
}

std::string markdown_of(std::string_view text) {
    std::string escaped;
    for (const char each : text) {
        if (std::string_view("\\`*_[]<>|&").find(each) != std::string_view::npos) escaped += '\\';
        escaped += each == '\n' || each == '\r' ? ' ' : each;
    }
    return escaped;
}

std::string markdown_of(const labelled_lines& lines) {
    std::string text;
    for (const auto& [label, value] : lines) {
        text += fmt::format("- **{}:** {}\n", label, markdown_of(value));
    }
    return text;
}

std::string markdown_of(const table& data) {
    const auto line_of = [](const std::vector<report::cell>& row) {
        std::string line;
        for (const auto& each : row) line += "| " + markdown_of(each.text) + " ";
        return line + "|\n";
    };
    std::string text = line_of(titles_of(data));
    for (const auto& column : data.columns) text += column.numeric ? "| ---: " : "| --- ";
    text += "|\n";
    for (const auto& row : data.rows) text += line_of(row);
    return text;
}

std::string with_gaps(std::vector<std::string> blocks) {
    std::erase(blocks, "");
    return fmt::to_string(fmt::join(blocks, "\n"));
}

}  // namespace

std::string as_text(const document& answer, bool in_colour) {
    std::vector<std::string> blocks{text_of(answer.opening)};
    for (const table& each : answer.tables) blocks.push_back(text_of(each, in_colour));
    blocks.push_back(text_of(answer.closing));
    return with_gaps(std::move(blocks));
}

std::string as_markdown(const document& answer) {
    std::vector<std::string> blocks{markdown_of(answer.opening)};
    for (const table& each : answer.tables) blocks.push_back(markdown_of(each));
    blocks.push_back(markdown_of(answer.closing));
    return with_gaps(std::move(blocks));
}

}  // namespace tollgate::compare
