#pragma once

#include <cstdint>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Puts one particular thread to sleep. An unpark() that comes first is remembered, and ends the
/// next park() at once.
class parker {
public:
    void unpark() noexcept {
        // Release: pairs with park().
        if (state_.exchange(notified, order::release) == parked) platform::futex_wake(&state_);
    }

    /// May return for no reason.
    void park(deadline until) noexcept {
        std::uint32_t seen = empty;
        if (state_.compare_exchange(seen, parked, order::relaxed)) {
            platform::futex_wait(state_, parked, until);
        }
        state_.exchange(empty, order::acquire);  // pairs with unpark()
    }

private:
    static constexpr std::uint32_t empty = 0;
    static constexpr std::uint32_t parked = 1;
    static constexpr std::uint32_t notified = 2;

    atomic<std::uint32_t> state_{empty};
};

}  // namespace tollgate::detail
