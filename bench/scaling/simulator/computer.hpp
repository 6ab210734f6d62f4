#pragma once

#include "simulator/caches.hpp"
#include "simulator/kernel.hpp"
#include "simulator/memory.hpp"

namespace tollgate::simulator {

/// The parts of the simulated machine. A process makes one at most.
struct computer {
    explicit computer(int cores) : system(cores, space) {}

    memory space;
    caches lines;
    kernel system;
};

/// Set whenever `os` is.
inline constinit computer* hardware = nullptr;

/// Charges for an atomic operation, which the caller is to carry out at once.
[[gnu::always_inline]] inline void touch_atomic(const void* address, use kind) noexcept {
    if (os == nullptr) return;
    if (kind == use::update) caches::drain();
    hardware->lines.touch(address, kind, true);
}

}  // namespace tollgate::simulator
