// An optimiser may keep a thread-local's address across a suspension. The library must not let it.

#include <sys/syscall.h>
#include <unistd.h>

#include "coroutines/helpers.hpp"

namespace tollgate::test {
namespace {

/// Not std::this_thread::get_id(), which the compiler takes for a constant.
long kernel_thread() {
    return syscall(SYS_gettid);
}

TEST_CASE("a coroutine that resumes on another worker uses that worker's state") {
    scheduler pool({.workers = 2, .spares = 0});
    run(pool, [&]() -> task<> {
        int moves = 0;
        while (moves < 20) {
            // If this runs on the thread that the coroutine leaves, it keeps that thread busy.
            semaphore go(0);
            std::atomic<bool> has_resumed = false;
            long occupied = 0;
            int occupied_seat = -1;
            task_group occupier;
            occupier.spawn([&] {
                occupied = kernel_thread();
                occupied_seat = this_task::seat();
                go.release();
                compute_until(has_resumed);
            });
            const long before = kernel_thread();
            co_await go.async_acquire();
            moves += kernel_thread() != before ? 1 : 0;
            CHECK(kernel_thread() != occupied);
            CHECK(this_task::seat() == 1 - occupied_seat);

            // The other thread is busy, so these run only if this one can find them.
            const auto [left, right] = join(kernel_thread, kernel_thread);
            task_group children(1);
            const long child = children.async(kernel_thread).get();
            CHECK((left == kernel_thread() && right == left && child == left));

            has_resumed = true;
            co_await occupier.async_wait();
        }
    });
}

}  // namespace
}  // namespace tollgate::test
