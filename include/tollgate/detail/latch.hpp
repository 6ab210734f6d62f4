#pragma once

#include <cstdint>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/atomic.hpp>

namespace tollgate::detail {

class host;
struct interest;

/// A one-shot event for one waiter, who may destroy it as soon as it is set. It is installed
/// because a join has one on its stack; scheduler/sync/latch.hpp defines the members.
class latch {
public:
    [[nodiscard]] bool is_set() const noexcept;
    void set() noexcept;

    /// False if `until` passed first. The rest is as in host::wait().
    bool wait(deadline until = {}, const interest* needs = nullptr,
              const void* resource = nullptr) noexcept;

    /// Sleeps once, with no word to the host. May return for no reason.
    void doze(deadline until) noexcept;

    /// Ends a wait as set() would, but not for good. Never after set(), or at the same time.
    void nudge() noexcept;

    /// For a waiter that may be nudged, once is_set(). If that is all it was, shuts it again.
    [[nodiscard]] bool take_nudge() noexcept;

    /// For a host, around a wait. If a thread of the same pool ends the wait in between, it calls
    /// host::note_woken(), and untag() says so.
    [[nodiscard]] bool tag(const host& own) noexcept;
    [[nodiscard]] bool untag(const host& own) noexcept;

    /// Any thread may pass this to futex_wake() to end a doze.
    [[nodiscard]] const platform::atomic<std::uint32_t>* word() const noexcept { return &state_; }

    /// Only the waiter, and only once set.
    void reset() noexcept { state_.store(shut, platform::order::relaxed); }

private:
    [[nodiscard]] static std::uint32_t phase_of(std::uint32_t state) noexcept {
        return state % tag_unit;
    }

    // The word is a phase, and above it the tag of the waiter's pool or else of the waker's.
    static constexpr std::uint32_t shut = 0;
    static constexpr std::uint32_t awaited = 1;
    static constexpr std::uint32_t opened = 2;
    static constexpr std::uint32_t nudged = 3;
    static constexpr std::uint32_t tag_unit = 4;

    platform::atomic<std::uint32_t> state_{shut};
};

}  // namespace tollgate::detail
