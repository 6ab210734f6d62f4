#include "task/awaiters.hpp"

#include "limit/redemption.hpp"
#include "task/task_tracker.hpp"

namespace tollgate::detail {

void queue_awaiter::await_suspend(promise_core& waiting) {
    driver_ = &driver::of(waiting);
    const std::stop_token* task_stop =
        with_task_ == cancellation::heeded ? &driver_->stop_token() : nullptr;
    if (tracked_request* const entry = tracked_of(request_))
        task_tracker::active()->wait_as(*entry, *driver_);
    reliance_.begin(driver_->home());
    driver_->suspend(waiting.self);
    join();

    // Each of these may end the stay, and does nothing if it has ended.
    if (task_stop != nullptr) on_task_stop_.emplace(*task_stop, static_cast<waiter&>(*this));
    if (stop_.stop_possible()) on_request_stop_.emplace(stop_.token(), static_cast<waiter&>(*this));
    try {
        if (!until_.is_never()) driver_->home().arm(*this, until_);
    } catch (...) {
        failure_ = std::current_exception();
        leave(refusal::cancelled);
    }
}

refusal queue_awaiter::await_resume() {
    on_request_stop_.reset();
    on_task_stop_.reset();
    if (!until_.is_never()) driver_->home().timers().disarm(*this);
    reminder_.silence(driver_->home());
    if (failure_ && verdict != refusal::none) std::rethrow_exception(failure_);
    return verdict;
}

/// It has its permit from now on, though it may wait long for a thread.
void queue_awaiter::resume() noexcept {
    if (verdict == refusal::none && tracked_of(request_) != nullptr) {
        tell(&tracker::admit, request_, request_of(*this).loan != 0);
    }
    driver_->wake();
}

bool queue_awaiter::remind_at(deadline when) noexcept {
    return reminder_.set(driver_->home(), queue, when);
}

namespace {

/// `lent` is asked when the coroutine starts, and may say that there is nothing to wait for.
template <std::invocable Lent>
task<> redeem_later(Lent lent) {
    shared_permit* const permit = lent();
    if (permit == nullptr) co_return;
    redemption redeeming(*permit);
    if (const std::optional<wait_terms> terms = redeeming.terms()) {
        queue_awaiter stay(*terms, queue_awaiter::cancellation::ignored);
        const refusal verdict = co_await stay;
        redeeming.conclude(verdict);
    }
    while (!redeeming.loan_out().is_zero()) {
        wait_group_awaiter news(redeeming.loan_out());
        co_await news;
    }
}

}  // namespace

task<> async_redeem(shared_permit& lent) {
    return redeem_later([&lent] { return &lent; });
}

task<> come_back(blocking_guard& away) {
    return redeem_later([&away] { return away.end(); });
}

}  // namespace tollgate::detail
