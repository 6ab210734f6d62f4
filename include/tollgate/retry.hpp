#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/future.hpp>
#include <tollgate/limiter.hpp>
#include <tollgate/moved.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

struct retry_options {
    /// How many in all, counting the first.
    int attempts = 3;

    /// The longest wait after the first failure. It doubles after each further one. Every wait is
    /// drawn at random from its upper half, so that callers who failed together do not return so.
    std::chrono::nanoseconds backoff = std::chrono::milliseconds(100);

    /// Where the doubling stops. By default 64 times `backoff`.
    std::optional<std::chrono::nanoseconds> max_backoff{};

    /// Where these options were written: the call site of the attempts.
    call_site where = call_site::current();
};
// g++ 12 destroys an owning temporary inside a co_await twice.
static_assert(std::is_trivially_destructible_v<retry_options>);

/// What a retry's predicate makes of an exception. It may say true for `overload`, and false for
/// `permanent`.
enum class failure : std::uint8_t {
    permanent,  ///< Another attempt would fail too, so the exception is rethrown.
    transient,  ///< Worth another attempt. It says nothing about the backend's load.
    overload,   ///< Worth another attempt, and the limiter is told `outcome::overloaded`.
};

namespace detail {

template <class F, class Error>
concept judge_of = std::same_as<std::invoke_result_t<F, const Error&>, bool> ||
                   std::same_as<std::invoke_result_t<F, const Error&>, failure>;

struct retry_everything {
    bool operator()(const std::exception_ptr& /*error*/) const noexcept { return true; }
};

}  // namespace detail

/// A function from a std::exception or a std::exception_ptr to a bool or a failure. To one that
/// takes a std::exception, anything else that is thrown is permanent.
template <class F>
concept retry_predicate = detail::judge_of<std::decay_t<detail::unmoved_t<F>>&, std::exception> ||
                          detail::judge_of<std::decay_t<detail::unmoved_t<F>>&, std::exception_ptr>;

/// A function of nothing, plain or a coroutine.
template <class F>
concept retry_attempt = std::invocable<std::decay_t<detail::unmoved_t<F>>&>;

namespace detail {

struct retry_plan {
    /// Throws std::invalid_argument.
    TOLLGATE_API retry_plan(const retry_options& options, const limiter* gate,
                            const request_view& wanted);

    retry_options options;
    std::optional<limiter> gate;
    request wanted;
};

using failure_judge = function_ref<failure(const std::exception_ptr&)>;

TOLLGATE_API void run_retries(const retry_plan& plan, function_ref<void()> attempt,
                              failure_judge judge);
TOLLGATE_API task<> await_retries(const retry_plan& plan, function_ref<task<>()> attempt,
                                  failure_judge judge);

TOLLGATE_API failure judge_as_exception(const std::exception_ptr& error,
                                        function_ref<failure(const std::exception&)> judge);

template <class Predicate>
struct judge_with {
    failure operator()(const std::exception_ptr& error) const {
        if constexpr (judge_of<Predicate&, std::exception>) {
            return judge_as_exception(error, [this](const std::exception& thrown) {
                return as_failure(std::invoke(predicate, thrown));
            });
        } else {
            return as_failure(std::invoke(predicate, error));
        }
    }

    static failure as_failure(failure kind) noexcept { return kind; }
    static failure as_failure(bool retries) noexcept {
        return retries ? failure::overload : failure::permanent;
    }

    Predicate& predicate;
};

template <class F, class Predicate>
std::invoke_result_t<F&> retry_later(retry_plan plan, F given, Predicate predicate) {
    F f = std::move(given);  // so that it is destroyed when this ends
    result<typename std::invoke_result_t<F&>::value_type> value;
    const auto attempt = [&] { return detail::store_in(value, std::invoke(f)); };
    const judge_with<Predicate> judge{predicate};
    co_await detail::await_retries(plan, attempt, judge);
    co_return value.take();
}

template <class F, class Predicate>
decltype(auto) retry_by(const retry_plan& plan, F&& f, Predicate&& predicate) {
    if constexpr (coroutine_function<std::decay_t<unmoved_t<F>>&>) {
        static_assert(safe_in_co_await<F> && safe_in_co_await<Predicate>,
                      "g++ 12 destroys an owning closure twice: name it, and pass moved(name)");
        return detail::retry_later(plan, detail::unmove(std::forward<F>(f)),
                                   detail::unmove(std::forward<Predicate>(predicate)));
    } else {
        auto&& attempt = detail::unmove(std::forward<F>(f));
        auto&& judge = detail::unmove(std::forward<Predicate>(predicate));
        result<std::invoke_result_t<decltype(attempt)&>> value;
        detail::run_retries(
            plan, [&] { value.set_from(attempt); }, judge_with<decltype(judge)>{judge});
        return value.take();
    }
}

}  // namespace detail

/// Calls `attempt` until it returns, backing off after each exception, and gives its result. It
/// rethrows the last exception, or one that `predicate` says is permanent. Once the calling task is
/// cancelled it makes no more attempts, and throws admission_error in place of backing off.
///
/// If `attempt` returns a task, so does this, and it waits on no thread. Otherwise it blocks.
template <retry_attempt F, retry_predicate Predicate = detail::retry_everything>
decltype(auto) retry(const retry_options& options, F&& attempt, Predicate&& predicate = {}) {
    return detail::retry_by({options, nullptr, {}}, std::forward<F>(attempt),
                            std::forward<Predicate>(predicate));
}

/// The same, and `stop` cancels it too.
template <retry_attempt F, retry_predicate Predicate = detail::retry_everything>
decltype(auto) retry(const retry_options& options, const std::stop_token& stop, F&& attempt,
                     Predicate&& predicate = {}) {
    return detail::retry_by({options, nullptr, {.stop = stop}}, std::forward<F>(attempt),
                            std::forward<Predicate>(predicate));
}

/// The same, and each attempt has a permit of `gate`, which is told how it went. No permit is held
/// between attempts. The request's token cancels the whole retry.
template <retry_attempt F, retry_predicate Predicate = detail::retry_everything>
decltype(auto) retry(const retry_options& options, const limiter& gate,
                     const detail::request_view& wanted, F&& attempt, Predicate&& predicate = {}) {
    return detail::retry_by({options, &gate, wanted}, std::forward<F>(attempt),
                            std::forward<Predicate>(predicate));
}
template <retry_attempt F, retry_predicate Predicate = detail::retry_everything>
decltype(auto) retry(const retry_options& options, const limiter& gate, F&& attempt,
                     Predicate&& predicate = {}) {
    return detail::retry_by({options, &gate, {}}, std::forward<F>(attempt),
                            std::forward<Predicate>(predicate));
}

template <detail::fragile_request Request, class F, class... Rest>
    requires detail::coroutine_function<std::decay_t<detail::unmoved_t<F>>&>
TOLLGATE_REFUSE_FRAGILE_REQUEST(retry(const retry_options&, const limiter&, Request&&, F&&,
                                      Rest&&...));

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
