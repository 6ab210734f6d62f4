#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>

#include <tollgate/detail/job.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Jobs by depth of nesting: the deepest first, and within a depth the oldest. It never allocates,
/// and is not synchronized.
class depth_queue {
public:
    [[nodiscard]] bool is_empty() const noexcept { return stocked_ == 0; }

    /// Of the job that take() would give, or -1.
    [[nodiscard]] int deepest() const noexcept { return deepest_of(stocked_); }

    /// Depths beyond the last list share it. A tree that deep is narrow.
    void put(job& work, int depth) noexcept {
        const std::size_t level = std::min(static_cast<std::size_t>(depth), levels_.size() - 1);
        auto& [first, last] = levels_[level];
        work.next = nullptr;
        (first == nullptr ? first : last->next) = &work;
        last = &work;
        stocked_ |= std::uint64_t{1} << level;
    }

    // These two need it not to be empty.

    [[nodiscard]] job* take() noexcept { return unlink(deepest(), nullptr); }

    /// Each `turn` serves another depth, starting from the shallowest.
    [[nodiscard]] job* take_in_turn(std::uint32_t turn) noexcept {
        std::uint64_t left = stocked_;
        for (turn %= static_cast<std::uint32_t>(std::popcount(left)); turn > 0; --turn) {
            left &= left - 1;
        }
        return unlink(std::countr_zero(left), nullptr);
    }

    /// The first that is `wanted` among the oldest `reach` of each depth, or null.
    template <std::predicate<const job&> Wanted>
    [[nodiscard]] job* take_if(Wanted wanted, std::size_t reach) noexcept {
        for (std::uint64_t left = stocked_; left != 0; left -= std::bit_floor(left)) {
            job* previous = nullptr;
            job* each = levels_[static_cast<std::size_t>(deepest_of(left))].first;
            for (std::size_t seen = 0; each != nullptr && seen < reach; ++seen) {
                if (wanted(*each)) return unlink(deepest_of(left), previous);
                previous = each;
                each = each->next;
            }
        }
        return nullptr;
    }

    /// Moves all such jobs to `other`, in one pass. False if there is none.
    template <std::predicate<const job&> Wanted>
    bool move_if(Wanted wanted, std::size_t reach, depth_queue& other) noexcept {
        bool has_moved = false;
        for (std::uint64_t left = stocked_; left != 0; left -= std::bit_floor(left)) {
            const int level = deepest_of(left);
            job* previous = nullptr;
            job* each = levels_[static_cast<std::size_t>(level)].first;
            for (std::size_t passed = 0; each != nullptr && passed < reach;) {
                job* const next = each->next;
                if (wanted(*each)) {
                    other.put(*unlink(level, previous), level);
                    has_moved = true;
                } else {
                    previous = each;
                    ++passed;
                }
                each = next;
            }
        }
        return has_moved;
    }

private:
    struct fifo {
        job* first = nullptr;
        job* last = nullptr;
    };

    static int deepest_of(std::uint64_t levels) noexcept { return 63 - std::countl_zero(levels); }

    /// Takes the job after `previous`, or the first.
    job* unlink(int level, job* previous) noexcept {
        auto& [first, last] = levels_[static_cast<std::size_t>(level)];
        job*& link = previous != nullptr ? previous->next : first;
        job* const taken = link;
        link = taken->next;
        if (taken == last) last = previous;
        if (first == nullptr) stocked_ &= ~(std::uint64_t{1} << level);
        return taken;
    }

    std::uint64_t stocked_ = 0;
    std::array<fifo, platform::sized(64, 2)> levels_{};
};

}  // namespace tollgate::detail
