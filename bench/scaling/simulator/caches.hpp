// What it costs to touch memory: which cores hold each cache line, and the queue for each.
//
// Any number of cores may hold a line to read it, and a core must hold it alone to write it. To get
// it is a *transfer*, which is dearer if another last-level cache has to take part. A line serves
// one transfer at a time, in the order of asking. Each core then has it for a short *tenure* before
// the next takes it away. A load waits for its line to arrive. A store waits only for its turn, and
// then sits in the core's store buffer, which a read-modify-write or a fence has to drain.
//
// An access takes effect when its turn comes. Whoever could see that effect has to queue behind it,
// so nobody sees it early. Caches never fill, so only sharing causes a miss.
#pragma once

#include <array>
#include <bitset>
#include <cstddef>
#include <cstdint>
#include <span>

#include "scaling/machine.hpp"
#include "simulator/kernel.hpp"

namespace tollgate::simulator {

enum class use : std::uint8_t { load, store, update, prefetch };

class caches {
public:
    static constexpr std::size_t line_size = 64;

    caches();

    /// Charges the running thread, which must make the access before it calls the kernel again.
    [[gnu::always_inline]] void touch(const void* address, use kind, bool is_atomic) noexcept {
        os->spend(cost::access);
        line* const state = find(address);
        if (state == nullptr) return;
        os->catch_up(os->here().clock - state->busy_until > settling_time ? slack : ticks());
        if (!is_hit(*state, kind)) [[unlikely]] {
            miss(*state, kind, is_atomic);
        }
        if (kind != use::load && is_atomic) note_write(*state, kind);
    }

    /// Waits for the store buffer, as a locked instruction does.
    static void drain() noexcept;

    void reset_counts(const memory& space) noexcept;

    /// Fills in the lines, the sites and the shared writes. `whole` is all the cores' time.
    void summarize(const memory& space, ticks whole, scaling::insight& into) noexcept;

private:
    /// A core may run a little ahead of the others for as long as it only hits in lines that have
    /// not moved lately. That saves most of the switches.
    static constexpr ticks slack = std::chrono::nanoseconds(100);
    static constexpr ticks settling_time = std::chrono::microseconds(1);

    using core_set = std::bitset<most_cores>;

    struct waits {
        model::place where;
        ticks total;
        std::uint32_t transfers;
        bool is_plain;
    };

    /// All zeros is a line that nobody has touched.
    struct line {
        core_set holders;
        core_set holders_to_be;  // once its queue has been served
        ticks busy_until;
        std::int16_t owner;   // 1 + the core that holds it alone, or 0
        std::int16_t writer;  // 1 + the only thread to have written an atomic here; -1 if several
        std::uint32_t updates;
        waits waited;
    };

    /// Null for memory that no other thread can reach, such as a thread_local.
    [[nodiscard]] line* find(const void* address) const noexcept {
        const auto at = reinterpret_cast<std::uintptr_t>(address);
        if (memory::contains(address))
            return &lines_[statics_ + ((at - memory::first) / line_size)];
        const std::uintptr_t index = (at / line_size) - first_static_;
        return index < statics_ ? &lines_[index] : nullptr;
    }

    [[nodiscard]] static bool is_hit(const line& state, use kind) noexcept {
        const int core = os->here().id;
        return state.owner == core + 1 ||
               (kind == use::load && state.holders[static_cast<std::size_t>(core)]);
    }

    static void note_write(line& state, use kind) noexcept {
        const auto self = static_cast<std::int16_t>(os->self().id + 1);
        if (state.writer != self) state.writer = state.writer == 0 ? self : std::int16_t{-1};
        if (kind == use::update) ++state.updates;
    }

    static void admit(core_set& holders, use kind) noexcept;
    [[nodiscard]] static ticks transfer_time(const core_set& holders, use kind) noexcept;
    void miss(line& state, use kind, bool is_atomic) noexcept;
    void note_wait(line& state, ticks length, bool is_atomic) noexcept;
    [[nodiscard]] std::span<line> lines_in(const memory& space) const noexcept;

    std::uintptr_t first_static_;
    std::size_t statics_;
    line* lines_;  // those of the program's statics, then those of `memory`
    std::array<waits, 4093> sites_{};
};

}  // namespace tollgate::simulator
