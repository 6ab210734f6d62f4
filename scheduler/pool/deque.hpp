#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tollgate/detail/deque_state.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// A work-stealing deque after Chase and Lev (2005), with two changes.
///
/// It goes *quiet* when nobody has stolen for a while, and its owner then pops with no fence and no
/// read-modify-write. A thief first has it *opened*: by asking, or by a process-wide fence if the
/// owner does not answer. Nothing is ever out of a thief's reach.
///
/// A thief may take `batch` jobs at once from a long deque. So the owner guards two positions, the
/// last job and the last that a batch would reach, by bumping an epoch in the top word.
///
/// Positions are 32-bit and wrap. docs/internals.md has the argument.
class deque : public deque_state {
public:
    static constexpr std::int32_t batch = platform::sized(16, 2);

    /// A batch is for a long run of siblings. Recursion rarely goes this deep, and there the oldest
    /// job alone is half of the work.
    static constexpr std::int32_t plenty = platform::sized(3 * batch, batch);

    struct loot {
        std::size_t count = 0;
        std::uint32_t position = 0;  ///< Of the first, which is the oldest.
    };

    /// A process fence would interrupt up to `cores`.
    explicit deque(fence_pair fences, int cores = 1) noexcept;
    deque(const deque&) = delete;
    deque& operator=(const deque&) = delete;
    ~deque();

    // For the owner.

    /// False if it is full and cannot grow.
    [[nodiscard]] bool push(job& work) noexcept {
        return push_if_room(work) || (make_room() && push_if_room(work));
    }

    /// The newest job, or null.
    [[nodiscard]] job* pop() noexcept {
        const std::uint32_t last = bottom_.load(order::relaxed) - 1;
        if (!claim_if_quiet(last)) [[unlikely]] {
            return pop_contested(last);
        }
        return slots_[last & mask_].load(order::relaxed);
    }

    /// Undoes a pop() that returned a job.
    void unpop() noexcept { bottom_.store(position() + 1, order::release); }  // as in push()

    [[nodiscard]] job* pop_oldest() noexcept;

    /// Where the next push will go.
    [[nodiscard]] std::uint32_t position() const noexcept { return bottom_.load(order::relaxed); }

    /// Saves thieves from asking, when the owner is about to stop answering.
    void open_up() noexcept;

    /// Frees what it grew, if it is empty.
    void shrink() noexcept;

    // For anyone.

    /// Takes the oldest job or, if there are plenty and `into` has room, a batch. Takes nothing if
    /// it is empty or another thread got in first.
    [[nodiscard]] loot steal(std::span<job*> into) noexcept;

    [[nodiscard]] bool looks_empty() const noexcept {
        return size(top_.load(order::relaxed), bottom_.load(order::relaxed)) <= 0;
    }
    [[nodiscard]] std::int32_t length() const noexcept {
        return std::max(size(top_.load(order::relaxed), bottom_.load(order::relaxed)), 0);
    }
    [[nodiscard]] bool has_plenty() const noexcept {
        return size(top_.load(order::relaxed), bottom_.load(order::relaxed)) >= plenty;
    }

    /// Changes when the owner comes down to its last job, so a thief can tell that it is keeping
    /// up.
    [[nodiscard]] std::uint32_t epoch() const noexcept {
        return static_cast<std::uint32_t>(top_.load(order::relaxed));
    }

    [[nodiscard]] std::uint32_t oldest_position() const noexcept {
        return index_in(top_.load(order::relaxed));
    }

    /// Has the owner's next pop take its slow path, as a thief would.
    void ask() noexcept;

private:
    struct ring;

    static constexpr std::uint32_t inline_slots = platform::sized(256, 4);

    static std::uint64_t next_epoch(std::uint64_t top, std::uint64_t mode) noexcept;

    bool make_room() noexcept;
    void use(ring* grown) noexcept;
    job* pop_contested(std::uint32_t last) noexcept;
    void count_unstolen_pop(std::uint64_t top) noexcept;
    bool force_open(std::uint64_t& top) noexcept;
    bool copy_out(std::uint32_t first, std::span<job*> into) noexcept;

    // Thieves write the first, and read the others.
    atomic<std::uint32_t> ring_readers_;
    atomic<ring*> grown_;  // null while the inline slots are in use
    const fence_pair fences_;
    const std::chrono::nanoseconds answer_time_;

    // The owner's.
    alignas(cache_line) std::uint32_t top_seen_ = 0;
    std::uint32_t unstolen_pops_ = 0;
    const std::uint32_t pops_after_fence_;
    std::uint32_t pops_before_quiet_;
    ring* rings_ = nullptr;  // every ring that it has grown, newest first

    alignas(cache_line) std::array<atomic<job*>, inline_slots> inline_;
};

}  // namespace tollgate::detail
