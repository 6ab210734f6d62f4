#pragma once

#include <cstddef>
#include <cstdint>

#include "platform/atomic.hpp"

namespace tollgate::detail {

struct spare_frames;

/// The header of a page of task memory.
struct alignas(cache_line) page {
    const spare_frames* filler;   // first, for spare_frames::filler_of()
    atomic<std::int64_t> blocks;  // zero while the page is in the cache
    atomic<page*> below;          // in the cache's stack
    atomic<std::size_t> depth;    // of the stack, counting this page

    /// Known once any page has been taken.
    [[nodiscard]] static std::size_t size() noexcept { return known_size.load(order::relaxed); }

    [[nodiscard]] static page* holding(void* block) noexcept {
        const std::size_t offset = reinterpret_cast<std::uintptr_t>(block) & (size() - 1);
        return reinterpret_cast<page*>(static_cast<std::byte*>(block) - offset);
    }

    static inline constinit atomic<std::size_t> known_size;
};

/// Lock-free unless the cache is empty. Throws std::bad_alloc.
[[nodiscard]] page* take_page();

/// Lock-free unless the cache is full, in which case the memory goes back to the system.
void give_back_page(page* unused) noexcept;

}  // namespace tollgate::detail
