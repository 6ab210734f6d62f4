#include "limit/hold.hpp"

#include "limit/gate.hpp"

namespace tollgate::detail {

bool hold::try_adjust(std::uint64_t delta) noexcept {
    std::uint64_t running = running_.load(order::relaxed);
    while ((running & guarded) == 0) {
        // Acq_rel: pairs with the changes under the lock, so that a borrower sees what the sharers
        // did, and they what it did.
        if (running_.compare_exchange(running, running + delta, order::acq_rel)) return true;
    }
    return false;
}

void hold::leave() noexcept {
    if (try_adjust(-runner)) return;
    locked_queue queue(from_.issuer->permits());
    running_.fetch_sub(runner, order::acq_rel);  // pairs with try_adjust()
    publish(queue);
}

bool hold::enter() noexcept {
    if (try_adjust(runner)) return true;
    locked_queue queue(from_.issuer->permits());
    running_.fetch_add(runner, order::acq_rel);  // pairs with try_adjust()
    publish(queue);
    return loan_ == 0;
}

void hold::redeem() noexcept {
    redemption steps(*this);
    const interest needs{.limit_tag = &steps.issuer()};
    if (steps.should_queue()) {
        const wait_terms terms{.company = steps.company(), .needs = &needs};
        const auto objection = [&] { return steps.objection(); };
        steps.conclude(steps.issuer().wait(steps.portion(), terms, objection).verdict);
    }
    steps.loan_out().wait({}, &needs);
}

hold::redemption::redemption(hold& lender) noexcept : lender_(lender) {
    const locked_queue queue(issuer().permits());
    loan_ = lender.loan_;
    if (loan_ == 0) return;
    const share lent = lender.on_loan_;
    try {
        portion_ = lent.is_plain() ? lent : share(issuer().rules().open_replacement(lent.record()));
        should_queue_ = true;
    } catch (const std::bad_alloc&) {  // then the borrower's end is all that we wait for
    }
}

refusal hold::redemption::objection() const noexcept {
    const locked_queue queue(issuer().permits());
    return lender_.loan_ == loan_ ? refusal::none : refusal::cancelled;
}

void hold::redemption::conclude(refusal verdict) noexcept {
    if (verdict != refusal::none) return issuer().discard(portion_);
    {
        locked_queue queue(issuer().permits());
        if (lender_.loan_ == loan_) {
            if (!portion_.is_plain())
                policy::replace_loan(lender_.on_loan_.record(), portion_.record());
            return lender_.close_loan(queue);
        }
    }
    issuer().release(portion_);
}

bool hold::repay(std::uint32_t loan) noexcept {
    locked_queue queue(from_.issuer->permits());
    if (loan_ != loan) return false;
    close_loan(queue);
    return true;
}

void hold::close_loan(locked_queue& queue) noexcept {
    loan_ = 0;
    loan_out_.finish(1);
    while (redeemers_.first != nullptr) queue.dismiss(*redeemers_.first, refusal::cancelled);
    publish(queue);
}

hold::standing hold::present_standing() const noexcept {
    if (loan_ != 0) return standing::lent;
    if (running_.load(order::relaxed) >= runner) return standing::running;
    if (stakes_ > 0) return untimed_stakes_ > 0 ? standing::idle : standing::idle_for_a_time;
    return departures_ > 0 ? standing::away : standing::running;
}

/// Brings the flag and the gate's books up to date.
void hold::publish() noexcept {
    // The flag is set before the count is read, so a sharer that the books miss takes the lock.
    if (stakes_ > 0 || departures_ > 0 || loan_ != 0) {
        if ((running_.load(order::relaxed) & guarded) == 0) {
            running_.fetch_or(guarded, order::acquire);  // pairs with try_adjust()
        }
    } else {
        running_.fetch_and(~guarded, order::release);  // pairs with try_adjust()
    }
    from_.issuer->lending().refile(*this);
}

void hold::publish(locked_queue& queue) noexcept {
    publish();
    if (standing_ != standing::running) from_.issuer->lending().review(queue);
}

}  // namespace tollgate::detail
