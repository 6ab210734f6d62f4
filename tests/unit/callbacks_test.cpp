// No callback's coroutine is thrown away, and loops take any integer type.

#include <list>
#include <numeric>
#include <vector>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

template <class F>
concept index_body = requires(F f) { parallel_for(0, 1, f); };
template <class F, class G>
concept branches = requires(F f, G g) { join(f, g); };

template <class Result>
constexpr int callbacks_accepting =
    drop_handler<Result (*)()> + drop_handler<Result (*)(refusal)> +
    std::convertible_to<Result (*)(), thread_hook> +
    std::convertible_to<Result (*)(int), thread_hook> +
    std::convertible_to<Result (*)(std::exception_ptr), error_handler> +
    index_body<Result (*)(int)> + branches<Result (*)(), void (*)()> +
    branches<void (*)(), Result (*)()>;

TEST_CASE("a callback that would never be awaited cannot be a coroutine") {
    CHECK(callbacks_accepting<void> == 8);
    CHECK(callbacks_accepting<task<>> == 0);
    CHECK(callbacks_accepting<task<int>> == 0);
}

POOL_TEST("a coroutine sink gets every result, in order and one at a time", pools::all) {
    std::vector<int> items(40);
    std::iota(items.begin(), items.end(), 0);
    std::vector<int> seen;
    const auto sink = [&](const int& result) -> task<> {
        co_await sleep_for(10us);
        seen.push_back(result);
    };
    const auto check = [&](const auto& range, const auto& f) {
        seen.clear();
        pool.run([&] { transform(range, 4, f, sink); });
        CHECK(seen == items);
    };
    check(items, [](int item) { return item; });
    check(std::list(items.begin(), items.end()), [](int item) { return item; });
    check(items, [](int item) -> task<int> {
        co_await sleep_for(10us);
        co_return item;
    });
}

TEST_CASE("an exception from a coroutine sink ends the loop") {
    const auto sink = [](int) -> task<> { co_return fail(); };
    CHECK_THROWS_AS(transform(std::vector{1, 2}, 2, std::negate(), sink), planned_failure);
}

TEST_CASE("a loop takes characters as bounds") {
    const auto spell = [](char letter) { return std::string(1, letter); };
    CHECK(parallel_reduce('a', 'f', std::string(), spell, std::plus()) == "abcde");
    std::atomic<int> calls = 0;
    parallel_for(U'a', U'd', [&](char32_t) { ++calls; });
    parallel_for(u8'a', u8'd', [&](char8_t) { ++calls; });
    parallel_for('z', 'a', [&](char) { ++calls; });
    CHECK(calls == 6);
}

}  // namespace
}  // namespace tollgate::test
