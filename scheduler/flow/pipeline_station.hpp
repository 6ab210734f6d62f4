#pragma once

// Which of a pipeline's items a stage admits next. This is plain logic, under its user's lock.
//
// Every item that enters a pipeline leaves it, even after an error or a cancellation. One that is
// *dropped* has no value and nothing is called for it, but it still takes its turn at each ordered
// station. So those need no list of the numbers to skip.
//
// Invariant: no item waits at a station that would admit it. Only an item that leaves changes what
// a station admits, and leave() admits the oldest waiter in the same step.

#include <cstddef>
#include <cstdint>
#include <utility>

namespace tollgate::detail {

class driver;

/// The head of an item's memory. Each step's output has a place behind it.
struct pipeline_item {
    std::uint64_t number = 0;  ///< In the order of the source.
    std::size_t step = 0;      ///< The source is step 0.
    bool is_dropped = false;

    // In a station's heap. An item that is in none may be in a list, by `left`.
    pipeline_item* left = nullptr;
    pipeline_item* right = nullptr;

    void* value = nullptr;
    void (*destroy)(void*) noexcept = nullptr;

    // If it is a coroutine, while that waits at a station.
    driver* sleeper = nullptr;
    std::int64_t load = 0;  ///< Of its permit: see loans::park().
};

class pipeline_station {
public:
    pipeline_station(std::int64_t width, bool is_ordered) noexcept
        : room_(is_ordered ? 1 : width), is_ordered_(is_ordered) {}

    [[nodiscard]] bool try_enter(const pipeline_item& item) noexcept {
        if (room_ == 0 || (is_ordered_ && item.number != passed_)) return false;
        --room_;
        return true;
    }

    /// False if `item` must wait, until some leave() gives it.
    [[nodiscard]] bool enter(pipeline_item& item) noexcept {
        if (try_enter(item)) return true;
        item.left = item.right = nullptr;
        waiting_ = merge(waiting_, &item);
        return false;
    }

    /// Gives the item that has entered in the caller's place, if any.
    [[nodiscard]] pipeline_item* leave() noexcept {
        ++room_;
        ++passed_;
        return waiting_ != nullptr && try_enter(*waiting_) ? take_oldest() : nullptr;
    }

    /// Null if nobody waits.
    [[nodiscard]] pipeline_item* take_oldest() noexcept {
        if (waiting_ == nullptr) return nullptr;
        return std::exchange(waiting_, merge(waiting_->left, waiting_->right));
    }

private:
    /// Sleator and Tarjan's skew heap, which needs no memory but the items' own.
    static pipeline_item* merge(pipeline_item* one, pipeline_item* other) noexcept {
        pipeline_item* top = nullptr;
        pipeline_item** hole = &top;
        while (one != nullptr && other != nullptr) {
            if (other->number < one->number) std::swap(one, other);
            *hole = one;
            hole = &one->left;
            one = std::exchange(one->right, one->left);
        }
        *hole = one != nullptr ? one : other;
        return top;
    }

    std::int64_t room_;
    bool is_ordered_;
    std::uint64_t passed_ = 0;
    pipeline_item* waiting_ = nullptr;  // a heap, with the oldest on top
};

}  // namespace tollgate::detail
