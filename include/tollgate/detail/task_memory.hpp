#pragma once

#include <cstddef>
#include <memory>
#include <new>
#include <utility>

#include <tollgate/detail/export.hpp>

namespace tollgate::detail {

/// Recycled memory for tasks. It may be freed on any thread.
[[nodiscard]] TOLLGATE_API void* allocate(std::size_t size, std::size_t alignment);
TOLLGATE_API void deallocate(void* block, std::size_t size, std::size_t alignment) noexcept;

/// Whole cache lines, so that writing one task never takes a line from the worker reading the last.
template <class T>
inline constexpr std::size_t task_alignment = alignof(T) > 64 ? alignof(T) : 64;

struct recycle {
    template <class T>
    void operator()(T* object) const noexcept {
        object->~T();
        deallocate(object, sizeof(T), task_alignment<T>);
    }
};

/// `new` in task memory.
template <class T, class... Args>
T* make_recycled(Args&&... args) {
    const auto free = [](void* block) { deallocate(block, sizeof(T), task_alignment<T>); };
    std::unique_ptr<void, decltype(free)> block(allocate(sizeof(T), task_alignment<T>));
    T* object = ::new (block.get()) T(std::forward<Args>(args)...);
    static_cast<void>(block.release());
    return object;
}

}  // namespace tollgate::detail
