#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include <tollgate/detail/function_ref.hpp>

#include "platform/probe.hpp"
#include "platform/stack.hpp"
#include "platform/thread.hpp"
#include "pool/deque.hpp"
#include "pool/errands.hpp"
#include "pool/inbox.hpp"
#include "pool/roster.hpp"
#include "pool/scope.hpp"
#include "sync/latch.hpp"

namespace tollgate::detail {

class pool;

/// One of a pool's threads, a spare included. worker.cpp has its life between tasks, and
/// waiting.cpp and unrelieved.cpp what it does when a task has to wait.
class worker final : public host, public member {
public:
    /// Written by its own thread with plain stores, and read by the monitor and by stats().
    struct gauges {
        atomic<std::int64_t> started;
        atomic<std::int64_t> finished;
        atomic<std::int64_t> steals;
        atomic<std::int64_t> sleeps;
        atomic<bool> limited;  ///< Whether its task was admitted under a limit.
        atomic<const atomic<std::uint32_t>*> dozing_on;  ///< Set during a library wait.

        // For a waiter that nobody relieves: how often it has turned to waiting, and the value of
        // pool::activity() before it last looked for work in vain.
        static constexpr std::int64_t not_stuck = -1;
        atomic<std::int64_t> pauses;
        atomic<std::int64_t> stuck_at{not_stuck};

        atomic<std::int64_t> reliant;  ///< See pool::count_reliant_coroutine(). May be negative.

        [[nodiscard]] bool is_in_task() const noexcept {
            return finished.load(order::relaxed) != started.load(order::relaxed);
        }
    };

    worker(pool& home, int number) noexcept;

    /// The calling thread's, or null.
    [[nodiscard]] static worker* current() noexcept { return static_cast<worker*>(current_); }
    static void forget_current() noexcept { current_ = nullptr; }

    [[nodiscard]] pool& home() const noexcept { return home_; }

    /// The thread's body.
    void main() noexcept;

    // For the task that it is running.

    void push(job& work) noexcept {
        if (!deque_.push(work)) [[unlikely]] {
            shelve(work);
        }
        roster_.announce();
    }

    /// Takes back the job that it pushed last, unless that has been stolen or buried.
    [[nodiscard]] bool take_back(const job& work) noexcept {
        job* newest = deque_.pop();
        if (newest == &work) [[likely]] {
            return true;
        }
        if (newest != nullptr) offer_again();
        return false;
    }

    /// Undoes a take_back().
    void offer_again() noexcept {
        deque_.unpop();
        roster_.announce();
    }

    /// Runs what `needs` names, and that work's descendants, until `done` or until there has been
    /// none for a while.
    void help(const interest& needs, function_ref<bool()> done) noexcept;

    bool wait(latch& event, deadline until, const interest* needs) noexcept override;
    [[nodiscard]] bool works_while_waiting() const noexcept override;
    [[nodiscard]] bool arm(timer& added, deadline when) noexcept override;
    void disarm(timer& removed) noexcept override;

    /// Gives its seat to another thread, and takes one again. Pairs may nest.
    void step_away() noexcept;
    void come_back() noexcept;

    /// Notes a finished job of `creditor`. It is told when this thread turns to anything else:
    /// until then another of its jobs is running here, so nobody's wait is prolonged.
    void owe(scope& creditor) noexcept {
        creditor_ = &creditor;
        ++owed_;
    }

    [[nodiscard]] std::uint64_t next_serial() noexcept { return ++serial_; }
    [[nodiscard]] std::uint32_t position() const noexcept { return deque_.position(); }
    [[nodiscard]] std::uint32_t oldest_position() const noexcept {
        return deque_.oldest_position();
    }
    [[nodiscard]] bool has_nothing_to_steal() const noexcept { return deque_.looks_empty(); }

    /// The task layer's: the running task, its coroutine if any, and a note to go with what is
    /// owed.
    scope* running = nullptr;
    const scope* coroutine = nullptr;
    void* memo = nullptr;

    // For the pool and its monitor.

    alignas(cache_line) gauges shown;
    platform::probe probe;    ///< Set before it first takes a seat.
    platform::thread handle;  ///< The monitor's, once the pool has started.
    atomic<bool> has_exited;

private:
    void serve() noexcept;
    job* next_job() noexcept;
    job* search() noexcept;
    job* take_overdue() noexcept;
    job* take_shared() noexcept;
    job* take_outside() noexcept;
    job* steal() noexcept;
    job* keep_rest(std::span<job* const> taken) noexcept;
    bool rest() noexcept;

    void execute(job& work) noexcept;
    void execute_errand(job& work) noexcept;
    void settle() noexcept;
    void shelve(job& work) noexcept;

    void make_way(const interest& needs) noexcept;
    job* dig(const interest& needs) noexcept;
    job* leapfrog(const interest& needs) noexcept;
    void shelve_what_would_unblock(const interest& needs) noexcept;

    /// One call of wait_unrelieved().
    struct stay;
    void wait_unrelieved(latch& event, deadline until, const interest* needs) noexcept;
    job* rummage(const interest& needs, bool everywhere) noexcept;
    bool last_resort(stay& mine) noexcept;
    bool tend_suspended(stay& mine) noexcept;
    bool run_aside(stay& mine, job* work) noexcept;
    static platform::bookmark& run_on_side(platform::side_stack& stack, void* thread) noexcept;
    void run_handed_over() noexcept;
    void suspend(stay& mine, platform::bookmark& next) noexcept;
    void step_aside(function_ref<void()> other_work) noexcept;
    void outlast_side_stacks() noexcept;
    void finish_suspended() noexcept;
    void drop_side_stacks(int kept) noexcept;

    static void bump(atomic<std::int64_t>& gauge) noexcept {
        gauge.store(gauge.load(order::relaxed) + 1, order::relaxed);
    }

    alignas(cache_line) pool& home_;
    roster& roster_;
    const int number_;
    scope* creditor_ = nullptr;
    std::int64_t owed_ = 0;
    std::uint64_t serial_ = 0;
    std::uint32_t ticks_ = 0;
    int absences_ = 0;
    bool fed_from_outside_ = false;
    bool expects_work_ = true;
    inbox::cursor next_entrance_ = nullptr;
    worker* next_victim_ = this;

    stay* suspended_ = nullptr;     // the waits on its other stacks, newest first
    bool is_interleaving_ = false;  // one of those has gone on ahead of a newer one
    job* handed_over_ = nullptr;    // to the stack that it is switching to
    std::unique_ptr<platform::side_stack> idle_stacks_;

    // A wait that begins before `series_ends_` has only the previous one's patience left.
    deadline series_ends_ = deadline::immediately();
    deadline patience_;

    deque deque_;
    errands errands_;
};

}  // namespace tollgate::detail
