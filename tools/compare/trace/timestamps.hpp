#pragma once

#include <cstdint>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>

#include "trace/csv_file.hpp"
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

/// Reads a column of timestamps. For a date such as 01/02/2024, the rest of the column decides.
class timestamp_reader {
public:
    /// `order` is what the user said, if anything.
    timestamp_reader(const csv_file& file, int column, std::optional<date_order> order);

    /// Nothing if `text` is no timestamp. Throws bad_value if it could be two.
    [[nodiscard]] std::optional<moment> read(std::string_view text);

private:
    [[nodiscard]] std::optional<moment> read_as(std::string_view text, date_order order);
    [[nodiscard]] std::optional<moment> read_as(const std::string& text, const std::string& format);
    [[nodiscard]] date_order infer_order(std::string_view doubtful);

    const csv_file& file_;
    const int column_;
    std::optional<date_order> order_;
    std::size_t last_format_ = 0;  // is tried first, since a file seldom has two
    std::istringstream stream_;    // is reused, since making one costs as much as the parse
};

}  // namespace tollgate::compare
