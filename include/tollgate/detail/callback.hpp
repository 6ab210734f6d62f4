#pragma once

#include <concepts>
#include <type_traits>

#include <tollgate/detail/task_fwd.hpp>

namespace tollgate {

namespace detail {

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class F, class... Args>
concept coroutine_function =
    std::invocable<F, Args...> && is_task<std::invoke_result_t<F, Args...>>;

}  // namespace detail

/// A callable that has done its work when it returns. One that returns a task has not begun it, so
/// it must not be given to anything that would throw the task away.
template <class F, class... Args>
concept plain_function = std::invocable<F, Args...> && !detail::coroutine_function<F, Args...>;

}  // namespace tollgate
