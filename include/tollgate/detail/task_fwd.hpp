#pragma once

namespace tollgate {

/// Defined in <tollgate/task.hpp>.
template <class T = void>
class task;

}  // namespace tollgate
