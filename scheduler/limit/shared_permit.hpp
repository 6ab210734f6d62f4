#pragma once

#include <cstdint>
#include <memory>

#include <tollgate/detail/request_handle.hpp>

#include "limit/wait_edge.hpp"
#include "sync/counter.hpp"
#include "sync/drop_link.hpp"
#include "sync/wait_group.hpp"

namespace tollgate::detail {

/// The permit of a task that has children. The task and its ungated descendants share it, and while
/// none of them is running it can be lent to a child that needs one.
///
/// It is *stalled* while none of them runs and some wait at a gate: *idle* if one waits at its own
/// gate, and otherwise *away*.
class shared_permit final : public std::enable_shared_from_this<shared_permit>, private wait_list {
public:
    struct origin {
        std::shared_ptr<gate> issuer;
        request_handle request;  ///< Valid until end().
        std::int64_t weight;
        group_waiters* list;                    ///< The one that its task was admitted from.
        wait_target* task;                      ///< Null unless its task can be waited for alone.
        std::shared_ptr<shared_permit> lender;  ///< If `loan` is not 0, whose permit this is.
        std::uint32_t loan;
    };

    explicit shared_permit(origin from) noexcept : from_(std::move(from)) {}
    shared_permit(const shared_permit&) = delete;
    shared_permit& operator=(const shared_permit&) = delete;
    ~shared_permit() { drop_link(std::move(from_.lender)); }

    [[nodiscard]] const gate* issuer() const noexcept { return from_.issuer.get(); }

    /// Before it is shared. It keeps itself alive until end().
    void begin(std::uint64_t threads) noexcept {
        self_ = shared_from_this();
        running_.store(threads * runner, order::relaxed);
    }

    /// Under the queue's lock.
    [[nodiscard]] bool is_idle() const noexcept {
        return standing_ == standing::idle || standing_ == standing::idle_for_a_time;
    }

    /// A sharer stops running: it has ended, or it waits.
    void leave() noexcept;

    /// A sharer starts or resumes. No new loan is made from here on, but if one is out this says
    /// false, and the sharer must go through a redemption.
    [[nodiscard]] bool enter() noexcept;

    /// For a borrower that has ended. False if its permit has since become its own.
    [[nodiscard]] bool repay(std::uint32_t loan) noexcept;

    /// Its task has ended. It does not leave, so the permit is never lent again.
    void end() noexcept {
        has_ended_.store(true, order::relaxed);
        const std::shared_ptr<shared_permit> last = std::move(self_);
    }
    [[nodiscard]] bool has_ended() const noexcept { return has_ended_.load(order::relaxed); }

private:
    friend class loans;
    friend class redemption;

    // While `guarded` is set, `running_` changes only under the queue's lock. It is set while there
    // is a wait at a gate, or a loan.
    static constexpr std::uint64_t guarded = 1;
    static constexpr std::uint64_t runner = 2;

    enum class standing : std::uint8_t { running, idle, idle_for_a_time, away, lent };

    // As the list of its redemptions, which wait only for as long as the loan is out.
    [[nodiscard]] refusal objection(const waiter& /*who*/) const noexcept override {
        return loan_ != 0 ? refusal::none : refusal::cancelled;
    }
    [[nodiscard]] bool after_arrival() noexcept override { return true; }

    bool try_adjust(std::uint64_t delta) noexcept;
    void close_loan(locked_queue& queue) noexcept;
    void publish() noexcept;
    void publish(locked_queue& queue) noexcept;
    [[nodiscard]] standing present_standing() const noexcept;

    /// The permit that this one is borrowing, or null.
    [[nodiscard]] shared_permit* creditor() const noexcept {
        return from_.loan != 0 && from_.lender->loan_ == from_.loan ? from_.lender.get() : nullptr;
    }

    origin from_;
    std::shared_ptr<shared_permit> self_;
    atomic<std::uint64_t> running_;
    atomic<bool> has_ended_;

    // Under the queue's lock.
    std::int32_t edges_ = 0;  // its sharers' and descendants' waits at its own gate
    std::int32_t untimed_edges_ = 0;
    std::int32_t departures_ = 0;            // its sharers' untimed waits at other gates
    standing standing_ = standing::running;  // as its gate has it on file
    std::int64_t backing_ = 0;  // the weight of the permit at the head of its chain of loans
    shared_permit* borrower_ = nullptr;   // the next in that chain, unless it is running
    list_ends<group_waiters> prospects_;  // that may have a request for it to cover
    list_ends<shared_permit>* filed_in_ = nullptr;
    links<shared_permit> in_lenders_;
    std::uint32_t loan_ = 0;  // the one that is out, or 0
    std::uint32_t loans_made_ = 0;
    request_handle on_loan_;  // the borrower's, valid while the loan is out
    wait_group loan_out_;
};

}  // namespace tollgate::detail
