#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "trace/trace_file.hpp"
#include "units.hpp"

namespace tollgate::compare {

enum class date_order : std::uint8_t { day_first, month_first };

/// Only two of one kind can be subtracted.
enum class moment_kind : std::uint8_t { number, time_of_day, local_time, zoned_time };

struct moment {
    nanos since_epoch;
    moment_kind kind;
    nanos step = std::chrono::seconds(1);  ///< The smallest whole unit that it is written in.
};

/// Reads the arrivals of a trace. For a date such as 01/02/2024, the rest of them decide.
class timestamp_reader {
public:
    /// `order` is what the user said, if anything.
    timestamp_reader(const std::vector<std::unique_ptr<trace_file>>& files,
                     std::optional<date_order> order);

    /// Nothing if `text` is no timestamp. Throws ambiguous_value if it could be two.
    [[nodiscard]] std::optional<moment> read(std::string_view text);

private:
    [[nodiscard]] std::optional<moment> read_anew(const std::string& text);
    [[nodiscard]] std::optional<moment> read_as(const std::string& text, date_order order);
    [[nodiscard]] std::optional<moment> read_as(const std::string& text, const std::string& format);
    [[nodiscard]] date_order infer_order(std::string_view doubtful);

    const std::vector<std::unique_ptr<trace_file>>& files_;
    std::optional<date_order> order_;
    std::size_t last_format_ = 0;  // is tried first, since a file seldom has two
    std::istringstream stream_;    // is reused, since making one costs as much as the parse

    // A busy log has the same second on line after line.
    std::string last_text_;
    std::optional<moment> last_moment_;
};

}  // namespace tollgate::compare
