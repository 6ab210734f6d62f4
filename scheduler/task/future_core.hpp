#pragma once

#include <cstdint>
#include <exception>

#include <tollgate/future.hpp>

#include "limit/wait_edge.hpp"
#include "sync/wait_group.hpp"

namespace tollgate::detail {

class group;

/// The state that an async task shares with its future.
class future_core {
public:
    future_core() noexcept { unfinished.add_as_owner(); }

    /// For the task, once its permit is back. Gives up the task's share of `record`.
    static void finish(future_record& record) noexcept;

    /// What stands for `task` at its gate. Null if it has no future, and so no waiter of its own.
    [[nodiscard]] static wait_target* target_of(task_record& task) noexcept {
        if (task.sort != task_record::kind::future) return nullptr;
        return &static_cast<future_record&>(task).core->at_gate;
    }

    wait_group unfinished;
    wait_target at_gate;
    atomic<std::int32_t> owners{2};
    atomic<bool> is_collected;  ///< Whether get() has thrown `error`.
    std::exception_ptr error;   ///< Written before it finishes.
    group* home = nullptr;      ///< Null once it has finished; under lock_for(this).
};

}  // namespace tollgate::detail
