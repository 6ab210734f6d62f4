#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <vector>

#include <tollgate/scheduler.hpp>

#include "platform/cpus.hpp"
#include "pool/appetite.hpp"
#include "pool/inbox.hpp"
#include "pool/roster.hpp"
#include "pool/shelf.hpp"
#include "pool/timers.hpp"
#include "pool/worker.hpp"
#include "sync/countdown.hpp"

namespace tollgate::detail {

/// What a scheduler's threads share. It knows nothing of limits or groups.
///
/// It has two lifetimes. Its threads run while a *lease* exists, which is what start() returns. Its
/// memory stays while any thread might still touch it, which shared_from_this() ensures.
class pool : public std::enable_shared_from_this<pool> {
public:
    [[nodiscard]] static std::shared_ptr<pool> start(scheduler_options options);

    explicit pool(scheduler_options options);

    /// Null once the last lease has ended.
    [[nodiscard]] std::shared_ptr<pool> renew_lease() const noexcept { return lease_.lock(); }

    /// Queues a job from any thread. Cannot fail.
    void post(job& work) noexcept {
        worker* self = worker::current();
        if (self != nullptr && &self->home() == this) return self->push(work);
        post_from_outside(work);
    }

    /// Throws std::logic_error in a child of fork(), which has none of the threads.
    void require_alive() const {
        if (is_inherited()) [[unlikely]] {
            reject_inherited();
        }
    }
    [[nodiscard]] bool is_inherited() const noexcept {
        return generation_ != platform::fork_generation;
    }

    [[nodiscard]] bool has_work() const noexcept;
    [[nodiscard]] bool is_idle() const noexcept { return roster_.now().is_idle() && !has_work(); }

    /// For a thread outside the pool. While every seat is busy and jobs are queued, one more could
    /// not start, so this sleeps until they run low.
    void await_appetite(deadline until) noexcept;

    void arm(timer& added, deadline when);

    /// Hands an error that nobody collected to the user's handler.
    void report(const std::exception_ptr& error) const noexcept;

    [[nodiscard]] scheduler_stats stats() const noexcept;
    [[nodiscard]] const scheduler_options& options() const noexcept { return options_; }
    [[nodiscard]] fence_pair fences() const noexcept { return fences_; }

    // For its threads.

    [[nodiscard]] roster& threads() noexcept { return roster_; }
    [[nodiscard]] inbox& outside() noexcept { return inbox_; }
    [[nodiscard]] shelf& set_aside() noexcept { return shelf_; }
    [[nodiscard]] appetite& hunger() noexcept { return appetite_; }
    [[nodiscard]] timers& alarms() noexcept { return timers_; }

    void recheck() noexcept {
        roster_.recheck([this] { return has_work(); });
    }

    void observe(void (observer::*event)(int), int seat) const noexcept {
        if (options_.observer != nullptr) [[unlikely]] {
            (options_.observer->*event)(seat);
        }
    }

    void thread_starts(int number) noexcept;
    void thread_stops(int number) const noexcept;

    [[nodiscard]] bool has_monitor() const noexcept { return options_.spares > 0; }
    [[nodiscard]] bool can_add_threads() const noexcept {
        return has_monitor() && !refused_a_thread_.load(order::relaxed);
    }

    /// Threads in a library wait, as against those blocked in the user's code.
    void count_waiter(int delta) noexcept { waiters_.fetch_add(delta, order::relaxed); }
    [[nodiscard]] int waiters() const noexcept { return waiters_.load(order::relaxed); }
    [[nodiscard]] bool are_all_waiting() const noexcept {
        return waiters() >= roster_.now().threads();
    }
    [[nodiscard]] bool are_all_waiting_or_idle() const noexcept {
        const roster::census census = roster_.now();
        return waiters() + (census.is_calling() ? 0 : census.free()) >= census.threads();
    }

    /// Grows whenever a thread turns from working to sleeping, or to a wait that nobody relieves.
    [[nodiscard]] std::int64_t activity() const noexcept;

    /// Whether every thread is idle, or waits and has found nothing to do since the last of them
    /// worked. A stale answer only makes a last resort come sooner or later.
    [[nodiscard]] bool is_at_standstill() const noexcept;

    /// Coroutines that wait for permits or for a group. Any pool may be refused a thread while they
    /// wait, so they are always counted, and each of its threads has its own part of the sum.
    void count_reliant_coroutine(int delta) noexcept {
        if (worker* self = worker::current(); self != nullptr && &self->home() == this) {
            atomic<std::int64_t>& part = self->shown.reliant;
            part.store(part.load(order::relaxed) + delta, order::relaxed);
        } else {
            reliant_.fetch_add(delta, order::relaxed);
        }
    }
    [[nodiscard]] bool has_reliant_coroutines() const noexcept;

    // For the monitor.

    /// False if the system refused.
    bool add_spare() noexcept;

    /// Joins the spares that have retired.
    void reap() noexcept;

    void count_stall() noexcept { stalls_.fetch_add(1, order::relaxed); }

private:
    void post_from_outside(job& work) noexcept;
    void add_thread();
    void shut_down() noexcept;
    void call_hook(const thread_hook& hook, int number) const noexcept;
    [[noreturn]] static void reject_inherited();

    const scheduler_options options_;
    const fence_pair fences_;
    const std::uint32_t generation_ = platform::fork_generation;
    const platform::cpu_mask affinity_ = platform::cpu_mask::of_this_thread();
    std::weak_ptr<pool> lease_;
    inbox inbox_;
    roster roster_;

    alignas(cache_line) shelf shelf_;
    appetite appetite_;
    alignas(cache_line) timers timers_;
    atomic<int> waiters_;
    atomic<std::int64_t> reliant_;  // the part of threads outside the pool
    atomic<int> peak_threads_;
    atomic<std::int64_t> stalls_;
    atomic<bool> refused_a_thread_;
    countdown starting_;

    // The monitor's alone while it runs.
    std::vector<std::unique_ptr<worker>> workers_;
    std::vector<std::size_t> reusable_;  // indices of workers that have no thread
    platform::thread monitor_;
};

}  // namespace tollgate::detail
