#include "limit/loans.hpp"

#include <utility>

#include "limit/gate.hpp"
#include "limit/hold.hpp"

namespace tollgate::detail {
namespace {

/// How far a lender looks past children with other keys. Every review looks again, so it is
/// bounded; a child further back moves up as those are admitted.
constexpr int most_other_keys = 64;

/// The request that must be admitted next for this wait to end, or null if none is queued.
waiter* next_request(const stake& awaited) noexcept {
    for (const waiter* each = awaited.company->first; each != nullptr;
         each = party_list::next(*each)) {
        if (awaited.task == nullptr || each->task == awaited.task) return awaited.company->first;
    }
    return nullptr;
}

}  // namespace

void loans::watch(hold& idle) noexcept {
    list_of<hold, &hold::in_idle_>::push_front(idle_, idle);
    idle.is_watched_ = true;
    any_idle_.store(true, order::seq_cst);  // pairs with review_if_needed()
}

void loans::unwatch(hold& busy) noexcept {
    list_of<hold, &hold::in_idle_>::remove(idle_, busy);
    busy.is_watched_ = false;
    any_idle_.store(idle_.first != nullptr, order::relaxed);
}

void loans::park(std::int64_t load) noexcept {
    parked_.fetch_add(load, order::seq_cst);  // pairs with watch(), as in review_if_needed()
    if (load > 0) review_if_needed();
}

void loans::review() noexcept {
    locked_queue queue(gate_.permits());
    review(queue);
}

void loans::review(locked_queue& queue) noexcept {
    if (!counter(gate_.permits()).is_ushered()) review_now(queue);
}

void loans::review_now(locked_queue& queue) noexcept {
    if (idle_.first == nullptr || gate_.limit() == 0) return;
    queue.link_arrivals();
    for (hold* next = idle_.first; next != nullptr;) {
        lend(queue, *std::exchange(next, next->in_idle_.next), true);
    }
    if (idle_.first != nullptr) break_deadlock(queue);
}

/// The awaited request that the permit covers, or null.
waiter* loans::borrower_for(const hold& idle, const stake& awaited) const noexcept {
    waiter* child = awaited.may_lend ? next_request(awaited) : nullptr;
    if (gate_.is_keyed()) {
        const std::string_view key = idle.from_.portion.record().key;
        for (int passed = 0; child != nullptr && child->portion.record().key != key; ++passed) {
            child = passed < most_other_keys ? party_list::next(*child) : nullptr;
        }
    }
    return child != nullptr && weight_of(child->portion) <= idle.from_.weight ? child : nullptr;
}

/// After a cut, even a borrower must fit under the new limit. The exception is when some permits
/// may be unable to come free until this loan is made: those of parked results, and those granted
/// to a waiter that has another task on top of it.
bool loans::fits_after_cut(const waiter& child, const stake& awaited) const noexcept {
    if (awaited.may_bury_waiters || parked_.load(order::relaxed) > 0) return true;
    if (gate_.is_plain()) {
        const bool is_in_debt = counter(gate_.permits()).count() < 0;
        return !is_in_debt || weight_in_use() + child.weight() <= gate_.limit();
    }
    const auto [limit, counts_requests] = gate_.rules().imposed();
    if (limit == INT64_MAX) return true;
    return counts_requests ? load_in_use() < limit
                           : weight_in_use() + weight_of(child.portion) <= limit;
}

bool loans::lend(locked_queue& queue, hold& idle, bool heeds_cut) noexcept {
    for (const stake* each = idle.stakes_.first; each != nullptr; each = stake_list::next(*each)) {
        waiter* child = borrower_for(idle, *each);
        if (child == nullptr || (heeds_cut && !fits_after_cut(*child, *each))) continue;
        if (!gate_.is_plain() &&
            !gate_.rules().admit_on_loan(child->portion.record(), idle.from_.portion.record())) {
            continue;
        }

        if (++idle.loans_made_ == 0) ++idle.loans_made_;
        child->loan = idle.loan_ = idle.loans_made_;
        idle.on_loan_ = child->portion;
        idle.loan_out_.add(1);
        queue.dismiss(*child, refusal::none);
        unwatch(idle);
        return true;
    }
    return false;
}

/// An idle borrower idles its lender's permit.
std::int64_t loans::idle_total(bool counts_permits) const noexcept {
    std::int64_t total = 0;
    for (const hold* each = idle_.first; each != nullptr; each = each->in_idle_.next) {
        const hold* owner = each;
        while (const hold* lender = owner->creditor()) owner = lender;
        total += counts_permits ? 1 : owner->from_.weight;
    }
    return total;
}

/// What is in flight, less the permits that are idle.
std::int64_t loans::weight_in_use() const noexcept {
    const std::int64_t held = gate_.is_plain() ? gate_.limit() - counter(gate_.permits()).count()
                                               : gate_.rules().weight_held();
    return held - idle_total(false);
}

/// The same, as load_of() measures it.
std::int64_t loans::load_in_use() const noexcept {
    return gate_.is_plain() ? weight_in_use() : gate_.rules().permits_held() - idle_total(true);
}

/// Whether it waits, with no timeout, for a queued request or for the task of another idle permit.
bool loans::is_stuck(const hold& idle) const noexcept {
    for (const stake* each = idle.stakes_.first; each != nullptr; each = stake_list::next(*each)) {
        if (each->is_timed) continue;
        if (next_request(*each) != nullptr) return true;
        for (const hold* other = idle_.first; other != nullptr; other = other->in_idle_.next) {
            for (const hold* link = other; link != nullptr; link = link->creditor()) {
                if (link->from_.company == each->company &&
                    (each->task == nullptr || link->from_.task == each->task)) {
                    return true;
                }
            }
        }
    }
    return false;
}

void loans::break_deadlock(locked_queue& queue) noexcept {
    if (load_in_use() > parked_.load(order::seq_cst)) return;  // pairs with park()
    for (const hold* each = idle_.first; each != nullptr; each = each->in_idle_.next) {
        if (!is_stuck(*each)) return;
    }
    // Nothing will ever be released. A child that fits goes in out of turn; failing that, the child
    // of the last holder to arrive is refused.
    waiter* victim = nullptr;
    for (const hold* idle = idle_.first; idle != nullptr; idle = idle->in_idle_.next) {
        for (const stake* each = idle->stakes_.first; each != nullptr;
             each = stake_list::next(*each)) {
            waiter* child = next_request(*each);
            if (child == nullptr) continue;
            if (gate_.is_plain() ? queue.admit(*child)
                                 : gate_.rules().admit_out_of_turn(queue, *child)) {
                return;
            }
            if (victim == nullptr && !each->is_timed) victim = child;
        }
    }
    if (!gate_.is_plain() && gate_.rules().may_admit_later()) return;
    // Releasing and parking take no lock, so what ruled out a loan a moment ago may have ended.
    // Nothing is running now, so no cut stands in the way.
    for (hold* idle = idle_.first; idle != nullptr; idle = idle->in_idle_.next) {
        if (lend(queue, *idle, false)) return;
    }
    if (victim != nullptr) queue.dismiss(*victim, refusal::would_deadlock);
}

}  // namespace tollgate::detail
