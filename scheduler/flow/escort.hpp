#pragma once

// For a pipeline or a graph, which must hear of the end of every task that it spawns.

#include <concepts>
#include <cstdint>
#include <utility>

#include <tollgate/task_group.hpp>

namespace tollgate::detail {

/// A backlog that never fills, for a group whose tasks are bounded by something else. A spawn into
/// it never waits, and so may be made by any task.
inline constexpr std::int64_t endless_backlog = std::int64_t{1} << 40;

/// Calls `on_loss` if its task is destroyed without having begun. Unlike a drop handler it leaves
/// the group to report the refusal, with the limiter's explanation, and it also covers a coroutine
/// for which there was no memory.
template <std::invocable OnLoss>
class escort {
public:
    explicit escort(const OnLoss& on_loss) noexcept : on_loss_(on_loss) {}

    /// A closure is moved only when a group accepts it, so only such a copy is on duty.
    escort(escort&& other) noexcept : on_loss_(other.on_loss_), is_on_duty_(true) {}
    ~escort() {
        if (is_on_duty_) on_loss_();
    }

    /// The task has begun.
    void dismiss() noexcept { is_on_duty_ = false; }

private:
    OnLoss on_loss_;
    bool is_on_duty_ = false;
};

/// As spawn(). If it gives true, either `body` dismisses the escort that it is passed, or `on_loss`
/// is called.
template <std::invocable OnLoss, std::invocable<escort<OnLoss>&> Body>
bool spawn_escorted(task_group& tasks, const request_view& wanted, const OnLoss& on_loss,
                    const Body& body) {
    auto escorted = [body, guard = escort(on_loss)]() mutable { return body(guard); };
    return tasks.spawn(wanted, std::move(escorted), {}, call_site());
}

}  // namespace tollgate::detail
