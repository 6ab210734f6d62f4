// with_timeout() and when_any(). Each runs its tasks in a cancel_scope, which the clock or the
// winner cancels.

#include <tollgate/race.hpp>

#include <algorithm>
#include <stdexcept>

#include <tollgate/when_all.hpp>

#include "flow/cancel_scope.hpp"
#include "platform/atomic.hpp"
#include "sync/errors.hpp"

namespace tollgate::detail {
namespace {

constexpr std::size_t no_winner = SIZE_MAX;

task<> run_rival(promise_core& rival, std::size_t index, atomic<std::size_t>& winner,
                 cancel_scope& race) {
    if (this_task::stop_requested()) co_return;
    co_await completion_of(rival);
    std::size_t nobody = no_winner;
    // Relaxed: the result is read only once the scope has been waited for.
    if (!rival.error && winner.compare_exchange(nobody, index, order::relaxed)) race.cancel();
}

}  // namespace

task<bool> run_until(promise_core& work, deadline until) {
    cancel_scope scope(until);
    co_await scope.run(work);
    // A cancellation is the deadline's doing only if it can have been nobody else's. Otherwise a
    // caller that retries after a timeout would go on through a shutdown.
    co_return !work.error || !has_passed(until) || this_task::stop_requested() ||
        !is_cancellation(work.error);
}

task<std::size_t> run_race(std::vector<promise_core*> rivals) {
    // If the wait itself throws, the scope's destructor waits instead, so these must outlast it.
    atomic<std::size_t> winner{no_winner};
    task<> all;
    cancel_scope scope;
    std::vector<task<>> runs;
    runs.reserve(rivals.size());
    for (promise_core* each : rivals) runs.push_back(run_rival(*each, runs.size(), winner, scope));

    // when_all() starts them in order, so a thread that works alone tries the first first.
    all = when_all(std::move(runs));
    co_await scope.run(task_access::unstarted(all));
    if (const std::size_t index = winner.load(order::relaxed); index != no_winner) co_return index;

    const auto failed = std::ranges::find_if(rivals, [](const promise_core* each) {
        return each->error && !is_cancellation(each->error);
    });
    if (failed == rivals.end()) throw admission_error(refusal::cancelled);
    co_return static_cast<std::size_t>(failed - rivals.begin());
}

void reject_empty_race() {
    throw std::invalid_argument("tollgate: when_any needs at least one task, and was given 0");
}

}  // namespace tollgate::detail
