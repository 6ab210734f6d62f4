// From a user's files to the requests of a run.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/scenario.hpp"
#include "trace/log_format.hpp"
#include "trace/timestamps.hpp"

namespace tollgate::compare {

/// What is not set is left to each file's format, or to what the file shows.
struct trace_options {
    std::vector<std::string> paths;
    column_choice columns;
    std::optional<log_format> format;
    std::optional<bool> stamps_ends;
    std::optional<nanos> arrival_unit;  ///< Of arrivals that are numbers. By default, seconds.
    std::optional<nanos> arrival_resolution;
    std::optional<nanos> duration_unit;
    std::optional<char> decimal_mark;
    std::optional<date_order> dates;
};

/// How a trace was read, for the user to check.
struct trace_notes {
    std::vector<file_layout> layouts;  ///< Of each file, with the options applied.
    odd_lines skipped;
};

struct recorded_trace {
    std::shared_ptr<const workload> load;
    trace_notes notes;
};

/// The first request arrives at 0, and those that arrive together keep their order in the files.
/// The order of `paths` does not matter. Throws std::runtime_error, with the line and the cause.
[[nodiscard]] recorded_trace read_trace(const trace_options& options);

}  // namespace tollgate::compare
