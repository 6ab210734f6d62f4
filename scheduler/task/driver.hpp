#pragma once

#include <optional>
#include <stop_token>

#include <tollgate/detail/driver.hpp>

#include "memory/task_memory.hpp"
#include "sync/suspension.hpp"
#include "task/frame.hpp"

namespace tollgate::detail {

/// Runs a chain of coroutines, one stretch between suspensions at a time. Its kinds differ in what
/// they do when the chain ends.
///
/// A suspended driver still counts as running under its permits, unless it waits for children.
class driver : public scope, private job, public driver_link {
    // These come first, to fit in the padding of driver_link: every sleeping coroutine has a
    // driver.
    bool is_anchored_ = false;
    std::uint16_t number_ = 0;
    suspension suspension_;

public:
    driver(const driver&) = delete;
    driver& operator=(const driver&) = delete;

    [[nodiscard]] static driver& of(const promise_core& running) noexcept {
        return static_cast<driver&>(*running.driver);
    }

    [[nodiscard]] pool& home() const noexcept { return home_; }

    /// Stays the same once it is anchored.
    [[nodiscard]] frame& context() const noexcept { return *context_; }

    /// Fires when its waits should end. Throws std::bad_alloc.
    [[nodiscard]] const std::stop_token& stop_token() const;

    /// What a thread could be waiting for while it waits for this driver: a group, or the driver at
    /// the root of its when_all() calls. No thread waits for a driver in between.
    [[nodiscard]] const scope* outermost() const noexcept {
        return waiter_ != nullptr ? waiter_ : this;
    }

    /// Whether it is the task of its context, and not a child of that or something that it awaits.
    [[nodiscard]] virtual bool is_task() const noexcept { return false; }

    /// The tracker's, and 0 until it has been given one.
    [[nodiscard]] std::uint16_t& number() noexcept { return number_; }

    void post() noexcept;

    /// As wake(), by a thread that has nothing else to do and so will resume it next.
    void wake_as_last_child() noexcept;

    /// Gives it a context that will not move. A suspension does this too.
    void anchor() noexcept {
        if (is_anchored_) return;
        is_anchored_ = true;
        pin_context();
    }

    /// `work` is the driver itself, or a branch of one of its when_all() calls.
    void execute(job& work, worker& self) noexcept final;
    [[nodiscard]] bool is_younger(const worker& /*thread*/,
                                  std::uint64_t /*serial*/) const noexcept final {
        return false;  // anyone's wake may have put it on that deque
    }
    [[nodiscard]] ancestry origin() const noexcept final { return context_->origin(); }
    [[nodiscard]] bool is_under_way(const job& /*work*/) const noexcept final { return true; }
    [[nodiscard]] const void* held_resource() const noexcept final;
    [[nodiscard]] bool works_for(const void* target) const noexcept final;

protected:
    /// `waiter` is its outermost(), or null if that is itself.
    driver(pool& home, promise_core& root, frame& context, const scope* waiter) noexcept;
    ~driver() = default;

    /// For the first anchor().
    virtual void pin_context() noexcept {}

    /// Resumes coroutines until one suspends or the root ends.
    void run() noexcept;

    /// The root has ended. May destroy the driver.
    virtual void finish() noexcept = 0;

    frame* context_;

private:
    friend class driver_link;

    /// For its loop, once it has suspended. True if it has been woken already.
    [[nodiscard]] bool step_off() noexcept;
    void tell_suspension(bool is_asleep) const noexcept;

    /// Gives a driver of its own to a child that this one offered.
    [[nodiscard]] driver& split_off(branch& child) const noexcept;

    pool& home_;
    const scope* const waiter_;
};

/// Runs `root` up to its first suspension, for a caller whose own work keeps the pool running until
/// it ends. Takes it, even if it throws.
void start_unowned(pool& home, promise_core& root);

}  // namespace tollgate::detail
