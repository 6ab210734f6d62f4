#pragma once

#include "limit/gate.hpp"

namespace tollgate::detail {

/// gate::try_admit() for a caller that will not wait for room. A link whose budget is elsewhere
/// cannot know at once whether there is any, so this does sleep for an answer that is pending.
[[nodiscard]] inline refusal try_once(gate& issuer, request_handle request,
                                      stop_view stop) noexcept {
    refusal verdict = issuer.try_admit(request);
    if (verdict != refusal::full || request.is_plain() || !request.record().is_pending) {
        return verdict;
    }
    request.record().is_impatient = true;
    const wait_terms terms{.until = deadline::after(issuer.rules().links().answer_time()),
                           .stop = stop};
    verdict = issuer.wait(request, terms, [] { return refusal::none; }).verdict;
    if (verdict == refusal::none) issuer.count(verdict);
    return verdict == refusal::timed_out ? refusal::full : verdict;
}

}  // namespace tollgate::detail
