#pragma once

#include <concepts>
#include <cstdint>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tollgate/detail/refused.hpp>
#include <tollgate/detail/request_view.hpp>
#include <tollgate/moved.hpp>

namespace tollgate {

/// A std::string that a std::string_view converts to as well.
struct request_key : std::string {
    request_key() = default;
    request_key(std::string&& text) noexcept : std::string(std::move(text)) {}
    template <class Text>
        requires std::convertible_to<const Text&, std::string_view>
    request_key(const Text& text) : std::string(std::string_view(text)) {}
};

/// What is asked of a limiter. It owns its text and its token, so it may be kept or returned.
///
/// Whatever takes a request also takes its fields in braces, as in `spawn({.key = host}, f)`. That
/// copies nothing.
struct request {
    std::int64_t weight = 1;  ///< How much of the limit it takes: 0 or more.
    request_key key{};        ///< Whose budget it comes from. Only a per-key limit reads it.
    std::stop_token stop{};   ///< Gives up the wait.
    int priority = 0;         ///< From 0 to `max_priority`. Among waiters, higher goes first.
    request_key label{};      ///< What snapshots, dumps and traces call it.

    static constexpr int max_priority = 7;

    operator detail::request_view() const noexcept { return {weight, key, stop, priority, label}; }
};

namespace detail {

/// For a coroutine that starts after the call that made it.
[[nodiscard]] inline request copy_of(const request_view& wanted) {
    return {wanted.weight, wanted.key, wanted.stop.token(), wanted.priority, wanted.label};
}

/// A temporary request, where this compiler would destroy it twice inside a co_await.
template <class Request>
concept fragile_request = std::same_as<Request, request> && !safe_in_co_await<Request>;

}  // namespace detail

/// Catches such a request in a call that is made to be awaited.
#define TOLLGATE_REFUSE_FRAGILE_REQUEST(...)                                                    \
    TOLLGATE_REFUSED("g++ 12 destroys a temporary request twice: name it, or pass only braces", \
                     __VA_ARGS__)

/// How the work under a permit went, for the adaptive strategies.
enum class outcome : std::uint8_t {
    success,     ///< The time it was held is a fair sample. This is the default.
    overloaded,  ///< The backend refused it or timed out.
    ignored,     ///< It says nothing about the backend's load.
};

}  // namespace tollgate
