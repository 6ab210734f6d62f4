#include "task/sequencer.hpp"

#include <mutex>
#include <tuple>
#include <utility>

#include "task/group.hpp"

namespace tollgate::detail {

std::optional<std::size_t> sequencer::append(outlet& added, std::size_t most) noexcept {
    const std::lock_guard guard(lock_);
    const std::size_t place = appended();
    if (place == most) return std::nullopt;
    appended_.store(place + 1, order::relaxed);
    *std::exchange(end_, &added.later) = &added;
    return place;
}

void sequencer::compute(outlet& mine, group& home, function_ref<void()> step) noexcept {
    try {
        step();
        mine.has_result = true;
    } catch (...) {
        frame::current()->discount();
        home.fail(std::current_exception());
    }
}

raw_permit sequencer::finish(outlet& mine, group& home,
                             function_ref<void(raw_permit)> release) noexcept {
    frame& running = *frame::current();
    loans& lending = home.gate_or_null()->lending();
    home.gate_or_null()->finish_work(running.request());
    mine.permit = running.exchange_permit({});
    const std::int64_t load = lending.load_of(mine.permit);  // now, since another may deliver it

    std::unique_lock guard(lock_);
    mine.is_ready = true;
    if (is_delivering_ || oldest_ != &mine) {
        guard.unlock();
        lending.park(load);
        return {};
    }
    is_delivering_ = true;
    raw_permit freed;
    for (bool is_mine = true; oldest_ != nullptr && oldest_->is_ready; is_mine = false) {
        outlet& next = *std::exchange(oldest_, oldest_->later);
        if (oldest_ == nullptr) end_ = &oldest_;
        guard.unlock();

        // The sink runs under its item's permit, so work nested in it can borrow that.
        if (!is_mine) {
            lending.park(-lending.load_of(next.permit));
            release(freed);
        }
        std::ignore = running.exchange_permit(next.permit);
        deliver(next, home);
        freed = running.exchange_permit({});
        guard.lock();
    }
    is_delivering_ = false;
    return freed;
}

void sequencer::deliver(outlet& next, group& home) noexcept {
    bool is_missing = !next.has_result;
    try {
        next.deliver(next, !is_cut_short_);
    } catch (...) {
        home.fail(std::current_exception());
        is_missing = true;
    }
    if (is_missing && home.check_cancelled()) is_cut_short_ = true;
}

}  // namespace tollgate::detail
