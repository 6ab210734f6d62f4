#pragma once

// What the task layer adds to limit/tracker.hpp: where tasks run, and who waits for a group.

#include <array>
#include <cstddef>

#include <tollgate/short_name.hpp>

#include "limit/tracker.hpp"
#include "sync/listing.hpp"

namespace tollgate::detail {

class driver;
class frame;
class group;

/// A named group, as a dump finds it. It refers to nothing, since a group may be abandoned, at
/// exit() or by fork().
struct named_group {
    named_group(const short_name& name, const scope* identity, const gate* issuer) noexcept;

    const short_name name;
    const scope* const identity;
    const void* const issuer;
    listing<named_group> listed;
};

class task_tracker : public tracker {
public:
    [[nodiscard]] static task_tracker* active() noexcept {
        return static_cast<task_tracker*>(tracker::active());
    }

    /// For whatever first gives a reason to track: from then on there is a tracker.
    static void activate() noexcept;

    /// Whether the tasks of `home` are tracked now.
    [[nodiscard]] static bool is_tracking(const group& home) noexcept {
        const task_tracker* const hooks = active();
        return hooks != nullptr && hooks->tracks(home);
    }
    [[nodiscard]] virtual bool tracks(const group& home) const noexcept = 0;

    /// The calling thread starts or resumes the work of `running`: a task that `is_starting`, the
    /// driver of a `coroutine`, or else a stolen branch. False if end() is not wanted.
    [[nodiscard]] virtual bool begin(void* notes, const frame& running, driver* coroutine,
                                     bool is_starting) noexcept = 0;

    /// The frame and its entry may be gone by now.
    virtual void end(void* notes) noexcept = 0;

    /// For a request that `coroutine` made on a thread outside any pool, where open() cannot tell.
    virtual void wait_as(tracked_request& request, driver& coroutine) noexcept = 0;

    /// A tracked task's coroutine is about to be left suspended, or goes on after all.
    virtual void suspend(tracked_request& task, bool is_suspended) noexcept = 0;

    /// The caller waits for `awaited`, or for just one `task` of it, until close(). Null if its
    /// tasks are not tracked.
    [[nodiscard]] virtual tracked_request* await(const group& awaited, const job* task,
                                                 bool is_timed) noexcept = 0;

protected:
    constexpr task_tracker() = default;
    ~task_tracker() = default;
};

inline named_group::named_group(const short_name& name, const scope* identity,
                                const gate* issuer) noexcept
    : name(name), identity(identity), issuer(issuer) {
    task_tracker::activate();
    listed.begin(*this);
}

/// One spell of a task on one thread.
class stretch {
public:
    stretch(const frame& running, driver* coroutine, bool is_starting) noexcept {
        if (task_tracker* const hooks = task_tracker::active()) [[unlikely]] {
            is_noted_ = hooks->begin(notes_.data(), running, coroutine, is_starting);
        }
    }
    stretch(const stretch&) = delete;
    stretch& operator=(const stretch&) = delete;
    ~stretch() {
        if (is_noted_) [[unlikely]] {
            task_tracker::active()->end(notes_.data());
        }
    }

    static constexpr std::size_t room = 56;

private:
    bool is_noted_ = false;
    alignas(void*) std::array<std::byte, room> notes_;  // the tracker's
};

/// A wait for a group, by a thread or a coroutine.
class tracked_wait {
public:
    tracked_wait(const group& awaited, const job* task, bool is_timed) noexcept {
        if (task_tracker* const hooks = task_tracker::active()) [[unlikely]] {
            entry_ = hooks->await(awaited, task, is_timed);
        }
    }
    tracked_wait(const tracked_wait&) = delete;
    tracked_wait& operator=(const tracked_wait&) = delete;
    ~tracked_wait() {
        if (entry_ != nullptr) tracker::active()->close(*entry_);
    }

private:
    tracked_request* entry_ = nullptr;
};

}  // namespace tollgate::detail
