#pragma once

#include <memory>
#include <utility>

#include <tollgate/task_group.hpp>

namespace tollgate::detail {

/// The task layer's way into the public handles.
struct access {
    static const std::shared_ptr<gate>& gate_of(const limiter& handle) noexcept {
        return handle.gate_;
    }
    static const std::shared_ptr<pool>& pool_of(const scheduler& handle) noexcept {
        return handle.pool_;
    }
    static scheduler scheduler_of(std::shared_ptr<pool> started) noexcept {
        return scheduler(std::move(started));
    }
    static group& group_of(const task_group& handle) noexcept { return *handle.group_; }
};

}  // namespace tollgate::detail
