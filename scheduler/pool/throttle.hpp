#pragma once

#include <array>
#include <cstdint>

#include "pool/overflow_list.hpp"
#include "pool/scope.hpp"

namespace tollgate::detail {

/// Keeps a queue of waiting threads from feeding on the pool's backlog.
///
/// Ten thousand sibling tasks each wait at one gate. Every waiter gives up its seat, its stand-in
/// starts the next sibling, and that one waits too. So once a *convoy* has formed, with a waiter
/// for each seat, jobs like those in it are held back: those of the same outermost group that are
/// nested no deeper. Everything else runs, and that includes the children that the convoy waits
/// for.
///
/// It is a guess, since a held job may be the very one that would end the waits. So nobody stays in
/// a convoy for ever: see worker::sleep_in_convoy(). A cap on threads was rejected, because it
/// cannot tell a convoy from a hundred unrelated waits that a limit of 100 has asked for.
class throttle {
public:
    class convoy {
    public:
        /// When a wait for its resource last ended. Long ago if none has since it formed.
        [[nodiscard]] deadline::clock::time_point last_move() const noexcept {
            return deadline::clock::time_point(
                deadline::clock::duration(last_move_.load(order::relaxed)));
        }

    private:
        friend class throttle;

        const void* resource_ = nullptr;
        const void* needed_ = nullptr;
        ancestry like_;
        int members_ = 0;
        atomic<deadline::clock::rep> last_move_;
    };

    explicit throttle(overflow_list& jobs) noexcept : jobs_(jobs) {}

    /// For a thread that waits for `resource` in a job from `origin`. Jobs that hold
    /// `needed` have what it waits for, and are never held back. Null if there are too many convoys
    /// to follow another.
    [[nodiscard]] convoy* join(const void* resource, const void* needed, ancestry origin) noexcept;

    /// True if that lets jobs go, and so they must be announced.
    [[nodiscard]] bool leave(convoy& joined) noexcept;

    /// For any thread whose wait for `resource` has ended.
    void note_move(const void* resource) noexcept;

    /// Takes the job if it is to be held back.
    [[nodiscard]] bool hold(job& work) noexcept;

    [[nodiscard]] bool is_active() const noexcept { return active_.load(order::relaxed) != 0; }

private:
    [[nodiscard]] std::size_t list_of(const convoy& one) const noexcept {
        return static_cast<std::size_t>(&one - convoys_.data());
    }

    atomic<int> active_;
    overflow_list& jobs_;
    [[maybe_unused]] line_gap gap_;
    spin_lock lock_;  // before the overflow list's
    std::array<convoy, overflow_list::held_lists> convoys_;
};

}  // namespace tollgate::detail
