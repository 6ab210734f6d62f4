#pragma once

#include <cstdint>

#include <tollgate/detail/job.hpp>

#include "sync/latch.hpp"

namespace tollgate::detail {

class pool;
class worker;

/// The work that a waiting thread may run.
struct interest {
    /// A job or a scope.
    const void* target = nullptr;

    /// A limit whose jobs hold the permits that it needs. It runs those only when no other thread
    /// can be had.
    const void* limit_tag = nullptr;

    /// If set, it needs those permits only while this has a backlog.
    const scope* on_behalf_of = nullptr;

    /// None of the target's jobs lies below this position in the waiter's own deque.
    std::uint32_t floor = 0;

    /// The pool that runs the target, if that is not the waiter's own.
    const pool* elsewhere = nullptr;
};

/// Where a job stands in its program.
struct ancestry {
    const void* root = nullptr;  ///< Identifies the outermost group that it descends from.
    int depth = 0;               ///< Grows with each level of nesting.
};

/// What jobs belong to, and how they are run. The task layer implements it.
class scope {
public:
    virtual void execute(job& work, worker& self) noexcept = 0;

    /// Publishes `finished` jobs that were put on account with worker::owe().
    virtual void settle(worker& /*self*/, std::int64_t /*finished*/) noexcept {}

    /// Whether it came into being on `thread` after worker::next_serial() gave `serial`.
    [[nodiscard]] virtual bool is_younger(const worker& thread,
                                          std::uint64_t serial) const noexcept = 0;

    /// Of its jobs.
    [[nodiscard]] virtual ancestry origin() const noexcept { return {}; }

    /// Whether it descends from the scope or limit at `target` by way of a coroutine, which has no
    /// thread of its own to run what it waits for.
    [[nodiscard]] virtual bool works_for(const void* /*target*/) const noexcept { return false; }

    /// Whether a queued job of its has begun already, and so may be keeping others waiting.
    [[nodiscard]] virtual bool is_under_way(const job& /*work*/) const noexcept { return false; }

    /// Identifies the limit that its jobs were admitted under, if any.
    [[nodiscard]] virtual const void* limit_tag() const noexcept { return nullptr; }

    /// How many of its jobs that limit lets be queued or running at once.
    [[nodiscard]] virtual std::int64_t window() const noexcept { return INT64_MAX; }

    /// Whether some of its jobs are waiting to be admitted under that limit.
    [[nodiscard]] virtual bool has_backlog() const noexcept { return false; }

protected:
    scope() = default;
    ~scope() = default;
};

[[nodiscard]] inline bool is_target(const interest& needs, const job& work) noexcept {
    return &work == needs.target || work.owner == needs.target ||
           work.owner->works_for(needs.target);
}

[[nodiscard]] inline bool would_unblock(const interest& needs, const job& work) noexcept {
    if (is_target(needs, work)) return true;
    if (needs.limit_tag == nullptr) return false;
    return (work.owner->limit_tag() == needs.limit_tag || work.owner->works_for(needs.limit_tag)) &&
           (needs.on_behalf_of == nullptr || needs.on_behalf_of->has_backlog());
}

}  // namespace tollgate::detail
