#pragma once

#include <tollgate/detail/task_record.hpp>

namespace tollgate::detail {

class group;
class pool;

/// For a task of a limiter with a policy, each time that a thread is about to run it. True if
/// starting now would pass a rate. The task then keeps its permit and waits on no thread, and is
/// posted again at its turn, or as soon as the turn moves or its group is cancelled.
[[nodiscard]] bool postpone_start(group& owner, pool& home, task_record& task) noexcept;

}  // namespace tollgate::detail
