// A table as people save it: with any of the usual separators, and perhaps a title above it.
#pragma once

#include <memory>
#include <string>

#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// The header is the first row that has all the columns that are needed, whatever their letter
/// case. If there is none, the result is null, and `problem` says what the likeliest one lacks.
[[nodiscard]] std::unique_ptr<trace_file> open_csv(const text_file& text,
                                                   const column_choice& wanted,
                                                   std::string& problem);

}  // namespace tollgate::compare
