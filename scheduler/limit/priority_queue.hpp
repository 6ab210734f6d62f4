#pragma once

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>

#include <tollgate/request.hpp>

#include "sync/list.hpp"

namespace tollgate::detail {

/// The items of a queue that have a priority above 0. The most urgent goes first, but every eighth
/// turn is left to the queue's own order, so nobody starves. Every operation is O(1).
template <class T, links<T> T::* Links>
class priority_queue {
public:
    void add(T& item, int priority, bool in_front = false) noexcept {
        if (priority == 0) return;
        (in_front ? lane::push_front : lane::push_back)(lane_of(priority), item);
        occupied_ |= 1U << priority;
    }

    void remove(T& item, int priority) noexcept {
        if (priority == 0) return;
        lane::remove(lane_of(priority), item);
        if (lane_of(priority).first == nullptr) occupied_ &= ~(1U << priority);
    }

    [[nodiscard]] int top_priority() const noexcept {
        return static_cast<int>(std::bit_width(occupied_ | 1U)) - 1;
    }

    /// Those whose turn it is, or null if it goes by the queue's own order.
    [[nodiscard]] const list_ends<T>* due() const noexcept {
        if (occupied_ == 0 || streak_ == longest_streak) return nullptr;
        return &lanes_[static_cast<std::size_t>(top_priority() - 1)];
    }

    /// Call before removing the item that has had its turn.
    void count_turn() noexcept { streak_ = due() != nullptr ? streak_ + 1 : 0; }

private:
    using lane = list_of<T, Links>;

    /// Urgent work gets seven eighths of a saturated limiter.
    static constexpr int longest_streak = 7;

    list_ends<T>& lane_of(int priority) noexcept {
        return lanes_[static_cast<std::size_t>(priority - 1)];
    }

    unsigned occupied_ = 0;
    int streak_ = 0;
    std::array<list_ends<T>, request::max_priority> lanes_{};
};

}  // namespace tollgate::detail
