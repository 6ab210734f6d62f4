#pragma once

#include <concepts>
#include <exception>
#include <utility>

#include <tollgate/detail/export.hpp>
#include <tollgate/limiter.hpp>
#include <tollgate/scheduler.hpp>
#include <tollgate/task.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate::detail {

template <class Done>
task<> hand_over(task<permit> attempt, Done done) {
    permit answer;
    std::exception_ptr error;
    try {
        answer = co_await attempt;
    } catch (...) {
        error = std::current_exception();
    }
    done(error, std::move(answer));
}

/// For the adapters: joins the limiter's queue now, and waits there on no thread. `done` is called
/// once, with an exception or else the permit or its refusal: before this returns if there is no
/// need to wait, and otherwise in the default scheduler.
template <std::invocable<std::exception_ptr, permit> Done>
void acquire_then(const limiter& gate, const request_view& wanted, Done done) {
    task<> wait =
        detail::hand_over(gate.async_try_acquire_until({}, wanted, wanted.where), std::move(done));
    run_detached_here(default_scheduler(), task_access::release(std::move(wait)));
}

}  // namespace tollgate::detail

TOLLGATE_TEMPLATES_END
