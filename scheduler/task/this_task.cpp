#include <tollgate/this_task.hpp>

#include "task/frame.hpp"
#include "task/group.hpp"

namespace tollgate {

using detail::frame;
using detail::worker;

int this_task::seat() noexcept {
    const worker* self = worker::current();
    return self != nullptr ? self->seat() : -1;
}

std::stop_token this_task::stop_token() {
    const frame* running = frame::current();
    return running != nullptr && running->owner() != nullptr ? detail::group_stop_token()
                                                             : std::stop_token();
}

bool this_task::stop_requested() noexcept {
    const frame* running = frame::current();
    if (running == nullptr || running->owner() == nullptr) return false;
    const detail::gate* const issuer = running->owner()->gate_or_null();
    return running->owner()->check_cancelled() ||
           (issuer != nullptr && issuer->is_revoked(running->request()));
}

void this_task::report(outcome result) noexcept {
    const frame* running = frame::current();
    if (running != nullptr) detail::report(running->reported_request(), result);
}

const std::stop_token& detail::group_stop_token() {
    const frame& running = *frame::current();
    const std::stop_token& cancelled = running.owner()->stop_token();
    gate* const issuer = running.owner()->gate_or_null();
    return issuer != nullptr ? issuer->stop_token(running.request(), cancelled) : cancelled;
}

detail::blocking_region::blocking_region() noexcept {
    if (worker* self = worker::current()) self->step_away();
}

detail::blocking_region::~blocking_region() {
    if (worker* self = worker::current()) self->come_back();
}

}  // namespace tollgate
