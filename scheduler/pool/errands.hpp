#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>

#include "platform/atomic.hpp"
#include "pool/scope.hpp"

namespace tollgate::detail {

/// The jobs from elsewhere that a thread is in the middle of. A thread that waits for one of them
/// reads this to learn whose deque holds that job's descendants (leapfrogging, after Wagner and
/// Calder, 1993).
///
/// Following parent pointers from a stolen job was rejected: a group may outlive the task that made
/// it, so every link would need a lock or a reference count.
class errands {
    // Each nested steal about halves the work, so few go deeper. Those merely get no help.
    static constexpr std::size_t deepest = 32;

public:
    struct sighting {
        std::size_t depth;
        std::uint64_t serial;  ///< The thread's own, when the errand began.
        std::uint32_t floor;   ///< Its deque's position then.
    };

    struct put_off {
        std::size_t depth;
        std::array<std::pair<const void*, const void*>, deepest> work_and_owner;
    };

    // For the thread itself.

    void begin(const job& work, std::uint64_t serial, std::uint32_t floor) noexcept {
        if (depth_++ < deepest) entries_[depth_ - 1].fill(&work, work.owner, serial, floor);
    }
    void end() noexcept {
        if (--depth_ < deepest) entries_[depth_].serial.store(0, order::relaxed);
    }

    /// Around work that does not descend from the present errands.
    [[nodiscard]] put_off hide() noexcept {
        put_off hidden{.depth = depth_, .work_and_owner = {}};
        for (std::size_t depth = 0; depth < std::min(depth_, deepest); ++depth) {
            const entry& each = entries_[depth];
            hidden.work_and_owner[depth] = {each.work.load(order::relaxed),
                                            each.owner.load(order::relaxed)};
        }
        while (depth_ > 0) end();
        return hidden;
    }
    void show(const put_off& hidden, std::uint64_t serial, std::uint32_t floor) noexcept {
        depth_ = hidden.depth;
        for (std::size_t depth = 0; depth < std::min(depth_, deepest); ++depth) {
            const auto [work, owner] = hidden.work_and_owner[depth];
            entries_[depth].fill(work, owner, serial, floor);
        }
    }

    // For anyone.

    /// Holds only if is_current() says so afterwards.
    [[nodiscard]] std::optional<sighting> find(const void* target) const noexcept {
        for (std::size_t depth = 0; depth < deepest; ++depth) {
            const entry& each = entries_[depth];
            const std::uint64_t serial = each.serial.load(order::acquire);
            if (serial == 0) break;
            if (each.work.load(order::acquire) == target ||
                each.owner.load(order::acquire) == target) {
                return sighting{depth, serial, each.floor.load(order::acquire)};
            }
        }
        return std::nullopt;
    }
    [[nodiscard]] bool is_current(const sighting& seen) const noexcept {
        return entries_[seen.depth].serial.load(order::relaxed) == seen.serial;
    }

private:
    struct entry {
        /// Every store is a release that pairs with find(), so whoever reads a field of a later
        /// errand also sees that the earlier one has ended.
        void fill(const void* new_work, const void* new_owner, std::uint64_t new_serial,
                  std::uint32_t new_floor) noexcept {
            work.store(new_work, order::release);
            owner.store(new_owner, order::release);
            floor.store(new_floor, order::release);
            serial.store(new_serial, order::release);
        }

        atomic<std::uint64_t> serial;  // 0 while unused
        atomic<const void*> work;
        atomic<const void*> owner;
        atomic<std::uint32_t> floor;
    };

    std::array<entry, deepest> entries_;
    std::size_t depth_ = 0;
};

}  // namespace tollgate::detail
