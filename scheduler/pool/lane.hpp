#pragma once

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <span>

#include <tollgate/detail/job.hpp>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// A bounded first-in, first-out ring from one producer to any number of workers.
///
/// It has no tail index for workers to read, which would cost each hand-off another cache miss.
/// Instead a slot's lowest bit says which lap of the ring it was written on.
template <std::uint64_t Capacity>
class basic_lane {
public:
    static constexpr std::uint64_t capacity = Capacity;

    /// For the producer. False if it is full.
    [[nodiscard]] bool push(job& work) noexcept {
        if (tail_ == full_at_) [[unlikely]] {
            full_at_ = head_.load(order::acquire) + capacity;  // pairs with take()
            if (tail_ == full_at_) return false;
        }
        // Stores wait their turn to ask for a line. This asks while the job's own are in flight.
        platform::prefetch_for_write(&slots_[tail_ % capacity]);
        // Release: pairs with take().
        slots_[tail_ % capacity].store(reinterpret_cast<std::uintptr_t>(&work) | lap_of(tail_),
                                       order::release);
        ++tail_;
        return true;
    }

    /// Takes the oldest jobs. Takes nothing if it is empty or another thread got in first.
    [[nodiscard]] std::size_t take(std::span<job*> into) noexcept {
        return take(into, [] { return true; });
    }

    /// The same, if `is_allowed` says so after the jobs have been chosen.
    template <std::predicate Check>
    [[nodiscard]] std::size_t take(std::span<job*> into, Check is_allowed) noexcept {
        // Acquire: pairs with the exchange below, so no slot that we read is two laps old.
        std::uint64_t head = head_.load(order::acquire);
        std::size_t count = 0;
        for (; count < into.size(); ++count) {
            // Acquire: pairs with push().
            const std::uintptr_t slot = slots_[(head + count) % capacity].load(order::acquire);
            if ((slot & 1) != lap_of(head + count)) break;
            into[count] = job_in(slot);
        }
        // Release: pairs with push(), so our reads end before the slots are written again.
        return count > 0 && is_allowed() &&
                       head_.compare_exchange(head, head + count, order::release)
                   ? count
                   : 0;
    }

    /// The oldest job. Null if it is empty, or if other threads have taken a whole lap meanwhile.
    [[nodiscard]] job* take_one() noexcept {
        for (std::uint64_t head = head_.load(order::acquire);;) {  // as in take()
            const std::uintptr_t slot = slots_[head % capacity].load(order::acquire);  // likewise
            if ((slot & 1) != lap_of(head)) return nullptr;
            if (head_.compare_exchange(head, head + 1, order::acq_rel)) return job_in(slot);
        }
    }

    [[nodiscard]] bool looks_empty() const noexcept {
        const std::uint64_t head = head_.load(order::acquire);  // as in take()
        return (slots_[head % capacity].load(order::relaxed) & 1) != lap_of(head);
    }

    [[nodiscard]] std::uint64_t taken() const noexcept { return head_.load(order::relaxed); }

    /// How many it holds: for the producer, and more slowly for anyone.
    [[nodiscard]] std::uint64_t unclaimed() const noexcept { return tail_ - taken(); }
    [[nodiscard]] std::uint64_t size(std::uint64_t most = capacity) const noexcept {
        const std::uint64_t head = taken();
        std::uint64_t end = head;
        while (end - head < most &&
               (slots_[end % capacity].load(order::relaxed) & 1) == lap_of(end))
            ++end;
        return end - head;
    }

private:
    static job* job_in(std::uintptr_t slot) noexcept {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return reinterpret_cast<job*>(slot & ~std::uintptr_t{1});
    }

    /// 1 on the first lap, so that zeroed slots are empty.
    static constexpr std::uintptr_t lap_of(std::uint64_t index) noexcept {
        return ~(index / capacity) & 1;
    }

    alignas(cache_line) std::uint64_t tail_ = 0;  // the producer's alone, like full_at_
    std::uint64_t full_at_ = capacity;
    alignas(cache_line) atomic<std::uint64_t> head_;
    alignas(cache_line) std::array<atomic<std::uintptr_t>, capacity> slots_;
};

using lane = basic_lane<platform::sized(2048, 2)>;

}  // namespace tollgate::detail
