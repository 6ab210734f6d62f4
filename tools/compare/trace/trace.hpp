#pragma once

#include <memory>
#include <optional>
#include <string>

#include "model/scenario.hpp"
#include "trace/timestamps.hpp"

namespace tollgate::compare {

struct trace_options {
    std::string path;
    std::string arrival_column = "arrival";
    std::string duration_column =
        "duration";                         ///< Empty if a real server decides how long each takes.
    std::optional<std::string> key_column;  ///< `key`, if the file has it.
    std::optional<std::string> weight_column;  ///< `weight`, likewise.
    std::optional<nanos> arrival_unit;  ///< Of arrivals that are numbers. By default, seconds.
    std::optional<nanos> arrival_resolution;  ///< By default, what the arrivals show.
    nanos duration_unit = std::chrono::seconds(1);
    std::optional<char> decimal_mark;
    std::optional<date_order> dates;
};

/// The first request arrives at 0, and those that arrive together keep the file's order. Throws
/// std::runtime_error, with the line and the cause.
[[nodiscard]] std::shared_ptr<const workload> read_trace(const trace_options& options);

}  // namespace tollgate::compare
