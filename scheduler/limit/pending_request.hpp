#pragma once

#include <utility>

#include "limit/gate.hpp"
#include "limit/queued_request.hpp"

namespace tollgate::detail {

/// A request at a gate, from its making until it has a permit. If it never has, it is discarded.
///
/// The gate counts its admission. Only the caller knows whether a refusal is final, and counts
/// that.
class pending_request {
public:
    /// For a request that gate::check() has passed. `owner` is as in tracker. Throws
    /// std::bad_alloc.
    pending_request(gate& issuer, const request_view& wanted, bool has_deadline,
                    const scope* owner = nullptr)
        : issuer_(issuer) {
        queued_.handle = issuer.chain_ ? request_handle(issuer.chain_->open(wanted, has_deadline))
                                       : request_handle(wanted.weight);
        queued_.priority = static_cast<std::uint8_t>(wanted.priority);
        if (tracker::active() != nullptr) [[unlikely]] {
            track(wanted, owner);
        }
    }

    /// For the fast track, at a gate that only counts: takes over a request that is `plain`.
    struct taking_over {};
    pending_request(gate& issuer, request_handle plain, taking_over /*tag*/) noexcept
        : issuer_(issuer) {
        queued_.handle = plain;
    }

    /// For a lender: asks for what `borrower` has on loan. Throws std::bad_alloc.
    pending_request(gate& issuer, request_handle borrower) : issuer_(issuer) {
        queued_.handle = issuer.chain_
                             ? request_handle(issuer.chain_->open_replacement(borrower.record()))
                             : borrower;
    }

    pending_request(const pending_request&) = delete;
    pending_request& operator=(const pending_request&) = delete;
    ~pending_request() {
        if (!handle().is_weight()) issuer_.release({.request = handle()});
    }

    [[nodiscard]] request_handle handle() const noexcept { return queued_.handle; }

    /// Why it is refused outright, if so. It must have passed this before it tries or queues.
    [[nodiscard]] refusal screen(bool is_stopped = false) noexcept {
        if (issuer_.is_closed()) return refusal::closed;
        const bool is_too_heavy = issuer_.chain_
                                      ? issuer_.chain_->links().is_too_heavy(handle().record())
                                      : issuer_.count_.is_too_heavy(weight_of(handle()));
        if (is_too_heavy) return refusal::too_heavy;
        return is_stopped ? refusal::cancelled : refusal::none;
    }

    /// `none` or `full`, or `closed` if a strategy says never.
    [[nodiscard]] refusal try_acquire(effort how, caching use = caching::off) noexcept {
        if (issuer_.chain_) return issuer_.chain_->try_acquire(handle().record(), how);
        const bool is_in = issuer_.count_.try_acquire(weight_of(handle()), how, use);
        return is_in ? refusal::none : refusal::full;
    }

    /// For a caller that will not wait for room. A link whose budget is elsewhere cannot know at
    /// once whether there is any, so this does sleep for an answer that is pending.
    [[nodiscard]] refusal try_without_waiting(stop_view stop, caching use = caching::off) noexcept;

    /// For a caller that begins to wait, in the queue or short of it.
    void note_wait(bool is_timed) const noexcept { tell(&tracker::wait, handle(), is_timed); }

    /// Completes the terms on which a thread or a coroutine is to queue. `target` is as in
    /// queued_request.
    [[nodiscard]] wait_terms terms(wait_terms given, wait_target* target = nullptr) noexcept {
        queued_.target = target;
        note_wait(!given.until.is_never());
        return terms_for(queued_, given);
    }

    /// The same for a task, whose waiter takes the request over and keeps it in `kept`.
    [[nodiscard]] wait_terms hand_over(queued_request& kept, wait_list& list) noexcept {
        tell(&tracker::enqueue, handle());
        kept = std::exchange(queued_, {});
        kept.is_task = true;
        return terms_for(kept, {.list = &list});
    }

    /// Queues the calling thread, on terms from terms(), and then concludes.
    [[nodiscard]] refusal sleep(const wait_terms& terms, const interest* needs) noexcept;

    /// Takes the verdict of a wait, and gives it back.
    refusal conclude(refusal verdict) noexcept {
        if (verdict == refusal::none) issuer_.count(verdict);
        return verdict;
    }

    /// Once it has been admitted.
    [[nodiscard]] raw_permit take_permit() noexcept {
        tell(&tracker::admit, handle(), queued_.loan != 0);
        return {.request = std::exchange(queued_.handle, {}), .loan = queued_.loan, .held = true};
    }

private:
    void track(const request_view& wanted, const scope* owner) noexcept;
    [[nodiscard]] wait_terms terms_for(queued_request& queued, wait_terms given) noexcept;

    gate& issuer_;
    queued_request queued_;
};

}  // namespace tollgate::detail
