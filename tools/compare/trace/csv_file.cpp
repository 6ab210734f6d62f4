#include "trace/csv_file.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tollgate::compare {
namespace {

constexpr std::string_view separators = ",;\t|";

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

struct csv_header {
    std::vector<std::string> titles;
    char separator;
    text_file::cursor below;

    [[nodiscard]] std::vector<std::size_t> places_of(std::string_view name) const {
        const std::string wanted = lower_case(trimmed(name));
        std::vector<std::size_t> places;
        for (std::size_t place = 0; place < titles.size(); ++place) {
            if (lower_case(titles[place]) == wanted) places.push_back(place);
        }
        return places;
    }
};

class csv_file final : public trace_file {
public:
    csv_file(const text_file& text, csv_header header, const column_choice& wanted)
        : trace_file(text), header_(std::move(header)) {
        layout_.format = "CSV";
        layout_.usual_decimal_mark = header_.separator == ';' ? ',' : '.';
        for (const column::role role : column::roles) {
            if (role == column::duration && !wanted.needs_durations) continue;
            const std::vector<std::size_t> places = header_.places_of(wanted.name_of(role));
            if (places.empty()) continue;
            if (places.size() > 1) {
                text.fail(header_.below.number(),
                          fmt::format("two columns are called '{}'", wanted.name_of(role)));
            }
            places_.emplace_back(role, places.front());
            layout_.titles[role] = header_.titles[places.front()];
        }
    }

    odd_lines each_row(const row_visitor& visit) const override {
        const std::size_t width = header_.titles.size();
        row_parser parser(header_.separator);
        trace_row chosen;
        std::int64_t first_line = 0;  // of the row
        for (text_file::cursor lines = header_.below; const auto line = lines.next();) {
            if (parser.is_whole()) first_line = lines.number();
            if (!parser.feed(*line)) text_.fail(first_line, "a quote is out of place");
            if (!parser.is_whole()) continue;

            std::vector<std::string>& cells = parser.cells;
            while (!cells.empty() && cells.back().empty()) cells.pop_back();
            if (cells.empty()) continue;
            if (cells.size() > width) {
                text_.fail(first_line,
                           fmt::format("{} cells under a header of {}: quote any cell that holds "
                                       "the separator, such as a number with a comma",
                                       cells.size(), width));
            }
            cells.resize(width);
            if (cells == header_.titles) continue;  // files joined end to end
            for (const auto& [role, place] : places_) chosen[role] = cells[place];
            try {
                if (!visit(chosen)) return {};
            } catch (const bad_value& error) {
                text_.fail(first_line, error.what());
            }
        }
        if (!parser.is_whole()) text_.fail(first_line, "a quote is never closed");
        return {};
    }

    [[nodiscard]] std::string why_none_has(column::role /*role*/) const override {
        return "there are no rows below the header";
    }

private:
    csv_header header_;
    std::vector<std::pair<column::role, std::size_t>> places_;
};

}  // namespace

std::unique_ptr<trace_file> open_csv(const text_file& text, const column_choice& wanted,
                                     std::string& problem) {
    std::vector<std::string> names;
    for (const column::role role : column::roles) {
        if (wanted.needs(role)) names.push_back(wanted.name_of(role));
    }
    std::pair<std::ptrdiff_t, std::size_t> best_match{0, 0};
    for (text_file::cursor lines = text.lines(); const auto line = lines.next();) {
        if (lines.number() > opening_lines) break;
        for (const char separator : separators) {
            row_parser parser(separator);
            if (trimmed(*line).empty() || !parser.feed(*line)) continue;
            csv_header header{std::move(parser.cells), separator, lines};
            const auto has = [&](const std::string& name) {
                return !header.places_of(name).empty();
            };
            const auto missing = std::ranges::find_if_not(names, has);
            if (missing == names.end()) {
                return std::make_unique<csv_file>(text, std::move(header), wanted);
            }
            const std::pair match(std::ranges::count_if(names, has), header.titles.size());
            if (match <= best_match) continue;
            best_match = match;
            problem = fmt::format(
                "line {}: no column '{}' among: {}. Name the columns with --arrival-column, "
                "--duration-column, --key-column and --weight-column, or give a log's --log-format",
                lines.number(), *missing,
                printable(fmt::to_string(fmt::join(header.titles, ", "))));
        }
    }
    return nullptr;
}

}  // namespace tollgate::compare
