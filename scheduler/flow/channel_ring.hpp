#pragma once

// A channel's buffer: Dmitry Vyukov's bounded queue, with one more bit in each slot so that it can
// be waited on.
//
// Each side has a *cursor*, which names a lap and a slot. Each slot has a *stamp*, which says whose
// turn it is: the sender's of lap n at 2n, and the receiver's at 2n + 1.
//
//                    a sender wins the cursor              and advances the stamp
//     empty, lap n ----------------------------> filling --------------------------> full, lap n
//                                                                                        |
//     empty, lap n + 1 <------------------------ emptying <------------------------------+
//                       and advances the stamp              a receiver wins the cursor
//
// So senders share one line, receivers another, and the two sides meet only in the slot.
//
// Whoever must wait for a slot sets its *watched* bit. A stamp is advanced by compare-exchange, so
// the thread that ends a turn learns of a waiter in the very step that would have been its last
// touch. A count of waiters would need a fence and a load after that step, by which time a receiver
// might have destroyed the channel.

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>

#include <tollgate/detail/channel_base.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

class channel_ring {
public:
    /// What a side found at its cursor.
    struct turn {
        refusal verdict;  ///< `none` if the slot is now the caller's; else `full` or `closed`.
        std::uint64_t cursor;
        std::uint64_t stamp;
    };

    /// Throws std::bad_alloc.
    channel_ring(std::size_t slots, const cargo_type& type)
        : type_(type),
          slots_(slots),
          index_bits_(static_cast<unsigned>(std::bit_width(slots))),
          item_offset_(std::max(sizeof(stamp_word), type.alignment)),
          stride_(item_offset_ + ((type.size + item_offset_ - 1) / item_offset_ * item_offset_)),
          memory_(allocate_slots()) {
        for (std::size_t index = 0; index < slots_; ++index) new (slot_at(index)) stamp_word;
    }
    channel_ring(const channel_ring&) = delete;
    channel_ring& operator=(const channel_ring&) = delete;
    ~channel_ring() {
        for (std::size_t index = 0; index < slots_; ++index) stamp_at(index).~stamp_word();
        ::operator delete(memory_, alignment());
    }

    /// Lock-free. The caller must move_item() and then end a turn that it wins.
    [[nodiscard]] turn claim(channel_side side) noexcept {
        atomic<std::uint64_t>& shared = cursor_of(side);
        std::uint64_t cursor = shared.load(order::relaxed);
        while ((cursor & closed) == 0) {
            // Acquire: pairs with the end of the slot's last turn.
            const std::uint64_t stamp = stamp_at(cursor).load(order::acquire);
            const std::uint64_t due = (2 * (cursor >> index_bits_)) + static_cast<unsigned>(side);
            if (stamp / one_turn < due) return {refusal::full, cursor, stamp};
            if (stamp / one_turn > due) {
                cursor = shared.load(order::relaxed);
            } else if (shared.compare_exchange(cursor, after(cursor), order::relaxed)) {
                return {refusal::none, cursor, stamp & ~watched};
            }
        }
        static_cast<void>(tail());  // for the closer's effects
        return {refusal::closed, cursor, 0};
    }

    void move_item(channel_side side, std::uint64_t cursor, void* item) const noexcept {
        const auto move = side == channel_side::sending ? type_.put : type_.take;
        move(slot_at(cursor) + item_offset_, item);
    }

    /// False, with nothing changed, if the slot is watched.
    [[nodiscard]] bool try_end(turn won) noexcept {
        // Release: pairs with claim().
        return stamp_at(won.cursor)
            .compare_exchange(won.stamp, won.stamp + one_turn, order::release);
    }

    // Only under the lock of the channel's queue.

    /// Also clears the watched bit.
    void end(const turn& won) noexcept {
        stamp_at(won.cursor).store(won.stamp + one_turn, order::release);  // pairs with claim()
    }

    /// For a turn that has not come. False if the slot has moved on since.
    [[nodiscard]] bool watch(turn missed) noexcept {
        return stamp_at(missed.cursor)
            .compare_exchange(missed.stamp, missed.stamp | watched, order::relaxed);
    }

    void close() noexcept {
        cursor_of(channel_side::sending).fetch_or(closed, order::release);  // pairs with tail()
    }

    // These read the other side's line, so they are not for polling.

    [[nodiscard]] bool is_closed() noexcept { return (tail() & closed) != 0; }

    /// Whether a receiver at `cursor` has nothing to wait for.
    [[nodiscard]] bool ends_at(std::uint64_t cursor) noexcept {
        return tail() == (cursor | closed);
    }
    [[nodiscard]] bool is_drained() noexcept { return ends_at(head()); }

    /// For a turn that has not come: whether the other side has at least begun the one before.
    [[nodiscard]] bool is_imminent(channel_side side, const turn& missed) noexcept {
        return side == channel_side::sending ? head() + one_lap() != missed.cursor
                                             : (tail() & ~closed) != missed.cursor;
    }

    [[nodiscard]] std::int64_t size() noexcept {
        const std::int64_t received = turns_before(head());
        return std::clamp<std::int64_t>(turns_before(tail() & ~closed) - received, 0,
                                        static_cast<std::int64_t>(slots_));
    }

private:
    using stamp_word = atomic<std::uint64_t>;

    static constexpr std::uint64_t watched = 1;  // in a stamp, below the turn
    static constexpr std::uint64_t one_turn = 2;
    static constexpr std::uint64_t closed = std::uint64_t{1} << 63U;  // in the senders' cursor

    /// Two lines apart, since processors fetch them in pairs.
    struct spaced_cursor {
        std::array<line_gap, 2> gap;
        atomic<std::uint64_t> value;
    };

    [[nodiscard]] atomic<std::uint64_t>& cursor_of(channel_side side) noexcept {
        return cursors_[static_cast<std::size_t>(side)].value;
    }
    [[nodiscard]] std::uint64_t head() noexcept {
        return cursor_of(channel_side::receiving).load(order::relaxed);
    }
    [[nodiscard]] std::uint64_t tail() noexcept {
        return cursor_of(channel_side::sending).load(order::acquire);  // pairs with close()
    }

    // A lap is a power of two, so that any capacity is exact with no division.
    [[nodiscard]] std::uint64_t one_lap() const noexcept { return std::uint64_t{1} << index_bits_; }
    [[nodiscard]] std::uint64_t index_of(std::uint64_t cursor) const noexcept {
        return cursor & (one_lap() - 1);
    }
    [[nodiscard]] std::uint64_t after(std::uint64_t cursor) const noexcept {
        return index_of(cursor) + 1 < slots_ ? cursor + 1 : cursor - index_of(cursor) + one_lap();
    }
    [[nodiscard]] std::int64_t turns_before(std::uint64_t cursor) const noexcept {
        return static_cast<std::int64_t>(((cursor >> index_bits_) * slots_) + index_of(cursor));
    }

    [[nodiscard]] std::byte* slot_at(std::uint64_t cursor) const noexcept {
        return memory_ + (index_of(cursor) * stride_);
    }
    [[nodiscard]] stamp_word& stamp_at(std::uint64_t cursor) const noexcept {
        return *std::launder(reinterpret_cast<stamp_word*>(slot_at(cursor)));
    }

    [[nodiscard]] std::align_val_t alignment() const noexcept {
        return std::align_val_t{std::max(cache_line, type_.alignment)};
    }
    [[nodiscard]] std::byte* allocate_slots() const {
        if (slots_ > PTRDIFF_MAX / stride_) throw std::bad_alloc();
        return static_cast<std::byte*>(::operator new(slots_ * stride_, alignment()));
    }

    const cargo_type type_;
    const std::size_t slots_;
    const unsigned index_bits_;
    const std::size_t item_offset_;  // in a slot, after the stamp
    const std::size_t stride_;
    std::byte* const memory_;
    std::array<spaced_cursor, 2> cursors_;
    [[maybe_unused]] line_gap end_gap_;
};

}  // namespace tollgate::detail
