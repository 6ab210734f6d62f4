#include "limit/shared_permit.hpp"

#include "limit/gate.hpp"

namespace tollgate::detail {

bool shared_permit::try_adjust(std::uint64_t delta) noexcept {
    std::uint64_t running = running_.load(order::relaxed);
    while ((running & guarded) == 0) {
        // Acq_rel: pairs with the changes under the lock, so that a borrower sees what the sharers
        // did, and they what it did.
        if (running_.compare_exchange(running, running + delta, order::acq_rel)) return true;
    }
    return false;
}

void shared_permit::leave() noexcept {
    if (try_adjust(-runner)) return;
    locked_queue queue(from_.issuer->queue());
    running_.fetch_sub(runner, order::acq_rel);  // pairs with try_adjust()
    publish(queue);
}

bool shared_permit::enter() noexcept {
    if (try_adjust(runner)) return true;
    locked_queue queue(from_.issuer->queue());
    running_.fetch_add(runner, order::acq_rel);  // pairs with try_adjust()
    publish(queue);
    return loan_ == 0;
}

bool shared_permit::repay(std::uint32_t loan) noexcept {
    locked_queue queue(from_.issuer->queue());
    if (loan_ != loan) return false;
    close_loan(queue);
    return true;
}

void shared_permit::close_loan(locked_queue& queue) noexcept {
    loan_ = 0;
    loan_out_.finish(1);
    while (first != nullptr) queue.dismiss(*first, refusal::cancelled);
    publish(queue);
}

shared_permit::standing shared_permit::present_standing() const noexcept {
    if (loan_ != 0) return standing::lent;
    if (running_.load(order::relaxed) >= runner) return standing::running;
    if (edges_ > 0) return untimed_edges_ > 0 ? standing::idle : standing::idle_for_a_time;
    return departures_ > 0 ? standing::away : standing::running;
}

/// Brings the flag and the gate's books up to date.
void shared_permit::publish() noexcept {
    // The flag is set before the count is read, so a sharer that the books miss takes the lock.
    if (edges_ > 0 || departures_ > 0 || loan_ != 0) {
        if ((running_.load(order::relaxed) & guarded) == 0) {
            running_.fetch_or(guarded, order::acquire);  // pairs with try_adjust()
        }
    } else {
        running_.fetch_and(~guarded, order::release);  // pairs with try_adjust()
    }
    from_.issuer->lending().refile(*this);
}

void shared_permit::publish(locked_queue& queue) noexcept {
    publish();
    if (standing_ != standing::running) from_.issuer->lending().review(queue);
}

}  // namespace tollgate::detail
