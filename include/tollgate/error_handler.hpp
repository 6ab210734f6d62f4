#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <functional>
#include <utility>

#include <tollgate/detail/callback.hpp>

namespace tollgate {

/// A function of an exception, or none. Unlike a std::function it refuses a coroutine, which it
/// would never start.
class error_handler {
public:
    error_handler() = default;
    error_handler(std::nullptr_t /*none*/) noexcept {}
    template <class F>
        requires(!std::same_as<F, error_handler> && plain_function<F&, std::exception_ptr>)
    error_handler(F handler) : handler_(std::move(handler)) {}

    explicit operator bool() const noexcept { return static_cast<bool>(handler_); }
    void operator()(const std::exception_ptr& error) const { handler_(error); }

private:
    std::function<void(std::exception_ptr)> handler_;
};

}  // namespace tollgate
