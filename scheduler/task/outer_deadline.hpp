#pragma once

#include <algorithm>

#include "task/group.hpp"

namespace tollgate::detail {

/// The options for a group that is sure to end before the calling task does.
///
/// In a pool with no monitor every thread may be busy, and a deadline is then noticed only by a
/// task that asks its own group whether to stop. So this group takes on that of the caller's.
[[nodiscard]] inline group_options with_outer_deadline(group_options options) noexcept {
    const frame* const caller = frame::current();
    if (options.nested && caller != nullptr && caller->owner() != nullptr) {
        options.deadline = std::min(options.deadline, caller->owner()->unwatched_deadline());
    }
    return options;
}

}  // namespace tollgate::detail
