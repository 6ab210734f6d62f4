#pragma once

#include <coroutine>
#include <cstddef>
#include <exception>
#include <span>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/export.hpp>
#include <tollgate/detail/job.hpp>
#include <tollgate/detail/opaque.hpp>
#include <tollgate/detail/task_memory.hpp>

namespace tollgate {

class scheduler;

namespace detail {

/// A chain of coroutines, each awaiting the next, that the pool runs as one task.
///
/// A coroutine never resumes another. It names the next one here and returns to the driver's loop,
/// so the stack stays flat even where the compiler makes no tail calls.
class TOLLGATE_API driver_link {
public:
    /// From await_suspend(): the driver stops, and resumes `waiting` after one call of wake(). That
    /// may come at once and from any thread, but the coroutine stays put until await_suspend()
    /// ends.
    void suspend(std::coroutine_handle<> waiting) noexcept;
    void wake() noexcept;

    /// Takes back a suspend(), for an await_suspend() that is about to throw.
    void resume_at_once() noexcept {
        next = nullptr;
        is_suspended = false;
    }

    std::coroutine_handle<> next;
    bool is_suspended = false;
};

struct recycled_frame {
    static void* operator new(std::size_t size) {
        return allocate(size, alignof(std::max_align_t));
    }
    static void operator delete(void* frame, std::size_t size) noexcept {
        deallocate(frame, size, alignof(std::max_align_t));
    }
};

/// What the library needs of any task's promise.
struct promise_core : recycled_frame {
    /// Makes it the next to run on the driver of `waiting`, which goes on when it has ended.
    void start_under(const promise_core& waiting) noexcept {
        parent = waiting.self;
        driver = waiting.driver;
        waiting.driver->next = self;
    }

    std::coroutine_handle<> self;
    std::coroutine_handle<> parent;  ///< Null at the root of a driver.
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

class family;

/// Runs the roots in parallel, under the awaiting task's group and permit. It is awaited again and
/// again until it has ended, since some of them run on the awaiting driver.
class TOLLGATE_API all_of : public native_awaiter {
public:
    explicit all_of(std::span<promise_core* const> roots) noexcept : roots_(roots) {}

    [[nodiscard]] bool has_ended() const noexcept { return started_ == roots_.size(); }

    static bool await_ready() noexcept { return false; }
    void await_suspend(promise_core& waiting);

    /// At the end, rethrows the first exception that is not a cancellation, if any.
    void await_resume() const {
        if (has_ended()) rethrow_error();
    }

private:
    void rethrow_error() const;

    std::span<promise_core* const> roots_;
    std::size_t started_ = 0;
    family* offered_ = nullptr;
};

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
