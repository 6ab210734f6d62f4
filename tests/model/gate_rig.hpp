#pragma once

// A gate's three operations, as the checks call them.

#include <optional>

#include "fixtures.hpp"
#include "limit/pending_request.hpp"

namespace model {

using tollgate::detail::caching;
using tollgate::detail::effort;
using tollgate::detail::gate;
using tollgate::detail::raw_permit;

/// Nothing if it is refused.
inline std::optional<raw_permit> try_acquire(gate& limit,
                                             const tollgate::detail::request_view& wanted,
                                             effort how = effort::exhaustive,
                                             caching use = caching::off) {
    tollgate::detail::pending_request request(limit, wanted, false);
    if (request.try_acquire(how, use) != tollgate::refusal::none) return std::nullopt;
    return request.take_permit();
}

/// Goes straight to the queue. `permit` is set if it is admitted.
inline tollgate::refusal sleep_for(gate& limit, const tollgate::detail::request_view& wanted,
                                   raw_permit& permit, tollgate::detail::wait_terms given = {}) {
    tollgate::detail::pending_request request(limit, wanted, false);
    const tollgate::refusal verdict = request.sleep(request.terms(given), nullptr);
    if (verdict == tollgate::refusal::none) permit = request.take_permit();
    return verdict;
}

/// A group's waiters, and what the group would say to them.
class list_rig final : public tollgate::detail::group_waiters {
public:
    explicit list_rig(gate& limit, tollgate::refusal answer = tollgate::refusal::none)
        : group_waiters(limit), answer_(answer) {}

    [[nodiscard]] tollgate::refusal objection(
        const tollgate::detail::waiter& /*who*/) const noexcept override {
        return answer_;
    }
    [[nodiscard]] bool after_arrival() noexcept override {
        return answer_ != tollgate::refusal::none;
    }

    template <class F>
    void enqueue_task(std::int64_t weight, const F& on_resume) {
        tollgate::detail::pending_request request(issuer, {.weight = weight}, false);
        const auto terms = [&](tollgate::detail::queued_request& kept) {
            return request.hand_over(kept, *this);
        };
        (new queued_task<F>(terms, on_resume))->join();
    }

private:
    const tollgate::refusal answer_;
};

}  // namespace model
