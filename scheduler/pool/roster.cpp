#include "pool/roster.hpp"

#include <utility>

namespace tollgate::detail {
namespace {

/// This many compare-exchanges cost about as much as the process fence that follows once the pool
/// has stopped listening. A producer that waits for each task would otherwise pay one every time.
constexpr std::uint32_t pushes_per_fence = platform::sized(64, 2);

constinit thread_local std::uint32_t pushes_heard = 0;

}  // namespace

roster::roster(int seats, fence_pair fences)
    : word_(static_cast<std::uint64_t>(seats) * vacancy),
      fences_(fences),
      seats_(static_cast<std::size_t>(seats)) {}

void roster::call() noexcept {
    const std::uint64_t cleared = ++pushes_heard % pushes_per_fence == 0 ? listening : 0;
    std::uint64_t word = word_.load(order::relaxed);
    std::uint64_t next = 0;
    do {
        if (!census(word).needs_telling()) return;
        next = census(word).wants_call() ? word + searcher - vacancy + calling : word & ~cleared;
        // Releases our push to recheck(). Seq_cst: with await_call(), either we see a thread asleep
        // or it sees the call.
    } while (!word_.compare_exchange(word, next, order::seq_cst));
    if (!census(word).wants_call()) return;
    if (census(word).free() > 0) {
        rouse_one();
    } else {
        monitor_bell_.ring();
    }
}

void roster::rouse_one() const noexcept {
    // Oldest first, so the workers stay warm and the spares grow old and retire.
    for (member* each = first(); each != nullptr; each = each->next()) {
        // Seq_cst: pairs with await_call().
        if (each->asleep_.load(order::seq_cst) != 0 &&
            each->asleep_.exchange(0, order::seq_cst) != 0) {
            return platform::futex_wake(&each->asleep_);
        }
    }
}

void roster::recheck(function_ref<bool()> has_work) noexcept {
    const std::uint64_t word = word_.load(order::acquire);  // pairs with call()
    if (!census(word).wants_call()) return;
    if (!has_work()) {
        if ((word & listening) != 0) return;
        word_.fetch_or(listening, order::acquire);  // pairs with call()
        fences_.heavy();                            // pairs with announce()
        if (!has_work()) return;
    }
    call();
}

bool roster::await_call(member& self, function_ref<deadline()> until) noexcept {
    // Seq_cst, both: pairs with call() and stop().
    self.asleep_.store(1, order::seq_cst);
    const census seen(word_.load(order::seq_cst));
    if (!seen.is_calling() && !seen.has_ended()) platform::futex_wait(self.asleep_, 1, until());
    // Before we answer, so that no later call spends its wake on us. Seq_cst: pairs with
    // rouse_one(), so if one has, we see that call.
    self.asleep_.exchange(0, order::seq_cst);
    return answer(self);
}

bool roster::answer(member& self) noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (!census(word).is_calling()) return false;
        // Acquire: pairs with evict(), so the reserved seat shows as empty.
    } while (!word_.compare_exchange(word, word - calling - free_thread, order::acquire));
    sit_down(self, word);
    return true;
}

bool roster::take_vacant_seat(member& self) noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (census(word).vacant() == 0) return false;
        // Acquire: as in answer().
    } while (!word_.compare_exchange(word, word - vacancy, order::acquire));
    sit_down(self, word - vacancy);
    return true;
}

void roster::sit_down(member& self, std::uint64_t word) noexcept {
    // A seat is emptied before it is counted vacant, so one is there for us.
    for (;; self.seat_ = (self.seat_ + 1) % seats()) {
        member* nobody = nullptr;
        // Release: pairs with holder_of().
        if (seats_[static_cast<std::size_t>(self.seat_)].holder.compare_exchange(nobody, &self,
                                                                                 order::release)) {
            break;
        }
    }
    if ((word & unwatched) != 0 && census(word).vacant() == 0) {
        word_.fetch_and(~unwatched, order::relaxed);
        monitor_bell_.ring();
    }
}

void roster::take_seat_back(member& self) noexcept {
    if (take_vacant_seat(self)) return;
    atomic<member*>& holder = seats_[static_cast<std::size_t>(self.seat_)].holder;
    member* stand_in = holder.load(order::relaxed);
    // An empty seat is reserved for a call, and then we carry on without one. Release: as in
    // sit_down().
    if (stand_in != nullptr) holder.compare_exchange(stand_in, &self, order::release);
}

bool roster::evict(int seat, member& holder) noexcept {
    member* expected = &holder;
    if (!seats_[static_cast<std::size_t>(seat)].holder.compare_exchange(expected, nullptr,
                                                                        order::relaxed)) {
        return false;
    }
    word_.fetch_add(vacancy, order::release);  // pairs with answer() and take_vacant_seat()
    return true;
}

bool roster::start_searching() noexcept {
    if (now().searching() > seats() / 2) return false;
    word_.fetch_add(searcher, order::relaxed);
    return true;
}

void roster::stop_searching() noexcept {
    word_.fetch_sub(searcher, order::relaxed);
}

void roster::become_free(member& self, bool searching) noexcept {
    // Free first: a call for our seat must not find that the pool lacks a thread.
    word_.fetch_add(free_thread - (searching ? searcher : 0), order::relaxed);
    vacate(self);
}

bool roster::retire() noexcept {
    std::uint64_t word = word_.load(order::relaxed);
    do {
        if (census(word).is_calling()) return false;
        // Seq_cst: as in stop(), which each leaver passes on.
    } while (!word_.compare_exchange(word, word - free_thread - thread, order::seq_cst));
    if (census(word).is_stopping()) rouse_one();
    monitor_bell_.ring();
    return true;
}

void roster::stop() noexcept {
    word_.fetch_or(stopping, order::seq_cst);  // pairs with await_call()
    rouse_one();
    monitor_bell_.ring();
}

void roster::link(member& added, int seat) noexcept {
    added.seat_ = seat;
    std::exchange(last_, &added)->next_.store(&added, order::release);  // pairs with next()
}

void roster::count_thread(int delta) noexcept {
    word_.fetch_add(static_cast<std::uint64_t>(delta) * (thread + free_thread), order::relaxed);
}

bool roster::stop_watching() noexcept {
    return census(word_.fetch_or(unwatched, order::relaxed)).vacant() > 0;
}

}  // namespace tollgate::detail
