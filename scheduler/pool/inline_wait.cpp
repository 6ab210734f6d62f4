// How a pool's thread waits when no other thread can relieve it, and so it must run tasks itself.
//
// Such a task may come to wait for the very waiter that started it, so it runs on a fiber,
// from which the thread can go back. Choosing the tasks more carefully was rejected: which of two
// admitted tasks will need the waiter's permits cannot be known before they run.

#include <algorithm>
#include <chrono>
#include <utility>

#include "pool/pool.hpp"
#include "pool/worker.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;

/// It polls for work at intervals that grow between these.
constexpr std::chrono::nanoseconds shortest_poll = 20us;
constexpr std::chrono::nanoseconds longest_poll = 1ms;

/// A shorter wait takes no last resort, since something outside the pool may be about to end it.
/// The monitor waits as long before it passes the cap on spares.
constexpr auto last_resort_delay = 20ms;

}  // namespace

struct worker::stay {
    [[nodiscard]] bool is_over() const noexcept {
        return event != nullptr && (event->is_set() || has_passed(until));
    }

    const latch* event = nullptr;  // null for outlast_side_stacks()
    deadline until{};
    interest needs{};
    platform::bookmark place{};
    stay* older = nullptr;
};

void worker::wait_inline(latch& event, deadline until, const interest* needs) noexcept {
    stay mine{.event = &event, .until = until, .needs = needs != nullptr ? *needs : interest()};
    const bool is_between_tasks = !shown.is_in_task();  // as a stop callback may be
    const deadline last_resort_at =
        has_passed(series_ends_) ? deadline::after(last_resort_delay) : last_resort_at_;
    bool has_resorted = false;
    settle();  // what is owed must not wait for this stack's next turn
    bump(shown.pauses);

    for (std::chrono::nanoseconds poll = shortest_poll; works_while_waiting();) {
        const deadline next_timer = home_.timers().fire_due();
        const std::int64_t activity = home_.activity();
        if (mine.is_over()) break;

        const bool everywhere = poll == longest_poll || home_.are_all_waiting_or_idle();
        bool has_worked = (is_interleaving_ && tend_suspended(mine)) ||
                          (needs != nullptr && run_aside(mine, rummage(*needs, everywhere)));
        if (!has_worked && everywhere) {
            shown.stuck_at.store(activity, order::relaxed);
            has_worked =
                has_passed(last_resort_at) && home_.is_at_standstill() && last_resort(mine);
            has_resorted = has_resorted || has_worked;
        }
        if (has_worked) {
            poll = shortest_poll;
        } else {
            event.doze(std::min({until, next_timer, deadline::after(poll)}));
            poll = std::min(2 * poll, longest_poll);
        }
    }

    shown.stuck_at.store(gauges::not_stuck, order::relaxed);
    // A series of short timeouts counts as one wait, and so does a series of standstills.
    const bool ends_series = event.is_set() && !has_resorted;
    series_ends_ = ends_series ? deadline::immediately() : deadline::after(last_resort_delay);
    last_resort_at_ = last_resort_at;
    if (is_between_tasks && suspended_ != nullptr) outlast_fibers();
}

/// Whatever it passes over ends up on the overflow list.
job* worker::rummage(const interest& needs, bool everywhere) noexcept {
    const auto wanted = [&](const job& work) { return would_unblock(needs, work); };
    bool moved_any = false;
    job* found = nullptr;
    while (found == nullptr) {
        job* work = deque_.pop();
        if (work == nullptr) work = run_queue_.take_one();
        if (work == nullptr) found = home_.overflow().take_if(wanted);
        if (work == nullptr && found == nullptr) found = leapfrog(needs);
        if (work == nullptr && (found != nullptr || !everywhere)) break;
        if (work == nullptr) work = take_injected();
        if (work == nullptr) work = steal();
        if (work == nullptr) break;
        if (wanted(*work)) {
            found = work;
        } else {
            defer(*work);
            moved_any = true;
        }
    }
    if (moved_any) idle_.announce();
    return found;
}

/// No thread can go on by the usual rules. Tries what is least foreign to the waiter first.
bool worker::last_resort(stay& mine) noexcept {
    // Shelves everything, since nothing matches an empty interest.
    if (run_aside(mine, rummage({}, true)) || tend_suspended(mine)) return true;

    // Only a coroutine is left queued halfway, or has no thread to run what it waits for. So a
    // program that has none gets no further.
    overflow_list& jobs = home_.overflow();
    job* work = jobs.take_if([](const job& each) { return each.owner->is_under_way(each); });
    if (work == nullptr && home_.has_reliant_coroutines()) {
        work = jobs.take_if([](const job& each) { return each.owner->limit_tag() != nullptr; });
        if (work == nullptr) work = jobs.take_if([](const job&) { return true; });
    }
    return run_aside(mine, work);
}

/// Goes back to a suspended wait that is over, or else runs something that one of them needs.
bool worker::tend_suspended(stay& mine) noexcept {
    for (stay** link = &suspended_; *link != nullptr; link = &(*link)->older) {
        if (!(*link)->is_over()) continue;
        stay& over = *std::exchange(*link, (*link)->older);
        is_interleaving_ = true;
        suspend(mine, over.place);
        return true;
    }
    const auto is_needed = [&](const job& work) {
        const stay* each = suspended_;
        while (each != nullptr && !would_unblock(each->needs, work)) each = each->older;
        return each != nullptr;
    };
    return run_aside(mine, home_.overflow().take_if(is_needed));
}

/// False if `work` is null. It may return before `work` has ended, but only once `mine` is over or
/// is the newest wait left.
bool worker::run_aside(stay& mine, job* work) noexcept {
    if (work == nullptr) return false;
    if (!idle_fibers_) {
        idle_fibers_ = platform::fiber::map(home_.options().stack_size, run_on_fiber, this);
    }
    handed_over_ = work;
    if (idle_fibers_) {
        suspend(mine, idle_fibers_->start());
    } else {
        step_aside([&] { run_handed_over(); });  // on top of the waiter, for want of better
    }
    return true;
}

platform::bookmark& worker::run_on_fiber(platform::fiber& stack, void* thread) noexcept {
    worker& self = *static_cast<worker*>(thread);
    auto owned = std::exchange(self.idle_fibers_, std::move(stack.next));
    self.run_handed_over();
    stack.next = std::exchange(self.idle_fibers_, std::move(owned));

    stay& newest = *std::exchange(self.suspended_, self.suspended_->older);
    if (self.suspended_ == nullptr) self.is_interleaving_ = false;
    return newest.place;
}

void worker::run_handed_over() noexcept {
    execute_stolen(*handed_over_);
    settle();
}

void worker::suspend(stay& mine, platform::bookmark& next) noexcept {
    mine.older = std::exchange(suspended_, &mine);
    step_aside([&] { mine.place.switch_to(next); });
}

/// For the length of `other_work`, the thread is not waiting and is not in the waiter's task.
void worker::step_aside(function_ref<void()> other_work) noexcept {
    shown.stuck_at.store(gauges::not_stuck, order::relaxed);
    count_waiter(-1);
    scope* const task = std::exchange(running, nullptr);
    const scope* const chain = std::exchange(coroutine, nullptr);
    const bool was_limited = shown.limited.load(order::relaxed);
    const wait_gauges waiting = shown.exchange({});
    auto* const under_way = stolen_.hide();

    other_work();

    stolen_.show(under_way, next_serial(), position());
    shown.exchange(waiting);
    shown.limited.store(was_limited, order::relaxed);
    coroutine = chain;
    running = task;
    count_waiter(1);
    bump(shown.pauses);
}

/// For a waiter on the thread's own stack, which has no task left. It goes last in the list, so its
/// turn comes when the others have ended.
void worker::outlast_fibers() noexcept {
    stay mine;
    stay** end = &suspended_;
    while (*end != nullptr) end = &(*end)->older;
    *end = &mine;
    stay& newest = *std::exchange(suspended_, suspended_->older);
    step_aside([&] { mine.place.switch_to(newest.place); });
}

[[gnu::cold, gnu::noinline]] void worker::finish_suspended() noexcept {
    settle();
    count_waiter(1);
    outlast_fibers();
    count_waiter(-1);
}

[[gnu::noinline]] void worker::drop_fibers(int kept) noexcept {
    std::unique_ptr<platform::fiber>* rest = &idle_fibers_;
    for (; *rest && kept > 0; --kept) rest = &(*rest)->next;
    while (*rest) *rest = std::move((*rest)->next);
}

}  // namespace tollgate::detail
