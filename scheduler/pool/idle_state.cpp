#include "pool/idle_state.hpp"

#include <algorithm>

namespace tollgate::detail {
namespace {

/// This many compare-exchanges cost about as much as the process fence that follows once the pool
/// has stopped listening. A producer that waits for each task would otherwise pay one every time.
constexpr std::uint32_t pushes_per_fence = platform::sized(64, 2);

/// One searcher keeps pushes from placing calls, and a second covers for it when it finds a job.
/// More would only write the word, which every push reads.
constexpr int most_searchers = 2;

/// Keeps every spin that grows with the cores within some tens of microseconds.
constexpr int most_cores = 128;

constinit thread_local std::uint32_t pushes_heard = 0;

}  // namespace

idle_state::idle_state(int seats, fence_pair fences, int cpus)
    : word_((static_cast<std::uint64_t>(bias + seats) * vacancy) | listening),
      fences_(fences),
      seats_(static_cast<std::size_t>(seats)),
      cores_(std::min({seats, cpus > 0 ? cpus : seats, most_cores})) {}

void idle_state::call() noexcept {
    std::uint64_t cleared = ++pushes_heard % pushes_per_fence == 0 ? listening : 0;
    std::uint64_t word = word_.load(order::relaxed);
    // A lost race means that others are pushing too. They would all queue for the word at every
    // push until one of them had counted far enough, so it clears the bit at once.
    for (;; cleared = listening) {
        if (!snapshot(word).is_listening() && !snapshot(word).wants_call()) return;
        const std::uint64_t next =
            snapshot(word).wants_call() ? word + searcher - vacancy + calling : word & ~cleared;
        // Releases our push to recheck(). Seq_cst: with await_call(), either we see a thread asleep
        // or it sees the call.
        if (word_.compare_exchange(word, next, order::seq_cst)) break;
    }
    if (snapshot(word).wants_call()) summon(snapshot(word));
}

bool idle_state::call_stand_in(member& self) noexcept {
    stand_up(self);
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (snapshot(word).is_calling()) return false;
        // Seq_cst: as in call().
    } while (!word_.compare_exchange(word, word + searcher - vacancy + calling, order::seq_cst));
    summon(snapshot(word));
    return true;
}

void idle_state::summon(snapshot before) noexcept {
    if (before.free() > 0) {
        wake_one();
    } else {
        monitor_parker_.unpark();
    }
}

void idle_state::invite() const noexcept {
    if (const snapshot seen = now(); seen.vacant() > 0 && seen.free() > 0)
        wake_one_with(member::invited);
}

void idle_state::wake_one_with(std::uint32_t news) const noexcept {
    // Oldest first, so the workers stay warm and the spares grow old and retire.
    for (member& each : members_.live()) {
        // Seq_cst: pairs with await_call().
        std::uint32_t seen = each.sleep_.load(order::seq_cst);
        if (seen == member::asleep && each.sleep_.compare_exchange(seen, news, order::seq_cst)) {
            return platform::futex_wake(&each.sleep_);
        }
    }
}

void idle_state::recheck(function_ref<bool()> has_work) noexcept {
    const std::uint64_t word = word_.load(order::acquire);  // pairs with call()
    if (!snapshot(word).wants_call()) return;
    if (!has_work()) {
        if ((word & listening) != 0) return;
        word_.fetch_or(listening, order::acquire);  // pairs with call()
        fences_.heavy();                            // pairs with announce()
        if (!has_work()) return;
    }
    call();
}

bool idle_state::await_call(member& self, function_ref<deadline()> until) noexcept {
    // Seq_cst, both: pairs with call() and stop().
    self.sleep_.store(member::asleep, order::seq_cst);
    const snapshot seen(word_.load(order::seq_cst));
    if (!seen.is_calling() && !seen.has_ended())
        platform::futex_wait(self.sleep_, member::asleep, until());
    // Before we answer, so that no later call spends its wake on us. Seq_cst: pairs with
    // wake_one(), so if one has, we see that call.
    return answer(self, self.sleep_.exchange(member::awake, order::seq_cst) == member::invited);
}

bool idle_state::answer(member& self, bool is_invited) noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    std::uint64_t next = 0;
    do {
        const snapshot seen(word);
        if (!seen.is_calling() && (!is_invited || seen.vacant() <= 0)) return false;
        // To accept an invitation is to place a call and answer it in one step.
        next = (seen.is_calling() ? word - calling : word + searcher - vacancy) - free_thread;
        // Acquire: pairs with vacate(), so the reserved seat shows as empty.
    } while (!word_.compare_exchange(word, next, order::acquire));
    self.seat_.store(member::standing, order::relaxed);
    note_entry(next);
    static_cast<void>(sit_down(self));
    return true;
}

bool idle_state::enter(member& self, bool may_overdraw) noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (snapshot(word).vacant() <= 0 && !may_overdraw) return false;
        // Acquire: as in answer().
    } while (!word_.compare_exchange(word, word - vacancy, order::acquire));
    self.seat_.store(member::standing, order::relaxed);
    note_entry(word - vacancy);
    return sit_down(self);
}

/// The monitor sleeps while a seat is vacant, so whoever takes the last one wakes it.
void idle_state::note_entry(std::uint64_t word) noexcept {
    if ((word & unwatched) == 0 || snapshot(word).vacant() > 0) return;
    word_.fetch_and(~unwatched, order::relaxed);
    monitor_parker_.unpark();
}

bool idle_state::sit_down(member& self) noexcept {
    for (int tried = 0; tried < seats(); ++tried) {
        const int seat = (self.last_seat_ + tried) % seats();
        atomic<member*>& holder = seats_[static_cast<std::size_t>(seat)].holder;
        member* nobody = holder.load(order::relaxed);
        // Acquires from empty_seat(), so a seat's tasks see what its earlier tasks did, and
        // releases to successor_of().
        if (nobody != nullptr || !holder.compare_exchange(nobody, &self, order::acq_rel)) continue;
        int expected = member::standing;
        if (self.seat_.compare_exchange(expected, seat, order::relaxed)) {
            self.last_seat_ = seat;
            return true;
        }
        empty_seat(seat);  // the monitor has just taken it for blocked
        break;
    }
    return false;
}

void idle_state::empty_seat(int seat) noexcept {
    if (seat < 0) return;
    // Release: pairs with sit_down().
    seats_[static_cast<std::size_t>(seat)].holder.store(nullptr, order::release);
    seat_emptied_.notify_all();
}

void idle_state::stand_up(member& self) noexcept {
    int seat = self.seat_.load(order::relaxed);
    if (seat >= 0 && self.seat_.compare_exchange(seat, member::standing, order::relaxed)) {
        empty_seat(seat);
    }
}

bool idle_state::vacate(member& holder) noexcept {
    // The thread and the monitor may both try, and the exchange picks one.
    const int seat = holder.seat_.exchange(member::away, order::relaxed);
    if (seat == member::away) return false;
    give_up(seat <= member::kept ? member::kept - seat : seat);
    return true;
}

bool idle_state::vacate_kept(member& holder) noexcept {
    int seat = holder.seat_.load(order::relaxed);
    // Acquire: pairs with keep_seat(), and passes the guest's effects on to the seat's next holder.
    if (seat > member::kept || !holder.seat_.compare_exchange(seat, member::away, order::acquire)) {
        return false;
    }
    give_up(member::kept - seat);
    return true;
}

/// The seat is emptied before it is counted vacant, so whoever reserves one finds one.
void idle_state::give_up(int seat) noexcept {
    empty_seat(seat);
    word_.fetch_add(vacancy, order::release);  // pairs with answer() and enter()
}

bool idle_state::keep_seat(member& self) noexcept {
    int seat = self.last_seat_;
    // Release: pairs with vacate_kept().
    return self.seat_.compare_exchange(seat, member::kept - seat, order::release);
}

bool idle_state::reclaim_seat(member& self) noexcept {
    int seat = member::kept - self.last_seat_;
    return self.seat_.compare_exchange(seat, self.last_seat_, order::relaxed);
}

bool idle_state::start_searching() noexcept {
    if (now().searching() >= most_searchers) return false;
    word_.fetch_add(searcher, order::relaxed);
    return true;
}

void idle_state::stop_searching() noexcept {
    word_.fetch_sub(searcher, order::relaxed);
}

void idle_state::become_free(member& self, bool searching) noexcept {
    // Free first: a call for our seat must not find that the pool lacks a thread.
    word_.fetch_add(free_thread - (searching ? searcher : 0), order::relaxed);
    vacate(self);
}

bool idle_state::retire() noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (snapshot(word).is_calling()) return false;
        // Seq_cst: as in stop(), which each leaver passes on.
    } while (!word_.compare_exchange(word, word - free_thread - thread, order::seq_cst));
    if (snapshot(word).is_stopping()) wake_one();
    monitor_parker_.unpark();
    return true;
}

void idle_state::stop() noexcept {
    word_.fetch_or(stopping, order::seq_cst);  // pairs with await_call()
    wake_one();
    monitor_parker_.unpark();
}

void idle_state::add(member& added, int seat) {
    added.last_seat_ = seat;
    added.listing = members_.add(added);
}

void idle_state::count_thread(int delta) noexcept {
    word_.fetch_add(static_cast<std::uint64_t>(delta) * (thread + free_thread), order::relaxed);
}

bool idle_state::stop_watching() noexcept {
    return snapshot(word_.fetch_or(unwatched, order::relaxed)).vacant() > 0;
}

}  // namespace tollgate::detail
