#pragma once

#include <cstdint>
#include <string>

#include <tollgate/detail/function_ref.hpp>

#include "limit/hold.hpp"
#include "limit/stake.hpp"
#include "sync/counter.hpp"

namespace tollgate::detail {

/// Keeps nested work from deadlocking. It watches the permits whose holders are all waiting, lends
/// each to the children that it waits for, and refuses a child when no permit can ever come free.
/// Everything here is guarded by the gate's queue lock.
///
/// A review follows every release while a permit is idle, so it must not look at them all. It tries
/// only the lenders for which something has changed, and reads the rest from running totals.
class loans {
public:
    explicit loans(gate& owner) noexcept : gate_(owner) {}

    /// Has a new group's requests counted from now on.
    static void enrol(cohort& company, gate& issuer) noexcept;

    /// Follows anything that frees a permit or queues a request.
    void review_if_needed() noexcept {
        // Seq_cst: with refile(), either we see the stalled permit or its review sees our change.
        if (needs_reviews_.load(order::seq_cst)) [[unlikely]] {
            review();
        }
    }
    /// Leaves it to the usher, if there is one, who calls review_now() when it has served the
    /// queue.
    void review(locked_queue& queue) noexcept;
    void review_now(locked_queue& queue) noexcept;

    /// Whether waits lead both in and out, past a stalled permit. The gate must then cache nothing,
    /// since a cached permit looks like one that is in use. This needs no lock.
    [[nodiscard]] bool may_be_on_cycle() const noexcept {
        return may_be_on_cycle_.load(order::seq_cst);  // pairs with note_change()
    }

    /// Has the next review search for a cycle, though nothing here has changed.
    void forget_search() noexcept { ++version_; }

    /// Begin and end a wait. These take the locks that they need, one at a time.
    static void add(stake& awaited) noexcept;
    static void withdraw(stake& awaited) noexcept;

    /// Brings the totals and lists up to date with a permit's state.
    void refile(hold& changed) noexcept;

    /// Notes a permit that a finished task keeps until an earlier task ends. These need no lock.
    void park(std::int64_t load) noexcept;

    /// What a permit counts for in finding a deadlock. Under a policy even a weight of 0 may fill a
    /// link, so each counts as 1.
    [[nodiscard]] static std::int64_t load_of(share portion) noexcept {
        return portion.is_plain() ? portion.plain_weight() : 1;
    }

private:
    friend class deadlock_search;

    using stake_list = list_of<stake, &stake::in_gate>;
    using place_wait_list = list_of<stake, &stake::in_place_waits>;
    using departure_list = list_of<stake, &stake::in_departures>;
    using prospect_list = list_of<cohort, &cohort::in_prospects>;
    using lender_list = list_of<hold, &hold::in_lenders_>;

    struct total {
        std::int64_t permits = 0;
        std::int64_t weight = 0;
    };
    enum class cut : bool { ignored, heeded };

    /// Says which of the stakes at this gate are part of a deadlock.
    using stake_filter = function_ref<bool(const stake&)>;

    // loans.cpp: the books.
    void count_stake(stake& awaited, int delta) noexcept;
    static void count_departure(stake& awaited, int delta) noexcept;
    void count_request(cohort& company, waiter& who, int delta) noexcept;
    void count_obstacle(wait_target& target, int delta) noexcept;
    void count_permit(const hold& permit, int delta) noexcept;
    void note_prospect(cohort& company) noexcept;
    void note_head(const cohort& company) noexcept;
    void note_change() noexcept;
    static void file_lender(hold& lender, list_ends<hold>* list) noexcept;
    [[nodiscard]] std::int64_t weight_in_use() const noexcept;
    [[nodiscard]] std::int64_t load_in_use() const noexcept;

    // loans.cpp: lending.
    void review() noexcept;
    bool make_loans(locked_queue& queue, cut terms) noexcept;
    bool lend(locked_queue& queue, hold& idle, cut terms) noexcept;
    [[nodiscard]] waiter* borrower_for(const hold& idle, const cohort& company) const noexcept;
    [[nodiscard]] bool fits_after_cut(const waiter& child, const cohort& company) const noexcept;

    // deadlock.cpp
    [[nodiscard]] bool is_frozen() const noexcept;
    void break_deadlock(locked_queue& queue) noexcept;
    void suspect_cycle(locked_queue& queue) noexcept;
    [[nodiscard]] bool find_way_out(locked_queue& queue, stake_filter is_involved) noexcept;
    [[nodiscard]] bool admit_out_of_turn(locked_queue& queue, stake_filter is_involved) noexcept;
    [[nodiscard]] bool may_admit_later() const noexcept;
    bool refuse_one(locked_queue& queue, stake_filter is_involved,
                    function_ref<std::string()> limiters) const noexcept;

    gate& gate_;

    list_ends<stake> stakes_;       // the waits at this gate, newest first
    list_ends<stake> departures_;   // the waits of its holders at other gates
    list_ends<stake> place_waits_;  // of `stakes_`, the untimed ones for a place in a backlog
    std::int64_t visitors_ = 0;     // of `stakes_`, those under another gate's permit
    std::int64_t loose_ = 0;        // of `stakes_`, the untimed ones with no obstacle

    total idle_;               // stalled, with a wait at this gate
    total away_;               // stalled, with waits at other gates only
    std::int64_t timed_ = 0;   // of the idle, those whose waits here all have a timeout
    list_ends<hold> untried_;  // idle, with prospects
    list_ends<hold> delayed_;  // the same, but held back by a cut or a rate; oldest first

    std::int64_t lightest_ = INT64_MAX;  // no awaited cohort's first request weighs less
    std::uint64_t version_ = 0;          // grows with every change to the above
    std::uint64_t searched_version_ = 0;

    [[maybe_unused]] line_gap gap_;
    atomic<bool> needs_reviews_;
    atomic<bool> may_be_on_cycle_;
    [[maybe_unused]] line_gap end_gap_;
    atomic<std::int64_t> parked_;
};

}  // namespace tollgate::detail
