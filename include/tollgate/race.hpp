#pragma once

// Tasks that race a clock or each other. The losers are cancelled and then waited for, so nothing
// that a race started is still running when it ends.

#include <chrono>
#include <concepts>
#include <cstddef>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <tollgate/task.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

/// Runs `work`. True if its promise has the outcome, and false if the deadline cut it short.
TOLLGATE_API task<bool> run_until(promise_core& work, deadline until);

/// Runs the rivals, and says which has the outcome: the winner, or else the one whose error counts.
TOLLGATE_API task<std::size_t> run_race(std::vector<promise_core*> rivals);

[[noreturn]] TOLLGATE_API void reject_empty_race();

template <class T>
concept object_or_void = std::is_object_v<T> || std::is_void_v<T>;

template <class T>
using timed_t = std::conditional_t<std::is_void_v<T>, bool, std::optional<T>>;

template <class T>
using winner_t = std::conditional_t<std::is_void_v<T>, std::size_t, std::pair<std::size_t, T>>;

// A coroutine's parameters last as long as its task does, and its locals only until it ends. So
// these two move their tasks into locals, and whatever the losers hold is gone when the race is.

template <class T, class Until>
task<timed_t<T>> race_the_clock(Until until, task<T> given) {
    const task<T> work = std::move(given);
    promise<T>& outcome = task_access::unstarted(work);
    const bool is_in_time = co_await detail::run_until(outcome, until());
    if (!is_in_time) co_return timed_t<T>();
    if constexpr (std::is_void_v<T>) {
        outcome.take();
        co_return true;
    } else {
        co_return timed_t<T>(std::in_place, outcome.take());
    }
}

template <class T>
task<winner_t<T>> race_each_other(std::vector<task<T>> given) {
    const std::vector<task<T>> tasks = std::move(given);
    std::vector<promise_core*> rivals;
    rivals.reserve(tasks.size());
    for (const task<T>& each : tasks) rivals.push_back(&task_access::unstarted(each));
    const std::size_t index = co_await detail::run_race(rivals);
    auto& outcome = static_cast<promise<T>&>(*rivals[index]);
    if constexpr (std::is_void_v<T>) {
        outcome.take();
        co_return index;
    } else {
        co_return winner_t<T>(index, outcome.take());
    }
}

}  // namespace detail

/// Runs `work`, and cancels it at the deadline. Gives its result, or nothing if that cut it short;
/// for a task<>, true or false. A result that comes late is still given, so none is lost.
///
/// Rethrows what `work` throws. If the awaiting task is cancelled instead, it throws
/// admission_error, so an empty result always means that time ran out.
template <detail::object_or_void T>
task<detail::timed_t<T>> with_deadline(deadline until, task<T> work) {
    return detail::race_the_clock([until] { return until; }, std::move(work));
}

/// The same, with a time that counts from when it is awaited.
template <class Rep, class Period, detail::object_or_void T>
task<detail::timed_t<T>> with_timeout(std::chrono::duration<Rep, Period> wait, task<T> work) {
    return detail::race_the_clock([wait] { return deadline::after(wait); }, std::move(work));
}

/// Runs the tasks in parallel until one returns, and cancels the others. Gives its index and its
/// result; for task<>, the index alone. If all throw, it rethrows as when_all() does.
///
/// Throws std::invalid_argument if there are none.
template <detail::object_or_void T>
task<detail::winner_t<T>> when_any(std::vector<task<T>> tasks) {
    if (tasks.empty()) detail::reject_empty_race();
    return detail::race_each_other(std::move(tasks));
}

template <detail::object_or_void T, std::same_as<task<T>>... Rest>
task<detail::winner_t<T>> when_any(task<T> first, Rest... rest) {
    std::vector<task<T>> tasks;
    tasks.reserve(1 + sizeof...(Rest));
    tasks.push_back(std::move(first));
    (..., tasks.push_back(std::move(rest)));
    return detail::race_each_other(std::move(tasks));
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
