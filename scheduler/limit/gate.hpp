#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <tollgate/limiter.hpp>

#include "limit/chain_policy.hpp"
#include "limit/loans.hpp"
#include "limit/pause_policy.hpp"
#include "limit/permit_cache.hpp"
#include "sync/counter.hpp"
#include "sync/errors.hpp"
#include "sync/sleeper.hpp"

namespace tollgate::detail {

/// What a limiter's handles share: a semaphore's queue, and a rule for who gets through it.
///
/// A *plain* gate is a fixed limit, and its rule is the semaphore's count: the limit less what is
/// in flight or cached, and so negative after a deep cut. Any other has a policy, and no cache.
class gate {
public:
    using slot = permit_cache::slot;

    explicit gate(std::int64_t limit);
    gate(const gate&) = delete;
    gate& operator=(const gate&) = delete;

    /// Gives a new gate a policy in place of its limit.
    void adopt(std::vector<chain_link> links, std::vector<std::shared_ptr<gate>> donors);

    [[nodiscard]] bool is_plain() const noexcept { return !policy_; }
    [[nodiscard]] bool is_keyed() const noexcept { return policy_ && policy_->links().is_keyed(); }

    /// Unless it is plain.
    [[nodiscard]] chain_policy& rules() noexcept { return *policy_; }

    /// Throws std::invalid_argument for a bad weight or priority.
    static void check(const request_view& wanted) {
        in_range("a weight", wanted.weight, 0, INT64_MAX);
        in_range("a priority", wanted.priority, 0, request::max_priority);
    }

    /// Begins a request, which must end in release() if it is admitted and in discard() if not.
    /// Throws as check() does, and std::bad_alloc.
    [[nodiscard]] request_handle open(const request_view& wanted, bool has_deadline) {
        check(wanted);
        return policy_ ? request_handle(policy_->open(wanted, has_deadline))
                       : request_handle(wanted.weight);
    }
    void discard(request_handle request) noexcept {
        if (!request.is_plain()) policy_->discard(request.record());
    }

    /// Why a request could never be admitted, if so.
    [[nodiscard]] refusal screen(request_handle request) noexcept;
    [[nodiscard]] refusal screen(request_handle request, stop_view stop) noexcept {
        const refusal verdict = screen(request);
        return verdict == refusal::none && stop.stop_requested() ? refusal::cancelled : verdict;
    }

    /// What stood in the way of a refused request. Throws std::bad_alloc.
    [[nodiscard]] cause blame(request_handle request, refusal verdict) const;

    // Ways in, for a request that screen() has passed. Each counts an admission; the caller counts
    // its refusal.

    /// `none` or `full`, or `closed` if a strategy says never.
    [[nodiscard]] refusal try_admit(request_handle request) noexcept;

    /// For a plain gate. One try at the count, which leaves cached permits where they are.
    [[nodiscard]] bool take(std::int64_t weight) noexcept;

    /// What is worth trying before wait(). `credit`, if any, is the caller's own slot.
    [[nodiscard]] bool admit_soon(request_handle request, slot* credit) noexcept;

    /// One of its tries, which takes no lock and flushes no credit.
    [[nodiscard]] bool admit_now(request_handle request, slot* credit) noexcept;

    /// Counts returns that have not been collected, and writes nothing.
    [[nodiscard]] bool has_free(std::int64_t permits) noexcept {
        const std::int64_t count = counter(permits_).count();
        return count >= permits || (cache_.is_on() && count + cache_.sum().uncollected >= permits);
    }

    /// For a plain gate. Polls for about as long as a sleep would cost.
    [[nodiscard]] bool poll(std::int64_t weight, slot* credit) noexcept;

    [[nodiscard]] bool spend(slot& credit) noexcept {
        const permit_cache::spending result = cache_.spend(credit);
        if (result.freed != 0) [[unlikely]] {
            release(result.freed);
        }
        return result.admitted;
    }

    /// Sleeps in the queue. `objection` is as `on_queued` in sleep_for_permits(). Does not count.
    [[nodiscard]] admission wait(request_handle request, const wait_terms& terms,
                                 function_ref<refusal()> objection) noexcept;

    /// Queues a task, which counts itself when it is resumed.
    void enqueue(waiter& task) noexcept;

    void count(refusal verdict) noexcept {
        (verdict == refusal::none ? admitted_ : refused_[static_cast<std::size_t>(verdict)])
            .fetch_add(1, order::relaxed);
    }

    /// For a task that was queued at a plain gate. The other waits are timed already.
    void count_wait(std::chrono::nanoseconds length) noexcept;

    /// For a task that runs several items on one permit, or none.
    void count_admissions(std::int64_t extra) noexcept {
        admitted_.fetch_add(extra, order::relaxed);
    }

    // Ways out. The caller keeps the gate alive until they return.

    void release(request_handle request) noexcept {
        if (!request.is_plain()) return policy_->release(request.record());
        counter(permits_).add(request.plain_weight());
        loans_.review_if_needed();
    }

    void release(std::int64_t weight, slot& returns) noexcept {
        if (const std::int64_t freed = cache_.put_back(returns, weight)) [[unlikely]] {
            release(freed);
        }
    }

    // The cache.

    /// For a producer whose task was just admitted. Turns the cache on if nobody has waited lately.
    void consider_caching() noexcept;

    [[nodiscard]] bool is_caching() const noexcept {
        platform::full_fence();  // pairs with consider_caching()
        return cache_.is_on();
    }

    /// Turns the cache off and frees what it held. Not under the queue's lock.
    void flush() noexcept;

    /// Null unless the cache is on.
    [[nodiscard]] slot* claim_slot() noexcept {
        return cache_.is_on() ? cache_.claim_slot() : nullptr;
    }
    void free_slot(slot& mine) noexcept;

    /// Requests that one waiter in the queue stands for, which stats() must count.
    class hidden_queue {
    public:
        struct tally {
            std::int64_t waiting;
            std::int64_t admitted;
        };
        [[nodiscard]] virtual tally count() const noexcept = 0;

        links<hidden_queue> in_gate;

    protected:
        hidden_queue() = default;
        ~hidden_queue() = default;
    };
    void reveal(hidden_queue& added) noexcept;
    void conceal(hidden_queue& removed) noexcept;

    // Control.

    void set_limit(std::int64_t limit);
    [[nodiscard]] std::int64_t limit() const noexcept {
        return policy_ ? policy_->links().limit() : limit_.load(order::relaxed);
    }
    void pause_until(deadline until) noexcept;
    void close() noexcept;
    [[nodiscard]] bool is_closed() const noexcept { return closed_.load(order::relaxed); }
    [[nodiscard]] limiter_stats stats() noexcept;

    [[nodiscard]] semaphore_state& permits() noexcept { return permits_; }
    [[nodiscard]] loans& lending() noexcept { return loans_; }

private:
    bool try_take(std::int64_t weight) noexcept;
    bool take_polling(std::int64_t weight) noexcept;
    bool take_credit(slot& credit) noexcept;
    bool collect() noexcept;
    void flush_and_wait() noexcept;
    refusal after_queueing(std::int64_t weight, int priority) noexcept;

    // Written at every admission that the cache does not cover.
    semaphore_state permits_;
    atomic<std::int64_t> admitted_;
    [[maybe_unused]] line_gap gap_;

    // Read at every admission.
    atomic<std::int64_t> limit_;     // written under the queue's lock
    atomic<std::int64_t> heaviest_;  // the last limit above zero
    atomic<std::int64_t> cache_at_;  // the value of `admitted_` at which to turn the cache on
    atomic<bool> closed_;
    std::unique_ptr<chain_policy> policy_;
    permit_cache cache_;
    loans loans_{*this};

    // For slow paths.
    std::array<atomic<std::int64_t>, refusal_count> refused_;
    atomic<std::uint64_t> waited_;  // the bits of a double, since an integer would overflow
    pause_policy pause_{loans_};
    list_ends<hidden_queue> hidden_;  // under the queue's lock
    using hidden_list = list_of<hidden_queue, &hidden_queue::in_gate>;
};

}  // namespace tollgate::detail
