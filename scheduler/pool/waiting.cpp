// What a pool's thread does when its task has to wait: it runs what it waits for while it can find
// any, and then hands its seat over and sleeps. unrelieved.cpp has what it does instead when no
// thread can take that seat.

#include <algorithm>
#include <array>
#include <chrono>

#include "platform/spin.hpp"
#include "pool/pool.hpp"
#include "pool/worker.hpp"

namespace tollgate::detail {
namespace {

using namespace std::chrono_literals;

/// How long a waiter looks for descendants before it sleeps: several times what a hand-over costs.
constexpr auto help_patience = 100us;
constexpr auto help_slice = 2us;

/// A waiter puts this many unrelated jobs back after digging under them. More go to the shelf, or
/// digging again and again would be quadratic.
constexpr std::size_t most_put_back = 16;

/// A group that has fed its waiter this many more jobs than were queued may be feeding it for ever.
constexpr std::int64_t self_feeding_jobs = 4096;

}  // namespace

void worker::help(const interest& needs, function_ref<bool()> done) noexcept {
    const auto wanted = [&](const job& work) { return is_target(needs, work); };
    std::int64_t allowance = deque::distance(needs.floor, position()) + self_feeding_jobs;
    deadline give_up;
    bool shelf_searched = false;
    for (;;) {
        if (job* work = dig(needs)) {
            const bool is_last = work == needs.target;
            execute(*work);
            if (--allowance == 0) {
                allowance = self_feeding_jobs;
                make_way(needs);
                shelf_searched = false;
            }
            give_up = {};
            if (!is_last) continue;
        }
        settle();
        if (done()) return;

        job* found = shelf_searched ? nullptr : home_.set_aside().take(wanted);
        shelf_searched = found == nullptr;
        for (spin slice(help_slice); found == nullptr && slice.again();) {
            if (done()) return;
            found = leapfrog(needs);
        }
        if (found != nullptr) {
            execute_errand(*found);
            give_up = {};
        } else if (give_up.is_never()) {
            give_up = deadline::after(help_patience);
        } else if (has_passed(give_up)) {
            return;
        } else {
            platform::yield();
        }
    }
}

/// Older work would starve behind a wait that never ends, so we carry on without our seat. That
/// takes a spare, so only as many may do it as there are seats.
void worker::make_way(const interest& needs) noexcept {
    if (!home_.has_monitor()) {
        // Then at least the oldest of what we wait for gets a turn.
        shelve_what_would_unblock({.target = needs.target});
        job* oldest =
            home_.set_aside().take([&](const job& work) { return is_target(needs, work); });
        if (oldest != nullptr) execute_errand(*oldest);
        return;
    }
    const roster::census census = roster_.now();
    const int running = census.threads() - census.free() - home_.waiters();
    if (running >= 2 * roster_.seats()) return;
    if (census.vacant() > 0 || census.searching() > 0 || !home_.has_work()) return;
    roster_.vacate(*this);
    home_.recheck();
}

/// The newest of the target's jobs in our own deque.
job* worker::dig(const interest& needs) noexcept {
    job* found = nullptr;
    job* unrelated = nullptr;  // oldest first
    std::size_t unrelated_count = 0;
    while (deque::distance(needs.floor, position()) > 0) {
        found = deque_.pop();
        if (found == nullptr || is_target(needs, *found)) break;
        found->next = std::exchange(unrelated, found);
        found = nullptr;
        ++unrelated_count;
    }
    if (unrelated == nullptr) return found;
    while (unrelated != nullptr) {
        job& work = *std::exchange(unrelated, unrelated->next);
        if (unrelated_count > most_put_back || !deque_.push(work)) shelve(work);
    }
    roster_.announce();
    return found;
}

/// Steals from a thread that is running one of the target's jobs.
job* worker::leapfrog(const interest& needs) noexcept {
    for (member* each = roster_.first(); each != nullptr; each = each->next()) {
        auto& victim = static_cast<worker&>(*each);
        if (&victim == this || victim.deque_.looks_empty()) continue;
        const auto errand = victim.errands_.find(needs.target);
        if (!errand) continue;

        job* work = nullptr;
        const deque::loot loot = victim.deque_.steal({&work, 1});
        if (loot.count == 0) continue;
        bump(shown.steals);
        // Pushed during the errand, into a scope that was made during the errand.
        const bool descends = deque::distance(errand->floor, loot.position) >= 0 &&
                              work->owner->is_younger(victim, errand->serial) &&
                              victim.errands_.is_current(*errand);
        if (descends || is_target(needs, *work)) return work;
        shelve(*work);
        roster_.announce();
    }
    return nullptr;
}

/// A stand-in would steal our oldest jobs first, and each of those might block in turn.
void worker::shelve_what_would_unblock(const interest& needs) noexcept {
    job* work = deque_.pop();
    if (work == nullptr) return;
    job* wanted = nullptr;  // oldest first
    for (; work != nullptr && would_unblock(needs, *work); work = deque_.pop()) {
        work->next = std::exchange(wanted, work);
    }
    if (work != nullptr) deque_.unpop();
    while (wanted != nullptr) shelve(*std::exchange(wanted, wanted->next));
    roster_.announce();
}

bool worker::wait(latch& event, deadline until, const interest* needs) noexcept {
    if (needs != nullptr && home_.has_monitor()) shelve_what_would_unblock(*needs);
    step_away();
    home_.count_waiter(1);
    const auto* outer_wait = shown.dozing_on.exchange(event.word(), order::relaxed);

    while (!event.is_set() && !has_passed(until)) {
        if (works_while_waiting()) {
            wait_unrelieved(event, until, needs);
        } else {
            event.doze(until);
        }
    }

    shown.dozing_on.store(outer_wait, order::relaxed);
    home_.count_waiter(-1);
    come_back();
    return event.is_set();
}

bool worker::works_while_waiting() const noexcept {
    return suspended_ != nullptr || !home_.can_add_threads();
}

bool worker::arm(timer& added, deadline when) noexcept {
    try {
        home_.arm(added, when);
        return true;
    } catch (const std::bad_alloc&) {
        return false;
    }
}

void worker::disarm(timer& removed) noexcept {
    home_.alarms().disarm(removed);
}

void worker::step_away() noexcept {
    deque_.open_up();
    if (absences_++ == 0 && home_.has_monitor()) roster_.vacate(*this);
    home_.recheck();
}

void worker::come_back() noexcept {
    if (--absences_ == 0 && !roster_.is_seated(*this)) roster_.take_seat_back(*this);
}

}  // namespace tollgate::detail
