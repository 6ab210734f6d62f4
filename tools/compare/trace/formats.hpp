// Which format a file is in.
#pragma once

#include <memory>
#include <optional>

#include "trace/log_format.hpp"
#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// By `stated`, if the user gave a format. Otherwise by the opening lines, and never by the file's
/// name, which standard input and rotated files lack. Throws std::runtime_error if nothing fits.
[[nodiscard]] std::unique_ptr<trace_file> open_trace_file(const text_file& text,
                                                          const std::optional<log_format>& stated,
                                                          const column_choice& wanted);

}  // namespace tollgate::compare
