#pragma once

#include <chrono>
#include <cstdint>

#include <tollgate/deadline.hpp>

namespace tollgate::detail {

class pool;
class worker;

/// The thread that looks after a full pool. It takes the seat of a thread that is asleep inside a
/// task, starts a spare when a call finds no free thread, asks long work to let short work by, and
/// fires timers.
///
/// While a seat is vacant, new work gets that seat with no help, so the monitor sleeps.
class monitor {
public:
    using time_point = deadline::clock::time_point;

    /// What the last look at a thread showed.
    struct observation {
        time_point when;
        std::chrono::nanoseconds cpu_time{};
        time_point asleep_since = time_point::max();

        // If its seat was taken from it: the lock that it waited for, and in which of its tasks.
        std::uintptr_t lock = 0;
        std::int64_t tasks_finished = 0;
    };

    explicit monitor(pool& watched) noexcept : pool_(watched) {}

    void run() noexcept;

private:
    enum class finding : std::uint8_t { nothing, suspect, stalled };

    void supply_thread(time_point now) noexcept;
    bool may_pass_cap(time_point now) noexcept;
    void tend_waiting_jobs(time_point now) noexcept;
    finding inspect(worker& thread, time_point now) noexcept;
    bool is_asleep(worker& thread, time_point now) const noexcept;
    bool may_replace(worker& thread, time_point now) noexcept;
    [[nodiscard]] int blocked_on(std::uintptr_t lock) const noexcept;
    std::chrono::nanoseconds time_without_progress(time_point now) noexcept;

    pool& pool_;
    time_point last_look_;
    time_point last_full_;      // when every seat was last seen taken
    time_point last_stall_;     // of a task that was sure to be worth replacing
    time_point last_growth_;    // for one that was not
    time_point last_progress_;  // when `finished_` last changed
    time_point next_attempt_;   // after the system refused a thread
    time_point jobs_wait_since_ = time_point::max();
    std::int64_t finished_ = 0;
};

}  // namespace tollgate::detail
