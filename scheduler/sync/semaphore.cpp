#include <tollgate/semaphore.hpp>

#include "platform/spin.hpp"

#include "sync/counter.hpp"
#include "sync/errors.hpp"
#include "sync/sleeper.hpp"

namespace tollgate {

using detail::counter;

void semaphore::acquire(std::int64_t count) {
    if (!counter(state_).try_take(checked(count))) acquire_until(count, {}, {});
}

bool semaphore::try_acquire(std::int64_t count) {
    return counter(state_).try_take(checked(count));
}

bool semaphore::acquire_until(std::int64_t count, deadline until, detail::stop_view stop) {
    checked(count);
    if (stop.stop_requested()) return false;
    // Each poll steals the line from the holder, so polls thin out quickly and end early.
    constexpr int most_pauses = platform::sized(64, 1);
    detail::spin polling(detail::spin_before_sleep / 2, most_pauses);
    do {
        if (counter(state_).poll(count)) return true;
    } while (until != deadline::immediately() && polling.again());

    const detail::wait_terms terms{.queue = &state_, .weight = count, .until = until, .stop = stop};
    return detail::sleep_in_queue(terms) == refusal::none;
}

void semaphore::release(std::int64_t count) {
    if (!counter(state_).add(checked(count))) [[unlikely]] {
        detail::reject_argument("a release", count, 0, max() - available());
    }
}

std::int64_t semaphore::available() const noexcept {
    return state_.word.load(platform::order::relaxed) >> detail::semaphore_state::flag_bits;
}

void semaphore::reject(std::int64_t count) {
    detail::reject_argument("a semaphore count", count, 0, max());
}

}  // namespace tollgate
