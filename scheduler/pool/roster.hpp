#pragma once

#include <cstdint>
#include <vector>

#include <tollgate/detail/function_ref.hpp>

#include "platform/atomic.hpp"
#include "pool/doorbell.hpp"

namespace tollgate::detail {

/// A thread's entry in the roster. Entries are reused and never unlinked.
class member {
public:
    /// The next entry, or null.
    [[nodiscard]] member* next() const noexcept {
        return next_.load(order::acquire);  // pairs with roster::link()
    }

    /// The seat that it has, or had last. For its own thread.
    [[nodiscard]] int seat() const noexcept { return seat_; }

private:
    friend class roster;

    atomic<member*> next_;
    atomic<std::uint32_t> asleep_;  // its futex; a waker claims it by clearing this
    int seat_ = 0;
};

/// The idle protocol and the seats: who may run tasks, who sleeps, and when to wake whom.
///
/// A thread needs a seat to start a task. It is *free* (no seat, no task), *searching* or *working*
/// (in a seat), or *away* (inside a task, with no seat). To wake a thread is to place a *call*: a
/// vacant seat is reserved and counted as searching, and any free thread may answer.
///
/// The invariant: if a job is queued and a seat is vacant, someone is searching, or some thread is
/// between changing one of those facts and announce() or recheck(). docs/internals.md argues it.
class roster {
public:
    static constexpr int most_seats = 4096;
    static constexpr int most_threads = 65535;

    /// A decoded copy of the state word.
    class census {
    public:
        explicit census(std::uint64_t word) noexcept : word_(word) {}

        [[nodiscard]] int searching() const noexcept { return field(searcher, vacancy); }
        [[nodiscard]] int vacant() const noexcept { return field(vacancy, free_thread); }
        [[nodiscard]] int free() const noexcept { return field(free_thread, thread); }
        [[nodiscard]] int threads() const noexcept { return field(thread, calling); }
        [[nodiscard]] bool is_calling() const noexcept { return (word_ & calling) != 0; }
        [[nodiscard]] bool is_stopping() const noexcept { return (word_ & stopping) != 0; }

        [[nodiscard]] bool wants_call() const noexcept { return searching() == 0 && vacant() > 0; }
        [[nodiscard]] bool needs_telling() const noexcept {
            return (word_ & listening) != 0 || wants_call();
        }
        [[nodiscard]] bool lacks_thread() const noexcept { return is_calling() && free() == 0; }
        [[nodiscard]] bool is_idle() const noexcept { return free() == threads() && !is_calling(); }
        [[nodiscard]] bool has_ended() const noexcept { return is_stopping() && is_idle(); }

    private:
        [[nodiscard]] int field(std::uint64_t unit, std::uint64_t next_unit) const noexcept {
            return static_cast<int>((word_ % next_unit) / unit);
        }

        std::uint64_t word_;
    };

    roster(int seats, fence_pair fences);

    [[nodiscard]] census now() const noexcept { return census(word_.load(order::relaxed)); }
    [[nodiscard]] int seats() const noexcept { return static_cast<int>(seats_.size()); }
    [[nodiscard]] member* first() const noexcept { return head_.next(); }

    // For anyone.

    /// Follows every push. With no seat vacant, or a searcher about, it is nearly always one load.
    void announce() noexcept {
        fences_.light();  // pairs with recheck()
        if (now().needs_telling()) [[unlikely]] {
            call();
        }
    }

    /// Follows stop_searching() and vacate(), which may have made a call due.
    void recheck(function_ref<bool()> has_work) noexcept;

    /// Lets every thread leave, once all are free.
    void stop() noexcept;

    /// Ends one free thread's sleep, with no call.
    void rouse_one() const noexcept;

    // For a member's own thread.

    /// For a free thread: sleeps once, unless there is a call. True if it is now searching.
    /// `until` is asked once rouse_one() can find the thread, so news of it is never missed.
    [[nodiscard]] bool await_call(member& self, function_ref<deadline()> until) noexcept;

    /// For a free thread: leaves the roster, unless there is a call.
    [[nodiscard]] bool retire() noexcept;

    /// False if more than half of the seats are searching already.
    [[nodiscard]] bool start_searching() noexcept;
    void stop_searching() noexcept;

    [[nodiscard]] bool is_seated(const member& self) const noexcept {
        return seats_[static_cast<std::size_t>(self.seat_)].holder.load(order::relaxed) == &self;
    }

    /// Gives up its seat, if it still has it.
    void vacate(member& self) noexcept { evict(self.seat_, self); }

    /// As stop_searching() if `searching`, and vacate(), and it is free.
    void become_free(member& self, bool searching) noexcept;

    [[nodiscard]] bool take_vacant_seat(member& self) noexcept;

    /// For a thread back from a wait. It cannot wait for a seat, since the holder may be waiting
    /// for it, so it takes its old one; whoever has that parks when its present task ends.
    void take_seat_back(member& self) noexcept;

    // For the monitor, and for the pool before it has one.

    void link(member& added, int seat) noexcept;

    /// Counts a free thread that is about to start, or takes that back.
    void count_thread(int delta) noexcept;

    [[nodiscard]] member* holder_of(int seat) const noexcept {
        // Acquire: pairs with sit_down().
        return seats_[static_cast<std::size_t>(seat)].holder.load(order::acquire);
    }
    bool evict(int seat, member& holder) noexcept;

    /// Asks for the bell to be rung when the last seat is taken. False if it already is.
    [[nodiscard]] bool stop_watching() noexcept;

    /// Also rung when a call finds no free thread, and when a thread retires.
    [[nodiscard]] doorbell& monitor_bell() noexcept { return monitor_bell_; }

private:
    // The units of the state word's fields, then its flags.
    static constexpr std::uint64_t searcher = 1;
    static constexpr std::uint64_t vacancy = searcher << 15;
    static constexpr std::uint64_t free_thread = vacancy << 13;
    static constexpr std::uint64_t thread = free_thread << 16;
    static constexpr std::uint64_t calling = thread << 16;
    static constexpr std::uint64_t unwatched = calling << 1;
    static constexpr std::uint64_t stopping = calling << 2;

    // Set before a process fence, and cleared in time by pushes that place no call. Every push in
    // between has written the word, so while it is set recheck() needs no other fence: a pool that
    // gets a task now and then interrupts no other core.
    static constexpr std::uint64_t listening = calling << 3;

    struct alignas(cache_line) seat_slot {
        atomic<member*> holder;
    };

    void call() noexcept;
    bool answer(member& self) noexcept;
    void sit_down(member& self, std::uint64_t word) noexcept;

    alignas(cache_line) atomic<std::uint64_t> word_;
    const fence_pair fences_;

    alignas(cache_line) std::vector<seat_slot> seats_;
    member head_;
    member* last_ = &head_;

    alignas(cache_line) doorbell monitor_bell_;
};

}  // namespace tollgate::detail
