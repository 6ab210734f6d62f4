// A web server's log. A column is a variable of its format.
//
// nginx writes a line when a request ends, with the time of that moment and the seconds taken,
// always to three decimals. Apache writes it then too, but with the time at which the request
// began and a whole number of microseconds. So the point in the last field tells the two apart.
#pragma once

#include <memory>

#include "trace/log_format.hpp"
#include "trace/trace_file.hpp"

namespace tollgate::compare {

/// As nginx writes `format`.
[[nodiscard]] std::unique_ptr<trace_file> open_access_log(const text_file& text,
                                                          const log_format& format,
                                                          const column_choice& wanted);

/// In whichever kin of the combined format fits most of the first lines, or of the last. Null if
/// none fits.
[[nodiscard]] std::unique_ptr<trace_file> open_combined_log(const text_file& text,
                                                            const column_choice& wanted);

}  // namespace tollgate::compare
