#pragma once

#include <cstdint>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Tells any number of sleepers that something may have changed. With nobody subscribed a
/// notification is one load, and it has no fence, so it can be missed. It is therefore only a hint,
/// and each sleep has a timeout.
class event_count {
public:
    /// The caller then checks that it has reason to sleep.
    [[nodiscard]] std::uint32_t subscribe() noexcept {
        return state_.fetch_or(awaited, order::relaxed) | awaited;
    }

    /// Returns at once if there has been a notification since `subscription`.
    void sleep(std::uint32_t subscription, deadline until) noexcept {
        platform::futex_wait(state_, subscription, until);
    }

    [[nodiscard]] bool is_awaited() const noexcept {
        return (state_.load(order::relaxed) & awaited) != 0;
    }

    void notify_all() noexcept {
        std::uint32_t seen = state_.load(order::relaxed);
        if ((seen & awaited) != 0 && state_.compare_exchange(seen, seen + 1, order::relaxed)) {
            platform::futex_wake_all(&state_);
        }
    }

private:
    // A notification adds 1, which clears this bit and gives the next spell a value of its own.
    static constexpr std::uint32_t awaited = 1;

    atomic<std::uint32_t> state_;
};

}  // namespace tollgate::detail
