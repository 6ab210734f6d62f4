#pragma once

#include <cstdint>
#include <vector>

#include <tollgate/detail/function_ref.hpp>

#include "platform/atomic.hpp"
#include "pool/event_count.hpp"
#include "pool/parker.hpp"
#include "pool/thread_list.hpp"

namespace tollgate::detail {

/// What the idle protocol knows of one thread.
class member {
public:
    /// Whether it takes up one of the pool's seats, or an overdraft on them.
    [[nodiscard]] bool is_counted() const noexcept { return seat_.load(order::relaxed) != away; }

    /// Whether it has a seat to itself, as it needs to start a job.
    [[nodiscard]] bool is_seated() const noexcept { return seat_.load(order::relaxed) >= 0; }

    /// Whether it is a guest that has left, and has kept its seat for when it comes back.
    [[nodiscard]] bool keeps_seat() const noexcept { return seat_.load(order::relaxed) <= kept; }

    /// The seat that it has, or had last. For its own thread.
    [[nodiscard]] int seat() const noexcept { return last_seat_; }

    thread_list<member>::place listing;

private:
    friend class idle_state;

    static constexpr int standing = -1;
    static constexpr int away = -2;
    static constexpr int kept = -3;  // less the index

    static constexpr std::uint32_t awake = 0;
    static constexpr std::uint32_t asleep = 1;
    static constexpr std::uint32_t invited = 2;

    atomic<std::uint32_t> sleep_;  // its futex; a waker claims it by changing it from `asleep`
    atomic<int> seat_{away};       // an index, or one of those
    int last_seat_ = 0;
};

/// The idle protocol and the seats: who may run jobs, who sleeps, and when to wake whom.
///
/// The problem is to have as many threads running as there are seats, and no more, while threads
/// block, come back and run out of work. One word counts the vacant seats and the *searchers*, who
/// sit and look for a job. To wake a thread is to place a *call*: a vacant seat is reserved and
/// counted as searching, and any *free* thread (no seat, no task) may answer.
///
///            answers a call               finds a job             waits or blocks
///     free ----------------> searching -------------> working -------------------> away
///      ^                      |     ^                  |   ^                        |
///      +----------------------+     +------------------+   +------------------------+
///           finds none                   runs dry            comes back, perhaps *standing*
///
/// Every push reads the word, so each write to it costs every busy core a cache miss. Only two
/// threads are therefore counted as searchers. Any others that have run dry *linger*: they look for
/// jobs in the same way, but to the word they are still working, so nothing depends on them.
///
/// A thread that comes back from a wait never waits for a seat, since the holder might be waiting
/// for it. If none is vacant it stands, and the count goes below zero. The next seat to be given up
/// pays that *overdraft* and goes to no new work, so the pool finishes before it starts.
///
/// I1: if a job is queued and a seat is vacant, someone is searching, or some thread is between
///     changing one of those facts and announce() or recheck(). docs/waiting.md argues it.
/// I2: vacant = seats - counted threads - a call's reservation.
class idle_state {
public:
    static constexpr int most_seats = 4096;
    static constexpr int most_threads = 32767;
    static constexpr int large = 8;

    /// A decoded copy of the state word.
    class snapshot {
    public:
        explicit snapshot(std::uint64_t word) noexcept : word_(word) {}

        [[nodiscard]] int searching() const noexcept { return field(searcher, vacancy); }
        [[nodiscard]] int vacant() const noexcept { return field(vacancy, free_thread) - bias; }
        [[nodiscard]] int free() const noexcept { return field(free_thread, thread); }
        [[nodiscard]] int threads() const noexcept { return field(thread, calling); }
        [[nodiscard]] bool is_calling() const noexcept { return (word_ & calling) != 0; }
        [[nodiscard]] bool is_stopping() const noexcept { return (word_ & stopping) != 0; }

        [[nodiscard]] bool is_overdrawn() const noexcept { return vacant() < 0; }
        [[nodiscard]] bool wants_call() const noexcept { return searching() == 0 && vacant() > 0; }
        [[nodiscard]] bool is_listening() const noexcept { return (word_ & listening) != 0; }
        [[nodiscard]] bool lacks_thread() const noexcept { return is_calling() && free() == 0; }
        [[nodiscard]] bool is_idle() const noexcept { return free() == threads() && !is_calling(); }
        [[nodiscard]] bool has_ended() const noexcept { return is_stopping() && is_idle(); }

    private:
        [[nodiscard]] int field(std::uint64_t unit, std::uint64_t next_unit) const noexcept {
            return static_cast<int>((word_ % next_unit) / unit);
        }

        std::uint64_t word_;
    };

    /// `cpus` is 0 if the system does not say.
    idle_state(int seats, fence_pair fences, int cpus = 0);

    [[nodiscard]] snapshot now() const noexcept { return snapshot(word_.load(order::relaxed)); }
    [[nodiscard]] int seats() const noexcept { return static_cast<int>(seats_.size()); }
    [[nodiscard]] const thread_list<member>& members() const noexcept { return members_; }

    /// Whether so many threads could search at once that they would get in each other's way.
    [[nodiscard]] bool is_large() const noexcept { return seats() >= large; }

    /// How many of its threads can run at once, for spins that should grow with that.
    [[nodiscard]] int cores() const noexcept { return cores_; }

    /// For a fork that is inline, and does what announce() does.
    [[nodiscard]] const atomic<std::uint64_t>& word() const noexcept { return word_; }

    // For anyone.

    /// Follows every push. In a busy pool it is one load.
    void announce() noexcept {
        fences_.light();  // pairs with recheck()
        if (now().is_listening()) [[unlikely]] {
            call();
        }
    }

    /// Follows whatever ends a search or frees a seat, which may have made a call due.
    void recheck(function_ref<bool()> has_work) noexcept;

    /// Takes a thread's seat, or ends its overdraft. False if it had neither.
    bool vacate(member& holder) noexcept;

    /// The same, but only if it keeps its seat and has not come back for it.
    bool vacate_kept(member& holder) noexcept;

    /// Lets every thread leave, once all are free.
    void stop() noexcept;

    /// Ends one free thread's sleep, with no call.
    void wake_one() const noexcept { wake_one_with(member::awake); }

    /// Wakes a free thread to search in a vacant seat, if both are still there once it is up. Only
    /// one call can be out, so calls alone would wake a large pool one thread after another.
    void invite() const noexcept;

    // For a member's own thread.

    /// For a free thread: sleeps once, unless there is a call. True if it is now searching, in a
    /// seat unless a thread that stood has taken it first. `until` is asked once wake_one() can
    /// find the thread, so news of it is never missed.
    [[nodiscard]] bool await_call(member& self, function_ref<deadline()> until) noexcept;

    /// For a free thread: leaves the pool, unless there is a call.
    [[nodiscard]] bool retire() noexcept;

    /// False if enough are searching already, and the caller is to linger.
    [[nodiscard]] bool start_searching() noexcept;
    void stop_searching() noexcept;

    /// As stop_searching() if `searching`, and vacate(), and it is free.
    void become_free(member& self, bool searching) noexcept;

    /// For a thread that is away: counts it, and seats it if it can. Without `may_overdraw` it does
    /// nothing unless a seat is vacant. Says whether it is seated.
    bool enter(member& self, bool may_overdraw) noexcept;

    /// Who has the seat that `self` had last, if anyone.
    [[nodiscard]] member* successor_of(const member& self) const noexcept {
        // Acquire: pairs with sit_down().
        return seats_[static_cast<std::size_t>(self.last_seat_)].holder.load(order::acquire);
    }

    /// For a thread that stands: takes a seat that has been left empty, if there is one.
    [[nodiscard]] bool sit_down(member& self) noexcept;

    /// For a guest, as it leaves and comes back. The pool's word hears of neither. Each is false if
    /// it had no seat to keep, or has lost it.
    [[nodiscard]] static bool keep_seat(member& self) noexcept;
    [[nodiscard]] static bool reclaim_seat(member& self) noexcept;

    /// Stands up and places a call for its seat, on an overdraft. False if a call is out already.
    [[nodiscard]] bool call_stand_in(member& self) noexcept;

    /// Leaves its seat empty for a thread that stands, and stays counted.
    void stand_up(member& self) noexcept;

    /// Tells whoever has `seat` that `victim` has a job for it. It is only a hint: nobody may be
    /// there, and a later tip replaces it.
    void tip_off(int seat, member& victim) noexcept {
        // Release: pairs with take_tip(), for a thread that has never seen `victim`.
        seats_[static_cast<std::size_t>(seat)].tip.store(&victim, order::release);
    }
    [[nodiscard]] bool has_tip(const member& self) const noexcept {
        return seats_[static_cast<std::size_t>(self.seat())].tip.load(order::relaxed) != nullptr;
    }
    [[nodiscard]] member* take_tip(const member& self) noexcept {
        atomic<member*>& tip = seats_[static_cast<std::size_t>(self.seat())].tip;
        member* const victim = tip.load(order::acquire);  // pairs with tip_off()
        if (victim != nullptr) tip.store(nullptr, order::relaxed);
        return victim;
    }

    /// Notified whenever a seat is left empty.
    [[nodiscard]] event_count& seat_emptied() noexcept { return seat_emptied_; }

    // For the pool and its monitor.

    /// For one thread at a time. Throws std::bad_alloc.
    void add(member& added, int seat);

    /// Counts a free thread that is about to start, or takes that back.
    void count_thread(int delta) noexcept;

    /// Asks for the monitor to be unparked when the last seat is taken. False if it already is.
    [[nodiscard]] bool stop_watching() noexcept;

    /// Also unparked when a call finds no free thread, and when a thread retires.
    [[nodiscard]] parker& monitor_parker() noexcept { return monitor_parker_; }

private:
    // The units of the state word's fields, then its flags.
    static constexpr std::uint64_t searcher = 1;
    static constexpr std::uint64_t vacancy = searcher << 13;
    static constexpr std::uint64_t free_thread = vacancy << 16;
    static constexpr std::uint64_t thread = free_thread << 15;
    static constexpr std::uint64_t calling = thread << 15;
    static constexpr std::uint64_t unwatched = calling << 1;
    static constexpr std::uint64_t stopping = calling << 2;

    // Pushes look at nothing else. Whoever makes a call due and finds no job sets it, and then runs
    // a process fence. It is cleared in time by pushes that place no call. Every push in between
    // has written the word, so while it is set recheck() needs no other fence: a pool that gets a
    // task now and then interrupts no other core.
    static constexpr std::uint64_t listening = calling << 4;
    static_assert(listening == std::uint64_t{1} << 63, "fork() tests the sign");

    // Added to the vacant seats, so that an overdraft borrows nothing from the next field.
    static constexpr int bias = 65535 - most_seats;

    struct alignas(cache_line) seat_slot {
        atomic<member*> holder;
        atomic<member*> tip;
    };

    void call() noexcept;
    void summon(snapshot before) noexcept;
    void wake_one_with(std::uint32_t news) const noexcept;
    bool answer(member& self, bool is_invited) noexcept;
    void note_entry(std::uint64_t word) noexcept;
    void empty_seat(int seat) noexcept;
    void give_up(int seat) noexcept;

    alignas(cache_line) atomic<std::uint64_t> word_;
    const fence_pair fences_;

    alignas(cache_line) std::vector<seat_slot> seats_;
    const int cores_;
    thread_list<member> members_;
    event_count seat_emptied_;

    alignas(cache_line) parker monitor_parker_;
};

}  // namespace tollgate::detail
