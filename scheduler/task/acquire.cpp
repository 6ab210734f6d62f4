// A thread's waits at a limiter, which the cancellation of its running task ends.

#include <tollgate/limiter.hpp>
#include <tollgate/this_task.hpp>

#include "limit/pending_request.hpp"
#include "sync/either_stop.hpp"

namespace tollgate {

permit limiter::acquire(const detail::request_view& wanted) const {
    permit result = try_acquire_until({}, wanted);
    if (!result) throw result.error();
    return result;
}

permit limiter::try_acquire_until(deadline until, const detail::request_view& wanted) const {
    // The usual request needs no screening: it is never too heavy, and a closed count offers
    // nothing.
    const bool is_usual =
        wanted.weight == 1 && wanted.priority == 0 && !wanted.stop.stop_possible();
    if (is_usual && gate_->is_plain() && gate_->take(1)) return issue(refusal::none, 1);

    detail::pending_request entry(*gate_, wanted, !until.is_never());
    const detail::request_handle request = entry.get();
    refusal verdict = gate_->screen(request, wanted.stop);
    if (verdict == refusal::none && !gate_->admit_soon(request, nullptr)) {
        const detail::either_stop stop(wanted.stop, this_task::stop_token());
        const auto stay = [] { return refusal::none; };
        const detail::interest needs{.limit_tag = gate_.get()};
        const detail::wait_terms terms{
            .until = until, .stop = stop.view(), .needs = &needs, .priority = wanted.priority};
        verdict = gate_->wait(request, terms, stay).verdict;
        if (verdict == refusal::none) gate_->count(verdict);
    }
    return issue(verdict, entry.take());
}

}  // namespace tollgate
