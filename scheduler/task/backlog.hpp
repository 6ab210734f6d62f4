#pragma once

#include <cstdint>

#include <tollgate/task_group.hpp>

#include "limit/pending_request.hpp"
#include "limit/wait_edge.hpp"
#include "task/fast_track.hpp"
#include "task/reminder.hpp"

namespace tollgate::detail {

/// Whatever of one group waits at its gate: its accepted tasks, and its producers. Only a group
/// with a gate has one.
///
/// A task that waits has a *ticket* in the gate's own queue, so that it takes its turn among
/// threads, coroutines and other groups' tasks. It also takes up one of the backlog's *places*, and
/// those are a second semaphore, at which a producer waits while there is none.
class backlog final : public group_waiters {
public:
    backlog(group& home, pool& workers, gate& issuer, std::int64_t capacity) noexcept;
    backlog(const backlog&) = delete;
    backlog& operator=(const backlog&) = delete;
    ~backlog();

    [[nodiscard]] std::int64_t capacity() const noexcept { return capacity_; }
    [[nodiscard]] bool has_tasks() noexcept { return counter(places_).count() < capacity_; }

    [[nodiscard]] bool try_take_place() noexcept { return counter(places_).try_take(1); }

    /// What is worth trying before a wait for one. `may_nap` allows a short sleep.
    [[nodiscard]] bool poll_for_place(bool may_nap) noexcept;

    /// Takes one though there may be none, for a holder that must not wait.
    void force_place() noexcept { counter(places_).add(-1); }
    void give_back_place() noexcept { counter(places_).add(1); }

    /// Completes the terms on which a producer is to wait for a place.
    [[nodiscard]] wait_terms terms_for_place(wait_terms given, place_wait& own) noexcept;

    /// Queues a task, in a place that the caller has taken. If `make` or an allocation throws, the
    /// place is given back. The caller keeps the group alive, since the task may end at once.
    void enqueue(pending_request& request, stop_view stop, task_maker make);

    /// For a group that has just been closed or cancelled: turns away whoever may no longer wait.
    void sweep() noexcept;

    // Its fast track, which most never have.

    [[nodiscard]] fast_track* track() const noexcept {
        return track_.load(order::acquire);  // pairs with consider_track()
    }
    void close_track() const noexcept {
        if (fast_track* made = track()) made->close();
    }
    void close_track_if_empty() const noexcept {
        if (fast_track* made = track()) made->close_if_empty();
    }

    /// Follows enqueue(), and opens the track after a streak of tasks that would have `suited` it.
    void consider_track(bool suited) noexcept;

private:
    friend class fast_track;
    class ticket;
    class stoppable_ticket;

    /// The producers that wait for a place. The context of each is a place_wait.
    class place_waiters final : public wait_list {
    public:
        explicit place_waiters(backlog& owner) noexcept : owner_(owner) {}

        [[nodiscard]] refusal objection(const waiter& who) const noexcept override;
        void changed(waiter& who, int delta) noexcept override;
        [[nodiscard]] bool after_arrival() noexcept override;

    private:
        backlog& owner_;
    };

    [[nodiscard]] refusal objection(const waiter& who) const noexcept override;
    [[nodiscard]] bool after_arrival() noexcept override;

    /// For a task that comes off the fast track, and is counted as unfinished already.
    void requeue(task_record& task) noexcept;

    /// Takes a task out as if it had never been spawned. False if it has left already.
    [[nodiscard]] bool withdraw(const task_record& task) noexcept;

    reminder timekeeper_;  // under the gate's lock
    [[maybe_unused]] line_gap gap_;
    group& home_;
    pool& pool_;
    const std::int64_t capacity_;
    atomic<fast_track*> track_;  // made by the group's owner, and kept
    [[maybe_unused]] line_gap end_gap_;
    atomic<std::int32_t> streak_;
    place_waiters producers_{*this};
    semaphore_state places_;  // negative once holders have forced theirs
};

}  // namespace tollgate::detail
