#include "pool/visit.hpp"

#include <algorithm>
#include <chrono>

#include "platform/spin.hpp"
#include "pool/producer_handle.hpp"

namespace tollgate::detail {
namespace {

/// A searcher that has a CPU leaves its seat within a few microseconds.
constexpr std::chrono::nanoseconds seat_wait{platform::sized(10'000, 1)};

/// In a small pool, someone is a searcher before anyone lingers.
bool has_lingerer(pool& host) noexcept {
    const auto lingers = [](const worker& each) {
        return each.is_seated() && !each.shown.is_in_task();
    };
    return host.idle().is_large() && host.idle().now().vacant() <= 0 &&
           std::ranges::any_of(host.threads(), lingers);
}

}  // namespace

visit::visit(pool& host, entry terms) noexcept : host_(host) {
    producer_handle* const handle = host.admits_callers() ? producer_handle::of(host) : nullptr;
    worker* const guest = handle != nullptr ? handle->guest() : nullptr;
    if (guest == nullptr) return;
    if (terms == entry::in_turn && !injector::looks_empty(handle->lane())) return;
    if (!idle_state::reclaim_seat(*guest) && !take_seat(*guest) && terms != entry::always) return;
    guest_ = guest;
    guest->begin_visit();
}

bool visit::take_seat(worker& guest) noexcept {
    idle_state& idle = host_.idle();
    if (idle.now().vacant() <= 0) host_.release_kept_seat();
    // A searcher that was called for a starving job keeps its seat, or callers could starve it.
    const bool may_displace =
        (idle.now().searching() > 0 || has_lingerer(host_)) && !host_.is_starving();
    if (idle.enter(guest, may_displace)) return true;
    if (!guest.is_counted()) return false;
    for (const deadline until = deadline::after(seat_wait); !has_passed(until);) {
        host_.yields().yield();
        if (idle.sit_down(guest)) return true;
    }
    idle.vacate(guest);
    host_.recheck();
    return false;
}

visit::~visit() {
    if (guest_ == nullptr) return;
    guest_->end_visit();
    if (!will_sleep_ && host_.keep_seat(*guest_)) return;
    host_.idle().vacate(*guest_);
    host_.recheck();
}

void visit::run(job& work) noexcept {
    guest_->execute_stolen(work);
}

void visit::help(const void* target, function_ref<bool()> done) noexcept {
    const platform::float_modes_guard guard(host_.own_float_modes());
    guest_->help({.target = target, .floor = guest_->oldest_position()}, done);
    will_sleep_ = !done();
}

}  // namespace tollgate::detail
