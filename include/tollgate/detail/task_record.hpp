#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <tollgate/detail/job.hpp>
#include <tollgate/detail/request_handle.hpp>
#include <tollgate/detail/task_memory.hpp>
#include <tollgate/errors.hpp>
#include <tollgate/task.hpp>

namespace tollgate::detail {

/// The running task's stop token: its group's, or one that also fires if its permit is lost.
[[nodiscard]] TOLLGATE_API const std::stop_token& group_stop_token();

/// Calls `f` with `args`, and with the stop token after them if it must have one.
template <class F, class... Args>
    requires std::invocable<F, Args...> || std::invocable<F, Args..., const std::stop_token&>
decltype(auto) invoke_task(F&& f, Args&&... args) {
    if constexpr (std::invocable<F, Args...>) {
        return std::invoke(std::forward<F>(f), std::forward<Args>(args)...);
    } else {
        return std::invoke(std::forward<F>(f), std::forward<Args>(args)..., group_stop_token());
    }
}

template <class F, class... Args>
using task_result_t = decltype(detail::invoke_task(std::declval<F>(), std::declval<Args>()...));

/// The head of a spawned task. Its closure follows it in the same block.
struct task_record : job {
    enum class kind : std::uint8_t { plain, with_drop_handler, future, marker };

    /// Runs the closure or, given a refusal, the drop handler. Then destroys both, whatever
    /// happens.
    using step_function = void(task_record&, refusal);

    task_record(step_function* step, kind sort) noexcept : step(step), sort(sort) {}

    step_function* step;
    request_handle request;
    std::uint32_t loan = 0;
    refusal dropped = refusal::none;
    kind sort;
    bool is_coroutine = false;
    bool has_entered = false;  ///< Whether it counts under the permit that its group shares.
};

struct no_drop_handler {
    void operator()() const noexcept {}
};

template <class F, class OnDrop = no_drop_handler>
class closure_task final : public task_record {
public:
    template <class G, class H>
    closure_task(G&& f, H&& on_drop)
        : task_record(run, has_handler ? kind::with_drop_handler : kind::plain),
          f_(std::forward<G>(f)),
          on_drop_(std::forward<H>(on_drop)) {
        is_coroutine = is_task<task_result_t<F&>>;
    }

private:
    static constexpr bool has_handler = !std::same_as<OnDrop, no_drop_handler>;

    static void run(task_record& record, refusal reason) {
        std::unique_ptr<closure_task, recycle> self(static_cast<closure_task*>(&record));
        if (reason == refusal::none) {
            if constexpr (is_task<task_result_t<F&>>) {
                promise_core& root = task_access::release(detail::invoke_task(self->f_));
                continue_as(root, {self.release(), [](void* ended) noexcept {
                                       recycle()(static_cast<closure_task*>(ended));
                                   }});
            } else {
                detail::invoke_task(self->f_);
            }
        } else if constexpr (std::invocable<OnDrop&, refusal>) {
            std::invoke(self->on_drop_, reason);
        } else {
            std::invoke(self->on_drop_);
        }
    }

    F f_;
    [[no_unique_address]] OnDrop on_drop_;
};

}  // namespace tollgate::detail
