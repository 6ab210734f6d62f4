#include "sync/waiter.hpp"

#include "sync/admission_policy.hpp"
#include "sync/counter.hpp"

namespace tollgate::detail {

void waiter::join() noexcept {
    // Copies, since the waiter may be gone once it has arrived.
    semaphore_state& joined = queue;
    wait_list* const members = list;
    const std::int64_t asked = weight;
    const bool is_urgent = joined.policy != nullptr && joined.policy->is_urgent(*this);
    counter(joined).enqueue(*this);
    catch_up(joined, members, asked, is_urgent);
}

void waiter::catch_up(semaphore_state& queue, wait_list* list, std::int64_t weight,
                      bool must_link) noexcept {
    if (queue.policy != nullptr) queue.policy->after_arrival(weight);
    if ((list != nullptr && list->after_arrival()) || must_link) locked_queue{queue};
}

void waiter::leave(refusal reason) noexcept {
    locked_queue(queue).turn_away(*this, reason);
}

}  // namespace tollgate::detail
