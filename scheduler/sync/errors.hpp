#pragma once

#include <cstdint>
#include <exception>
#include <string>

namespace tollgate::detail {

/// Throws std::invalid_argument, naming the value and the range that it should be in.
[[noreturn]] void reject_argument(const char* what, std::int64_t value, std::int64_t least,
                                  std::int64_t most);

inline std::int64_t in_range(const char* what, std::int64_t value, std::int64_t least,
                             std::int64_t most) {
    if (value < least || value > most) [[unlikely]] {
        reject_argument(what, value, least, most);
    }
    return value;
}

/// Whether it is an admission_error for `cancelled`, which must not hide a real error.
[[nodiscard]] bool is_cancellation(const std::exception_ptr& error) noexcept;

/// Explains `too_heavy`. Empty if the weight fits after all.
[[nodiscard]] std::string describe_excess(std::int64_t weight, std::int64_t heaviest);

/// The exception's message, if it has one.
[[nodiscard]] std::string describe(const std::exception_ptr& error);

}  // namespace tollgate::detail
