#pragma once

#include <array>
#include <span>
#include <tuple>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <tollgate/task.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

template <class T>
using or_monostate = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
or_monostate<T> take_from(promise_core* ended) {
    if constexpr (std::is_void_v<T>) {
        static_cast<promise<T>*>(ended)->take();
        return {};
    } else {
        return static_cast<promise<T>*>(ended)->take();
    }
}

template <class... T, std::size_t... Index>
std::tuple<or_monostate<T>...> take_each([[maybe_unused]] std::span<promise_core* const> ended,
                                         std::index_sequence<Index...> /*each*/) {
    return {take_from<T>(ended[Index])...};
}

template <class T>
std::vector<promise_core*> roots_of(const std::vector<task<T>>& tasks) {
    std::vector<promise_core*> roots;
    roots.reserve(tasks.size());
    for (const task<T>& each : tasks) roots.push_back(&task_access::unstarted(each));
    return roots;
}

}  // namespace detail

/// Runs the tasks in parallel, under the awaiting task's group and permit, and gives their results
/// in order. All run to their end; then the exception of the first that threw is rethrown.
template <class T>
    requires std::is_object_v<T>
task<std::vector<T>> when_all(std::vector<task<T>> tasks) {
    const std::vector<detail::promise_core*> roots = detail::roots_of(tasks);
    for (detail::all_of children(roots); !children.has_ended();) co_await children;
    std::vector<T> results;
    results.reserve(roots.size());
    for (detail::promise_core* each : roots) results.push_back(detail::take_from<T>(each));
    co_return results;
}

inline task<> when_all(std::vector<task<>> tasks) {
    const std::vector<detail::promise_core*> roots = detail::roots_of(tasks);
    for (detail::all_of children(roots); !children.has_ended();) co_await children;
    for (detail::promise_core* each : roots) detail::take_from<void>(each);
}

/// The same for tasks of different types. A task<void> gives a std::monostate.
template <class... T>
task<std::tuple<detail::or_monostate<T>...>> when_all(task<T>... tasks) {
    const std::array<detail::promise_core*, sizeof...(T)> roots{
        &detail::task_access::unstarted(tasks)...};
    for (detail::all_of children(roots); !children.has_ended();) co_await children;
    co_return detail::take_each<T...>(roots, std::index_sequence_for<T...>());
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
