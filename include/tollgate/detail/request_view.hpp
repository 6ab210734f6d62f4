#pragma once

#include <cstdint>
#include <source_location>
#include <string_view>
#include <type_traits>

#include <tollgate/detail/stop_view.hpp>

namespace tollgate {
/// The last parameter of whatever spawns or acquires, which the compiler fills in. A wrapper can
/// take one in the same way and pass it on.
using call_site = std::source_location;
}  // namespace tollgate

namespace tollgate::detail {

/// A request as a parameter, which need only outlive the call. Braces written in a call make one of
/// these and copy nothing, and a tollgate::request converts to one.
struct request_view {
    std::int64_t weight = 1;
    std::string_view key{};
    stop_view stop{};
    int priority = 0;
    std::string_view label{};
    call_site where{};  ///< The library's to fill in.

    [[nodiscard]] request_view made_at(call_site site) const noexcept {
        return {weight, key, stop, priority, label, site};
    }
};
// g++ 12 destroys an owning temporary inside a co_await twice.
static_assert(std::is_trivially_destructible_v<request_view>);

}  // namespace tollgate::detail
