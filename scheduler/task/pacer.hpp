#pragma once

#include "limit/pending_request.hpp"
#include "pool/pool.hpp"

namespace tollgate::detail {

/// How a producer waits at a full gate before it joins the queue. Nobody should keep a CPU from the
/// thread that it waits for, and a producer is one thread more than the pool has CPUs.
///
/// | The tasks                       | The producer                                              |
/// | come back from many workers     | polls, or naps while another producer does                |
/// | are queued by the dozen         | sleeps until the workers are about to run out of them     |
/// | end within a microsecond or two | polls, since one worker keeps up and it has a CPU to use  |
/// | are longer, and few             | yields to the worker on its CPU, who yields back when dry |
///
/// Sleeping in the gate's queue was rejected for the last: a sleep and a wake for each task cost
/// more than a task of 10 µs gains from a second CPU. A yield costs a third of that.
class pacer {
public:
    pacer(pool& workers, gate& issuer, pending_request& request, caching use) noexcept
        : pool_(workers), gate_(issuer), request_(request), use_(use) {}

    /// `none`, or `full` if the caller is to queue.
    [[nodiscard]] refusal admit(deadline until) noexcept {
        return is_admitted(until) ? refusal::none : refusal::full;
    }

private:
    [[nodiscard]] bool is_admitted(deadline until) noexcept;
    [[nodiscard]] bool attempt(effort how) noexcept {
        return request_.try_acquire(how, use_) == refusal::none;
    }
    void let_the_queue_drain(deadline until) noexcept;
    [[nodiscard]] bool feeds_many() const noexcept;
    [[nodiscard]] bool keep_fed(deadline until, bool is_outside) noexcept;
    [[nodiscard]] bool poll() noexcept;
    [[nodiscard]] bool take_turns() noexcept;

    pool& pool_;
    gate& gate_;
    pending_request& request_;
    const caching use_;
};

}  // namespace tollgate::detail
