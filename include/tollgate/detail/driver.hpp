#pragma once

#include <coroutine>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <span>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/atomic.hpp>
#include <tollgate/detail/export.hpp>
#include <tollgate/detail/frame_memory.hpp>
#include <tollgate/detail/job.hpp>
#include <tollgate/detail/opaque.hpp>
#include <tollgate/detail/task_memory.hpp>

namespace tollgate {

class scheduler;

namespace detail {

class all_of;

/// What a driver can resume: a coroutine, or a when_all(), which is a task but has no frame.
class resumable {
public:
    resumable() noexcept = default;
    template <class Promise>
    resumable(std::coroutine_handle<Promise> coroutine) noexcept
        : bits_(reinterpret_cast<std::uintptr_t>(coroutine.address())) {}
    explicit resumable(all_of& fork) noexcept
        : bits_(reinterpret_cast<std::uintptr_t>(&fork) + fork_tag) {}

    explicit operator bool() const noexcept { return bits_ != 0; }
    [[nodiscard]] bool is_fork() const noexcept { return (bits_ & fork_tag) != 0; }

    // NOLINTBEGIN(performance-no-int-to-ptr)
    [[nodiscard]] all_of& fork() const noexcept {
        return *reinterpret_cast<all_of*>(bits_ - fork_tag);
    }
    [[nodiscard]] std::coroutine_handle<> coroutine() const noexcept {
        return std::coroutine_handle<>::from_address(reinterpret_cast<void*>(bits_));
    }
    // NOLINTEND(performance-no-int-to-ptr)

    void destroy() const noexcept;

private:
    static constexpr std::uintptr_t fork_tag = 1;  // both kinds are aligned

    std::uintptr_t bits_ = 0;
};

/// A chain of coroutines, each awaiting the next, that the pool runs as one task.
///
/// A coroutine never resumes another. It names the next one here and returns to the driver's loop,
/// so the stack stays flat even where the compiler makes no tail calls. Every await_suspend() must
/// therefore set `next`, itself or through suspend().
class TOLLGATE_API driver_link {
public:
    /// From await_suspend(): the driver stops, and resumes `waiting` after one call of wake(). That
    /// may come at once and from any thread, but the coroutine stays put until await_suspend()
    /// ends.
    void suspend(resumable waiting) noexcept;
    void wake() noexcept;

    /// Takes back a suspend(), for an await_suspend() that is about to throw.
    void resume_at_once() noexcept { is_suspended = false; }

    resumable next;
    bool is_suspended = false;
};

/// What the library needs of any task's promise.
struct promise_core : recycled_frame {
    /// Makes it the next to run on the driver of `waiting`, which goes on when it has ended.
    void start_under(const promise_core& waiting) noexcept {
        parent = waiting.self;
        driver = waiting.driver;
        waiting.driver->next = self;
    }

    resumable self;
    resumable parent;  ///< Null at the root of a driver.
    driver_link* driver = nullptr;
    std::exception_ptr error;
};

/// Something that a coroutine refers to, to be destroyed after it.
struct keepsake {
    void* object = nullptr;
    void (*destroy)(void*) noexcept = nullptr;
};

/// Makes `root` the rest of the running task, whose permit it keeps until it ends. Takes both
/// arguments, even if it throws.
TOLLGATE_API void continue_as(promise_core& root, keepsake closure);

/// Runs `root` in the calling task's pool or the default one, and waits for it.
TOLLGATE_API void run_and_wait(promise_core& root);

/// Starts `root` in `pool`. Takes it, even if it throws.
TOLLGATE_API void run_detached(scheduler& pool, promise_core& root);

/// The same, but the calling thread runs it up to its first suspension.
TOLLGATE_API void run_detached_here(scheduler& pool, promise_core& root);

/// Marks the library's own awaiters, whose await_suspend() takes the awaiting promise.
struct native_awaiter {};

class driver;
class sibling;
class worker;

/// One of the tasks of a when_all(). The rest is filled in only if it is offered to the pool, where
/// its owner is the parent's driver.
struct branch : job {
    explicit branch(promise_core& root) noexcept : root(&root) {}

    promise_core* root;
    all_of* family;
    opaque<sibling, 72> own_driver;  ///< Made by the thread that takes it from the pool.
};

/// The part of a when_all() that does not depend on its types. It runs the branches in parallel,
/// under the awaiting task's group and permit. scheduler/task/when_all.hpp has the protocol.
class TOLLGATE_API all_of {
public:
    all_of(const all_of&) = delete;
    all_of& operator=(const all_of&) = delete;

    /// Its driver calls this as it would resume a coroutine: at the start, and after each wait.
    /// `self` is null unless the calling thread is in the driver's pool. Returns what is to run
    /// next.
    [[nodiscard]] resumable resume(driver& parent, worker* self) noexcept;

    virtual void destroy() noexcept = 0;

protected:
    /// `whole` is the promise of the task that it is.
    all_of(promise_core& whole, std::span<branch> branches) noexcept
        : whole_(whole), first_(branches.data()), end_(first_ + branches.size()), next_(first_) {
        whole.self = resumable(*this);
    }
    ~all_of() = default;

    /// Once every branch has ended, gives `whole` their values. False if any of them threw.
    [[nodiscard]] virtual bool collect() = 0;

private:
    friend sibling;

    template <class Push>
    void offer(driver& parent, branch* first, Push push) noexcept;
    resumable await_the_rest(driver& parent) noexcept;
    void finish(std::size_t parts) noexcept;
    resumable conclude() noexcept;
    void choose_error() noexcept;

    promise_core& whole_;
    branch* const first_;
    branch* const end_;
    branch* next_;  // for the parent to run; the end, once it has left the rest to the pool
    platform::atomic<std::size_t> ended_;  // parts, as in finish()
    platform::atomic<std::size_t> left_;   // those that are also done with the permit
};

inline void resumable::destroy() const noexcept {
    is_fork() ? fork().destroy() : coroutine().destroy();
}

class alarm;

/// Becomes a sleeping coroutine's awaiter.
class TOLLGATE_API sleeper_awaiter {
public:
    explicit sleeper_awaiter(deadline until) noexcept : until_(until) {}
    sleeper_awaiter(const sleeper_awaiter&) = delete;
    sleeper_awaiter& operator=(const sleeper_awaiter&) = delete;
    ~sleeper_awaiter() = default;

    static bool await_ready() noexcept { return false; }
    template <class Promise>
    void await_suspend(std::coroutine_handle<Promise> waiting) {
        begin(waiting.promise());
    }
    void await_resume();

private:
    void begin(promise_core& waiting);

    deadline until_;
    opaque<alarm, 112> alarm_;
};

}  // namespace detail
}  // namespace tollgate
