#pragma once

#include <cstdint>

namespace tollgate::detail {

/// A backlog that never fills, for a group whose tasks are bounded by something else. A spawn into
/// it never waits, and so may be made by any task.
inline constexpr std::int64_t endless_backlog = std::int64_t{1} << 40;

}  // namespace tollgate::detail
