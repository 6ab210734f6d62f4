#include "trace/csv_file.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include "model/scenario.hpp"
#include "units.hpp"

namespace tollgate::compare {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr std::string_view separators = ",;\t|";

/// A title, a few notes and empty rows fit in this many lines.
constexpr std::int64_t deepest_header = 100;

/// Removes the first line from `text` and returns it, without its LF, CRLF or CR.
std::string_view take_line(std::string_view& text) {
    const std::string_view line(
        text.begin(), std::ranges::find_if(text, [](char c) { return c == '\n' || c == '\r'; }));
    text.remove_prefix(line.size());
    if (!text.empty()) text.remove_prefix(text.starts_with("\r\n") ? 2 : 1);
    return line;
}

/// For a text in which no line that might be the header could be split into cells.
std::string why_no_cells(std::string_view text) {
    for (std::int64_t number = 1; !text.empty(); ++number) {
        const std::string_view line = trimmed(take_line(text));
        if (line.empty()) continue;
        if (number > deepest_header) {
            return fmt::format("it has no header in its first {} lines", deepest_header);
        }
        return fmt::format(
            "line {}: a quote is out of place or never closed in: {}. A trace is a CSV table with "
            "a header, so convert a raw log or JSON first",
            number, printable(line));
    }
    return "it is empty";
}

/// libcsv, fed a line at a time so that an error has a line number.
class row_parser {
public:
    explicit row_parser(char separator) {
        csv_init(&parser_, CSV_STRICT | CSV_REPALL_NL);
        csv_set_delim(&parser_, static_cast<unsigned char>(separator));
        csv_set_space_func(&parser_, [](unsigned char each) { return each == ' ' ? 1 : 0; });
    }
    row_parser(const row_parser&) = delete;
    row_parser& operator=(const row_parser&) = delete;
    ~row_parser() { csv_free(&parser_); }

    /// False if a quote is out of place.
    [[nodiscard]] bool feed(std::string_view line) {
        if (is_whole_) cells.clear();
        is_whole_ = false;
        return parse(line) && parse("\n");
    }

    /// If not, a quoted cell goes on into the next line.
    [[nodiscard]] bool is_whole() const noexcept { return is_whole_; }

    std::vector<std::string> cells;

private:
    bool parse(std::string_view text) {
        const auto on_cell = [](void* bytes, std::size_t size, void* self) {
            static_cast<row_parser*>(self)->cells.emplace_back(
                trimmed({static_cast<const char*>(bytes), size}));
        };
        const auto on_row = [](int, void* self) {
            static_cast<row_parser*>(self)->is_whole_ = true;
        };
        return csv_parse(&parser_, text.data(), text.size(), on_cell, on_row, this) == text.size();
    }

    csv_parser parser_{};
    bool is_whole_ = true;
};

}  // namespace

csv_file::csv_file(const std::string& path, const std::vector<std::string>& columns)
    : name_(path == "-" ? "standard input" : path) {
    load(path);
    if (text_.starts_with(byte_order_mark)) text_.erase(0, byte_order_mark.size());
    find_header(columns);
}

void csv_file::load(const std::string& path) {
    const auto check_size = [this](std::uintmax_t bytes, std::int64_t lines) {
        if (bytes <= most_bytes && lines <= most_requests + deepest_header) return;
        fail(fmt::format("too large: the limit is {} million rows and {} GiB",
                         most_requests / 1'000'000, most_bytes >> 30));
    };
    std::ifstream file;
    if (path != "-") {
        file.open(path, std::ios::binary);
        if (!file) fail(std::generic_category().message(errno));
        std::error_code has_no_size;
        if (const auto size = std::filesystem::file_size(path, has_no_size); !has_no_size) {
            check_size(size, 0);
            text_.reserve(size);
        }
    }
    std::istream& source = path == "-" ? std::cin : file;
    std::array<char, 1 << 16> buffer{};
    for (std::int64_t lines = 0; source.read(buffer.data(), buffer.size()).gcount() > 0;) {
        const std::string_view chunk(buffer.data(), static_cast<std::size_t>(source.gcount()));
        if (chunk.find('\0') != std::string_view::npos) {
            fail("it holds NUL bytes, as UTF-16 and workbooks do: save it as CSV in UTF-8");
        }
        text_ += chunk;
        lines += std::ranges::count(chunk, '\n');
        check_size(text_.size(), lines);
    }
    if (source.bad()) fail(std::generic_category().message(errno));
}

void csv_file::find_header(const std::vector<std::string>& columns) {
    std::string problem = why_no_cells(text_);  // or else, what the likeliest header lacks
    std::pair<std::ptrdiff_t, std::size_t> best_match;
    std::string_view rest = text_;
    for (header_line_ = 1; header_line_ <= deepest_header && !rest.empty(); ++header_line_) {
        const std::string_view line = take_line(rest);
        for (const char separator : separators) {
            row_parser parser(separator);
            if (trimmed(line).empty() || !parser.feed(line)) continue;
            header_ = std::move(parser.cells);
            const auto has = [this](const std::string& name) { return find_column(name) >= 0; };
            const auto missing = std::ranges::find_if_not(columns, has);
            if (missing == columns.end()) {
                separator_ = separator;
                body_ = text_.size() - rest.size();
                return;
            }
            const std::pair match(std::ranges::count_if(columns, has), header_.size());
            if (match <= best_match) continue;
            best_match = match;
            problem = fmt::format(
                "line {}: no column '{}' among: {}. Name the columns with --arrival-column, "
                "--duration-column, --key-column and --weight-column",
                header_line_, *missing, printable(fmt::to_string(fmt::join(header_, ", "))));
        }
    }
    fail(problem);
}

int csv_file::find_column(std::string_view name) const {
    const std::string wanted = lower_case(trimmed(name));
    const auto matches = [&](const std::string& title) { return lower_case(title) == wanted; };
    if (std::ranges::count_if(header_, matches) > 1) {
        fail(header_line_, fmt::format("two columns are called '{}'", name));
    }
    const auto found = std::ranges::find_if(header_, matches);
    return found == header_.end() ? -1 : static_cast<int>(found - header_.begin());
}

const std::string& csv_file::title_of(int column) const {
    return header_.at(static_cast<std::size_t>(column));
}

void csv_file::each_row(const std::function<bool(row)>& visit) const {
    row_parser parser(separator_);
    std::string_view rest = std::string_view(text_).substr(body_);
    std::int64_t first_line = 0;  // of the row
    for (std::int64_t line = header_line_ + 1; !rest.empty(); ++line) {
        if (parser.is_whole()) first_line = line;
        if (!parser.feed(take_line(rest))) fail(first_line, "a quote is out of place");
        if (!parser.is_whole()) continue;

        std::vector<std::string>& cells = parser.cells;
        while (!cells.empty() && cells.back().empty()) cells.pop_back();
        if (cells.empty()) continue;
        if (cells.size() > header_.size()) {
            fail(first_line, fmt::format("{} cells under a header of {}: quote any cell that holds "
                                         "the separator, such as a number with a comma",
                                         cells.size(), header_.size()));
        }
        cells.resize(header_.size());
        if (cells == header_) continue;  // files joined end to end
        try {
            if (!visit(cells)) return;
        } catch (const bad_value& error) {
            fail(first_line, error.what());
        }
    }
    if (!parser.is_whole()) fail(first_line, "a quote is never closed");
}

void csv_file::fail(std::string_view cause) const {
    throw std::runtime_error(fmt::format("{}: {}", name_, cause));
}

void csv_file::fail(std::int64_t line, std::string_view cause) const {
    fail(fmt::format("line {}: {}", line, cause));
}

}  // namespace tollgate::compare
