// The simulated cores, and the operating system that runs threads on them.
//
// Each core has its own clock. A simulated thread is a fiber of the one real thread, and runs until
// it is about to do something that another core could see. If some other core's clock is behind, it
// then gives way to the one that is furthest behind. So shared events happen in the order of their
// simulated times, and a run depends on nothing outside it.
//
// The scheduler is a sketch of Linux's. A thread that wakes takes an idle core, the nearer its last
// the better. If there is none it queues on its last core, where it preempts a thread that has run
// for longer than it did itself. Threads on one core take turns by time slices, and a core that
// falls idle takes a thread that is queued elsewhere.
#pragma once

#include <algorithm>
#include <csetjmp>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <vector>

#include "seam/atomic.hpp"
#include "seam/thread_locals.hpp"
#include "simulator/agenda.hpp"
#include "simulator/costs.hpp"
#include "simulator/memory.hpp"

namespace tollgate::simulator {

struct thread {
    enum class state : std::uint8_t { running, queued, waking, asleep, ended };

    int id = 0;
    state is = state::waking;
    int core = 0;  ///< Where it is, or was last.
    std::function<void()> body;

    ticks unfinished{};  ///< Of what it was doing when it was preempted.
    ticks cpu_time{};    ///< Up to its last switch.
    ticks last_run{};
    ticks timer_slack = cost::timer_slack;
    const void* asleep_on = nullptr;

    model::place site;  ///< Its latest atomic operation.
    thread_heap heap;
    std::jmp_buf registers{};
    bool has_started = false;
};

struct core {
    int id = 0;
    ticks clock{};        ///< When its thread takes its next step, or when it fell idle.
    ticks stores_done{};  ///< When the last of its stores has its line.
    ticks since{};        ///< When its thread came on, or its last one left.
    thread* running = nullptr;
    std::vector<thread*> queue;
    int waking = 0;  ///< Threads on their way here.

    [[nodiscard]] bool is_idle() const noexcept { return running == nullptr && waking == 0; }
};

/// Totals over all cores.
struct accounts {
    ticks computing{};
    ticks spinning{};
    ticks stalled{};
    ticks fencing{};
    ticks idle{};
    std::int64_t process_fences = 0;
    std::int64_t wakes = 0;
    std::int64_t transfers = 0;
};

class kernel {
public:
    static constexpr std::size_t most_threads = 1024;

    kernel(int cores, memory& space);

    /// Runs `first` as a thread, and returns when it has. Throws std::runtime_error at a deadlock.
    void run(std::function<void()> first);

    // For the running thread. After any call that may let others run, it may be on another core.

    [[nodiscard]] core& here() const noexcept { return *here_; }
    [[nodiscard]] thread& self() const noexcept { return *here_->running; }
    void spend(ticks length) noexcept { here_->clock += length; }

    /// Lets the others run until none is more than `slack` behind.
    void catch_up(ticks slack = {}) noexcept {
        if (here_->clock - slack > horizon_) [[unlikely]] {
            reschedule();
        }
    }

    /// Throws std::system_error if there are too many.
    thread& start(std::function<void()> body);
    void join(const thread& other) noexcept;
    void yield() noexcept;

    /// The caller has caught up, and has checked that it has reason to sleep.
    void sleep(const void* address, ticks until) noexcept;
    void wake(const void* address, std::size_t most) noexcept;
    [[nodiscard]] bool has_sleeper(const void* address) const noexcept {
        return std::ranges::find(sleepers_, address, &thread::asleep_on) != sleepers_.end();
    }

    void process_fence() noexcept;

    [[nodiscard]] int cores() const noexcept { return static_cast<int>(cores_.size()); }
    [[nodiscard]] const thread& thread_with(std::size_t id) const noexcept { return threads_[id]; }
    [[nodiscard]] ticks cpu_time_of(const thread& other) const noexcept;

    /// Adds to `totals` the time for which cores have been idle so far.
    void count_idle_time() noexcept;

    accounts totals;

private:
    [[nodiscard]] core& core_of(const thread& one) noexcept {
        return cores_[static_cast<std::size_t>(one.core)];
    }
    static void enter() noexcept;
    void reschedule() noexcept;
    void switch_to(thread& next) noexcept;
    void publish(const core& changed) noexcept;
    void set_alarm(const thread& sleeper, ticks when) noexcept;
    void ring(std::size_t alarm, ticks now) noexcept;
    [[nodiscard]] core& choose_core(const thread& woken) noexcept;
    void send(thread& woken, ticks now) noexcept;
    void arrive(thread& woken, ticks now) noexcept;
    void take_off(core& from, thread::state next, ticks now) noexcept;
    void dispatch(core& free) noexcept;
    void set_slice(const core& shared, ticks now) noexcept;

    core* here_ = nullptr;
    ticks horizon_{};  // the earliest event that is not the running thread's

    memory& space_;
    std::vector<core> cores_;
    std::vector<thread> threads_;    // never reallocated
    std::vector<thread*> sleepers_;  // oldest first
    agenda steps_;                   // for each core but `here_`
    agenda alarms_;                  // the end of each core's slice, then one for each thread

    thread* on_host_ = nullptr;  // whose stack the real thread is on
    std::jmp_buf outside_{};
    model::thread_locals<most_threads> locals_;
};

/// Null except while a simulated thread runs.
inline constinit kernel* os = nullptr;

}  // namespace tollgate::simulator
