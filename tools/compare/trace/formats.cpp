#include "trace/formats.hpp"

#include <fmt/format.h>

#include <vector>

#include "trace/access_log.hpp"
#include "trace/csv_file.hpp"
#include "trace/json_lines.hpp"

namespace tollgate::compare {
namespace {

constexpr std::string_view not_text =
    "it holds NUL bytes, as UTF-16, workbooks and archives other than gzip do: save it as text in "
    "UTF-8";

/// An array, or an indented object. A few of its lines may pass for JSON Lines.
bool starts_json_document(std::string_view line) {
    return line == "{" || line == "[" ||
           (line.starts_with('[') && trimmed(line.substr(1)).starts_with('{'));
}

}  // namespace

std::unique_ptr<trace_file> open_trace_file(const text_file& text,
                                            const std::optional<log_format>& stated,
                                            const column_choice& wanted) {
    if (stated) return open_access_log(text, *stated, wanted);

    // A table comes first, since its cells may quote JSON or a log.
    std::string table_problem;
    if (auto table = open_csv(text, wanted, table_problem)) {
        if (text.has_nul()) text.fail(not_text);
        return table;
    }
    const std::vector<std::string_view> opening = text.opening();
    if (opening.empty()) {
        text.fail(fmt::format("it has no header in its first {} lines", opening_lines));
    }
    if (starts_json_document(opening.front())) {
        text.fail(
            "this JSON does not have one object on each line. Convert an array with jq -c '.[]', "
            "or indented objects with jq -c .");
    }
    if (auto log = open_json_lines(text, wanted)) return log;
    if (auto log = open_combined_log(text, wanted)) return log;

    if (text.has_nul()) text.fail(not_text);
    if (!table_problem.empty() && !opening.front().starts_with('{')) text.fail(table_problem);
    if (opening.front().starts_with('"')) {
        text.fail("a quote is out of place or never closed in: " + printable(opening.front()));
    }
    text.fail(fmt::format(
        "it is not a CSV table with a header, JSON Lines or a log in the combined format. For "
        "another log, give its --log-format. It starts: {}",
        printable(opening.front())));
}

}  // namespace tollgate::compare
