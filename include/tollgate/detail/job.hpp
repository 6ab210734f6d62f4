#pragma once

namespace tollgate::detail {

class scope;

/// What the pool's queues carry. Whoever posts a job sets `owner`.
struct job {
    scope* owner;
    job* next;  ///< Only while it is on the pool's overflow_list.
};

}  // namespace tollgate::detail
