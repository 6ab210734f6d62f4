#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <tollgate/detail/task_memory.hpp>

namespace tollgate::detail {

/// A thread counts its frees locally, and keeps some frames. This passes both on, as it should
/// before it sleeps.
void flush_frees() noexcept;

/// `new` and `delete` in task memory.
template <class T>
struct recycled {
    static void* operator new(std::size_t size) { return allocate(size, alignof(T)); }
    static void operator delete(void* block, std::size_t size) noexcept {
        deallocate(block, size, alignof(T));
    }
};

}  // namespace tollgate::detail
