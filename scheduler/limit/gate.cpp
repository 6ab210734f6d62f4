#include "limit/gate.hpp"

#include <algorithm>
#include <bit>
#include <string>
#include <utility>

#include "platform/spin.hpp"
#include "sync/errors.hpp"

namespace tollgate::detail {
namespace {

/// The cache goes on after this many admissions with nobody waiting. They cost about as much as
/// the process fence that will turn it off, so caching can never lose much.
constexpr std::int64_t admissions_before_caching = platform::sized(128, 1);

/// A producer takes about a quarter of the limit as credit, so that others still find permits.
constexpr std::int64_t least_credit = platform::sized(3, 1);
constexpr std::int64_t most_credit = 128;
constexpr std::int64_t credit_share = platform::sized(4, 1);

using wait_total = std::chrono::duration<double, std::nano>;

}  // namespace

gate::gate(std::int64_t limit)
    : permits_(in_range("a limit", limit, 1, semaphore_state::max_count)),
      limit_(limit),
      heaviest_(limit),
      cache_at_(admissions_before_caching) {
    permits_.policy = &pause_;
}

void gate::adopt(std::vector<chain_link> links, std::vector<std::shared_ptr<gate>> donors) {
    policy_ = std::make_unique<chain_policy>(permits_, loans_, std::move(links), std::move(donors));
    locked_queue queue(permits_);
    permits_.policy = policy_.get();
    queue.delegate();
}

refusal gate::screen(request_handle request) noexcept {
    if (is_closed()) return refusal::closed;
    const bool is_too_heavy = request.is_plain()
                                  ? request.plain_weight() > heaviest_.load(order::relaxed)
                                  : policy_->links().is_too_heavy(request.record());
    return is_too_heavy ? refusal::too_heavy : refusal::none;
}

cause gate::blame(request_handle request, refusal verdict) const {
    if (!request.is_plain()) {
        policy_->explain(request.record(), verdict);
        const auto [link, why] = request.record().blamed();
        return {.link = std::string(link), .why = std::string(why)};
    }
    if (verdict != refusal::too_heavy || policy_) return {};
    const std::int64_t heaviest = heaviest_.load(order::relaxed);
    return {.link = "fixed:" + std::to_string(heaviest),
            .why = describe_excess(request.plain_weight(), heaviest)};
}

void gate::count_wait(std::chrono::nanoseconds length) noexcept {
    if (length.count() <= 0) return;
    const auto plus_length = [length](std::uint64_t bits) {
        return std::bit_cast<std::uint64_t>(std::bit_cast<wait_total>(bits) + length);
    };
    std::uint64_t bits = waited_.load(order::relaxed);
    while (!waited_.compare_exchange(bits, plus_length(bits), order::relaxed)) {
    }
}

bool gate::take(std::int64_t weight) noexcept {
    if (!counter(permits_).try_take(weight)) return false;
    count(refusal::none);
    return true;
}

bool gate::take_polling(std::int64_t weight) noexcept {
    counter permits(permits_);
    if (!permits.poll(weight) && !(collect() && permits.poll(weight))) return false;
    count(refusal::none);
    return true;
}

bool gate::take_credit(slot& credit) noexcept {
    if (spend(credit)) return true;
    const std::uint64_t mode = cache_.mode_if_on();
    if (mode == 0) return take_polling(1);
    const std::int64_t most = std::clamp(limit() / credit_share, least_credit, most_credit);
    counter semaphore(permits_);
    std::int64_t permits = cache_.collect();
    // Returns may skip the semaphore only if it would have given them straight back.
    const std::int64_t kept = permits > 0 && semaphore.is_settled() ? std::min(permits, most) : 0;
    if (permits > kept) release(permits - kept);
    permits = kept > 0 ? kept : semaphore.take_some(most);
    if (permits == 0) return false;
    permit_cache::grant(credit, permits, mode);
    return spend(credit);
}

bool gate::collect() noexcept {
    const std::int64_t freed = cache_.is_on() ? cache_.collect() : 0;
    if (freed != 0) release(freed);
    return freed != 0;
}

/// Fails only if the permits are not to be had, wherever they are.
bool gate::try_take(std::int64_t weight) noexcept {
    if (take(weight)) return true;
    if (counter(permits_).is_delegated() && pause_.has_run_out()) locked_queue{permits_};
    collect();
    if (take(weight)) return true;
    if (!cache_.is_on() || cache_.sum().unspent == 0) return false;
    flush();
    return take(weight);
}

refusal gate::try_admit(request_handle request) noexcept {
    if (request.is_plain()) return try_take(request.plain_weight()) ? refusal::none : refusal::full;
    const refusal verdict = policy_->try_admit(request.record());
    if (verdict == refusal::none) count(verdict);
    return verdict;
}

bool gate::admit_soon(request_handle request, slot* credit) noexcept {
    if (request.is_plain()) {
        return poll(request.plain_weight(), credit) || try_take(request.plain_weight());
    }
    if (!policy_->poll(request.record())) return false;
    count(refusal::none);
    return true;
}

bool gate::admit_now(request_handle request, slot* credit) noexcept {
    if (request.is_plain()) {
        const std::int64_t weight = request.plain_weight();
        return credit != nullptr && weight == 1 ? take_credit(*credit) : take_polling(weight);
    }
    if (!policy_->try_deserted(request.record())) return false;
    count(refusal::none);
    return true;
}

bool gate::poll(std::int64_t weight, slot* credit) noexcept {
    spin polling(spin_before_sleep);
    do {
        if (admit_now(weight, credit)) return true;
    } while (polling.again());
    return false;
}

admission gate::wait(request_handle request, const wait_terms& terms,
                     function_ref<refusal()> objection) noexcept {
    if (!request.is_plain()) {
        if (!has_passed(terms.until)) return sleep_for_permits(permits_, request, terms, objection);
        // admit_soon() gives way to any waiter, even one with another key.
        const refusal verdict = policy_->try_admit(request.record());
        return {.verdict = verdict == refusal::full ? refusal::timed_out : verdict};
    }
    cache_at_.store(admitted_.load(order::relaxed) + admissions_before_caching, order::relaxed);
    const auto began = platform::now();
    const admission result = sleep_for_permits(permits_, request, terms, [&] {
        const refusal reason = objection();
        return reason != refusal::none ? reason
                                       : after_queueing(request.plain_weight(), terms.priority);
    });
    count_wait(platform::now() - began);
    return result;
}

void gate::enqueue(waiter& task) noexcept {
    const request_handle request = task.request;
    const int priority = task.priority;
    counter(permits_).enqueue(task);
    if (request.is_plain() &&
        after_queueing(request.plain_weight(), priority) == refusal::too_heavy) {
        locked_queue(permits_).dismiss_heavier_than(heaviest_.load(order::relaxed));
    }
}

/// Catches up with whatever swept the queue just before a newcomer joined it.
refusal gate::after_queueing(std::int64_t weight, int priority) noexcept {
    if (weight > heaviest_.load(order::seq_cst)) return refusal::too_heavy;  // see set_limit()
    if (priority > 0) locked_queue{permits_};  // arrivals are otherwise linked only when needed
    flush();
    loans_.review_if_needed();
    return refusal::none;
}

void gate::consider_caching() noexcept {
    if (admitted_.load(order::relaxed) < cache_at_.load(order::relaxed) || cache_.is_on()) return;
    const counter permits(permits_);
    if (permits.has_waiters() || permits.is_delegated() || loans_.may_be_on_cycle()) return;
    if (!cache_.turn_on()) return;
    if (permits.has_waiters() || permits.is_closed() || loans_.may_be_on_cycle()) flush();
}

void gate::free_slot(slot& mine) noexcept {
    if (const std::int64_t freed = permit_cache::free_slot(mine)) release(freed);
}

void gate::flush() noexcept {
    if (!cache_.begin_flush()) return;
    cache_at_.store(admitted_.load(order::relaxed) + admissions_before_caching, order::relaxed);
    release(cache_.sweep());
    cache_.end_flush();
}

/// When this returns, no credit from before the call can be spent.
void gate::flush_and_wait() noexcept {
    flush();
    for (backoff spinning; cache_.is_flushing();) spinning.wait();
}

void gate::reveal(hidden_queue& added) noexcept {
    const locked_queue queue(permits_);
    hidden_list::push_back(hidden_, added);
}

void gate::conceal(hidden_queue& removed) noexcept {
    const locked_queue queue(permits_);
    hidden_list::remove(hidden_, removed);
}

void gate::set_limit(std::int64_t limit) {
    in_range("a limit", limit, 0, semaphore_state::max_count);
    if (policy_) {
        locked_queue queue(permits_);
        return policy_->set_limit(queue, limit);
    }
    bool is_cut = false;
    {
        locked_queue queue(permits_);
        const std::int64_t previous = limit_.exchange(limit, order::relaxed);
        is_cut = limit < previous;
        counter(permits_).add(limit - previous);
        // Seq_cst: with after_queueing(), either we find a heavy newcomer or it finds this.
        if (limit > 0 && heaviest_.exchange(limit, order::seq_cst) > limit) {
            queue.dismiss_heavier_than(limit);
        }
        loans_.review(queue);
    }
    if (is_cut) flush_and_wait();
}

void gate::pause_until(deadline until) noexcept {
    // A policy's waiters find out when they are next tried.
    if (policy_) return policy_->links().pause_until(until.when());
    {
        locked_queue queue(permits_);
        pause_.extend(queue, until);
    }
    flush_and_wait();
}

void gate::close() noexcept {
    closed_.store(true, order::relaxed);
    counter(permits_).close();
    flush_and_wait();
}

limiter_stats gate::stats() noexcept {
    const locked_queue queue(permits_);
    const permit_cache::totals cached = cache_.sum();
    const std::int64_t free = counter(permits_).count() + cached.uncollected + cached.unspent;
    // A permit on its way between a slot and the count may have been seen twice.
    limiter_stats now{
        .in_flight = policy_ ? policy_->in_flight() : std::max<std::int64_t>(limit() - free, 0),
        .waiting = queue.size(),
        .admitted = admitted_.load(order::relaxed) + cached.spent,
        .limit = limit(),
        .waited = policy_ ? policy_->time_waited()
                          : std::chrono::duration<double>(
                                std::bit_cast<wait_total>(waited_.load(order::relaxed)))};
    for (const hidden_queue* each = hidden_.first; each != nullptr;
         each = hidden_list::next(*each)) {
        const hidden_queue::tally hidden = each->count();
        now.waiting = std::max<std::int64_t>(now.waiting + hidden.waiting, 0);
        now.admitted += hidden.admitted;
    }
    for (std::size_t reason = 0; reason < refusal_count; ++reason) {
        now.refusals[reason] = refused_[reason].load(order::relaxed);
        now.refused += now.refusals[reason];
    }
    return now;
}

}  // namespace tollgate::detail
