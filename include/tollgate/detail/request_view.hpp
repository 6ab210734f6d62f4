#pragma once

#include <cstdint>
#include <string_view>
#include <type_traits>

#include <tollgate/detail/stop_view.hpp>

namespace tollgate::detail {

/// A request as a parameter, which need only outlive the call. Braces written in a call make one of
/// these and copy nothing, and a tollgate::request converts to one.
struct request_view {
    std::int64_t weight = 1;
    std::string_view key{};
    stop_view stop{};
    int priority = 0;
};
// g++ 12 destroys an owning temporary inside a co_await twice.
static_assert(std::is_trivially_destructible_v<request_view>);

}  // namespace tollgate::detail
