#pragma once

#include <coroutine>
#include <exception>
#include <memory>
#include <type_traits>
#include <utility>

#include <tollgate/detail/driver.hpp>

namespace tollgate::detail {

template <class A>
decltype(auto) awaiter_of(A&& awaitable) {
    if constexpr (requires { std::forward<A>(awaitable).operator co_await(); }) {
        return std::forward<A>(awaitable).operator co_await();
    } else if constexpr (requires { operator co_await(std::forward<A>(awaitable)); }) {
        return operator co_await(std::forward<A>(awaitable));
    } else {
        return (awaitable);
    }
}

template <class A>
concept foreign_awaitable = requires(A&& awaitable) {
    detail::awaiter_of(std::forward<A>(awaitable)).await_ready();
    detail::awaiter_of(std::forward<A>(awaitable)).await_resume();
} && !std::is_base_of_v<native_awaiter, std::remove_cvref_t<A>>;

/// A coroutine that wakes a driver when it is resumed, and then ends.
struct relay {
    struct promise_type : recycled_frame {
        relay get_return_object() noexcept {
            return {std::coroutine_handle<promise_type>::from_promise(*this)};
        }
        static std::suspend_always initial_suspend() noexcept { return {}; }
        static std::suspend_never final_suspend() noexcept { return {}; }
        static void return_void() noexcept {}
        static void unhandled_exception() noexcept { std::terminate(); }
    };

    static relay to(driver_link& driver) {
        driver.wake();
        co_return;
    }

    std::coroutine_handle<> handle;
};

/// Wraps another library's awaitable. That library is given a relay to resume, so the task goes on
/// in its own pool, with its own permit, on whichever thread the operation completes.
template <class A>
class foreign_awaiter {
public:
    explicit foreign_awaiter(A&& awaitable)
        : inner_(detail::awaiter_of(std::forward<A>(awaitable))) {}

    bool await_ready() { return inner_.await_ready(); }
    decltype(auto) await_resume() { return inner_.await_resume(); }

    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> waiting) {
        driver_link& driver = *waiting.promise().driver;
        const std::coroutine_handle<> proxy = relay::to(driver).handle;
        driver.suspend(waiting);
        const auto undo = [proxy](driver_link* running) {
            proxy.destroy();
            running->resume_at_once();
        };
        std::unique_ptr<driver_link, decltype(undo)> unwinding(&driver, undo);

        using answer = decltype(inner_.await_suspend(proxy));
        if constexpr (std::is_void_v<answer>) {
            inner_.await_suspend(proxy);
        } else if constexpr (std::is_same_v<answer, bool>) {
            if (!inner_.await_suspend(proxy)) proxy.resume();
        } else {
            inner_.await_suspend(proxy).resume();
        }
        static_cast<void>(unwinding.release());
    }

private:
    decltype(detail::awaiter_of(std::declval<A>())) inner_;
};

}  // namespace tollgate::detail
