#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <vector>

#include "limit/live_request.hpp"
#include "limit/loans.hpp"
#include "limit/queue_discipline.hpp"
#include "sync/admission_policy.hpp"
#include "sync/counter.hpp"

namespace tollgate::detail {

/// Runs a chain and its queue discipline live, in place of a gate's count.
///
/// While nobody waits, a request goes straight to the chain. Otherwise only the holder of the
/// queue's lock asks it. Whoever may have made room then *notifies* the queue, which never waits:
/// it serves the queue itself, or makes the holder's unlock fail so that the holder serves again.
class chain_policy final : public admission_policy, private chain::listener {
public:
    /// `donors` are gates that the links were taken from, which a strategy may still be waking.
    chain_policy(semaphore_state& state, loans& lending, std::vector<chain_link> links,
                 std::vector<std::shared_ptr<gate>> donors);

    [[nodiscard]] chain& links() noexcept { return chain_; }

    // A request's life. It ends in release() if it was admitted, and else in discard().

    /// Throws std::bad_alloc.
    [[nodiscard]] live_request& open(const request_view& wanted, bool has_deadline);

    /// Takes no lock, and so gives up if anyone waits.
    [[nodiscard]] bool poll(live_request& who) noexcept;
    [[nodiscard]] bool try_deserted(live_request& who) noexcept {
        return counter(state_).is_deserted() && static_cast<bool>(try_unqueued(who));
    }

    /// Locks the queue if anyone waits, to see whether they are in this request's way.
    [[nodiscard]] refusal try_admit(live_request& who) noexcept;

    /// Ends its sample, though it keeps its permit.
    void finish_work(live_request& who) noexcept;
    void release(live_request& who) noexcept;

    /// Tells the links that it has gone. It can then say who refused it.
    void abandon(live_request& who, refusal verdict) noexcept;
    void discard(live_request& who) noexcept;

    /// Settles what a refused request will say. It allocates only where a number must be written.
    void explain(live_request& who, refusal verdict) const noexcept;

    /// `outer` itself, or a token that also fires if the permit is lost. Throws std::bad_alloc.
    [[nodiscard]] const std::stop_token& stop_token(live_request& who,
                                                    const std::stop_token& outer);
    [[nodiscard]] bool is_revoked(live_request& who) const noexcept;

    // Under the queue's lock.

    void set_limit(locked_queue& queue, std::int64_t limit);
    [[nodiscard]] std::chrono::duration<double> time_waited() const noexcept { return waited_; }

    /// Admits `child` on the permit of `lender`, if the links that are never lent agree.
    [[nodiscard]] bool admit_on_loan(live_request& child, live_request& lender) noexcept;
    [[nodiscard]] bool admit_out_of_turn(locked_queue& queue, waiter& child) noexcept;

    /// Whether either of those has failed, in this review, for a reason that time may remove.
    [[nodiscard]] bool may_admit_later() const noexcept { return may_admit_later_; }

    /// For a search for a cycle that gave up for that reason: has it made again when the time
    /// comes.
    void put_off_search() noexcept;

    /// A request for what `borrower` has on loan. Throws std::bad_alloc.
    [[nodiscard]] live_request& open_replacement(const live_request& borrower);
    static void replace_loan(live_request& borrower, live_request& own) noexcept {
        borrower.replacement_ = &own;
    }

    /// The shared limit that set_limit() last imposed, which borrowers must respect too.
    struct ceiling {
        std::int64_t limit = INT64_MAX;
        bool counts_requests = false;
    };
    [[nodiscard]] ceiling imposed() const noexcept { return imposed_; }

    /// Neither counts borrowers. Under the lock, no permit is missing from the first.
    [[nodiscard]] std::int64_t permits_held() const noexcept;
    [[nodiscard]] std::int64_t weight_held() const noexcept { return weight_.load(order::relaxed); }

    /// In the unit of the first link, whose limit the chain reports.
    [[nodiscard]] std::int64_t in_flight() const noexcept {
        return (counts_requests_ ? requests_ : weight_).load(order::relaxed);
    }

private:
    using time_point = strategy::time_point;

    void serve(locked_queue& queue) noexcept override;
    void joined(waiter& who) noexcept override;
    void left(waiter& who) noexcept override;
    void wake() noexcept override { counter(state_).notify(); }

    [[nodiscard]] strategy::answer try_unqueued(live_request& who) noexcept;
    void count_holder(const live_request& who) noexcept;
    void count_held(const live_request& who, std::int64_t sign) noexcept;
    void note_delay(const live_request& who, const strategy::answer& reply) noexcept;
    void resume_search() noexcept;
    void keep_time(locked_queue& queue) noexcept;

    semaphore_state& state_;
    loans& lending_;
    const std::vector<std::shared_ptr<gate>> donors_;
    chain chain_;
    const bool lends_;            // unless it only paces
    const bool counts_requests_;  // whether its first link does

    [[maybe_unused]] line_gap gap_;
    atomic<std::int64_t> permits_;  // and attempts at one; only if it lends
    atomic<std::int64_t> weight_;
    atomic<std::int64_t> requests_;  // only if it counts those
    [[maybe_unused]] line_gap end_gap_;

    // Under the queue's lock.
    queue_discipline discipline_{chain_};
    time_point now_;
    time_point review_at_ = time_point::max();
    time_point search_at_ = time_point::max();
    std::chrono::duration<double, std::nano> waited_{};
    ceiling imposed_;
    bool has_changed_ = false;
    bool may_admit_later_ = false;
};

}  // namespace tollgate::detail
