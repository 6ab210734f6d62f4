#include "simulator/memory.hpp"

#include <sys/mman.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <new>
#include <system_error>
#include <utility>

namespace tollgate::simulator {

void* reserve(std::size_t bytes, std::uintptr_t address) {
    const int flags =
        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (address != 0 ? MAP_FIXED_NOREPLACE : 0);
    // NOLINTNEXTLINE(performance-no-int-to-ptr)
    void* got = mmap(reinterpret_cast<void*>(address), bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    if (got == MAP_FAILED) {
        throw std::system_error(errno, std::generic_category(), "reserving simulated memory");
    }
    return got;
}

std::byte* memory::take_pages(std::size_t bytes) {
    bytes = (bytes + page_size - 1) / page_size * page_size;
    if (bytes > size - used_) throw std::bad_alloc();
    return region_ + std::exchange(used_, used_ + bytes);
}

void* thread_heap::allocate(memory& space, std::size_t bytes, std::size_t alignment) {
    constexpr std::size_t area_size = std::size_t{64} << 10;
    const std::size_t units = (bytes / unit) + 1;
    if (units < freed_.size() && freed_[units] != nullptr &&
        reinterpret_cast<std::uintptr_t>(freed_[units]) % alignment == 0) {
        return std::exchange(freed_[units], *static_cast<void**>(freed_[units]));
    }
    bytes = units * unit;
    if (const std::size_t most = unit + alignment + bytes; most > room_) {
        room_ = std::max(most, area_size);
        next_ = space.take_pages(room_);
    }
    void* block = next_ + unit;
    room_ -= unit;
    std::align(alignment, bytes, block, room_);
    static_cast<std::size_t*>(block)[-1] = units;
    next_ = static_cast<std::byte*>(block) + bytes;
    room_ -= bytes;
    return block;
}

void thread_heap::free(void* block) noexcept {
    const std::size_t units = static_cast<std::size_t*>(block)[-1];
    if (units < freed_.size()) *static_cast<void**>(block) = std::exchange(freed_[units], block);
}

}  // namespace tollgate::simulator
