// A JSON object on each line. A column is a field, with dots for nesting, as in `http.took` or
// `spans.0.start`.
#pragma once

#include <memory>

#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// Null if none of the opening lines is a JSON object.
[[nodiscard]] std::unique_ptr<trace_file> open_json_lines(const text_file& text,
                                                          const column_choice& wanted);

}  // namespace tollgate::compare
