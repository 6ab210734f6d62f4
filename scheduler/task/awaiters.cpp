#include "task/awaiters.hpp"

namespace tollgate::detail {

queue_stay::queue_stay(semaphore_state& state, gate* issuer, request_handle request,
                       const wait_terms& terms, cancellation with_task,
                       function_ref<refusal()> on_queued) noexcept
    : waiter(request, terms.list, terms.priority),
      state_(state),
      issuer_(issuer),
      terms_(terms),
      with_task_(with_task),
      on_queued_(on_queued) {
    target = terms.target;
}

void queue_stay::await_suspend(promise_core& waiting) {
    driver_ = &driver::of(waiting);
    const std::stop_token* task_stop =
        with_task_ == cancellation::heeded ? &driver_->stop_token() : nullptr;
    since_ = platform::now();
    reliance_.begin(driver_->home());
    driver_->suspend(waiting.self);
    if (issuer_ != nullptr) {
        issuer_->enqueue(*this);
    } else {
        counter(state_).enqueue(*this);
    }

    // Each of these may end the stay, and does nothing if it has ended.
    if (task_stop != nullptr) ring_on(*task_stop);
    if (terms_.stop.stop_possible()) on_request_stop_.emplace(terms_.stop.token(), ringer{this});
    if (const refusal reason = on_queued_(); reason != refusal::none) ring(reason);
    try {
        ring_at(driver_->home(), terms_.until);
    } catch (...) {
        failure_ = std::current_exception();
        ring(refusal::cancelled);
    }
}

admission queue_stay::await_resume() {
    on_request_stop_.reset();
    silence();
    reminder_.silence(driver_->home());
    if (issuer_ != nullptr && request.is_plain()) issuer_->count_wait(platform::now() - since_);
    if (failure_ && verdict != refusal::none) std::rethrow_exception(failure_);
    return {.verdict = verdict, .loan = loan};
}

bool queue_stay::remind_at(deadline when) noexcept {
    return reminder_.set(driver_->home(), state_, when);
}

void queue_stay::ring(refusal reason) noexcept {
    locked_queue(state_).dismiss_if_queued(*this, reason);
}

namespace {

/// `lent` is asked when the coroutine starts, and may say that there is nothing to wait for.
template <std::invocable Lent>
task<> redeem(Lent lent) {
    shared_permit* const permit = lent();
    if (permit == nullptr) co_return;
    shared_permit::redemption redeeming(*permit);
    if (redeeming.should_queue()) {
        const auto objection = [&] { return redeeming.objection(); };
        queue_stay stay(redeeming.issuer().permits(), &redeeming.issuer(), redeeming.request(),
                        {.list = redeeming.list()}, queue_stay::cancellation::ignored, objection);
        const admission result = co_await stay;
        redeeming.conclude(result.verdict);
    }
    while (!redeeming.loan_out().is_zero()) {
        wait_group_awaiter news(redeeming.loan_out());
        co_await news;
    }
}

}  // namespace

task<> async_redeem(shared_permit& lent) {
    return redeem([&lent] { return &lent; });
}

task<> come_back(blocking_guard& away) {
    return redeem([&away] { return away.end(); });
}

}  // namespace tollgate::detail
