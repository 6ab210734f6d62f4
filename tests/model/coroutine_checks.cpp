// A coroutine's waits: sync/suspension, with the semaphore's queue and a wait_group's watcher.

#include <memory>

#include "fixtures.hpp"
#include "sync/counter.hpp"
#include "sync/suspension.hpp"
#include "sync/wait_group.hpp"

namespace coroutine_checks {
namespace {

using model::concurrently;
using model::expect;
using tollgate::refusal;
using tollgate::detail::counter;
using tollgate::detail::semaphore_state;
using tollgate::detail::wait_group;

/// Stands for the coroutine's frame, which whoever resumes it reads and writes.
struct coroutine {
    void suspend() {
        frame.enter();
        pause.begin();
    }
    void let_go() {
        if (!pause.let_go()) return;
        frame.enter();
        ++resumed;
    }

    tollgate::detail::suspension pause;
    model::exclusive frame;
    int resumed = 0;
};

struct queued_coroutine final : coroutine, tollgate::detail::waiter {
    explicit queued_coroutine(semaphore_state& state) : waiter({.queue = &state}) {}

    void resume() noexcept override { let_go(); }
    bool remind_at(tollgate::deadline /*when*/) noexcept override { return true; }
};

MODEL_CHECK(coroutine, a_release_races_a_deadline, .bound = 3, .samples = 5000) {
    semaphore_state state(0);
    queued_coroutine waiting(state);
    tollgate::detail::latch armed;
    concurrently(
        [&] {
            waiting.suspend();
            waiting.join();
            armed.set();
            waiting.frame.enter();  // await_suspend() is still running
            waiting.let_go();
        },
        [&] { counter(state).add(1); },
        [&] {
            armed.wait();
            waiting.leave(refusal::timed_out);
        });
    expect(waiting.resumed == 1);
    expect(counter(state).count() == (waiting.verdict == refusal::none ? 0 : 1));
}

MODEL_CHECK(coroutine, the_last_finish_races_a_wait, .bound = 3, .samples = 5000) {
    struct watching_coroutine final : coroutine, wait_group::watcher {
        void wake() noexcept override { let_go(); }
    };
    wait_group unfinished;
    unfinished.add(1);
    watching_coroutine waiting;
    concurrently(
        [&] {
            waiting.suspend();
            if (!unfinished.watch(waiting)) waiting.let_go();
            waiting.frame.enter();
            waiting.let_go();
        },
        [&] { unfinished.finish(1); });
    expect(waiting.resumed == 1 && unfinished.is_zero());
}

}  // namespace
}  // namespace coroutine_checks
