// One file of a trace, in whatever format, as rows of text.
//
// A format only finds each request's four cells. What the cells mean is decided in one place, in
// trace.cpp, which is why the same traffic gives the same answer in every format.
#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "trace/text_file.hpp"
#include "units.hpp"

namespace tollgate::compare {

/// What a column is for. It is the index of the column's cell in a row.
namespace column {
enum role : std::uint8_t { arrival, duration, key, weight };
inline constexpr std::array roles{arrival, duration, key, weight};
inline constexpr std::array usual_names{"arrival", "duration", "key", "weight"};
}  // namespace column

/// A cell that the file lacks is empty.
using trace_row = std::array<std::string, column::roles.size()>;

/// Returns whether to go on.
using row_visitor = std::function<bool(const trace_row&)>;

struct column_choice {
    std::array<std::optional<std::string>, column::roles.size()> names{};  ///< The user's.
    bool needs_durations = true;  ///< Not if a real server decides how long each request takes.

    [[nodiscard]] bool needs(column::role role) const {
        if (role == column::duration) return needs_durations;
        return role == column::arrival || names[role].has_value();
    }
    [[nodiscard]] std::string name_of(column::role role) const {
        return names[role].value_or(column::usual_names[role]);
    }
};

/// What is wrong with one cell. Whoever knows the line adds it.
struct bad_value : std::runtime_error {
    using std::runtime_error::runtime_error;
};

/// A cell that could be read in two ways. Skipping its line would be a guess, so not even a log
/// does.
struct ambiguous_value : bad_value {
    using bad_value::bad_value;
};

/// The lines of a log that were skipped.
struct odd_lines {
    std::int64_t count = 0;
    std::string first{};  ///< Where it is, and what is wrong with it.
};

/// What a file's format says about its cells. The user's options override it.
struct file_layout {
    std::string format{};  ///< In words.
    trace_row titles{};    ///< Empty for a column that is not read.
    bool stamps_ends = false;
    nanos duration_unit = std::chrono::seconds(1);
    char usual_decimal_mark = '.';
    bool is_log = false;  ///< A program wrote it, so a point never sets off thousands.
};

class trace_file {
public:
    trace_file(const trace_file&) = delete;
    trace_file& operator=(const trace_file&) = delete;
    virtual ~trace_file() = default;

    /// Hands over each row. `visit` may throw bad_value, and may itself call this. What cannot be
    /// skipped leaves as a std::runtime_error that names the line.
    virtual odd_lines each_row(const row_visitor& visit) const = 0;

    /// What to tell the user if no row has a cell for `role`.
    [[nodiscard]] virtual std::string why_none_has(column::role role) const = 0;

    [[nodiscard]] const text_file& text() const noexcept { return text_; }
    [[nodiscard]] const file_layout& layout() const noexcept { return layout_; }

protected:
    /// `text` must outlive it.
    explicit trace_file(const text_file& text) : text_(text) {}

    const text_file& text_;
    file_layout layout_;
};

/// A file with a request on each line. A table is made for this tool, so a bad row in it is an
/// error. A log has lines that were cut short or are about something else, so they are skipped.
class log_file : public trace_file {
public:
    /// Refuses a file in which more lines are unreadable than readable.
    odd_lines each_row(const row_visitor& visit) const final;

protected:
    explicit log_file(const text_file& text) : trace_file(text) { layout_.is_log = true; }

    /// Fills in `cells`, which start empty. False if the line is not in the format.
    [[nodiscard]] virtual bool split(std::string_view line, trace_row& cells) const = 0;
};

}  // namespace tollgate::compare
