#pragma once

#include <cstddef>

#include <tollgate/detail/export.hpp>

namespace tollgate::detail {

class scope;

/// What the pool's queues carry. Whoever posts a job sets `owner`.
struct job {
    scope* owner;
    job* next;  ///< Only while it is on the pool's overflow_list.
};

/// Recycled memory for tasks. It may be freed on any thread.
[[nodiscard]] TOLLGATE_API void* allocate(std::size_t size, std::size_t alignment);
TOLLGATE_API void deallocate(void* block, std::size_t size, std::size_t alignment) noexcept;

}  // namespace tollgate::detail
