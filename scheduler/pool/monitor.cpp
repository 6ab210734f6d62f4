#include "pool/monitor.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include "pool/pool.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// Looks come at the first interval after a stall, and slow to the second while all is well.
constexpr nanoseconds shortest_interval = 10us;
constexpr nanoseconds longest_interval = 2ms;

/// A thread must be seen asleep twice, this far apart. A page fault or a contended malloc is over
/// by then, so tasks that only compute do not grow the pool.
constexpr nanoseconds confirmation_time = 300us;

/// For this long after a stall that called for another thread, one sighting is enough.
constexpr nanoseconds blocking_spell = 20ms;

/// The monitor keeps looking this long after the pool was last full, so that a pool which fills and
/// empties all the time does not pay a system call to wake it each time.
constexpr nanoseconds vigil = 5ms;

/// With no limit to aim for, each thread that waits for the same lock delays the next by this much.
/// Tasks that queue on one mutex then settle at a few threads.
constexpr nanoseconds gentle_step = 1ms;

/// If no task has ended for this long, they may be waiting for one that has not started.
constexpr nanoseconds standstill = 20ms;

/// The same, before the cap on spares is passed while some thread is blocked in the user's code.
constexpr nanoseconds long_standstill = 1s;

constexpr nanoseconds retry_interval = 2ms;

/// Jobs that have been queued at every look for this long are starving.
constexpr nanoseconds starvation_time = 1ms;

/// The longest interval while a seat is kept for a caller, which is how long a job can lose by it.
constexpr nanoseconds kept_seat_interval = 1ms;

/// Stand-ins serve blocked threads' children first. But those threads may all be waiting for an
/// older job, so one stand-in in this many looks for that.
constexpr std::int64_t stalls_per_call_for_oldest = 4;

}  // namespace

void monitor::run() noexcept {
    platform::sharpen_timeouts();
    idle_state& idle = pool_.idle();
    nanoseconds interval = confirmation_time;
    for (;;) {
        pool_.reap();
        const idle_state::snapshot seen = idle.now();
        if (seen.is_stopping() && seen.threads() == 0) return;
        const deadline next_timer = pool_.timers().fire_due();

        const time_point now = platform::now();
        if (seen.lacks_thread()) supply_thread(now);
        finding worst = finding::nothing;
        if (seen.vacant() <= 0 || seen.lacks_thread()) {
            last_full_ = now;
            for (worker& each : pool_.threads()) worst = std::max(worst, inspect(each, now));
            last_look_ = now;
        }
        tend_waiting_jobs(now);

        interval = std::min(interval * 3 / 2, longest_interval);
        if (pool_.has_kept_seat()) interval = std::min(interval, kept_seat_interval);
        if (worst == finding::suspect) interval = std::min(interval, confirmation_time);
        if (worst == finding::stalled) interval = shortest_interval;
        if (now - last_full_ > vigil && !pool_.is_starving() && idle.stop_watching()) {
            idle.monitor_parker().park(next_timer);
            interval = now - last_stall_ < blocking_spell ? shortest_interval : confirmation_time;
            last_full_ = idle.now().vacant() <= 0 ? platform::now() : last_full_;
        } else {
            idle.monitor_parker().park(std::min(next_timer, deadline(now + interval)));
        }
    }
}

void monitor::tend_waiting_jobs(time_point now) noexcept {
    idle_state& idle = pool_.idle();
    const idle_state::snapshot seen = idle.now();
    if ((seen.vacant() <= 0 && seen.searching() == 0) || seen.lacks_thread()) {
        for (worker& each : pool_.threads()) {
            if (each.keeps_seat() && pool_.has_work()) pool_.release_seat_of(each);
        }
    }

    // A call that is out does not count: a caller may take its seat, again and again.
    if (seen.vacant() > 0 || seen.searching() > (seen.is_calling() ? 1 : 0) ||
        !(pool_.has_paused_threads() || pool_.has_queued({}))) {
        jobs_wait_since_ = time_point::max();
        return pool_.set_starving(false);
    }
    jobs_wait_since_ = std::min(jobs_wait_since_, now);
    if (now - jobs_wait_since_ < starvation_time) return;
    jobs_wait_since_ = now;
    pool_.set_starving(true);
    for (worker& each : pool_.threads()) {
        if (each.is_counted()) each.preempt();
    }
}

void monitor::supply_thread(time_point now) noexcept {
    const std::int64_t spares = pool_.idle().now().threads() - pool_.idle().seats();
    if (now < next_attempt_ || (spares >= pool_.options().spares && !may_pass_cap(now))) return;
    if (!pool_.add_spare()) next_attempt_ = now + retry_interval;
}

/// The cap is for threads blocked in the user's code. Library waits may pass it when nothing else
/// could run, or what they wait for would never start.
bool monitor::may_pass_cap(time_point now) noexcept {
    const auto is_at_work = [](const worker& each) {
        return each.is_guest() && each.is_counted() && each.shown.is_in_task();
    };
    if (std::ranges::any_of(pool_.threads(), is_at_work)) return false;
    if (pool_.are_all_waiting()) return time_without_progress(now) > standstill;
    const idle_state::snapshot seen = pool_.idle().now();
    const int blocked = seen.threads() - pool_.waiters();
    return seen.vacant() + 1 == pool_.idle().seats() &&
           blocked - pool_.idle().seats() < pool_.options().spares &&
           time_without_progress(now) > long_standstill;
}

monitor::finding monitor::inspect(worker& thread, time_point now) noexcept {
    if (!thread.is_counted()) return finding::nothing;
    observation& last = thread.last_seen;
    if (!is_asleep(thread, now)) {
        last.asleep_since = time_point::max();
        return finding::nothing;
    }
    last.asleep_since = std::min(last.asleep_since, now);
    if (!may_replace(thread, now)) return finding::suspect;

    last.asleep_since = time_point::max();
    last.tasks_finished = thread.shown.finished.load(order::relaxed);
    thread.surrender_children();
    if (pool_.stalls() % stalls_per_call_for_oldest == stalls_per_call_for_oldest - 1) {
        pool_.call_for_oldest();
    }
    if (!pool_.idle().vacate(thread)) return finding::nothing;
    pool_.count_stall();
    pool_.recheck();
    return finding::stalled;
}

/// Asleep in the kernel, inside a task: not computing, and not merely waiting for a CPU.
bool monitor::is_asleep(worker& thread, time_point now) const noexcept {
    if (!thread.shown.is_in_task() || thread.shown.is_paused.load(order::relaxed)) return false;
    // Its clock is ten times cheaper to read than its state, and usually shows that it is busy.
    observation& last = thread.last_seen;
    const nanoseconds cpu_time = thread.probe.cpu_time();
    if (std::exchange(last.when, now) != last_look_) last = {.when = now, .cpu_time = cpu_time};
    const nanoseconds used = cpu_time - std::exchange(last.cpu_time, cpu_time);
    return used < (now - last_look_) * 3 / 4 && thread.probe.may_be_asleep();
}

/// Whether another thread would get anything done in its place. It would if a limit asks for more
/// tasks like this one, or if this one waits for time, for input or for a lock of its own. Behind a
/// lock that others wait for already, the next task would probably only queue too.
bool monitor::may_replace(worker& thread, time_point now) noexcept {
    observation& last = thread.last_seen;
    const bool is_confirmed = now - last.asleep_since >= confirmation_time;
    if (!is_confirmed && now - last_stall_ > blocking_spell) return false;

    const bool is_limited = thread.shown.is_bounded.load(order::relaxed);
    const std::optional<std::uintptr_t> lock = is_limited ? 0 : thread.probe.awaited_lock();
    last.lock = lock.value_or(0);
    if (lock == 0) {
        last_stall_ = now;
        return true;
    }
    if (!is_confirmed) return false;

    // Where the system does not say, any thread that is away may be waiting for the same lock.
    const idle_state::snapshot seen = pool_.idle().now();
    const int away = seen.threads() - seen.free() - pool_.waiters() - pool_.idle().seats();
    const int rivals = lock ? blocked_on(*lock) : std::max(away, 0);
    if (lock && rivals == 0) return true;
    const int steps = time_without_progress(now) > standstill ? 1 : rivals;
    if (now - last_growth_ < steps * gentle_step) return false;
    last_growth_ = now;
    return true;
}

/// How many threads lost their seats while they waited for `lock`, and are still in that task.
int monitor::blocked_on(std::uintptr_t lock) const noexcept {
    int count = 0;
    for (const worker& each : pool_.threads()) {
        const observation& last = each.last_seen;
        if (last.lock == lock && !each.is_counted() &&
            last.tasks_finished == each.shown.finished.load(order::relaxed)) {
            ++count;
        }
    }
    return count;
}

nanoseconds monitor::time_without_progress(time_point now) noexcept {
    std::int64_t finished = 0;
    for (const worker& each : pool_.threads()) finished += each.shown.finished.load(order::relaxed);
    if (std::exchange(finished_, finished) != finished) last_progress_ = now;
    return now - last_progress_;
}

}  // namespace tollgate::detail
