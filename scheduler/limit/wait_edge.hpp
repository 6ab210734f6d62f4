#pragma once

// The edges of the graph of who waits for whom. Each is guarded by the queue lock of the gate that
// is waited at, unless it says otherwise.

#include <cstdint>
#include <memory>
#include <string>

#include "sync/counter.hpp"
#include "sync/waiter.hpp"

namespace tollgate::detail {

class gate;
class shared_permit;

/// What a holder can wait for: all of a group's tasks, one of them, or a request of its own.
///
/// Its *obstacles* are its queued requests, and its tasks whose permits are stalled or lent. They
/// are counted as they come and go, so that asking whether a wait is held up searches nothing.
struct wait_target {
    waiter* queued = nullptr;  ///< While it is queued, unless this stands for a whole group.
    std::int32_t obstacles = 0;
    std::int32_t untimed_edges = 0;
    std::int32_t lending_edges = 0;
};

/// A producer's wait for a place in a group's backlog. It is `queued` in the queue of `places`,
/// and is guarded by that lock, which may be taken under the gate's.
struct place_wait : wait_target, waiter_context {
    semaphore_state* places = nullptr;
    std::int64_t backlog = 0;
};

/// The requests of one group at its gate.
class group_waiters : public wait_list {
public:
    /// Keeps the books of the gate's loans.
    void changed(waiter& who, int delta) noexcept final;

    gate& issuer;
    wait_target all_tasks;

    /// The permit that it may borrow, while that has a lending edge in it.
    shared_permit* lender = nullptr;
    links<group_waiters> in_prospects;
    std::int32_t lending_edges = 0;
    std::int32_t offers = 0;  ///< Those of the lending edges that a loan would bring on.

    std::int32_t queued_tasks = 0;
    bool ignores_cut = false;  ///< As in its lending edges.

    /// The limiters of the last deadlock for which one of its requests was refused.
    std::unique_ptr<const std::string> cycle;

protected:
    explicit group_waiters(gate& at) noexcept : issuer(at) {}
    ~group_waiters() = default;
};

/// A wait at a gate, by the holder of a permit or a descendant.
struct wait_edge {
    const std::shared_ptr<gate>* issuer = nullptr;
    group_waiters* list = nullptr;
    wait_target* target = nullptr;
    place_wait* place = nullptr;  ///< If set, `target` is the whole group, any of which frees one.
    shared_permit* local = nullptr;    ///< The waiter's permit of this gate, or an ancestor's.
    shared_permit* foreign = nullptr;  ///< The permit that it runs under, if another gate's.
    bool may_lend = false;
    bool is_timed = false;

    /// Set if a waiter that has been admitted may be unable to go on until the loan is made.
    bool ignores_cut = false;

    links<wait_edge> in_gate{};
    links<wait_edge> in_place_waits{};
    links<wait_edge> in_departures{};  ///< Under the lock of the gate of `foreign`.

    [[nodiscard]] bool is_for_all() const noexcept { return target == &list->all_tasks; }
};

}  // namespace tollgate::detail
