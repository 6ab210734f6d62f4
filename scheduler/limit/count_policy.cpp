#include "limit/count_policy.hpp"

#include <algorithm>
#include <utility>

#include "limit/chain.hpp"
#include "limit/live_request.hpp"
#include "platform/coarse_clock.hpp"
#include "platform/spin.hpp"
#include "sync/errors.hpp"
#include "sync/sleeper.hpp"

namespace tollgate::detail {
namespace {

/// The cache goes on after this many admissions with nobody waiting. They cost about as much as
/// the process fence that will turn it off, so caching can never lose much.
constexpr std::int64_t admissions_before_caching = platform::sized(128, 1);

/// A producer takes about a quarter of the limit as credit, so that others still find permits.
constexpr std::int64_t least_credit = platform::sized(3, 1);
constexpr std::int64_t most_credit = 128;
constexpr std::int64_t credit_share = platform::sized(4, 1);

}  // namespace

count_policy::count_policy(semaphore_state& state, loans& lending, std::int64_t limit) noexcept
    : state_(state),
      lending_(lending),
      limit_(limit),
      heaviest_(limit),
      cache_at_(admissions_before_caching) {}

// Getting in without the queue.

bool count_policy::try_acquire(std::int64_t weight, effort how, caching use) noexcept {
    permit_cache::slot* const credit =
        use == caching::on && weight == 1 ? cache_.own_slot() : nullptr;
    if (credit != nullptr && spend(*credit)) return true;
    bool is_in = how != effort::exhaustive && try_once(weight, credit);
    if (how == effort::polling) {
        for (spin polling(spin_before_sleep); !is_in && polling.again();) {
            is_in = try_once(weight, credit);
        }
    }
    is_in = is_in || (how != effort::once && try_everywhere(weight));
    if (is_in && use == caching::on) consider_caching();
    return is_in;
}

/// With a slot for `credit`, it takes more than it needs.
bool count_policy::try_once(std::int64_t weight, permit_cache::slot* credit) noexcept {
    counter count(state_);
    const std::uint64_t mode = credit != nullptr ? cache_.mode_if_on() : 0;
    if (mode == 0) {
        return (count.poll(weight) || (collect() && count.poll(weight))) && count_admission();
    }
    const std::int64_t most = std::clamp(limit() / credit_share, least_credit, most_credit);
    std::int64_t permits = cache_.collect();
    // Returns may skip the count only if it would have given them straight back.
    const std::int64_t kept = permits > 0 && count.is_settled() ? std::min(permits, most) : 0;
    if (permits > kept) give_back(permits - kept);
    permits = kept > 0 ? kept : count.take_some(most);
    if (permits == 0) return false;
    permit_cache::grant(*credit, permits, mode);
    return spend(*credit);
}

bool count_policy::try_everywhere(std::int64_t weight) noexcept {
    if (take(weight)) return true;
    // Locking the queue ends a pause that has run out.
    if (counter(state_).is_delegated() && limit() > 0 && has_passed(pause_end())) {
        locked_queue{state_};
    }
    collect();
    if (take(weight)) return true;
    // In this order, since credit that another's flush has swept up is in neither place.
    if ((cache_.is_on() && cache_.sum().unspent > 0) || cache_.is_flushing()) flush_and_wait();
    return take(weight);
}

// The cache. It is on only while nobody waits, since a waiter is woken by the count alone.

bool count_policy::collect() noexcept {
    const std::int64_t freed = cache_.is_on() ? cache_.collect() : 0;
    if (freed != 0) give_back(freed);
    return freed != 0;
}

void count_policy::settle() noexcept {
    permit_cache::slot* const mine = cache_.own_slot();
    if (const std::int64_t freed = mine != nullptr ? permit_cache::empty(*mine) : 0)
        give_back(freed);
}

void count_policy::consider_caching() noexcept {
    if (cache_.is_on() || admitted_.load(order::relaxed) < cache_at_.load(order::relaxed)) return;
    const counter count(state_);
    if (count.has_waiters() || count.is_delegated() || lending_.may_be_on_cycle()) return;
    if (!cache_.turn_on()) return;
    // Whoever came just then may have seen the cache still off, and flushed nothing.
    if (count.has_waiters() || count.is_closed() || lending_.may_be_on_cycle()) flush();
}

void count_policy::put_off_caching() noexcept {
    cache_at_.store(admitted_.load(order::relaxed) + admissions_before_caching, order::relaxed);
}

void count_policy::flush() noexcept {
    if (!cache_.begin_flush()) return;
    put_off_caching();
    give_back(cache_.sweep());
    cache_.end_flush();
}

/// When this returns, no credit from before the call can be spent.
void count_policy::flush_and_wait() noexcept {
    flush();
    for (backoff spinning; cache_.is_flushing();) spinning.wait();
}

// The queue.

std::chrono::nanoseconds count_policy::now_for(const queued_request& who) noexcept {
    return who.is_task ? platform::coarse_now() : platform::now().time_since_epoch();
}

/// Catches up with whatever swept the queue just before a newcomer joined it.
void count_policy::after_arrival(std::int64_t weight) noexcept {
    if (weight > heaviest_.load(order::seq_cst)) locked_queue{state_};  // see set_limit()
    flush();
    lending_.review_if_needed();
}

void count_policy::insert(waiter& who, bool in_front) noexcept {
    queued_request& request = request_of(who);
    request.place = &who;
    (in_front ? waiter_queue::push_front : waiter_queue::push_back)(waiters_, who);
    urgent_.add(request, request.priority, in_front);
}

void count_policy::erase(waiter& who) noexcept {
    queued_request& request = request_of(who);
    waiter_queue::remove(waiters_, who);
    urgent_.remove(request, request.priority);
    const std::chrono::nanoseconds now = now_for(request);
    waited_ += now - std::exchange(request.since, now);  // it may be put back
    if (!request.is_task) put_off_caching();
}

waiter* count_policy::front() const noexcept {
    const list_ends<queued_request>* due = urgent_.due();
    return due != nullptr ? due->first->place : waiters_.first;
}

// Pauses and other changes.

deadline count_policy::pause_end() const noexcept {
    return deadline::clock::time_point(deadline::clock::duration(pause_end_.load(order::relaxed)));
}

void count_policy::pause_until(deadline until) noexcept {
    {
        locked_queue queue(state_);
        const deadline end = std::max(until, pause_end());
        pause_end_.store(end.when().time_since_epoch().count(), order::relaxed);
        queue.delegate();
    }
    flush_and_wait();
}

/// Admits nobody, and hands the queue back to the count when the pause is over. A limit of 0 is a
/// pause too, since the count alone would let a weight of 0 through.
void count_policy::serve(locked_queue& queue) noexcept {
    const deadline now = platform::now();
    const bool is_timed = limit() > 0;
    if (is_timed && now >= pause_end()) {
        queue.end_delegation();
        return lending_.review(queue);
    }
    while (is_timed && waiters_.first != nullptr &&
           !serve_again_at(pause_end(), now, *waiters_.first)) {
        queue.dismiss(*waiters_.first, refusal::shed);
    }
    if (waiters_.first == nullptr) lending_.review(queue);
}

/// A pause matters only to a queue, and without one nobody keeps time for its end.
bool count_policy::is_paused() const noexcept {
    return counter(state_).is_delegated() && waiters_.first != nullptr;
}

void count_policy::set_limit(std::int64_t limit) {
    bool is_cut = false;
    {
        locked_queue queue(state_);
        const std::int64_t previous = limit_.exchange(limit, order::relaxed);
        is_cut = limit < previous;
        if (limit == 0) queue.delegate();
        counter(state_).add(limit - previous);
        // Seq_cst: with after_arrival(), either we find a heavy newcomer or it finds this.
        if (limit > 0 && heaviest_.exchange(limit, order::seq_cst) > limit) {
            queue.link_arrivals();
            for (waiter* next = waiters_.first; next != nullptr;) {
                waiter& who = *std::exchange(next, waiter_queue::next(*next));
                if (who.weight > limit) queue.dismiss(who, refusal::too_heavy);
            }
        }
        lending_.review(queue);
    }
    if (is_cut) flush_and_wait();
}

// Figures and words.

void count_policy::fill_in(limiter_stats& figures) const noexcept {
    const permit_cache::totals cached = cache_.sum();
    // A permit on its way between a slot and the count may have been seen twice.
    figures.in_flight =
        std::max<std::int64_t>(weight_held() - cached.uncollected - cached.unspent, 0);
    figures.admitted += admitted_.load(order::relaxed) + cached.spent;
    figures.waited = waited_;
    if (waiters_.first == nullptr) return;
    const queued_request& oldest = request_of(*waiters_.first);
    figures.oldest_wait = now_for(oldest) - oldest.arrived;
}

std::string count_policy::name_at(std::int64_t limit) const {
    return (is_fair_ ? "fifo:" : "fixed:") + std::to_string(limit);
}

/// That a bare number was reached needs no words, so `fixed` refuses without allocating.
cause count_policy::blame(request_handle request, refusal verdict) const {
    const std::int64_t heaviest = heaviest_.load(order::relaxed);
    if (verdict == refusal::too_heavy) {
        return {.link = name_at(heaviest), .why = describe_excess(weight_of(request), heaviest)};
    }
    if (verdict == refusal::cancelled || verdict == refusal::closed) return {};
    if (limit() == 0) return is_fair_ ? cause{.why = std::string(why_at_zero)} : cause{};
    if (const deadline end = pause_end(); !has_passed(end)) {
        cause paused{.why = std::string(why_paused)};
        if (!end.is_never()) {
            paused.retry_after =
                std::max(end.when() - platform::now(), std::chrono::nanoseconds(0));
        }
        return paused;
    }
    return is_fair_ ? cause{.link = name_at(heaviest)} : cause{};
}

}  // namespace tollgate::detail
