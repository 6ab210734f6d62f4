// The memory of the simulated program: its heap, its pages and its stacks.
//
// All of it is cut from one region at a fixed address. Which objects share a cache line, or a lock
// of lock_for(), is then the same in every run, and a line's state can be found by subtraction.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace tollgate::simulator {

/// Zeroed memory that costs nothing until it is touched. Throws std::system_error.
[[nodiscard]] void* reserve(std::size_t bytes, std::uintptr_t address = 0);

class memory {
public:
    static constexpr std::uintptr_t first = std::uintptr_t{1} << 36;
    static constexpr std::size_t size = std::size_t{4} << 30;
    static constexpr std::size_t page_size = 4096;

    [[nodiscard]] static bool contains(const void* address) noexcept {
        return reinterpret_cast<std::uintptr_t>(address) - first < size;
    }

    /// Never given back. Throws std::bad_alloc.
    [[nodiscard]] std::byte* take_pages(std::size_t bytes);

    [[nodiscard]] std::size_t used() const noexcept { return used_; }

private:
    std::byte* region_ = static_cast<std::byte*>(reserve(size, first));
    std::size_t used_ = 0;
};

/// One thread's `new` and `delete`. Like glibc's, it cuts blocks from an area of its own, puts the
/// size before each, and reuses the small ones that this thread has freed.
class thread_heap {
public:
    [[nodiscard]] void* allocate(memory& space, std::size_t bytes, std::size_t alignment);
    void free(void* block) noexcept;

private:
    static constexpr std::size_t unit = 16;

    std::byte* next_ = nullptr;
    std::size_t room_ = 0;
    std::array<void*, 64> freed_{};  // by size in units; each block points to the next
};

}  // namespace tollgate::simulator
