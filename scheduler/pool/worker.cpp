#include "pool/worker.hpp"

#include <array>
#include <chrono>
#include <ranges>
#include <utility>

#include "platform/spin.hpp"
#include "pool/pool.hpp"
#include "pool/task_memory.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;

/// Once in this many jobs a thread looks past its newest, so that nothing starves. A prime, as in
/// Go, so as not to fall in step with a program's own period.
constexpr std::uint32_t fairness_period = 61;

/// How long a thread that is fed from outside waits for more before it tells the roster. Under a
/// steady producer the roster's word then stays in that producer's cache.
constexpr auto linger_time = 1us;

/// Between yields of a searching thread. It yields because it may have the producer's CPU.
constexpr auto search_slice = 2us;

/// A thread spins before it sleeps only if its last sleep was shorter than this many spins. Under a
/// trickle of work the spin would always be wasted.
constexpr int near_miss = 8;

/// Long enough that a service which blocks now and then keeps its spares.
constexpr auto spare_lifetime = 1s;

/// A sleeping thread keeps enough for gates that are nested this deep, so as to map none once warm.
constexpr int idle_side_stacks = 4;

}  // namespace

worker::worker(pool& home, int number) noexcept
    : home_(home), roster_(home.threads()), number_(number), deque_(home.fences()) {}

void worker::main() noexcept {
    probe = platform::probe::of_this_thread();
    home_.thread_starts(number_);
    current_ = this;
    while (rest()) serve();
    drop_side_stacks(0);
    current_ = nullptr;
    home_.thread_stops(number_);
    has_exited.store(true, order::release);  // pairs with pool::reap()
    roster_.monitor_bell().ring();
}

/// Sleeps until it has answered a call. False if it has retired instead.
bool worker::rest() noexcept {
    const bool is_spare = number_ >= roster_.seats();
    const deadline retirement = is_spare ? deadline::after(spare_lifetime) : deadline();
    timers* const my_timers = home_.has_monitor() ? nullptr : &home_.alarms();
    const auto asleep_since = platform::now();
    const auto until = [&] { return my_timers != nullptr ? my_timers->next_due() : retirement; };
    for (;;) {
        if (my_timers != nullptr) my_timers->fire_due();
        if (roster_.await_call(*this, until)) {
            expects_work_ =
                (platform::now() - asleep_since) / near_miss < home_.options().idle_spin;
            // We may have been the only sleeper that knew of the next timer.
            if (my_timers != nullptr && !my_timers->fire_due().is_never()) roster_.rouse_one();
            return true;
        }
        if ((roster_.now().has_ended() || has_passed(retirement)) && roster_.retire()) return false;
    }
}

/// Runs jobs from the answer to a call until it is free again.
void worker::serve() noexcept {
    home_.observe(&observer::wake, seat());
    bool searching = true;
    for (;;) {
        job* work = searching ? search() : next_job();
        if (work == nullptr) {
            settle();
            if (searching || !roster_.start_searching()) break;
            searching = true;
            continue;
        }
        if (std::exchange(searching, false)) {
            roster_.stop_searching();
            home_.recheck();
        }
        execute_errand(*work);
        if (suspended_ != nullptr) finish_suspended();
        if (!roster_.is_seated(*this) && !roster_.take_vacant_seat(*this)) break;
    }
    settle();
    flush_frees();
    deque_.open_up();
    deque_.shrink();
    drop_side_stacks(idle_side_stacks);
    bump(shown.sleeps);
    home_.observe(&observer::sleep, seat());
    roster_.become_free(*this, searching);
    home_.recheck();
}

job* worker::next_job() noexcept {
    if (++ticks_ % fairness_period == 0) {
        if (job* work = take_overdue()) return work;
    }
    if (job* work = deque_.pop()) {
        if (home_.hunger().is_awaited() && deque_.looks_empty() && home_.outside().looks_empty()) {
            home_.hunger().signal();
        }
        return work;
    }
    if (job* work = take_shared()) return work;
    if (job* work = steal()) return work;
    if (!std::exchange(fed_from_outside_, false) || !expects_work_) return nullptr;
    for (spin lingering(linger_time); lingering.again();) {
        if (job* work = take_shared()) return work;
    }
    return nullptr;
}

job* worker::search() noexcept {
    // Settling up, or firing timers, may have posted something.
    if (job* work = deque_.pop()) return work;
    home_.hunger().signal();
    const std::chrono::nanoseconds patience = expects_work_ ? home_.options().idle_spin : 0ns;
    const deadline until = deadline::after(patience);
    while (roster_.is_seated(*this)) {
        spin slice(std::min<std::chrono::nanoseconds>(search_slice, patience));
        do {
            if (job* work = take_shared()) return work;
            if (job* work = steal()) return work;
        } while (patience > 0ns && slice.again());
        if (has_passed(until) || roster_.now().is_stopping()) break;
        platform::yield();
    }
    return nullptr;
}

/// Each kind of queue in turn. Other deques come up seldom, since a steal can cost a process fence.
job* worker::take_overdue() noexcept {
    constexpr std::uint32_t turns_per_steal = 32;
    const std::uint32_t turn = ticks_ / fairness_period;
    if (!home_.has_monitor()) home_.alarms().fire_due();
    if (turn % turns_per_steal == 0) return steal();
    if (turn % 2 == 0) return deque_.pop_oldest();
    return turn % 4 == 1 ? take_outside() : take_shared();
}

job* worker::take_shared() noexcept {
    // The shelf goes first because a blocked thread may be waiting for what is on it.
    job* work = home_.set_aside().take([](const job&) { return true; });
    return work != nullptr ? work : take_outside();
}

job* worker::take_outside() noexcept {
    std::array<job*, inbox::bundle_size> taken;
    const std::size_t count = home_.outside().take(next_entrance_, taken);
    if (count == 0) return nullptr;
    fed_from_outside_ = true;
    return keep_rest(std::span(taken).first(count));
}

job* worker::steal() noexcept {
    std::array<job*, deque::batch> taken;
    const worker* const start = next_victim_;
    do {
        member* next = next_victim_->next();
        next_victim_ = static_cast<worker*>(next != nullptr ? next : roster_.first());
        if (next_victim_ == this) continue;
        if (const std::size_t count = next_victim_->deque_.steal(taken).count) {
            bump(shown.steals);
            return keep_rest(std::span(taken).first(count));
        }
    } while (next_victim_ != start);
    return nullptr;
}

/// Returns the first job. The others go on our deque, in case the first one blocks.
job* worker::keep_rest(std::span<job* const> taken) noexcept {
    if (taken.size() == 1) return taken.front();
    for (const job* each : taken) __builtin_prefetch(each);
    for (job* each : taken.subspan(1) | std::views::reverse) {
        if (!deque_.push(*each)) shelve(*each);
    }
    roster_.announce();
    return taken.front();
}

void worker::execute_errand(job& work) noexcept {
    errands_.begin(work, next_serial(), position());
    execute(work);
    errands_.end();
}

void worker::execute(job& work) noexcept {
    if (work.owner != creditor_) settle();
    bump(shown.started);
    home_.observe(&observer::task_begin, seat());
    work.owner->execute(work, *this);
    home_.observe(&observer::task_end, seat());
    bump(shown.finished);
}

void worker::settle() noexcept {
    if (creditor_ == nullptr) return;
    std::exchange(creditor_, nullptr)->settle(*this, std::exchange(owed_, 0));
}

[[gnu::cold, gnu::noinline]] void worker::shelve(job& work) noexcept {
    home_.set_aside().put(work);
}

}  // namespace tollgate::detail
