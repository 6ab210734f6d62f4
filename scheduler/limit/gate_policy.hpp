#pragma once

#include <cstdint>
#include <string>

#include <tollgate/limiter.hpp>

#include "limit/queued_request.hpp"
#include "sync/admission_policy.hpp"

namespace tollgate::detail {

/// How hard to try for a permit without joining the queue.
enum class effort : std::uint8_t {
    once,        ///< One attempt, which takes no lock and gives way to any waiter.
    polling,     ///< Attempts for about as long as a sleep would cost.
    exhaustive,  ///< Does not poll, and looks wherever a free permit may lie.
};

/// Whether a call may leave permits in a cache, where whoever needs them will look. Only a stream
/// of tasks repays that, and its thread must call gate::settle() when the stream ends.
enum class caching : bool { off, on };

/// Permits, counted both ways.
struct usage {
    std::int64_t permits = 0;
    std::int64_t weight = 0;
};

/// A gate's rule for who gets through: count_policy for a fixed limit, and chain_policy for any
/// other. Only the calls that every task makes go to one of those directly.
class gate_policy : public admission_policy {
public:
    [[nodiscard]] virtual std::string name() const = 0;
    [[nodiscard]] virtual std::int64_t limit() const noexcept = 0;
    virtual void set_limit(std::int64_t limit) = 0;
    virtual void pause_until(deadline until) noexcept = 0;

    /// Follows the closing of the queue.
    virtual void close() noexcept = 0;

    /// What stood in the way of a refused request. Throws std::bad_alloc.
    [[nodiscard]] virtual cause blame(request_handle request, refusal verdict) const = 0;

    // Under the queue's lock.

    /// Sets `in_flight` and `waited`, and adds the admissions that only it has seen.
    virtual void fill_in(limiter_stats& figures) const noexcept = 0;

    // The same, for loans and deadlocks.

    /// The weight in flight. It never counts a borrower, and never misses a permit.
    [[nodiscard]] virtual std::int64_t weight_held() const noexcept = 0;

    /// The same in *load*: whichever part of a usage is 0 only if it keeps no request out.
    [[nodiscard]] virtual std::int64_t load_held() const noexcept = 0;
    [[nodiscard]] virtual std::int64_t load_of(usage some) const noexcept = 0;

    /// The shared limit that a borrower must respect too, since set_limit() may have cut it.
    struct ceiling {
        std::int64_t limit = INT64_MAX;
        bool counts_requests = false;
    };
    [[nodiscard]] virtual ceiling imposed() const noexcept = 0;

    /// Admits `child` on the permit of `lender`, if whatever is never lent agrees.
    [[nodiscard]] virtual bool admit_on_loan(request_handle child,
                                             request_handle lender) noexcept = 0;
    [[nodiscard]] virtual bool admit_out_of_turn(locked_queue& queue, waiter& child) noexcept = 0;

    /// Whether a waiter is kept out, in this review, for a reason that time may remove.
    [[nodiscard]] virtual bool may_admit_later() const noexcept = 0;

    /// For a search for a cycle that gave up for that reason: has it made again in time.
    virtual void put_off_search() noexcept {}

    /// Whether it is serving nobody for now, and will review the loans when that ends.
    [[nodiscard]] virtual bool is_paused() const noexcept { return false; }

protected:
    gate_policy() = default;
    ~gate_policy() = default;
};

}  // namespace tollgate::detail
