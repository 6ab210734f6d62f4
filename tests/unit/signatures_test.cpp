// What must compile, and what must not.

#include <concepts>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

template <class F>
concept spawnable = requires(task_group group, F f) { group.spawn(std::move(f)); };
template <class F>
concept spawnable_with_request = requires(task_group group, F f) { group.spawn({.weight = 2}, f); };
template <class F>
concept spawnable_with_handler =
    requires(task_group group, F f, void (*on_drop)(refusal)) { group.spawn(f, on_drop); };
template <class F>
concept try_spawnable = requires(task_group group, F f) { group.try_spawn(f); };
template <class F>
concept try_spawnable_for = requires(task_group group, F f) { group.try_spawn_for(1ms, f); };
template <class F>
concept loop_body = requires(std::vector<int> items, F f) { for_each(items, 3, f); };

template <class F>
constexpr int spawn_calls_accepting =
    spawnable<F> + spawnable_with_request<F> + spawnable_with_handler<F> + try_spawnable<F> +
    try_spawnable_for<F>;

TEST_CASE("a task takes nothing or a stop token, and returns nothing") {
    CHECK(spawn_calls_accepting<void (*)()> == 5);
    CHECK(spawn_calls_accepting<void (*)(std::stop_token)> == 5);
    CHECK(spawn_calls_accepting<int (*)()> == 0);
    CHECK(spawn_calls_accepting<bool (*)(std::stop_token)> == 0);
    CHECK(spawn_calls_accepting<void (*)(int)> == 0);
    CHECK(spawn_calls_accepting<int> == 0);
}

TEST_CASE("for_each does not throw results away") {
    CHECK(loop_body<void (*)(int)>);
    CHECK(loop_body<void (*)(int, std::stop_token)>);
    CHECK_FALSE(loop_body<int (*)(int)>);
    CHECK_FALSE(loop_body<void (*)(std::string)>);
}

TEST_CASE("a limiter is copyable, a permit only moves, and the rest stay put") {
    CHECK(std::copyable<limiter>);
    CHECK(std::is_nothrow_move_constructible_v<permit>);
    CHECK(std::is_nothrow_move_assignable_v<permit>);
    CHECK_FALSE(std::is_copy_constructible_v<permit>);
    CHECK_FALSE(std::is_copy_assignable_v<permit>);
    CHECK(std::movable<future<std::unique_ptr<int>>>);
    CHECK_FALSE(std::is_copy_constructible_v<semaphore>);
    CHECK_FALSE(std::is_copy_constructible_v<task_group>);
    CHECK_FALSE(std::is_copy_constructible_v<scheduler>);
}

TEST_CASE("a number does not silently become a semaphore or a group") {
    CHECK_FALSE(std::is_convertible_v<int, semaphore>);
    CHECK_FALSE(std::is_convertible_v<int, task_group>);
}

TEST_CASE("a request that is written in a call owns nothing") {
    CHECK(std::is_trivially_destructible_v<detail::request_view>);
    CHECK(request{}.weight == 1);
}

TEST_CASE("counts are 64 bits wide") {
    CHECK(std::same_as<decltype(request::weight), std::int64_t>);
    CHECK(std::same_as<decltype(std::declval<limiter>().limit()), std::int64_t>);
    CHECK(std::same_as<decltype(std::declval<semaphore>().available()), std::int64_t>);
}

TEST_CASE("the total of all waits can hold years of a million waiters") {
    using years = std::chrono::duration<double, std::chrono::years::period>;
    CHECK(years(decltype(limiter_stats::waited)::max()).count() > 1e9);
}

TEST_CASE("Tollgate's errors are standard exceptions") {
    CHECK(std::derived_from<admission_error, std::runtime_error>);
    CHECK(std::derived_from<task_errors, std::exception>);
}

}  // namespace
}  // namespace tollgate::test
