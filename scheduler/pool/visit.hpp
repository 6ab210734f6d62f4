#pragma once

#include <cstdint>

#include <tollgate/detail/function_ref.hpp>

#include "pool/pool.hpp"

namespace tollgate::detail {

/// Whoever waits, works. For the length of a visit a thread from outside the pool is one of its
/// workers, a *guest*, so what it waits for need not cross to another core and back.
///
/// A guest borrows a seat, or that of a worker who is only searching. When its wait is over it goes
/// on computing on the same CPU, and will probably be back. So the pool *keeps* that seat, and
/// wakes no worker for it, until the monitor finds that jobs are waiting.
class visit {
public:
    enum class entry : std::uint8_t {
        if_seated,
        in_turn,  ///< The same, unless jobs that it has posted are still queued.
        always,   ///< With no seat to be had it works beside the pool, uncounted.
    };

    /// The calling thread must belong to no pool, and `host` must outlast the visit.
    visit(pool& host, entry terms) noexcept;
    visit(const visit&) = delete;
    visit& operator=(const visit&) = delete;
    ~visit();

    /// False if the thread has to stay outside.
    explicit operator bool() const noexcept { return guest_ != nullptr; }

    /// Runs a job that has not been posted.
    void run(job& work) noexcept;

    /// As worker::help(), under the floating-point modes of the pool's own threads.
    void help(const void* target, function_ref<bool()> done) noexcept;

private:
    [[nodiscard]] bool take_seat(worker& guest) noexcept;

    pool& host_;
    worker* guest_ = nullptr;
    bool will_sleep_ = false;
};

}  // namespace tollgate::detail
