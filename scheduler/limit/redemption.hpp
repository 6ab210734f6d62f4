#pragma once

#include <new>
#include <optional>

#include "limit/pending_request.hpp"
#include "limit/shared_permit.hpp"

namespace tollgate::detail {

/// How a sharer that is to run gets back a permit that is out on loan. Waiting for the borrower
/// alone would leave free permits unused, so it also queues for one to give the borrower instead.
///
/// The caller does the waiting, as a thread or as a coroutine: first in the queue if there are
/// terms(), and then for loan_out().
class redemption {
public:
    explicit redemption(shared_permit& lender) noexcept : lender_(lender) {
        const locked_queue queue(issuer().queue());
        if (lender.loan_ == 0) return;
        try {
            replacement_.emplace(issuer(), untracked(lender.on_loan_));
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
            // Then the borrower's end is all that we wait for.
        }
    }

    [[nodiscard]] gate& issuer() const noexcept { return *lender_.from_.issuer; }

    [[nodiscard]] std::optional<wait_terms> terms() noexcept {
        if (!replacement_) return std::nullopt;
        return replacement_->terms({.list = &lender_});
    }

    /// Takes the verdict of that wait. The caller counts as running, so there is no later loan.
    void conclude(refusal verdict) noexcept {
        if (verdict != refusal::none) return replacement_.reset();
        const raw_permit bought = replacement_->take_permit();
        {
            locked_queue queue(issuer().queue());
            if (lender_.loan_ != 0) {
                replace_loan(lender_.on_loan_, bought.request);
                tell(&tracker::redeem, lender_.on_loan_);
                return lender_.close_loan(queue);
            }
        }
        issuer().release(bought);
    }

    /// It is zero already, unless the gate would not help.
    [[nodiscard]] wait_group& loan_out() const noexcept { return lender_.loan_out_; }

private:
    shared_permit& lender_;
    std::optional<pending_request> replacement_;
};

}  // namespace tollgate::detail
