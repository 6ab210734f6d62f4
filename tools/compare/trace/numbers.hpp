#pragma once

#include <optional>
#include <string_view>

#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// Reads a file's numbers, with decimal points or decimal commas. Most show which they have. For
/// one that does not, such as 1,234, the rest of the file decides.
class number_reader {
public:
    /// `mark` is what the user said, if anything.
    number_reader(const trace_file& file, std::optional<char> mark);

    /// Nothing if `text` is no number. Throws ambiguous_value if it could be two. The result is
    /// wide enough for the nanoseconds of a Unix time.
    [[nodiscard]] std::optional<long double> read(std::string_view text);

private:
    [[nodiscard]] char mark_for(std::string_view doubtful);

    const trace_file& file_;
    const std::optional<char> stated_;
    std::optional<char> inferred_;
};

}  // namespace tollgate::compare
