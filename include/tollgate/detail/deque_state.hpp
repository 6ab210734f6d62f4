#pragma once

// The owner's end of a work-stealing deque. It is installed so that a join that nobody steals needs
// no call into the library. scheduler/pool/deque.hpp has the rest, and the protocol.

#include <cstdint>

#include <tollgate/detail/atomic.hpp>
#include <tollgate/detail/job.hpp>

namespace tollgate::detail {

class deque_state {
public:
    /// False, with nothing done, if it may be full.
    [[nodiscard]] bool push_if_room(job& work) noexcept {
        const std::uint32_t bottom = bottom_.load(platform::order::relaxed);
        if (bottom == full_at_) [[unlikely]] {
            return false;
        }
        slots_[bottom & mask_].store(&work, platform::order::relaxed);
        bottom_.store(bottom + 1, platform::order::release);  // pairs with steal()
        return true;
    }

    /// Takes back `work` if it is the newest job and the deque is quiet. If not, the caller must go
    /// on to pop(), since for a moment the newest job was hidden from thieves.
    [[nodiscard]] bool take_back_if_quiet(const job& work) noexcept {
        const std::uint32_t last = bottom_.load(platform::order::relaxed) - 1;
        if (claim_if_quiet(last) && slots_[last & mask_].load(platform::order::relaxed) == &work)
            [[likely]] {
            return true;
        }
        bottom_.store_again(last + 1, platform::order::release);  // as in push_if_room()
        return false;
    }

    [[nodiscard]] static std::int32_t distance(std::uint32_t from, std::uint32_t to) noexcept {
        return static_cast<std::int32_t>(to - from);
    }

protected:
    // The top word: index << 32 | epoch << 2 | mode.
    static constexpr std::uint64_t open = 0;
    static constexpr std::uint64_t quiet = 1;
    static constexpr std::uint64_t asked = 2;
    static constexpr std::uint64_t mode_mask = 3;
    static constexpr int index_shift = 32;

    static std::uint64_t mode_in(std::uint64_t top) noexcept { return top & mode_mask; }
    static std::uint32_t index_in(std::uint64_t top) noexcept {
        return static_cast<std::uint32_t>(top >> index_shift);
    }
    static std::int32_t size(std::uint64_t top, std::uint32_t bottom) noexcept {
        return distance(index_in(top), bottom);
    }

    /// Lowers the bottom to `last`. True if that is enough to make the job there the owner's.
    [[nodiscard]] bool claim_if_quiet(std::uint32_t last) noexcept {
        // Release: a thief that reads this still needs earlier pushes.
        bottom_.store_again(last, platform::order::release);
        platform::compiler_fence();  // pairs with the process fence in force_open()
        const std::uint64_t top = top_.load(platform::order::relaxed);
        return mode_in(top) == quiet && size(top, last) >= 0;
    }

    // The owner writes these.
    alignas(64) platform::atomic<std::uint32_t> bottom_;
    std::uint32_t full_at_ = 0;
    std::uint32_t mask_ = 0;
    platform::atomic<job*>* slots_ = nullptr;

    // Thieves write this.
    alignas(64) platform::atomic<std::uint64_t> top_;
};

}  // namespace tollgate::detail
