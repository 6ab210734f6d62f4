#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/detail/job.hpp>

#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// Jobs that any thread may take, in the order that "finish before starting" asks for:
///
/// 1. *resumed*: coroutines that are ready to go on;
/// 2. *awaited*: what a sleeping thread left behind, the most deeply nested first. Each of those
/// may
///    come to wait in turn, so this order keeps the waiting threads to one for each level;
/// 3. *deferred*: what a waiter came across and may not run, and what had nowhere else to go;
/// 4. *held*: what the throttle keeps back, which nobody sees while its list is closed.
///
/// Within a rank and a depth the oldest goes first. It locks, but it never allocates and it can be
/// searched, so posting a job cannot fail.
class overflow_list {
public:
    static constexpr std::size_t held_lists = 8;
    static constexpr std::size_t everything = SIZE_MAX;

    using filter = function_ref<bool(const job&)>;

    void put_resumed(job& work) noexcept { put(resumed, work); }
    void put_awaited(job& work) noexcept;
    void put_deferred(job& work) noexcept { put(deferred, work); }
    void put_held(std::size_t list, job& work) noexcept { put(first_held + list, work); }

    void close_held(std::size_t list, bool is_closed) noexcept;

    // Each gives null if there is no such job.

    [[nodiscard]] job* take() noexcept { return looks_empty() ? nullptr : take_among(~set{0}); }
    [[nodiscard]] job* take_resumed() noexcept {
        return has_resumed() ? take_among(bit(resumed)) : nullptr;
    }

    [[nodiscard]] job* take_awaited() noexcept {
        return has_awaited() ? take_among(awaited_lists()) : nullptr;
    }

    /// One that take() would leave for later. Each `turn` serves another list, so none starves.
    [[nodiscard]] job* take_in_turn(std::uint32_t turn) noexcept;

    /// The oldest of some list that is not held, if it belongs to `owner`.
    [[nodiscard]] job* take_of(const scope* owner) noexcept;

    /// The first that is `wanted`, held or not, among the oldest `reach` of each list.
    [[nodiscard]] job* take_if(filter wanted, std::size_t reach = everything) noexcept {
        return take_if_among(~set{0}, wanted, reach);
    }

    [[nodiscard]] bool looks_empty() const noexcept { return open_.load(order::relaxed) == 0; }
    [[nodiscard]] bool has_held(std::size_t list) const noexcept {
        return (stocked_.load(order::relaxed) & bit(first_held + list)) != 0;
    }
    [[nodiscard]] bool has_resumed() const noexcept {
        return (open_.load(order::relaxed) & bit(resumed)) != 0;
    }
    [[nodiscard]] bool has_awaited() const noexcept {
        return (open_.load(order::relaxed) & awaited_lists()) != 0;
    }

private:
    using set = std::uint64_t;  // of lists

    static constexpr std::size_t lists = 64;
    static constexpr std::size_t resumed = 0;
    static constexpr std::size_t first_held = lists - held_lists;
    static constexpr std::size_t deferred = first_held - 1;

    struct fifo {
        job* first = nullptr;
        job* last = nullptr;
    };

    static constexpr set bit(std::size_t list) noexcept { return set{1} << list; }

    static constexpr set awaited_lists() noexcept { return bit(deferred) - bit(resumed + 1); }

    void put(std::size_t list, job& work) noexcept;
    job* take_among(set allowed) noexcept;
    job* take_if_among(set allowed, filter wanted, std::size_t reach) noexcept;
    job* unlink(std::size_t list, job* previous) noexcept;
    void publish(set stocked) noexcept;

    atomic<set> open_;  // stocked and not closed
    atomic<set> stocked_;
    [[maybe_unused]] line_gap gap_;
    spin_lock lock_;
    set closed_ = 0;
    std::array<fifo, lists> lists_{};
};

}  // namespace tollgate::detail
