#pragma once

#include <concepts>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <tollgate/detail/export.hpp>
#include <tollgate/request.hpp>

namespace tollgate {

namespace this_task {

/// The seat that the task runs in, from 0 to workers() - 1, or -1 outside a pool. It is a hint of
/// locality: tasks that run at once can share one. For data that is not shared, use per_thread.
[[nodiscard]] TOLLGATE_API int seat() noexcept;

/// Whether the task's group has been cancelled, or a strategy has taken its permit away.
[[nodiscard]] TOLLGATE_API bool stop_requested() noexcept;

/// Fires when the task should stop. Outside a group it never does.
[[nodiscard]] TOLLGATE_API std::stop_token stop_token();

/// Feedback on the task's permit, as permit::report().
TOLLGATE_API void report(outcome result) noexcept;

}  // namespace this_task

namespace detail {

class TOLLGATE_API blocking_region {
public:
    blocking_region() noexcept;
    blocking_region(const blocking_region&) = delete;
    blocking_region& operator=(const blocking_region&) = delete;
    ~blocking_region();
};

}  // namespace detail

/// Calls `f`, which is about to block, after handing the task's seat to another thread. Without it
/// the pool notices by itself, a little later. Outside a pool it only calls `f`.
template <std::invocable F>
std::invoke_result_t<F> blocking(F&& f) {
    const detail::blocking_region region;
    return std::invoke(std::forward<F>(f));
}

}  // namespace tollgate
