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
    detail::live_request* record = running->record();
    return running->owner()->check_cancelled() ||
           (record != nullptr && running->owner()->gate_or_null()->rules().is_revoked(*record));
}

void this_task::report(outcome result) noexcept {
    const frame* running = frame::current();
    if (running != nullptr && running->record() != nullptr) running->record()->report(result);
}

const std::stop_token& detail::group_stop_token() {
    const frame& running = *frame::current();
    const std::stop_token& cancelled = running.owner()->stop_token();
    if (running.record() == nullptr) return cancelled;
    return running.owner()->gate_or_null()->rules().stop_token(*running.record(), cancelled);
}

detail::blocking_region::blocking_region() noexcept {
    if (worker* self = worker::current()) self->step_away();
}

detail::blocking_region::~blocking_region() {
    if (worker* self = worker::current()) self->come_back();
}

}  // namespace tollgate
