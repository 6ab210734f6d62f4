#pragma once

#include <cstdint>
#include <string>

#include <tollgate/detail/function_ref.hpp>

#include "limit/gate_policy.hpp"
#include "limit/shared_permit.hpp"
#include "limit/wait_edge.hpp"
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

    /// Follows anything that frees a permit or queues a request.
    void review_if_needed() noexcept {
        // Seq_cst: with refile(), either we see the stalled permit or its review sees our change.
        if (needs_reviews_.load(order::seq_cst)) [[unlikely]] {
            review();
        }
    }
    /// While the queue is delegated this is left to the policy, which calls review_now() when it
    /// has served the queue.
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
    static void add(wait_edge& awaited) noexcept;
    static void withdraw(wait_edge& awaited) noexcept;

    /// Brings the totals and lists up to date with a permit's state.
    void refile(shared_permit& changed) noexcept;

    /// Notes a permit that a finished task keeps until an earlier task ends, and with a negative
    /// load the end of that. This needs no lock.
    void park(std::int64_t load) noexcept;

    /// What `permit` counts for there.
    [[nodiscard]] std::int64_t load_of(raw_permit permit) const noexcept;

private:
    friend class deadlock_search;
    friend class group_waiters;

    using edge_list = list_of<wait_edge, &wait_edge::in_gate>;
    using place_wait_list = list_of<wait_edge, &wait_edge::in_place_waits>;
    using departure_list = list_of<wait_edge, &wait_edge::in_departures>;
    using prospect_list = list_of<group_waiters, &group_waiters::in_prospects>;
    using lender_list = list_of<shared_permit, &shared_permit::in_lenders_>;

    enum class cut : bool { ignored, heeded };

    /// Says which of the edges at this gate are part of a deadlock.
    using edge_filter = function_ref<bool(const wait_edge&)>;

    // loans.cpp: the books.
    void count_edge(wait_edge& awaited, int delta) noexcept;
    static void count_departure(wait_edge& awaited, int delta) noexcept;
    void count_request(group_waiters& list, waiter& who, int delta) noexcept;
    void count_obstacle(wait_target& target, int delta) noexcept;
    void count_permit(const shared_permit& permit, int delta) noexcept;
    void note_prospect(group_waiters& list) noexcept;
    void note_head(const group_waiters& list) noexcept;
    void note_change() noexcept;
    static void file_lender(shared_permit& lender, list_ends<shared_permit>* list) noexcept;
    [[nodiscard]] std::int64_t weight_in_use() const noexcept;
    [[nodiscard]] std::int64_t load_in_use() const noexcept;

    // loans.cpp: lending.
    void review() noexcept;
    bool make_loans(locked_queue& queue, cut terms) noexcept;
    bool lend(locked_queue& queue, shared_permit& idle, cut terms) noexcept;
    [[nodiscard]] waiter* borrower_for(const shared_permit& idle,
                                       const group_waiters& list) const noexcept;
    [[nodiscard]] bool fits_after_cut(const waiter& child,
                                      const group_waiters& list) const noexcept;

    // deadlock.cpp
    [[nodiscard]] bool is_frozen() const noexcept;
    void break_deadlock(locked_queue& queue) noexcept;
    void suspect_cycle(locked_queue& queue) noexcept;
    [[nodiscard]] bool find_way_out(locked_queue& queue, edge_filter is_involved) noexcept;
    [[nodiscard]] bool admit_out_of_turn(locked_queue& queue, edge_filter is_involved) noexcept;
    [[nodiscard]] bool may_admit_later() const noexcept;
    bool refuse_one(locked_queue& queue, edge_filter is_involved,
                    function_ref<std::string()> limiters) const noexcept;

    gate& gate_;

    list_ends<wait_edge> edges_;        // the waits at this gate, newest first
    list_ends<wait_edge> departures_;   // the waits of its holders at other gates
    list_ends<wait_edge> place_waits_;  // of `edges_`, the untimed ones for a place in a backlog
    std::int64_t visitors_ = 0;         // of `edges_`, those under another gate's permit
    std::int64_t loose_ = 0;            // of `edges_`, the untimed ones with no obstacle

    usage idle_;                        // stalled, with a wait at this gate
    usage away_;                        // stalled, with waits at other gates only
    std::int64_t timed_ = 0;            // of the idle, those whose waits here all have a timeout
    list_ends<shared_permit> untried_;  // idle, with prospects
    list_ends<shared_permit> delayed_;  // the same, but held back by a cut or a rate; oldest first

    std::int64_t lightest_ = INT64_MAX;  // no awaited group's first request weighs less
    std::uint64_t version_ = 0;          // grows with every change to the above
    std::uint64_t searched_version_ = 0;

    [[maybe_unused]] line_gap gap_;
    atomic<bool> needs_reviews_;
    atomic<bool> may_be_on_cycle_;
    [[maybe_unused]] line_gap end_gap_;
    atomic<std::int64_t> parked_;
};

}  // namespace tollgate::detail
