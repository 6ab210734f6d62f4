#include "pool/timers.hpp"

#include <mutex>
#include <optional>

namespace tollgate::detail {
namespace {

/// A heap that has emptied keeps room for this many.
constexpr std::size_t most_spare_entries = 4096;

}  // namespace

bool timer_heap::arm(timer& added, deadline when) {
    const std::lock_guard guard(lock_);
    if (added.place_ != timer::unarmed) remove(added.place_);
    if (when.is_never()) return false;
    heap_.push_back({});
    sift(heap_.size() - 1, {when, &added});
    if (added.place_ != 0) return false;
    earliest_.store(when.when().time_since_epoch().count(), order::seq_cst);  // see fire_due()
    return true;
}

void timer_heap::disarm(timer& removed) noexcept {
    std::unique_lock guard(lock_);
    for (backoff spinning; removed.expiring_ > 0; guard.lock()) {
        guard.unlock();
        spinning.wait();
    }
    if (removed.place_ != timer::unarmed) remove(removed.place_);
}

deadline timer_heap::next_due() const noexcept {
    // Seq_cst: pairs with arm(), for a sleeper that has just said it is asleep.
    return deadline::clock::time_point(deadline::clock::duration(earliest_.load(order::seq_cst)));
}

deadline timer_heap::fire_due() noexcept {
    // Only what was due on entry, or busy timers would keep the caller from its other duties.
    for (std::optional<deadline> entered;;) {
        const deadline next = next_due();
        if (next.is_never()) return next;
        if (!entered) entered = platform::now();
        if (next > *entered) return next;

        std::unique_lock guard(lock_);
        if (heap_.empty() || heap_.front().when > next) continue;
        timer& due = *heap_.front().target;
        remove(0);
        ++due.expiring_;
        guard.unlock();
        due.expire();
        guard.lock();
        --due.expiring_;
    }
}

void timer_heap::remove(std::size_t place) noexcept {
    heap_[place].target->place_ = timer::unarmed;
    const entry last = heap_.back();
    heap_.pop_back();
    if (place < heap_.size()) sift(place, last);
    if (heap_.empty() && heap_.capacity() > most_spare_entries) heap_ = std::vector<entry>();
    const deadline next = heap_.empty() ? deadline() : heap_.front().when;
    earliest_.store(next.when().time_since_epoch().count(), order::relaxed);
}

/// Puts `moving` where it belongs, starting from the hole at `place`.
void timer_heap::sift(std::size_t place, entry moving) noexcept {
    const auto fill_from = [&](std::size_t source) {
        heap_[place] = heap_[source];
        heap_[place].target->place_ = static_cast<std::uint32_t>(place);
        place = source;
    };
    while (place > 0 && moving.when < heap_[(place - 1) / 2].when) fill_from((place - 1) / 2);
    for (std::size_t child = (2 * place) + 1; child < heap_.size(); child = (2 * place) + 1) {
        if (child + 1 < heap_.size() && heap_[child + 1].when < heap_[child].when) ++child;
        if (moving.when <= heap_[child].when) break;
        fill_from(child);
    }
    heap_[place] = moving;
    moving.target->place_ = static_cast<std::uint32_t>(place);
}

}  // namespace tollgate::detail
