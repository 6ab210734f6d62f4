#pragma once

// Text for the formats that inspect/ writes. None of it depends on the locale.

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include <tollgate/snapshot.hpp>

namespace tollgate::detail {

// Each gives a quoted string. Both formats demand UTF-8, so a stray byte becomes U+FFFD.

[[nodiscard]] std::string json_string(std::string_view text);
[[nodiscard]] std::string prometheus_string(std::string_view text);

/// With as many digits as it takes to read it back.
[[nodiscard]] std::string exact_number(double value);

/// To two or three figures, as in "1.5 ms" and "250 ms".
[[nodiscard]] std::string readable_time(std::chrono::duration<double> time);

/// Such as "server.cpp:42", with no folders. Empty if it is not known. It is not escaped.
[[nodiscard]] std::string file_and_line(const recorded_site& where);

/// Such as "1 waiter" and "2 waiters".
[[nodiscard]] std::string counted(std::int64_t count, std::string_view noun);

}  // namespace tollgate::detail
