#pragma once

namespace tollgate {

/// Defined in <tollgate/task.hpp>.
template <class T = void>
class task;

/// Defined in <tollgate/future.hpp>.
template <class T>
class future;

}  // namespace tollgate
