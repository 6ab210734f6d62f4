#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <tollgate/detail/loop.hpp>

#include "sync/spin_lock.hpp"

namespace tollgate::detail {

class group;

/// Puts the results of a streaming transform back in order. No thread waits for its turn: a result
/// that is early is left here with its permit, and whoever finishes the oldest delivers them all.
class sequencer {
public:
    /// Gives `added` the next place and says which that is, unless `most` have been given out.
    std::optional<std::size_t> append(outlet& added, std::size_t most = SIZE_MAX) noexcept;
    [[nodiscard]] std::size_t appended() const noexcept { return appended_.load(order::relaxed); }

    // For the task of `mine`.

    /// Notes that `mine` has a result, or hands the exception to `home`.
    static void compute(outlet& mine, group& home, function_ref<void()> step) noexcept;

    /// Takes the task's permit, and delivers all that is now in order. Returns the permit of the
    /// last of those, and hands the others to `release` as they come free.
    [[nodiscard]] raw_permit finish(outlet& mine, group& home,
                                    function_ref<void(raw_permit)> release) noexcept;

    /// For after the tasks have ended: whether cancellation cost the sink a result.
    [[nodiscard]] bool is_cut_short() const noexcept { return is_cut_short_; }

private:
    void deliver(outlet& next, group& home) noexcept;

    spin_lock lock_;
    bool is_delivering_ = false;
    bool is_cut_short_ = false;  // the deliverer's
    atomic<std::size_t> appended_;
    outlet* oldest_ = nullptr;
    outlet** end_ = &oldest_;
};

}  // namespace tollgate::detail
