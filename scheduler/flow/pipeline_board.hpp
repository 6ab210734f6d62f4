#pragma once

// Where each item of a pipeline is, and who may move next. This is plain logic under one lock, and
// pipeline.cpp has the threads.
//
// An item's route is a row of *stations*. The first one or two are the *intake*: the source, and
// the window if that is a limiter. One item at a time is in the intake. The rest are the stages.
//
//              the intake is free,           there is room, and if the
//              and the window has room       station is ordered it is next
//     nothing ------------------------> in the intake ---------> at a station ---------> gone
//                                             |                   ^   |   ^   |
//                                             +----> waiting -----+   |   +---+
//                                                       ^             |
//                                                       +-------------+
//
// Invariant: no item waits at a station that would admit it. Only an item that leaves a station
// changes what that station admits, and move_on() then admits the oldest waiter in the same step.
//
// Every item that enters leaves, even after an error or a cancellation. One that is *dropped* has
// no value and nothing is called for it, but it still takes its turn at each ordered station. So
// those need no list of the numbers to skip, and there is no second way for an item to end.
//
// A lock for each station would let two threads move at once. But a move would then take two locks
// on two lines, and the intake, which every item crosses, is serial anyway.

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <utility>
#include <vector>

#include <tollgate/detail/request_handle.hpp>

#include "platform/spin.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// The head of an item's memory. Each step's output has a place behind it.
struct pipeline_item {
    std::uint64_t number = 0;  ///< In the order of the source.
    std::size_t station = 0;
    bool is_dropped = false;

    // In a station's heap. An item that is in none may be in a list, by `left`.
    pipeline_item* left = nullptr;
    pipeline_item* right = nullptr;

    void* value = nullptr;
    void (*destroy)(void*) noexcept = nullptr;
    raw_permit place{};  ///< In a window that is a limiter.
};

class pipeline_board {
public:
    /// What the caller of a step must see to, once the lock is free.
    struct news {
        pipeline_item* moved = nullptr;     ///< Its own item, if that is now at a station.
        pipeline_item* admitted = nullptr;  ///< Another, which has taken its place.
        bool needs_reader = false;          ///< The intake is open, and nobody has been invited.
        bool is_over = false;               ///< Said once.
    };

    /// Before it is shared.
    void set_window(std::int64_t window, std::size_t intake_stations) noexcept {
        window_ = window;
        intake_stations_ = intake_stations;
    }
    void add_station(std::int64_t width, bool is_ordered) {
        stations_.push_back({.room = is_ordered ? 1 : width, .is_ordered = is_ordered});
    }

    /// Puts `blank` in the intake, if that is open. `was_invited` uses up the invitation.
    [[nodiscard]] bool try_begin(pipeline_item& blank, bool was_invited) noexcept {
        const std::lock_guard guard(lock_);
        if (was_invited) is_invited_ = false;
        if (!is_open()) return false;
        is_reading_.store(true, order::relaxed);
        ++inside_;
        blank.number = numbered_++;
        return true;
    }

    /// A hint that the intake may be open in a moment.
    [[nodiscard]] bool is_reading() const noexcept { return is_reading_.load(order::relaxed); }

    /// True if the caller is to post a task that will read. One such task is enough, since it
    /// invites the next, and so an idle worker always finds work and a busy one posts none.
    [[nodiscard]] bool try_invite() noexcept {
        const std::lock_guard guard(lock_);
        return is_open() && !std::exchange(is_invited_, true);
    }

    /// Takes `item` from its station to station `next`, or out if that is past the last.
    [[nodiscard]] news move_on(pipeline_item& item, std::size_t next) noexcept {
        const std::size_t last = std::exchange(item.station, next);
        news result;
        const std::lock_guard guard(lock_);
        if (last >= intake_stations_) {
            result.admitted = leave(stations_[last]);
        } else if (next >= intake_stations_) {
            is_reading_.store(false, order::relaxed);
        }
        if (next == stations_.size()) {
            result.is_over = --inside_ == 0 && has_ended_;
        } else if (next < intake_stations_ || enter(stations_[next], item)) {
            result.moved = &item;
        }
        result.needs_reader = is_open() && !is_invited_;
        return result;
    }

    /// Shuts the intake for good. True if that is the end of the pipeline.
    [[nodiscard]] bool end_intake() noexcept {
        const std::lock_guard guard(lock_);
        return !std::exchange(has_ended_, true) && inside_ == 0;
    }

private:
    struct station {
        std::int64_t room;
        bool is_ordered;
        std::uint64_t passed = 0;
        pipeline_item* waiting = nullptr;  // a heap, with the oldest on top

        [[nodiscard]] bool admits(const pipeline_item& item) const noexcept {
            return room > 0 && (!is_ordered || item.number == passed);
        }
    };

    [[nodiscard]] bool is_open() const noexcept {
        return !is_reading() && !has_ended_ && inside_ < window_;
    }

    static bool enter(station& at, pipeline_item& item) noexcept {
        if (at.admits(item)) {
            --at.room;
            return true;
        }
        item.left = item.right = nullptr;
        at.waiting = merge(at.waiting, &item);
        return false;
    }

    static pipeline_item* leave(station& at) noexcept {
        ++at.room;
        ++at.passed;
        pipeline_item* const oldest = at.waiting;
        if (oldest == nullptr || !at.admits(*oldest)) return nullptr;
        at.waiting = merge(oldest->left, oldest->right);
        --at.room;
        return oldest;
    }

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

    alignas(cache_line) spin_lock lock_;
    atomic<bool> is_reading_;  // written under the lock
    bool is_invited_ = false;
    bool has_ended_ = false;
    std::int64_t inside_ = 0;
    std::uint64_t numbered_ = 0;
    std::int64_t window_ = 0;
    std::size_t intake_stations_ = 0;
    std::vector<station> stations_;
};

}  // namespace tollgate::detail
