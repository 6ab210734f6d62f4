// Touches what is most likely to break across a library boundary: each public class, thread-local
// state, and exceptions thrown on one side and caught by type on the other.

#include <tollgate/tollgate.hpp>

#include <cstdlib>
#include <iostream>
#include <stdexcept>
#include <vector>

namespace {

void expect(bool holds, const char* what) {
    if (holds) return;
    std::cerr << "failed: " << what << '\n';
    std::_Exit(EXIT_FAILURE);
}

template <class Error, class Function>
bool throws(Function function) {
    try {
        function();
    } catch (const Error&) {
        return true;
    }
    return false;
}

}  // namespace

int main() {
    tollgate::semaphore semaphore(1);
    expect(semaphore.try_acquire() && !semaphore.try_acquire(), "a semaphore counts");

    tollgate::scheduler pool({.workers = 2});
    expect(pool.run([] { return tollgate::this_task::seat(); }) >= 0, "a task has a seat");

    auto [left, right] = tollgate::join([] { return 1; }, [] { return 2; });
    expect(left == 1 && right == 2, "join returns both results");

    auto squares = tollgate::transform(std::vector{1, 2, 3}, 2, [](int n) { return n * n; });
    expect(squares == std::vector{1, 4, 9}, "transform keeps order");

    tollgate::task_group group(pool, 3, {.keep_going = true});
    group.spawn([] { throw std::runtime_error("expected"); });
    expect(throws<tollgate::task_errors>([&] { group.wait(); }), "task_errors is caught");

    auto closed = tollgate::limiter::fixed(1);
    closed.close();
    expect(throws<tollgate::admission_error>([&] { auto permit = closed.acquire(); }),
           "admission_error is caught");
}
