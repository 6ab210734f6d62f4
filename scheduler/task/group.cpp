#include "task/group.hpp"

#include <algorithm>
#include <functional>
#include <mutex>
#include <string>
#include <tuple>
#include <utility>

#include "platform/exiting.hpp"
#include "platform/spin.hpp"
#include "pool/visit.hpp"
#include "sync/errors.hpp"
#include "sync/quoting.hpp"
#include "sync/spin_lock.hpp"
#include "task/access.hpp"
#include "task/default_pool.hpp"
#include "task/driver.hpp"
#include "task/future_core.hpp"
#include "task/postponement.hpp"

namespace tollgate {
namespace detail {

group::extras::extras(group& owner, const group_options& options)
    : owner(owner), stop(options.stop), until(options.deadline), on_error(options.on_error) {}

// A group is made, run and destroyed at every node of a recursion. So those steps are short,
// and whatever a bare group does not need is in a function that is never inlined into them.

group::group(scheduler* pool, const limiter* gate, const group_options* options) {
    worker* self = worker::current();
    if (self != nullptr && (pool == nullptr || access::pool_of(*pool).get() == &self->home())) {
        pool_ = &self->home();
        maker_ = self;
        serial_ = self->next_serial();
        floor_ = self->position();
    } else {
        take_lease(pool);
    }
    is_limited_ =
        gate != nullptr || (self != nullptr && self->shown.is_bounded.load(order::relaxed));

    frame* const parent = options == nullptr || options->nested ? frame::current() : nullptr;
    group* const outer = parent != nullptr ? parent->owner() : nullptr;
    if (outer != nullptr) {
        origin_ = {outer->origin_.root, outer->origin_.depth + levels_per_group};
    } else {
        if (parent != nullptr) origin_.root = parent->origin().root;  // in a loop or a join
        // A nested group ends with its task, which keeps the pool running. This might outlive it.
        if (!lease_) lease_ = pool_->renew_lease();
    }
    if (gate != nullptr || options != nullptr || (outer != nullptr && !outer->is_bare_) ||
        (maker_ != nullptr && !pool_->has_monitor())) [[unlikely]] {
        configure(gate, options, outer != nullptr ? parent : nullptr);
    }
    if (outer != nullptr && link_to(*outer)) cancel();
}

[[gnu::noinline]] void group::take_lease(scheduler* pool) {
    lease_ = pool != nullptr ? access::pool_of(*pool) : lease_default_pool().threads;
    pool_ = lease_.get();
    pool_->require_alive();
}

/// `parent` is the task that it is nested in, if any.
[[gnu::noinline]] void group::configure(const limiter* gate, const group_options* options,
                                        frame* parent) {
    std::int64_t places = 0;
    if (options != nullptr) {
        places = in_range("a backlog", options->backlog, 0, semaphore_state::max_count);
        keeps_going_ = options->keep_going;
        lends_ = options->lend;
        where_ = options->where;
        if (options->stop.stop_possible() || !options->deadline.is_never() || options->on_error ||
            !options->name.empty()) {
            extras_ = std::make_unique<extras>(*this, *options);
        }
    }
    if (gate != nullptr) {
        gate_ = access::gate_of(*gate);
        // If a later step throws, this holds nothing yet that needs destroying.
        new (backlog_.room()) backlog(*this, *pool_, *gate_, places);
        if (pool_->fences().asymmetric()) caching_ = caching::on;
    }
    if (options != nullptr && !options->name.empty()) {
        extras_->named = std::make_unique<named_group>(options->name, this, gate_.get());
    }
    const group* const outer = parent != nullptr ? parent->owner() : nullptr;
    if (outer != nullptr && (outer->gate_ || outer->has_inherited_permits())) {
        inherit(*outer, outer->gate_.get(), parent->share_permit(), gate_.get());
    }
    if (maker_ != nullptr && !pool_->has_monitor() && (options == nullptr || options->nested)) {
        trace_lineage(*maker_, outer);
    }
    is_bare_ = !gate_ && !extras_ && !has_inherited_permits();

    // Last, since from here on other threads may cancel it, and nothing after arm() can throw.
    if (extras_ && !extras_->until.is_never()) pool_->arm(*extras_, extras_->until);
    if (extras_) extras_->on_stop.emplace(extras_->stop, extras::canceller{this});
}

void group::trace_lineage(const worker& maker, const group* outer) {
    const auto* const coroutine = static_cast<const driver*>(maker.coroutine);
    const bool has_earlier = outer != nullptr && outer->extras_ && outer->extras_->descent;
    if (coroutine == nullptr && !has_earlier) return;
    const lineage::generation parents{coroutine != nullptr ? coroutine->outermost() : nullptr,
                                      static_cast<const scope*>(outer),
                                      outer != nullptr ? outer->held_resource() : nullptr,
                                      outer != nullptr ? frame::current()->future() : nullptr};
    if (!extras_) extras_ = std::make_unique<extras>(*this, group_options());
    extras_->descent =
        std::make_shared<lineage>(parents, has_earlier ? outer->extras_->descent : nullptr);
}

/// Waits for its tasks. False if a task on this thread is ending the process: the group must then
/// be left as it is, for the tasks that still use it.
bool group::drain() noexcept {
    if (const frame* running = frame::current()) {
        // exit() destroys no local variable, so the usual case is spared the question.
        const std::less<const void*> is_below;
        const bool is_local = maker_ == worker::current() && !is_inside() &&
                              is_below(__builtin_frame_address(0), this) && is_below(this, running);
        // The exiting task never ends, and any other may be waiting for it or for its permit.
        if (!is_local && platform::is_inside_exit()) return false;
    }
    if (is_inside()) {
        pool_->report(std::make_exception_ptr(admission_error(refusal::would_deadlock)));
        std::terminate();
    }
    if (std::uncaught_exceptions() > uncaught_at_birth_) cancel();
    await(unfinished_, nullptr, {});
    return true;
}

void group::end() noexcept {
    if (!is_bare_ || lease_ || !unfinished_.is_zero()) [[unlikely]] {
        return end_in_full();
    }
    unlink();
    // Without any of these it owns nothing, and its destructor would only find that out slowly.
    if (!unfinished_.is_zero() || has_children() || stop_.load(order::relaxed) != nullptr ||
        !errors_.is_empty()) [[unlikely]] {
        this->~group();
    }
}

[[gnu::noinline]] void group::end_in_full() noexcept {
    // In a child of fork(), its tasks and its timer stayed with the parent, so it is left as it is.
    if ((lease_ && pool_->is_inherited()) || !(unfinished_.is_zero() || drain())) return;
    unlink();
    this->~group();
}

group::~group() {
    if (extras_) {
        extras_->on_stop.reset();
        if (!extras_->until.is_never()) pool_->timers().disarm(*extras_);
    }
    unfinished_.wait({}, nullptr);  // for a parent that was in the middle of cancelling it
    disown_children();
    delete stop_.load(order::relaxed);
    if (caching_ == caching::on) settle_at_gate();
    if (gate_) backlog_->~backlog();
    if (errors_.is_empty()) return;
    if (const std::exception_ptr error = errors_.uncollected(keeps_going_)) pool_->report(error);
}

bool group::is_inside() const noexcept {
    const frame* running = frame::current();
    return running != nullptr && running->owner() == this;
}

[[gnu::always_inline]] inline void group::step(task_record& task, frame& running,
                                               future_record* future) noexcept {
    try {
        task.step(task, task.dropped);
    } catch (...) {
        running.discount();
        fail(std::current_exception(), future);
    }
}

void group::execute(job& work, worker& self) noexcept {
    auto& task = static_cast<task_record&>(work);
    // Acquire: pairs with reset().
    if (!is_bare_ || task.sort == task_record::kind::future || !task.request.is_weight() ||
        cancelled_.load(order::acquire)) {
        return execute_in_full(task, self);
    }
    frame running(*this, task, nullptr, false);
    {
        const running_as guard(self, running, is_limited_);
        step(task, running, nullptr);
    }
    self.owe(*this);
}

[[gnu::noinline]] void group::execute_in_full(task_record& task, worker& self) noexcept {
    if (gate_ && gate_->rates() != nullptr && postpone_start(*this, *pool_, task)) return;
    if (enclosing_permit_ != nullptr && !std::exchange(task.has_entered, true) &&
        !enclosing_permit_->enter() && defer(task))
        return;
    auto* future =
        task.sort == task_record::kind::future ? static_cast<future_record*>(&task) : nullptr;
    frame running(*this, task, future, gate_ && task.dropped == refusal::none);
    {
        const running_as guard(self, running, is_limited_);
        const stretch shown(running, nullptr, true);
        const platform::float_modes_guard modes(float_modes());
        if (task.dropped == refusal::none && check_cancelled()) task.dropped = refusal::cancelled;
        if (task.dropped != refusal::none && task.sort != task_record::kind::marker) [[unlikely]] {
            const bool is_told = task.sort == task_record::kind::with_drop_handler;
            note_refusal(is_told ? refusal::cancelled : task.dropped, future, task.request);
            running.discount();
        }
        step(task, running, future);
        if (enclosing_permit_ != nullptr && running.owner() != nullptr) enclosing_permit_->leave();
    }
    const raw_permit permit = running.exchange_permit({});
    if (future != nullptr && running.owner() != nullptr) {  // or else its driver has taken over
        release(permit);  // and not to the cache, since it must be back when get() returns
        future_core::finish(*future);
    } else if (fast_track* const track = gate_ ? backlog_->track() : nullptr;
               track == nullptr || !track->pass_on(permit, self)) {
        release(permit, caching_);
    }
    self.owe(*this);
}

/// As gate::title(), and with its own name.
std::string group::title(std::string_view link) const {
    const std::string limiter = gate_->title(link);
    if (name().empty()) return limiter;
    return ("group " + quoted_text(name())).append(limiter.empty() ? "" : ", ").append(limiter);
}

void group::throw_refusal(refusal reason, request_handle request) {
    const cause found = gate_->policy().blame(request, reason);
    if (reason != refusal::would_deadlock)
        throw admission_error(reason, title(found.link), found.why);
    std::string cycle;
    {
        const locked_queue queue(gate_->queue());
        if (backlog_->cycle) cycle = "those tasks hold the permits of " + *backlog_->cycle;
    }
    throw admission_error(reason, title(found.link), cycle.empty() ? found.why : cycle);
}

void group::note_refusal(refusal reason, future_record* source, request_handle request) noexcept {
    has_news_.store(true, order::relaxed);
    if (reason == refusal::cancelled) return has_dropped_.store(true, order::relaxed);
    try {
        throw_refusal(reason, request);
    } catch (...) {
        fail(std::current_exception(), source);
    }
}

[[gnu::noinline]] void group::fail(const std::exception_ptr& error,
                                   future_record* source) noexcept {
    if (source != nullptr) source->core->error = error;
    // A loop inside a task throws this when the group is cancelled. It is not an error of its own.
    if (check_cancelled() && is_cancellation(error)) return note_refusal(refusal::cancelled);

    error_log::entry added(error, source);
    if (extras_ && extras_->on_error) {
        try {
            return extras_->on_error(error);
        } catch (...) {
            added = {std::current_exception(), nullptr};
        }
    }
    bool is_kept = true;
    {
        const std::lock_guard guard(lock());
        if (keeps_going_ || errors_.is_empty()) is_kept = errors_.add(added);
        has_news_.store(true, order::relaxed);
    }
    if (!is_kept) pool_->report(added.error);
    if (!keeps_going_) cancel();
}

interest group::interest_in(const void* target) const noexcept {
    const worker* self = worker::current();
    return {.target = target,
            .needed = held_resource(),
            .on_behalf_of = target != nullptr ? this : nullptr,
            .elsewhere = self != nullptr && &self->home() != pool_ ? pool_ : nullptr};
}

/// Runs what it can of `target`, for a wait with no timeout.
void group::help(wait_group& unfinished, const void* target) noexcept {
    const auto is_done = [&] { return unfinished.is_zero(); };
    worker* const self = worker::current();
    if (self == nullptr) {
        if (visit inside(*pool_, visit::entry::if_seated); inside) {
            return inside.help(target, is_done);
        }
    } else if (&self->home() == pool_) {
        return self->help({.target = target,
                           .needed = held_resource(),
                           .on_behalf_of = this,
                           .floor = self == maker_ ? floor_ : self->oldest_position()},
                          is_done);
    }
    pool_->await_briefly(is_done);
}

bool group::sleep(wait_group& unfinished, const void* target, deadline until) noexcept {
    interest needs = interest_in(target);
    const worker* const self = worker::current();
    if (self != nullptr && until.is_never() && needs.elsewhere == nullptr) {
        needs.floor = self == maker_ ? floor_ : self->oldest_position();
    }
    // A pool with no monitor may have no thread free to notice the group's deadline.
    if (extras_ && extras_->until < until && !pool_->has_monitor()) {
        if (unfinished.wait(extras_->until, &needs)) return true;
        cancel();
    }
    return unfinished.wait(until, &needs);
}

bool group::await(wait_group& unfinished, task_record* task, deadline until) noexcept {
    if (gate_) backlog_->close_track_if_empty();
    const blocking_guard away(*this, task != nullptr ? future_core::target_of(*task) : nullptr,
                              !until.is_never());
    const tracked_wait shown(*this, task != nullptr || !until.is_never());
    const void* target =
        task != nullptr ? static_cast<const void*>(task) : static_cast<scope*>(this);
    if (until.is_never()) {
        help(unfinished, target);
    } else {
        // A task that we ran might outlast the timeout, so a timed wait leaves them to others.
        pool_->await_briefly([&] { return unfinished.is_zero(); });
    }
    return unfinished.is_zero() || sleep(unfinished, target, until);
}

wait_result group::wait(deadline until) {
    if (lease_) pool_->require_alive();
    const std::uint32_t resets = resets_.load(order::relaxed);
    worker* const self = worker::current();
    const frame* const running = frame::current();
    const group* const outer = running != nullptr ? running->owner() : nullptr;
    // With no permit on either side, there is nothing to lend and no deadlock to find.
    if (is_bare_ && until.is_never() && (outer == nullptr || (outer->is_bare_ && outer != this)) &&
        !task_tracker::is_tracking(*this)) {
        if (self != nullptr && self == maker_) self->run_own_jobs(*this, floor_);
        if (!unfinished_.is_zero()) await_bare();
        // Acquire: as in wait_in_full().
        if (!has_news_.load(order::acquire) && !has_children()) {
            return {true, resets_.load(order::relaxed) == resets};
        }
    }
    return wait_in_full(until, resets);
}

[[gnu::noinline]] void group::await_bare() noexcept {
    help(unfinished_, static_cast<scope*>(this));
    if (!unfinished_.is_zero()) sleep(unfinished_, static_cast<scope*>(this), {});
}

/// `resets` is their count when the wait began. Another waiter's may have taken the news since.
[[gnu::noinline]] wait_result group::wait_in_full(deadline until, std::uint32_t resets) {
    if (is_inside()) throw admission_error(refusal::would_deadlock);
    if (caching_ == caching::on) settle_at_gate();

    error_log errors;
    bool is_complete = true;
    for (;;) {
        if (!unfinished_.is_zero() && !await(unfinished_, nullptr, until)) return {false, false};
        // Acquire: pairs with reset(), for another waiter's count of them.
        if (!has_news_.load(order::acquire)) break;
        is_complete = false;
        if (reset(errors)) break;
    }
    disown_children();
    if (!errors.is_empty()) errors.rethrow(keeps_going_);
    return {true, is_complete && resets_.load(order::relaxed) == resets};
}

}  // namespace detail

[[gnu::flatten]] task_group::task_group(scheduler* pool, const limiter* gate,
                                        const group_options* options) {
    new (group_.room()) detail::group(pool, gate, options);
}

[[gnu::flatten]] task_group::~task_group() {
    group_->end();
}

[[gnu::flatten]] wait_result task_group::wait_until(deadline until) {
    return group_->wait(until);
}

}  // namespace tollgate
