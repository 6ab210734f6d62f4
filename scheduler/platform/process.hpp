#pragma once

#include <cstdint>
#include <string>

namespace tollgate::platform {

/// The calling thread, as a debugger and `top` number it where the system has such numbers.
[[nodiscard]] std::int32_t thread_id() noexcept;

/// The calling thread's. Empty where the system does not say.
[[nodiscard]] std::string thread_name();

/// An environment variable. Null if it is unset, or if the process has privileges that whoever set
/// it may lack.
[[nodiscard]] const char* trusted_variable(const char* name) noexcept;

}  // namespace tollgate::platform
