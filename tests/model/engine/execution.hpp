#pragma once

// What the parts of the engine ask of each other. None of the engine is instrumented, and none of
// it may use `new` during an execution, because that memory belongs to the checked program.

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include "engine/choices.hpp"
#include "model.hpp"

namespace model::engine {

inline constexpr int most_threads = 8;

// simulation.cpp

/// Runs `body` once for each execution that `plan` has, until one goes wrong.
fault simulate(void (*body)(), choices& plan, bool traced);

bool is_executing() noexcept;

/// Lets another thread run first, if the search so chooses.
void allow_preemption() noexcept;

/// Prints a step, if this execution is being traced.
[[gnu::format(printf, 2, 3)]] void trace(const place& where, const char* format, ...) noexcept;

/// Ends the execution.
[[noreturn, gnu::format(printf, 2, 3)]] void fail(fault kind, const char* format, ...) noexcept;

bool is_thread_local(const void* address) noexcept;

/// The running thread's vector clock, which Relacy keeps.
std::size_t* thread_clock() noexcept;

/// What has happened before some point, for synchronisation that Relacy has no model of.
class knowledge {
public:
    void release() noexcept { merge(clock_.data(), thread_clock()); }
    void acquire() const noexcept { merge(thread_clock(), clock_.data()); }

private:
    static void merge(std::size_t* into, const std::size_t* from) noexcept {
        for (int i = 0; i < most_threads; ++i) into[i] = std::max(into[i], from[i]);
    }

    std::array<std::size_t, most_threads> clock_{};
};

// atomics.cpp

void reset_atomics() noexcept;

/// The last value stored, as the kernel would read it.
std::uint64_t newest_value(const operation& op) noexcept;

// races.cpp

void reset_accesses() noexcept;

/// Fails if this access races with an earlier one. `code` is the instruction, for the report.
void note_access(const void* address, std::size_t size, bool writes, const void* code) noexcept;

/// As a write, but not remembered.
void note_free(const void* address, std::size_t size, const void* code) noexcept;

/// For memory that is reused with no word to the checker.
void forget_accesses(const void* address, std::size_t size) noexcept;

// heap.cpp

void reset_heap() noexcept;
bool is_freed(const void* address) noexcept;
int live_blocks() noexcept;

// interposed.cpp

void reset_standard_atomics() noexcept;

}  // namespace model::engine
