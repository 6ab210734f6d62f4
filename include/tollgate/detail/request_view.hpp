#pragma once

#include <cstdint>
#include <stop_token>
#include <string_view>
#include <type_traits>

namespace tollgate::detail {

/// Views a std::stop_token, as std::string_view views a string.
class stop_view {
public:
    constexpr stop_view() noexcept = default;
    constexpr stop_view(const std::stop_token& token) noexcept : token_(&token) {}

    [[nodiscard]] bool stop_requested() const noexcept {
        return token_ != nullptr && token_->stop_requested();
    }
    [[nodiscard]] bool stop_possible() const noexcept {
        return token_ != nullptr && token_->stop_possible();
    }
    [[nodiscard]] std::stop_token token() const noexcept {
        return token_ != nullptr ? *token_ : std::stop_token();
    }

private:
    const std::stop_token* token_ = nullptr;
};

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
