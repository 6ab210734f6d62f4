#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tollgate/detail/function_ref.hpp>

#include "pool/depth_queue.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// Jobs that any thread may take, in the order that "finish before starting" asks for:
///
/// 1. *resumed*: coroutines that are ready to go on;
/// 2. *awaited*: what a sleeping thread left behind, the most deeply nested first. Each of those
///    may come to wait in turn, so this order keeps the waiting threads to one for each level. What
///    the throttle has *held* ranks with them, but nobody sees it while its list is closed;
/// 3. *deferred*: what a waiter came across and may not run, and what had nowhere else to go.
///
/// Otherwise the oldest goes first. It locks, but it never allocates and it can be searched, so
/// posting a job cannot fail.
class overflow_list {
public:
    static constexpr std::size_t held_lists = platform::sized(16, 2);
    static constexpr std::size_t everything = SIZE_MAX;

    using filter = function_ref<bool(const job&)>;

    void put_resumed(job& work) noexcept { put(resumed, work); }
    void put_awaited(job& work) noexcept { put(awaited, work); }
    void put_deferred(job& work) noexcept { put(deferred, work); }
    void put_held(std::size_t list, job& work) noexcept { put(first_held + list, work); }

    void close_held(std::size_t list, bool is_closed) noexcept;

    // Each gives null if there is no such job.

    [[nodiscard]] job* take() noexcept { return looks_empty() ? nullptr : take_among(~set{0}); }
    [[nodiscard]] job* take_resumed() noexcept {
        return has_resumed() ? take_among(bit(resumed)) : nullptr;
    }
    [[nodiscard]] job* take_awaited() noexcept {
        return has_awaited() ? take_among(~(bit(resumed) | bit(deferred))) : nullptr;
    }

    /// Each `turn` serves another list or depth, so that none starves.
    [[nodiscard]] job* take_in_turn(std::uint32_t turn) noexcept;

    /// The oldest of some list and depth, if it belongs to `owner` and is not being held.
    [[nodiscard]] job* take_of(const scope* owner) noexcept;

    /// The first that is `wanted`, held or not, among the oldest `reach` of each list and depth.
    [[nodiscard]] job* take_if(filter wanted, std::size_t reach = everything) noexcept {
        return take_if_among(stocked_, wanted, reach);
    }

    /// Moves every held job that is `wanted`, among the oldest `reach` of each list and depth, to
    /// the awaited list. False if there is none.
    [[nodiscard]] bool release_held(filter wanted, std::size_t reach) noexcept;

    /// Held or not.
    [[nodiscard]] std::int64_t size() const noexcept;

    [[nodiscard]] bool looks_empty() const noexcept { return open_.load(order::relaxed) == 0; }
    [[nodiscard]] bool has_resumed() const noexcept {
        return (open_.load(order::relaxed) & bit(resumed)) != 0;
    }
    [[nodiscard]] bool has_awaited() const noexcept {
        return (open_.load(order::relaxed) & ~(bit(resumed) | bit(deferred))) != 0;
    }
    [[nodiscard]] bool has_held(std::size_t list) const noexcept {
        return (stocked_.load(order::relaxed) & bit(first_held + list)) != 0;
    }

private:
    using set = std::uint32_t;  // of lists

    static constexpr std::size_t resumed = 0;
    static constexpr std::size_t awaited = 1;
    static constexpr std::size_t first_held = 2;
    static constexpr std::size_t deferred = first_held + held_lists;

    static constexpr set bit(std::size_t list) noexcept { return set{1} << list; }

    void put(std::size_t list, job& work) noexcept;
    job* take_among(set allowed) noexcept;
    job* take_if_among(const atomic<set>& lists, filter wanted, std::size_t reach) noexcept;
    job* note_taken(std::size_t list, job* taken) noexcept;
    void publish(set stocked) noexcept;

    atomic<set> open_;  // stocked and not closed
    atomic<set> stocked_;
    [[maybe_unused]] line_gap gap_;
    mutable spin_lock lock_;
    std::int64_t size_ = 0;
    set closed_ = 0;
    std::array<depth_queue, deferred + 1> lists_{};
};

}  // namespace tollgate::detail
