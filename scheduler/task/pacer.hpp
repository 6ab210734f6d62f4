#pragma once

#include "limit/gate.hpp"
#include "pool/pool.hpp"

namespace tollgate::detail {

/// How a producer waits at a full gate before it joins the queue. Nobody should keep a CPU from the
/// thread that it waits for, and a producer is one thread more than the pool has CPUs.
///
/// | The tasks                       | The producer                                              |
/// | are queued by the dozen         | sleeps until the workers are about to run out of them     |
/// | end within a microsecond or two | polls, since one worker keeps up and it has a CPU to use  |
/// | are longer, and few             | yields to the worker on its CPU, who yields back when dry |
///
/// Sleeping in the gate's queue was rejected for the last: a sleep and a wake for each task cost
/// more than a task of 10 µs gains from a second CPU. A yield costs a third of that.
class pacer {
public:
    /// `credit` is as in gate::admit_soon().
    pacer(pool& workers, gate& issuer, request_handle request, gate::slot* credit) noexcept
        : pool_(workers), gate_(issuer), request_(request), credit_(credit) {}

    /// False if the caller is to queue.
    [[nodiscard]] bool admit(deadline until) noexcept;

private:
    [[nodiscard]] bool try_now() noexcept { return gate_.admit_now(request_, credit_); }
    void let_the_queue_drain(deadline until) noexcept;
    [[nodiscard]] bool poll() noexcept;
    [[nodiscard]] bool take_turns() noexcept;

    pool& pool_;
    gate& gate_;
    const request_handle request_;
    gate::slot* const credit_;
};

}  // namespace tollgate::detail
