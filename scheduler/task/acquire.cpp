// A thread's waits at a limiter, which the cancellation of its running task ends.

#include <tollgate/limiter.hpp>
#include <tollgate/this_task.hpp>

#include "limit/pending_request.hpp"
#include "pool/scope.hpp"
#include "sync/either_stop.hpp"

namespace tollgate {

permit limiter::acquire(const detail::request_view& wanted, call_site where) const {
    permit result = try_acquire_until({}, wanted, where);
    if (!result) throw result.error();
    return result;
}

permit limiter::try_acquire_until(deadline until, const detail::request_view& wanted,
                                  call_site where) const {
    const bool is_usual =
        wanted.weight == 1 && wanted.priority == 0 && !wanted.stop.stop_possible();
    if (is_usual && gate_->try_acquire_one(detail::caching::off)) {
        return admitted(detail::tracker::active() == nullptr
                            ? 1
                            : gate_->permit_of_one(wanted.made_at(where), nullptr).request);
    }

    detail::gate::check(wanted);
    detail::pending_request request(*gate_, wanted.made_at(where), !until.is_never());
    refusal verdict = request.screen(wanted.stop.stop_requested());
    if (verdict == refusal::none) verdict = request.try_acquire(detail::effort::polling);
    if (verdict == refusal::full) {
        const detail::either_stop stop(wanted.stop, this_task::stop_token());
        const detail::interest needs{.needed = gate_.get()};
        verdict = request.sleep(request.terms({.until = until, .stop = stop.view()}), &needs);
    }
    return issue(verdict, request);
}

}  // namespace tollgate
