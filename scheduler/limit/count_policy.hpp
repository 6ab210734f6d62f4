#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include "limit/gate_policy.hpp"
#include "limit/loans.hpp"
#include "limit/permit_cache.hpp"
#include "limit/priority_queue.hpp"
#include "sync/counter.hpp"

namespace tollgate::detail {

/// A fixed limit, kept in the semaphore's own count: the limit less what is in flight or cached,
/// and so negative after a deep cut. A request is only a weight, and needs no record.
///
/// The semaphore serves the queue. This gives it the order, and takes over only during a pause or
/// at a limit of 0.
class count_policy final : public gate_policy {
public:
    count_policy(semaphore_state& state, loans& lending, std::int64_t limit) noexcept;

    /// Before it is shared: lets no newcomer overtake a waiter, as `fifo` promises.
    void make_fair() noexcept { is_fair_ = true; }
    [[nodiscard]] bool is_fair() const noexcept { return is_fair_; }

    [[nodiscard]] bool is_too_heavy(std::int64_t weight) const noexcept {
        return weight > heaviest_.load(order::relaxed);
    }

    [[nodiscard]] bool try_acquire(std::int64_t weight, effort how, caching use) noexcept;

    /// As gate::try_acquire_one().
    [[nodiscard]] bool try_acquire_one(caching use) noexcept {
        if (use == caching::off) return take(1);
        permit_cache::slot* const mine = cache_.own_slot();
        return mine != nullptr && spend(*mine);
    }

    void release(std::int64_t weight, caching use) noexcept {
        permit_cache::slot* const mine = use == caching::on ? cache_.own_slot() : nullptr;
        const std::int64_t freed = mine != nullptr ? cache_.put_back(*mine, weight) : weight;
        if (mine == nullptr || freed != 0) give_back(freed);
    }

    /// As gate::settle().
    void settle() noexcept;

    /// Counts returns that have not been collected, and writes nothing.
    [[nodiscard]] bool has_free(std::int64_t permits) const noexcept {
        const std::int64_t count = counter(state_).count();
        return count >= permits || (cache_.is_on() && count + cache_.sum().uncollected >= permits);
    }

    [[nodiscard]] bool is_caching() const noexcept {
        platform::full_fence();  // pairs with consider_caching()
        return cache_.is_on();
    }

    /// Turns the cache off and frees what it held. Not under the queue's lock.
    void flush() noexcept;

    /// The clock that queued_request::since is read from. A task cannot afford the precise one.
    [[nodiscard]] static std::chrono::nanoseconds now_for(const queued_request& who) noexcept;

    [[nodiscard]] std::string name() const override { return name_at(limit()); }
    [[nodiscard]] std::int64_t limit() const noexcept override {
        return limit_.load(order::relaxed);
    }
    void set_limit(std::int64_t limit) override;
    void pause_until(deadline until) noexcept override;
    void close() noexcept override { flush_and_wait(); }
    [[nodiscard]] cause blame(request_handle request, refusal verdict) const override;

private:
    [[nodiscard]] bool is_urgent(const waiter& who) const noexcept override {
        return request_of(who).priority > 0;
    }
    void after_arrival(std::int64_t weight) noexcept override;
    [[nodiscard]] refusal objection(const waiter& who) const noexcept override {
        return is_too_heavy(who.weight) ? refusal::too_heavy : refusal::none;
    }
    void insert(waiter& who, bool in_front) noexcept override;
    void erase(waiter& who) noexcept override;
    [[nodiscard]] waiter* front() const noexcept override;
    void count_turn() noexcept override { urgent_.count_turn(); }
    void after_departure(locked_queue& queue) noexcept override { lending_.review(queue); }
    void serve(locked_queue& queue) noexcept override;

    void fill_in(limiter_stats& figures) const noexcept override;
    [[nodiscard]] std::int64_t weight_held() const noexcept override {
        return limit() - counter(state_).count();
    }
    [[nodiscard]] std::int64_t load_held() const noexcept override { return weight_held(); }
    [[nodiscard]] std::int64_t load_of(usage some) const noexcept override { return some.weight; }
    [[nodiscard]] ceiling imposed() const noexcept override { return {.limit = limit()}; }
    [[nodiscard]] bool admit_on_loan(request_handle /*child*/,
                                     request_handle /*lender*/) noexcept override {
        return true;
    }
    [[nodiscard]] bool admit_out_of_turn(locked_queue& queue, waiter& child) noexcept override {
        return queue.admit(child);
    }
    [[nodiscard]] bool may_admit_later() const noexcept override { return false; }
    [[nodiscard]] bool is_paused() const noexcept override;

    [[nodiscard]] bool spend(permit_cache::slot& mine) noexcept {
        const permit_cache::spending result = cache_.spend(mine);
        if (result.freed != 0) [[unlikely]] {
            give_back(result.freed);
        }
        return result.admitted;
    }
    void give_back(std::int64_t weight) noexcept {
        counter(state_).add(weight);
        lending_.review_if_needed();
    }
    bool count_admission() noexcept {
        admitted_.fetch_add(1, order::relaxed);
        return true;
    }

    bool take(std::int64_t weight) noexcept {
        return counter(state_).try_take(weight) && count_admission();
    }
    bool try_once(std::int64_t weight, permit_cache::slot* credit) noexcept;
    bool try_everywhere(std::int64_t weight) noexcept;
    bool collect() noexcept;
    void consider_caching() noexcept;
    void put_off_caching() noexcept;
    void flush_and_wait() noexcept;
    [[nodiscard]] deadline pause_end() const noexcept;
    [[nodiscard]] std::string name_at(std::int64_t limit) const;

    // Read at every admission.
    semaphore_state& state_;
    loans& lending_;
    atomic<std::int64_t> limit_;     // written under the queue's lock
    atomic<std::int64_t> heaviest_;  // the last limit above zero
    atomic<std::int64_t> cache_at_;  // the value of `admitted_` at which to turn the cache on
    atomic<deadline::clock::rep> pause_end_;  // written under the queue's lock
    permit_cache cache_;
    bool is_fair_ = false;

    [[maybe_unused]] line_gap gap_;
    atomic<std::int64_t> admitted_;  // with no wait and no credit
    [[maybe_unused]] line_gap end_gap_;

    // Under the queue's lock.
    list_ends<waiter> waiters_;  // oldest first
    std::chrono::duration<double, std::nano> waited_{};
    priority_queue<queued_request, &queued_request::in_urgent> urgent_;
};

}  // namespace tollgate::detail
