// What everything costs on the simulated machine: a virtual machine on AMD EPYC Milan cores, in
// groups of eight that share a last-level cache. docs/simulator.md says where each figure is from.
// Change one only to match a measurement, and never to make a workload look better.
#pragma once

#include <chrono>
#include <cstdint>
#include <ratio>

namespace tollgate::simulator {

/// A length of simulated time, or a moment as the time since the start.
using ticks = std::chrono::duration<std::int64_t, std::pico>;

inline constexpr int most_cores = 128;
inline constexpr int cores_per_cache = 8;

namespace cost {

using namespace std::chrono_literals;

// Instructions. They are not counted, so a memory access and a call each stand for their share.
inline constexpr ticks access{250};
inline constexpr ticks call{500};
inline constexpr ticks locked_instruction = 2ns;
inline constexpr ticks pause = 25ns;
inline constexpr ticks clock_read = 29ns;
inline constexpr ticks coarse_clock_read = 6ns;
inline constexpr ticks heap_call = 10ns;

// Moving a cache line.
inline constexpr ticks near_transfer = 23ns;
inline constexpr ticks far_transfer = 107ns;

/// How long a core keeps a line that has just arrived, while another is asking for it.
inline constexpr ticks tenure = 10ns;

// The kernel.
inline constexpr ticks system_call = 450ns;
inline constexpr ticks yield = 900ns;
inline constexpr ticks context_switch = 1us;
inline constexpr ticks wake_call = 2500ns;  ///< For the waker, of a sleeper on another core.
inline constexpr ticks thread_start = 30us;
inline constexpr ticks cpu_clock_read = 1us;
inline constexpr ticks thread_state_read = 10us;
inline constexpr ticks time_slice = 3ms;
inline constexpr ticks timer_slack = 50us;
inline constexpr ticks coarse_clock_step = 4ms;

// From a wake until an idle core runs the sleeper. It takes longer once the core has idled a while.
inline constexpr ticks wake_latency = 12us;
inline constexpr ticks deep_wake_latency = 27us;
inline constexpr ticks deep_idle = 250us;

// A process fence.
inline constexpr ticks fence_call = 4us;          ///< For the caller, if any other core is busy.
inline constexpr ticks fence_interrupt = 3300ns;  ///< For each of those.
inline constexpr ticks fence_per_core = far_transfer;  ///< For the caller, for each of those.

}  // namespace cost
}  // namespace tollgate::simulator
