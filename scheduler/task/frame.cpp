#include "task/frame.hpp"

#include <tuple>
#include <utility>

#include "limit/redemption.hpp"
#include "sync/sleeper.hpp"
#include "task/future_core.hpp"
#include "task/group.hpp"

namespace tollgate::detail {

void redeem(shared_permit& lent) noexcept {
    redemption steps(lent);
    const interest needs{.needed = &steps.issuer()};
    if (const auto terms = steps.terms()) steps.conclude(sleep_in_queue(*terms, &needs));
    steps.loan_out().wait({}, &needs);
}

frame::frame(frame& starter, taking_over /*tag*/) noexcept
    : group_(std::exchange(starter.group_, nullptr)),
      future_(starter.future_),
      permit_(std::exchange(starter.permit_, {})),
      sharers_(starter.sharers_.exchange(counting + one_thread, order::relaxed)) {}

frame& frame::of_no_task() noexcept {
    static constinit frame shared;
    return shared;
}

void frame::execute(job& work, worker& self) noexcept {
    auto& branch = static_cast<fork_record&>(work);
    {
        const running_as guard(self, *this, is_limited());
        const stretch shown(*this, nullptr, false);
        const bool follows_parent = self.home().own_float_modes() != nullptr;
        const platform::float_modes_guard modes(follows_parent ? &branch.modes : nullptr);
        std::exception_ptr& error = *new (branch.error.room()) std::exception_ptr;
        enter();
        try {
            branch.call(branch);
        } catch (...) {
            error = std::current_exception();
        }
        leave();
    }
    branch.finished.set();  // the branch and this frame may now be gone
}

void frame::collect(fork_record& branch) {
    // That leaves it holding nothing, so it is never destroyed.
    if (*branch.error) std::rethrow_exception(std::exchange(*branch.error, nullptr));
}

ancestry frame::origin() const noexcept {
    const ancestry task = group_ != nullptr ? group_->origin() : ancestry();
    return {task.root, task.depth + 1};
}

bool frame::is_limited() const noexcept {
    return group_ != nullptr && group_->is_limited();
}

request_handle frame::reported_request() const noexcept {
    if (group_ == nullptr || group_->gate_or_null() != nullptr) return request();
    const tracked_request* const entry = tracked();
    return entry != nullptr ? entry->stands_in_for : permit_.request;
}

void frame::report_for(const frame& parent) noexcept {
    const request_handle theirs = parent.reported_request();
    if (theirs.is_plain()) return;  // it takes no reports
    tracked_request* const entry = tracked();
    (entry != nullptr ? entry->stands_in_for : permit_.request) = theirs;
}

tracked_request* frame::tracked() const noexcept {
    // With no gate, a record is the parent's.
    const bool is_own = permit_.request.is_plain() || group_->gate_or_null() != nullptr;
    return is_own ? tracked_of(permit_.request) : nullptr;
}

std::shared_ptr<shared_permit> frame::share_permit() {
    if (!permit_.held) return nullptr;
    if (shared_permit* shared = own_permit()) return shared->shared_from_this();

    wait_target* const target = future_ != nullptr ? future_core::target_of(*future_) : nullptr;
    auto shared = std::make_shared<shared_permit>(group_->origin_of(permit_, target));
    std::uintptr_t word = sharers_.load(order::acquire);  // pairs with the exchange below
    while (shared_in(word) == nullptr) {
        shared->begin(word / one_thread);
        // Acq_rel: pairs with own_permit() and adjust_sharers().
        if (sharers_.compare_exchange(word, reinterpret_cast<std::uintptr_t>(shared.get()),
                                      order::acq_rel)) {
            return shared;
        }
    }
    shared->end();
    return shared_in(word)->shared_from_this();
}

void frame::unshare(shared_permit& shared) noexcept {
    sharers_.store(counting + one_thread, order::relaxed);
    shared.end();
}

bool frame::holds_permit_of(const gate& issuer) const noexcept {
    return (permit_.held && group_->held_resource() == &issuer) || permit_of(issuer) != nullptr;
}

shared_permit* frame::permit_of(const gate& issuer) const noexcept {
    if (group_ == nullptr) return nullptr;
    if (group_->held_resource() == &issuer) return own_permit();
    return group_->inherited_permit(issuer);
}

shared_permit* frame::nearest_permit() const noexcept {
    if (group_ == nullptr) return nullptr;
    return group_->gate_or_null() != nullptr ? own_permit() : group_->enclosing_permit();
}

/// Returns the shared permit if there is one, and then leaves the counting to it.
shared_permit* frame::adjust_sharers(std::uintptr_t delta) noexcept {
    std::uintptr_t word = sharers_.load(order::acquire);  // pairs with share_permit()
    // Acq_rel: as in shared_permit::try_adjust().
    while (shared_in(word) == nullptr) {
        if (sharers_.compare_exchange(word, word + delta, order::acq_rel)) return nullptr;
    }
    return shared_in(word);
}

void frame::leave() noexcept {
    if (group_ == nullptr) return;
    shared_permit* permit = group_->gate_or_null() != nullptr ? adjust_sharers(-one_thread)
                                                              : group_->enclosing_permit();
    if (permit != nullptr) permit->leave();
}

shared_permit* frame::begin_entry() noexcept {
    if (group_ == nullptr) return nullptr;
    shared_permit* permit =
        group_->gate_or_null() != nullptr ? adjust_sharers(one_thread) : group_->enclosing_permit();
    return permit == nullptr || permit->enter() ? nullptr : permit;
}

blocking_guard::blocking_guard() noexcept {
    if (frame_ != nullptr) frame_->leave();
}

blocking_guard::blocking_guard(group& awaited, wait_target* part, bool is_timed,
                               place_wait* place) noexcept {
    if (frame_ == nullptr) return;
    if (const gate* issuer = awaited.gate_or_null()) {
        try {
            std::ignore = frame_->share_permit();
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
            // Then it never made a group, and has nobody to lend to.
        }
        shared_permit* const local = frame_->permit_of(*issuer);
        // A wait with a timeout ends by itself, so it is no part of a cycle of limiters.
        shared_permit* const nearest = is_timed ? nullptr : frame_->nearest_permit();
        shared_permit* const foreign =
            nearest != nullptr && nearest->issuer() != issuer ? nearest : nullptr;
        if (local != nullptr || foreign != nullptr) {
            loans::add(edge_.emplace(awaited.edge_for(local, foreign, part, place, is_timed)));
        }
    }
    frame_->leave();
}

void blocking_guard::stop_waiting() noexcept {
    if (frame_ == nullptr) return;
    if (edge_) loans::withdraw(*edge_);
    lent_ = std::exchange(frame_, nullptr)->begin_entry();
}

shared_permit* blocking_guard::end() noexcept {
    stop_waiting();
    return std::exchange(lent_, nullptr);
}

blocking_guard::~blocking_guard() {
    if (shared_permit* lent = end()) redeem(*lent);
}

}  // namespace tollgate::detail
