#pragma once

// A gate's three operations, as the checks call them.

#include <memory>
#include <optional>
#include <utility>

#include "fixtures.hpp"
#include "limit/pending_request.hpp"
#include "limit/shared_permit.hpp"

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
        // A task that a strategy admits or refuses has a record to give back.
        const auto end = [&limit = issuer, handle = request.handle(),
                          on_resume](tollgate::refusal verdict) {
            on_resume(verdict);
            if (handle.is_plain()) return;
            limit.release({.request = handle, .held = verdict == tollgate::refusal::none});
        };
        (new queued_task<decltype(end)>(terms, end))->join();
    }

private:
    const tollgate::refusal answer_;
};

/// A task that has the permit `held`, under which `sharers` threads run, and its children.
class parent_rig {
    using shared_permit = tollgate::detail::shared_permit;

public:
    parent_rig(std::shared_ptr<gate> limit, raw_permit held, std::uint64_t sharers)
        : limit_(std::move(limit)),
          siblings_(*limit_),
          children_(*limit_),
          permit_(std::make_shared<shared_permit>(
              shared_permit::origin{limit_, held.request, 1, &siblings_, nullptr, {}, 0})) {
        permit_->begin(sharers);
    }
    parent_rig(const parent_rig&) = delete;
    parent_rig& operator=(const parent_rig&) = delete;
    ~parent_rig() { permit_->end(); }

    list_rig& children() { return children_; }
    shared_permit& permit() { return *permit_; }

    /// Tells the gate of a wait for all the children. No sharer has left yet.
    void begin_wait(bool may_lend) {
        awaited_.may_lend = may_lend;
        tollgate::detail::loans::add(awaited_);
    }
    void end_wait() { tollgate::detail::loans::withdraw(awaited_); }

private:
    const std::shared_ptr<gate> limit_;
    list_rig siblings_;
    list_rig children_;
    const std::shared_ptr<shared_permit> permit_;
    tollgate::detail::wait_edge awaited_{.issuer = &limit_,
                                         .list = &children_,
                                         .target = &children_.all_tasks,
                                         .local = permit_.get()};
};

}  // namespace model
