#pragma once

#include <array>
#include <cstddef>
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
or_monostate<T> value_of(const branch& returned) {
    if constexpr (std::is_void_v<T>) {
        return {};
    } else {
        return static_cast<promise<T>*>(returned.root)->value.take();
    }
}

// These two are tasks but not coroutines, which saves a frame and five jumps into it for each fork.
// Their branches are in a base, so as to be there before all_of is.

template <std::size_t Count>
struct branch_array {
    std::array<branch, Count> branches;
};

template <class... T>
class all_of_each final : public promise<std::tuple<or_monostate<T>...>>,
                          private branch_array<sizeof...(T)>,
                          private all_of {
public:
    explicit all_of_each(task<T>&&... tasks)
        : branch_array<sizeof...(T)>{{branch(task_access::unstarted(tasks))...}},
          all_of(*this, this->branches),
          tasks_(std::move(tasks)...) {}

private:
    void destroy() noexcept override { delete this; }
    bool collect() override { return collect_each(std::index_sequence_for<T...>()); }

    template <std::size_t... Index>
    bool collect_each(std::index_sequence<Index...> /*each*/) {
        if ((... || this->branches[Index].root->error)) return false;
        this->value.set_from([&] {
            return std::tuple<or_monostate<T>...>{detail::value_of<T>(this->branches[Index])...};
        });
        return true;
    }

    std::tuple<task<T>...> tasks_;
};

struct branch_vector {
    template <class T>
    explicit branch_vector(const std::vector<task<T>>& tasks) {
        branches.reserve(tasks.size());
        for (const task<T>& each : tasks) branches.emplace_back(task_access::unstarted(each));
    }

    std::vector<branch> branches;
};

template <class T, class Result>
class all_of_vector final : public promise<Result>, private branch_vector, private all_of {
public:
    explicit all_of_vector(std::vector<task<T>> tasks)
        : branch_vector(tasks), all_of(*this, branches), tasks_(std::move(tasks)) {}

private:
    void destroy() noexcept override { delete this; }
    bool collect() override {
        for (const branch& each : branches) {
            if (each.root->error) return false;
        }
        if constexpr (!std::is_void_v<T>) {
            Result results;
            results.reserve(branches.size());
            for (const branch& each : branches) results.push_back(detail::value_of<T>(each));
            this->return_value(std::move(results));
        }
        return true;
    }

    std::vector<task<T>> tasks_;
};

}  // namespace detail

/// Runs the tasks in parallel, under the awaiting task's group and permit, and gives their results
/// in order. All run to their end; then the exception of the first that threw is rethrown.
template <class T>
    requires std::is_object_v<T>
task<std::vector<T>> when_all(std::vector<task<T>> tasks) {
    return detail::task_access::adopt(
        *new detail::all_of_vector<T, std::vector<T>>(std::move(tasks)));
}

inline task<> when_all(std::vector<task<>> tasks) {
    return detail::task_access::adopt(*new detail::all_of_vector<void, void>(std::move(tasks)));
}

/// The same for tasks of different types. A task<void> gives a std::monostate.
template <class... T>
inline task<std::tuple<detail::or_monostate<T>...>> when_all(task<T>... tasks) {
    return detail::task_access::adopt(*new detail::all_of_each<T...>(std::move(tasks)...));
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
