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
/// it work.
constexpr nanoseconds search_slice{platform::sized(2000, 0)};

/// See steal_grace::end_steal(). Measured on loops that just repay a second thread.
constexpr int deque_cost_factor = 6;

}  // namespace

job* worker::next_job() noexcept {
    if (is_wanted_elsewhere()) [[unlikely]] {
        owes_turn_ = false;
        is_preempted_.store(false, order::relaxed);
        home_.count_turn();
        const bool leaves_waiters = home_.overflow().has_awaited();
        if (job* work = take_overdue()) {
            shown.is_interloper.store(leaves_waiters, order::relaxed);
            return work;
        }
    }
    if (++ticks_ % fairness_period == 0) {
        if (job* work = take_fair_turn()) return work;
    }

    job* work = home_.overflow().take_resumed();
    if (work == nullptr && !deque_.looks_empty()) work = deque_.pop();
    if (work == nullptr) work = take_queued();
    if (work == nullptr) work = home_.overflow().take();
    if (work == nullptr) {
        // A producer at a gate is waiting for its task to end, and will not run it itself.
        is_fed_by_gate_ = creditor_ != nullptr && creditor_->limit_tag() != nullptr;
        if (!is_fed_by_gate_) settle();
        work = look_around(is_fed_by_gate_ ? nullptr : &grace_);
    }
    if (home_.low_water().is_awaited() && has_nothing_to_steal() &&
        home_.injected().looks_empty()) {
        home_.low_water().notify_all();
    }
    return work != nullptr || search_time_ == 0ns ? work : poll(linger_time);
}

/// Looks again and again for `length`, and at least once.
job* worker::poll(nanoseconds length) noexcept {
    job* work = nullptr;
    if (is_fed_by_gate_) {
        for (spin polling(length); work == nullptr && polling.again();) {
            if (home_.has_yielding_producer()) platform::yield();
            work = look_around(nullptr);
        }
        return work;
    }
    const time_point began = platform::now();
    grace_.refresh(began);
    do {
        pause_for(grace_.length() / 2);
        work = look_around(&grace_);
    } while (work == nullptr && platform::now() - began < length);
    return work;
}

job* worker::search(bool was_called) noexcept {
    if (!is_seated() || idle_.now().is_overdrawn()) return nullptr;
    // Settling up, or firing timers, may have posted something, and it may have had to leave jobs.
    job* work = deque_.pop();
    if (work == nullptr) work = take_queued();
    if (work == nullptr && was_called) {
        if (home_.take_call_for_oldest()) work = take_overdue();
        if (work == nullptr) work = home_.overflow().take();
        if (work == nullptr)
            work = steal([](const worker& each) { return each.has_stranded_jobs(); });
    }
    if (work == nullptr && (was_called || search_time_ == 0ns)) work = look_around(nullptr);
    if (work != nullptr) return work;

    home_.low_water().notify_all();
    if (!was_called) dry_since_ = platform::now();
    for (deadline until = deadline::after(search_time_); search_time_ > 0ns;) {
        work = poll(search_slice);
        if (work != nullptr) {
            if (!was_called) search_time_ = home_.options().idle_spin;
            return work;
        }
        // An owner that keeps up with its own jobs would wake us with the next.
        if (grace_.take_miss()) {
            dry_since_ = platform::now();
            until = deadline::after(search_time_);
        }
        const idle_state::snapshot seen = idle_.now();
        if (has_passed(until) || seen.is_stopping() || seen.is_overdrawn() || !is_seated()) break;
        platform::yield();
    }
    return nullptr;
}

job* worker::look_around(steal_grace* grace) noexcept {
    job* work = home_.overflow().take();
    if (work == nullptr) work = take_injected(grace);
    return work != nullptr ? work : steal(grace);
}

/// Each kind of queue in turn. While threads sleep for want of queued jobs, new work would only add
/// to them, so it waits for the monitor's slower turns.
job* worker::take_fair_turn() noexcept {
    constexpr std::uint32_t turns_per_steal = 32;  // since a steal can cost a process fence
    const std::uint32_t turn = ticks_ / fairness_period;
    if (turn % 2 == 0) return deque_.pop_oldest();
    if (!run_queue_.looks_empty()) return take_queued();
    if (home_.overflow().has_awaited()) return nullptr;
    if (turn % turns_per_steal == 1) return steal();
    return turn % 4 == 1 ? take_injected() : home_.overflow().take_in_turn(turn / 4);
}

job* worker::take_queued() noexcept {
    job* work = nullptr;
    while (!run_queue_.looks_empty()) {
        if (run_queue_.take({&work, 1}) != 0) return work;
    }
    return nullptr;
}

job* worker::take_injected(steal_grace* grace) noexcept {
    // The jobs behind those in its run queue must not start ahead of them.
    const injector::producer* const except = run_queue_.looks_empty() ? nullptr : batch_source_;
    std::array<job*, injector::bundle_size> taken;
    const auto [source, count] = home_.injected().take(next_producer_, taken, grace, except);
    if (count == 0) return nullptr;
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
                bump(shown.steals);
                return work;
            }
        }
    }
    return nullptr;
}

job* worker::steal_from(worker& victim, steal_grace* grace) noexcept {
    // The run queue first, since its jobs are older than anything that the present task has pushed.
    if (job* work = victim.take_queued()) return work;
    if (grace != nullptr && !victim.outlasts(*grace)) return nullptr;
    std::array<job*, deque::batch> taken;
    const std::size_t most = run_queue_.looks_empty() ? taken.size() : 1;
    const std::size_t count = victim.deque_.steal(std::span(taken).first(most)).count;
    if (count == 0) return nullptr;
    if (grace != nullptr && count == 1) grace->end_steal(deque_cost_factor);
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
