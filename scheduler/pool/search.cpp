// How a worker that holds nothing chooses its next job. It finishes before it starts: first come
// coroutines that are ready to go on, then what it has taken on already, then what sleeping threads
// wait for, and only then anything new.

#include <algorithm>
#include <array>
#include <chrono>
#include <utility>

#include "platform/spin.hpp"
#include "pool/pool.hpp"
#include "pool/worker.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;
using std::chrono::nanoseconds;

/// Once in this many jobs a thread looks past its newest, so that nothing starves. A prime, as in
/// Go, so as not to fall in step with a program's own period.
constexpr std::uint32_t fairness_period = 61;

/// How long a thread that has run dry waits for more before it starts a search. Under a steady
/// producer the idle state's word then stays in that producer's cache.
constexpr nanoseconds linger_time{platform::sized(2000, 0)};

/// Between yields of a searcher. It yields because it may have the CPU of the thread that will give
/// it work. Nobody waits for a searcher, so these are not the yielder's: a long one is no loss.
constexpr nanoseconds search_slice{platform::sized(2000, 0)};

/// A thief that took each of a producer's tiny tasks as it came would slow that producer to its own
/// pace. If the gate has room for a batch, it gives one a microsecond to build up.
constexpr int batching_steps = platform::sized(4, 0);
constexpr nanoseconds batching_step = 250ns;

/// Several time slices. The threads that are ready may never all have come back at once.
constexpr nanoseconds longest_make_way{platform::sized(10'000'000, 1)};

/// In place of a yield, when those are dear. The kernel adds its timer slack.
constexpr nanoseconds make_way_nap = 10us;

/// See steal_grace::end_steal(). Measured on loops that just repay a second thread.
constexpr int deque_cost_factor = 6;

}  // namespace

job* worker::next_job() noexcept {
    if (--jobs_to_fair_turn_ == 0 || is_preempted_.load(order::relaxed)) [[unlikely]] {
        if (job* work = take_turn()) return work;
    }
    job* work = home_.overflow().take_resumed();
    if (work == nullptr && !deque_.looks_empty()) work = deque_.pop();
    if (work == nullptr) work = run_queue_.take_one();
    if (work == nullptr) return next_job_from_elsewhere();
    if (home_.low_water().is_awaited() || home_.has_yielding_producer()) [[unlikely]] {
        signal_low_water();
    }
    return work;
}

[[gnu::noinline]] job* worker::next_job_from_elsewhere() noexcept {
    // A producer at a gate is waiting for its task to end, and will not run it itself.
    window_ = creditor_ != nullptr ? creditor_->window() : INT64_MAX;
    if (!home_.overflow().looks_empty() || home_.has_ready_threads()) {
        // Its siblings add no waiter that their producer would not have added. Anything else must
        // wait until whoever needed these jobs has been told, and has had its chance.
        if (job* work = home_.overflow().take_of(creditor_)) return work;
        settle();
    } else if (!is_fed_by_producer()) {
        settle();
    }
    if (!let_ready_threads_by()) return nullptr;
    job* const work = look_around(is_fed_by_producer() ? nullptr : &grace_);
    if (home_.low_water().is_awaited() || (work != nullptr && home_.has_yielding_producer())) {
        signal_low_water();
    }
    return work != nullptr || search_time_ == 0ns ? work : poll(linger_time);
}

/// A thread that has been woken may wait for a CPU for a whole time slice, and new work that
/// started meanwhile would be one more branch of waiting threads. False if it has taken our place.
bool worker::let_ready_threads_by() noexcept {
    if (!home_.has_ready_threads()) [[likely]] {
        return true;
    }
    const deadline until = deadline::after(longest_make_way);
    for (backoff spinning; home_.has_ready_threads() && !has_passed(until);) {
        if (!home_.yields().yield()) {
            platform::nap(make_way_nap);
        } else if (home_.has_ready_threads()) {
            spinning.wait();
        }
    }
    return may_go_on();
}

/// For a worker that may just have taken the last job. The other workers are about to run dry, so
/// the producer must have its turn now, and not when that job has ended.
[[gnu::noinline]] void worker::signal_low_water() noexcept {
    const bool yields = home_.is_on_producers_cpu();
    if (!yields && !home_.low_water().is_awaited()) return;
    if (!has_nothing_to_steal() || !home_.injected().looks_empty()) return;
    home_.low_water().notify_all();
    if (yields) home_.yields().yield();
}

/// Looks again and again for `length`, and at least once.
job* worker::poll(nanoseconds length) noexcept {
    job* work = nullptr;
    if (is_fed_by_producer()) {
        constexpr int looks_per_round = 8;  // at the injector, for each at all the other queues
        int looks = 0;
        for (spin polling(length); work == nullptr && polling.again();) {
            if (home_.is_on_producers_cpu()) home_.yields().yield();
            if (is_fed_from_outside_ && is_seated() && ++looks % looks_per_round != 0) {
                work = take_injected();
            } else if (let_ready_threads_by()) {
                work = look_around(nullptr);
            } else {
                break;
            }
        }
        return work;
    }
    const time_point began = platform::now();
    grace_.refresh(began);
    do {
        pause_for(grace_.length() / 2);
        if (!let_ready_threads_by()) break;
        work = look_around(&grace_);
    } while (work == nullptr && platform::now() - began < length);
    return work;
}

[[gnu::noinline]] job* worker::search(bool was_called) noexcept {
    if (!is_seated() || idle_.now().is_overdrawn()) return nullptr;
    // Settling up, or firing timers, may have posted something, and it may have had to leave jobs.
    job* work = deque_.pop();
    if (work == nullptr) work = run_queue_.take_one();
    if (work == nullptr && !let_ready_threads_by()) return nullptr;
    if (work == nullptr && was_called) {
        if (home_.take_call_for_oldest()) work = take_overdue().work;
        if (work == nullptr) work = home_.overflow().take();
        if (work == nullptr)
            work = steal([](const worker& each) { return each.has_stranded_jobs(); });
    }
    if (work == nullptr && (was_called || search_time_ == 0ns)) work = look_around(nullptr);
    if (work != nullptr) return work;

    home_.low_water().notify_all();
    dry_since_ = platform::now();
    for (deadline until = deadline::after(search_time_); search_time_ > 0ns;) {
        work = poll(search_slice);
        if (work != nullptr) {
            search_time_ = home_.options().idle_spin;
            return work;
        }
        // An owner that keeps up with its own jobs would wake us with the next.
        if (grace_.take_miss()) {
            dry_since_ = platform::now();
            until = deadline::after(search_time_);
        }
        const idle_state::snapshot seen = idle_.now();
        if (has_passed(until) || seen.is_stopping() || seen.is_overdrawn()) break;
        platform::yield();
        if (!is_seated() && (is_counted() || !idle_.enter(*this, false))) break;
    }
    return nullptr;
}

job* worker::look_around(steal_grace* grace) noexcept {
    if (!is_seated()) return nullptr;
    job* work = home_.overflow().take();
    if (work == nullptr) work = take_injected(grace);
    return work != nullptr ? work : steal(grace);
}

/// Looks past the usual order: at what is overdue if it has been asked to, and else at each kind of
/// queue in turn.
[[gnu::noinline]] job* worker::take_turn() noexcept {
    const bool is_fair_turn = jobs_to_fair_turn_ == 0;
    const std::uint32_t stride = timekeeper_.jobs_per_step(fairness_period);
    if (is_fair_turn) jobs_to_fair_turn_ = stride;
    if (is_wanted_elsewhere()) {
        owes_turn_ = false;
        is_preempted_.store(false, order::relaxed);
        timekeeper_.fire_due();
        home_.count_turn();
        const bool leaves_waiters = home_.overflow().has_awaited();
        if (const auto [work, kind] = take_overdue(); work != nullptr) {
            if (leaves_waiters) let_by(kind);
            return work;
        }
    }
    if (!is_fair_turn) return nullptr;
    jobs_since_fair_turn_ += stride;
    if (jobs_since_fair_turn_ < fairness_period) return nullptr;
    jobs_since_fair_turn_ = 0;

    constexpr std::uint32_t turns_per_steal = 32;  // since a steal can cost a process fence
    const std::uint32_t turn = ++fair_turns_;
    if (turn % 2 == 0) return deque_.pop_oldest();
    if (job* work = run_queue_.take_one()) return work;
    // While threads sleep for want of queued jobs, any others would only add to those threads. So
    // they wait for the monitor's turns, which come more slowly and let only a few in.
    if (job* work = home_.overflow().take_awaited()) return work;
    if (turn % turns_per_steal == 1) return steal();
    return turn % 4 == 1 ? take_injected() : home_.overflow().take_in_turn(turn / 4);
}

job* worker::take_injected(steal_grace* grace) noexcept {
    // The jobs behind those in its run queue must not start ahead of them.
    const injector::producer* const except = run_queue_.looks_empty() ? nullptr : batch_source_;
    std::array<job*, injector::bundle_size> taken;
    const auto [source, count] = home_.injected().take(next_producer_, taken, grace, except);
    if (count == 0) return nullptr;
    is_fed_from_outside_ = true;
    return keep_rest(std::span(taken).first(count), source);
}

job* worker::steal(steal_grace* grace) noexcept {
    return steal([](const worker& /*each*/) { return true; }, grace);
}

/// Starts after its last victim, so that each gets its turn.
job* worker::steal(function_ref<bool(const worker&)> is_victim, steal_grace* grace) noexcept {
    for (const bool is_second_lap : {false, true}) {
        bool is_past = last_victim_ == nullptr;
        for (worker& each : home_.threads()) {
            const bool is_due = is_past != is_second_lap;
            is_past = is_past || &each == last_victim_;
            if (!is_due || &each == this || each.has_nothing_to_steal() || !is_victim(each))
                continue;
            if (job* work = steal_from(each, grace)) {
                last_victim_ = &each;
                is_fed_from_outside_ = false;
                bump(shown.steals);
                return work;
            }
        }
    }
    return nullptr;
}

job* worker::steal_from(worker& victim, steal_grace* grace) noexcept {
    // The run queue first, since its jobs are older than anything that the present task has pushed.
    if (job* work = victim.run_queue_.take_one()) return work;
    if (victim.deque_.has_plenty()) {
        grace = nullptr;
    } else if (grace != nullptr) {
        if (!victim.outlasts(*grace)) return nullptr;
    } else if (is_fed_by_producer() && window_ > deque::plenty) {
        for (int step = 0; step < batching_steps && !victim.deque_.has_plenty(); ++step) {
            pause_for(batching_step);
        }
    }
    std::array<job*, deque::batch> taken;
    const std::size_t most = run_queue_.looks_empty() ? taken.size() : 1;
    const std::size_t count = victim.deque_.steal(std::span(taken).first(most)).count;
    if (count == 0) return nullptr;
    if (grace != nullptr) grace->end_steal(deque_cost_factor);
    return keep_rest(std::span(taken).first(count), nullptr);
}

/// Whether the oldest job of its deque is still there after `grace`, or has gone to a thief.
bool worker::outlasts(steal_grace& grace) const noexcept {
    const std::uint32_t epoch = deque_.epoch();
    const std::int64_t root = roots();
    const std::int64_t started = shown.started.load(order::relaxed);
    pause_for(grace.length());
    grace.begin_steal();
    // A loop also comes down to its last job, at every block, but it starts no other.
    const bool is_there =
        roots() == root && !deque_.looks_empty() &&
        (deque_.epoch() == epoch || shown.started.load(order::relaxed) == started);
    if (!is_there) grace.note_miss();
    return is_there;
}

/// Returns the first job. The others go where they can be stolen, in case the first one blocks.
job* worker::keep_rest(std::span<job* const> taken, const injector::producer* source) noexcept {
    if (taken.size() == 1) return taken.front();
    const bool has_room = run_queue_.looks_empty();
    if (has_room) {
        batch_source_ = source;
        shown.queues_injected.store(source != nullptr, order::relaxed);
    }
    for (job* each : taken.subspan(1)) {
        __builtin_prefetch(each);
        if (!has_room || !run_queue_.push(*each)) defer(*each);
    }
    idle_.announce();
    return taken.front();
}

}  // namespace tollgate::detail
