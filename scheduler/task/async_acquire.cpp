// The members of semaphore and limiter that need a pool.

#include <tollgate/limiter.hpp>
#include <tollgate/semaphore.hpp>
#include <tollgate/this_task.hpp>

#include <utility>

#include "limit/application.hpp"
#include "task/awaiters.hpp"

namespace tollgate {

using detail::queue_stay;

task<> semaphore::async_acquire(std::int64_t count) {
    return [](task<bool> attempt) -> task<> {
        const bool is_taken = co_await attempt;
        if (!is_taken) throw admission_error(refusal::cancelled);
    }(async_acquire_until(checked(count), {}, {}));
}

task<bool> semaphore::async_acquire_until(std::int64_t count, deadline until,
                                          std::stop_token stop) {
    if (stop.stop_requested() || this_task::stop_requested()) co_return false;
    if (try_acquire(count)) co_return true;
    if (detail::has_passed(until)) co_return false;
    const auto stay_on = [] { return refusal::none; };
    queue_stay stay(state_, nullptr, count, {.until = until, .stop = stop},
                    queue_stay::cancellation::heeded, stay_on);
    const detail::admission result = co_await stay;
    co_return result.verdict == refusal::none;
}

task<permit> limiter::async_acquire(const detail::request_view& wanted) const {
    detail::gate::check(wanted);
    return acquire_later(*this, detail::copy_of(wanted), {}, true);
}

task<permit> limiter::async_try_acquire_until(deadline until,
                                              const detail::request_view& wanted) const {
    detail::gate::check(wanted);
    return acquire_later(*this, detail::copy_of(wanted), until, false);
}

task<permit> limiter::acquire_later(limiter self, request kept, deadline until, bool throws) {
    detail::gate& gate = *self.gate_;
    const detail::request_view wanted = kept;
    detail::application entry(gate, wanted, !until.is_never());
    refusal verdict = gate.screen(entry.get());
    if (verdict == refusal::none) {
        const bool is_stopped = wanted.stop.stop_requested() || this_task::stop_requested();
        verdict = is_stopped ? refusal::cancelled : gate.try_admit(entry.get());
    }
    if (verdict == refusal::full && detail::has_passed(until)) verdict = refusal::timed_out;
    const bool must_wait = verdict == refusal::full;
    if (must_wait) {
        const auto stay_on = [] { return refusal::none; };
        queue_stay stay(gate.permits(), &gate, entry.get(),
                        {.until = until, .stop = wanted.stop, .priority = wanted.priority},
                        queue_stay::cancellation::heeded, stay_on);
        const detail::admission result = co_await stay;
        verdict = result.verdict;
        if (verdict == refusal::none) gate.count(verdict);
    }
    permit result = self.issue(verdict, entry.take());
    // It may have waited for a thread since it was admitted, and so may many others.
    if (must_wait && result && !gate.is_plain() && gate.rules().links().has_rate()) {
        detail::pass& record = result.portion_.record();
        try {
            while (const auto turn = gate.rules().links().try_start(record, platform::now())) {
                co_await sleep_until(*turn);
            }
        } catch (const admission_error& interrupted) {
            record.discount();
            result.release();
            result.refusal_ = interrupted.refusal();
        }
    }
    if (throws && !result) throw result.error();
    co_return result;
}

}  // namespace tollgate
