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

    /// A resource that it needs, and that queued jobs may hold. It runs those only when no other
    /// thread can be had.
    const void* needed = nullptr;

    /// If set, it needs that only while this has jobs to come.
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

    /// Whether it descends from the scope or resource at `target` by way of a coroutine, which has
    /// no thread of its own to run what it waits for.
    [[nodiscard]] virtual bool works_for(const void* /*target*/) const noexcept { return false; }

    /// Whether a queued job of its has begun already, and so may be keeping others waiting.
    [[nodiscard]] virtual bool is_under_way(const job& /*work*/) const noexcept { return false; }

    /// Identifies what each of its jobs holds from the moment it is posted, if anything.
    [[nodiscard]] virtual const void* held_resource() const noexcept { return nullptr; }

    /// How many of its jobs can be queued or running before their producer must wait.
    [[nodiscard]] virtual std::int64_t window() const noexcept { return INT64_MAX; }

    /// Whether some of its jobs cannot be posted until that resource is given back.
    [[nodiscard]] virtual bool has_jobs_to_come() const noexcept { return false; }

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
    if (needs.needed == nullptr) return false;
    return (work.owner->held_resource() == needs.needed || work.owner->works_for(needs.needed)) &&
           (needs.on_behalf_of == nullptr || needs.on_behalf_of->has_jobs_to_come());
}

}  // namespace tollgate::detail
