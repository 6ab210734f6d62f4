#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <exception>
#include <functional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/function_ref.hpp>
#include <tollgate/detail/opaque.hpp>
#include <tollgate/detail/refused.hpp>
#include <tollgate/detail/task_record.hpp>
#include <tollgate/error_handler.hpp>
#include <tollgate/future.hpp>
#include <tollgate/limiter.hpp>
#include <tollgate/moved.hpp>
#include <tollgate/request.hpp>
#include <tollgate/scheduler.hpp>
#include <tollgate/short_name.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {
class group;

/// How long a spawn may wait.
struct wait_mode {
    /// `brief` is `endless` up to where that would sleep, and there says `full`. It is for a
    /// coroutine, which then suspends.
    enum manner : std::uint8_t { endless, timed, brief, none };

    deadline until{};
    manner how = endless;
    bool counts_refusal = true;  ///< In the limiter's statistics.
};

using task_maker = function_ref<task_record*()>;
}  // namespace detail

struct group_options {
    /// How many tasks may wait for a permit, on no thread, before spawn() waits too.
    std::int64_t backlog = 0;

    /// An exception does not cancel the group, and wait() throws them all as task_errors.
    bool keep_going = false;

    /// Each cancels the group, for good.
    std::stop_token stop{};
    tollgate::deadline deadline{};

    /// Is handed each exception, on the thread that caught it. The group then neither cancels nor
    /// keeps it.
    error_handler on_error{};

    /// Whether the task that made this group lends its permit to the group's tasks while it waits.
    bool lend = true;

    /// False for a group that outlives the task that made it: it is not cancelled with that task's
    /// group, and does not share its permit.
    bool nested = true;

    /// What errors, dumps, metrics and traces call it. A named group keeps track of its tasks.
    short_name name{};

    /// Where these options were written: the call site of a loop's tasks.
    call_site where = call_site::current();
};

namespace detail {
template <class F>
concept storable_function = std::constructible_from<std::decay_t<F>, F> &&
                            requires { typename task_result_t<std::decay_t<F>&>; };

template <class T>
concept no_result = std::is_void_v<T> || std::same_as<T, task<>>;

template <class F>
concept valued_function = storable_function<F> && !no_result<task_result_t<std::decay_t<F>&>>;

/// Arguments of async_spawn() that would be right, if this compiler did not destroy one twice.
template <class F, class... OnDrop>
concept fragile_closures = storable_function<unmoved_t<F>> && !valued_function<F> &&
                           !(safe_in_co_await<F> && ... && safe_in_co_await<OnDrop>);
}  // namespace detail

/// A callable that takes nothing or a std::stop_token. It may be a coroutine.
template <class F>
concept async_function = detail::storable_function<F>;

/// A callable that takes the same, and returns nothing or a task<void>: any other result would be
/// thrown away. A coroutine keeps its closure and its permit until it ends.
template <class F>
concept task_function =
    detail::storable_function<F> && detail::no_result<detail::task_result_t<std::decay_t<F>&>>;

/// A callable that takes a refusal or nothing, and is not a coroutine.
template <class F>
concept drop_handler =
    std::constructible_from<std::decay_t<F>, F> &&
    (plain_function<std::decay_t<F>&, refusal> ||
     (!std::invocable<std::decay_t<F>&, refusal> && plain_function<std::decay_t<F>&>));

/// Whether a group took a task, and if not, why.
class spawn_result {
public:
    constexpr explicit spawn_result(tollgate::refusal reason) noexcept : reason_(reason) {}

    constexpr operator bool() const noexcept { return reason_ == tollgate::refusal::none; }
    [[nodiscard]] constexpr tollgate::refusal refusal() const noexcept { return reason_; }

private:
    tollgate::refusal reason_;
};

/// The result of a timed wait on a group. True if the group has finished.
class wait_result {
public:
    constexpr wait_result(bool finished, bool complete) noexcept
        : finished_(finished), complete_(complete) {}

    constexpr operator bool() const noexcept { return finished_; }

    /// What wait() would have returned.
    [[nodiscard]] constexpr bool complete() const noexcept { return complete_; }

private:
    bool finished_;
    bool complete_;
};

/// Tasks that are admitted through one limiter, and waited for and cancelled together. Any thread
/// may call any member.
///
/// With no scheduler named, it uses the calling task's, or else the default one.
class TOLLGATE_API task_group {
public:
    task_group();
    explicit task_group(const group_options& options) : task_group(nullptr, nullptr, &options) {}
    explicit task_group(std::int64_t limit, const group_options& options = {})
        : task_group(limiter::fixed(limit), options) {}
    explicit task_group(const limiter& gate, const group_options& options = {})
        : task_group(nullptr, &gate, &options) {}

    explicit task_group(scheduler& pool) : task_group(&pool, nullptr, nullptr) {}
    task_group(scheduler& pool, const group_options& options)
        : task_group(&pool, nullptr, &options) {}
    task_group(scheduler& pool, std::int64_t limit, const group_options& options = {})
        : task_group(pool, limiter::fixed(limit), options) {}
    task_group(scheduler& pool, const limiter& gate, const group_options& options = {})
        : task_group(&pool, &gate, &options) {}

    task_group(const task_group&) = delete;
    task_group& operator=(const task_group&) = delete;

    /// Waits, after cancelling if an exception is unwinding the stack. An error that nobody has
    /// collected goes to the scheduler's handler.
    ~task_group();

    /// Returns once `f` has its permit or a place in the backlog. False, with `f` untouched, if the
    /// group is cancelled or closed. Throws admission_error if the limiter refuses.
    ///
    /// If the task is accepted and then does not start, `on_drop` runs in its place.
    template <task_function F, drop_handler OnDrop = detail::no_drop_handler>
    spawn_result spawn(F&& f, OnDrop&& on_drop = {}, call_site where = call_site::current()) {
        return spawn_result(
            submit(where, maker_of(std::forward<F>(f), std::forward<OnDrop>(on_drop))));
    }
    template <task_function F, drop_handler OnDrop = detail::no_drop_handler>
    spawn_result spawn(const detail::request_view& wanted, F&& f, OnDrop&& on_drop = {},
                       call_site where = call_site::current()) {
        return offer(wanted.made_at(where), {}, std::forward<F>(f), std::forward<OnDrop>(on_drop));
    }

    /// As spawn(), but it does not wait, and does not throw for a refusal.
    template <task_function F, drop_handler OnDrop = detail::no_drop_handler>
    [[nodiscard]] spawn_result try_spawn(F&& f, OnDrop&& on_drop = {},
                                         call_site where = call_site::current()) {
        return try_spawn({}, std::forward<F>(f), std::forward<OnDrop>(on_drop), where);
    }
    template <task_function F, drop_handler OnDrop = detail::no_drop_handler>
    [[nodiscard]] spawn_result try_spawn(const detail::request_view& wanted, F&& f,
                                         OnDrop&& on_drop = {},
                                         call_site where = call_site::current()) {
        return offer(wanted.made_at(where),
                     {.until = deadline::immediately(), .how = detail::wait_mode::none},
                     std::forward<F>(f), std::forward<OnDrop>(on_drop));
    }

    template <class Rep, class Period, task_function F,
              drop_handler OnDrop = detail::no_drop_handler>
    [[nodiscard]] spawn_result try_spawn_for(const std::chrono::duration<Rep, Period>& wait, F&& f,
                                             OnDrop&& on_drop = {},
                                             call_site where = call_site::current()) {
        return try_spawn_for(wait, {}, std::forward<F>(f), std::forward<OnDrop>(on_drop), where);
    }
    template <class Rep, class Period, task_function F,
              drop_handler OnDrop = detail::no_drop_handler>
    [[nodiscard]] spawn_result try_spawn_for(const std::chrono::duration<Rep, Period>& wait,
                                             const detail::request_view& wanted, F&& f,
                                             OnDrop&& on_drop = {},
                                             call_site where = call_site::current()) {
        return offer(wanted.made_at(where),
                     {.until = deadline::after(wait), .how = detail::wait_mode::timed},
                     std::forward<F>(f), std::forward<OnDrop>(on_drop));
    }

    /// As spawn(), for a task with a result. An exception goes to the future and to the group. If
    /// `f` returns a task<T>, the future is a future<T>.
    template <async_function F>
    [[nodiscard]] auto async(F&& f, call_site where = call_site::current()) {
        return async({}, std::forward<F>(f), where);
    }
    template <async_function F>
    [[nodiscard]] auto async(const detail::request_view& wanted, F&& f,
                             call_site where = call_site::current()) {
        using value = typename detail::eventual<detail::task_result_t<std::decay_t<F>&>>::type;
        using task = detail::async_task<value, std::decay_t<F>>;
        future<value> result;
        result.refusal_ = submit(wanted.made_at(where), {}, [&]() -> detail::task_record* {
            result.record_.reset(detail::make_recycled<task>(std::in_place, std::forward<F>(f)));
            return result.record_.get();
        });
        return result;
    }

    /// As spawn(), for a coroutine: it waits on no thread. It takes `f` at once, accepted or not.
    ///
    /// g++ 12 destroys twice a closure with owning captures that is written inside a co_await, so
    /// there such an rvalue does not compile. Name the closure, and pass it as it is, to be copied,
    /// or as moved(f).
    template <class F, class OnDrop = detail::no_drop_handler>
        requires task_function<detail::unmoved_t<F>> && drop_handler<detail::unmoved_t<OnDrop>> &&
                 safe_in_co_await<F> && safe_in_co_await<OnDrop>
    task<spawn_result> async_spawn(F&& f, OnDrop&& on_drop = {},
                                   call_site where = call_site::current()) {
        return async_spawn({}, std::forward<F>(f), std::forward<OnDrop>(on_drop), where);
    }
    template <class F, class OnDrop = detail::no_drop_handler>
        requires task_function<detail::unmoved_t<F>> && drop_handler<detail::unmoved_t<OnDrop>> &&
                 safe_in_co_await<F> && safe_in_co_await<OnDrop>
    task<spawn_result> async_spawn(const detail::request_view& wanted, F&& f, OnDrop&& on_drop = {},
                                   call_site where = call_site::current()) {
        return offer_later(detail::copy_of(wanted), where, detail::unmove(std::forward<F>(f)),
                           detail::unmove(std::forward<OnDrop>(on_drop)));
    }

    /// As wait(), for a coroutine.
    task<bool> async_wait();

    /// Drops the tasks that have not started, turns producers away, and fires the stop token of the
    /// tasks that have. Reaches the groups that those tasks made.
    void cancel() noexcept;
    [[nodiscard]] bool cancelled() const noexcept;

    /// Refuses new work for good. What it has accepted still runs.
    void close() noexcept;

    /// Waits for every task, and rethrows the first exception. False if the group was cancelled or
    /// dropped a task. The group can then be used again.
    bool wait();

    /// As wait() if the group finishes in time. If not, it is left as it is.
    template <class Rep, class Period>
    wait_result wait_for(const std::chrono::duration<Rep, Period>& wait) {
        return wait_until(deadline::after(wait));
    }
    wait_result wait_until(deadline until);

    /// What its tasks are doing. It takes time in proportion to all that is tracked in the process.
    [[nodiscard]] group_stats stats() const;

    // Common mistakes.

#define TOLLGATE_REFUSE_RESULT(...) \
    TOLLGATE_REFUSED("the result would be thrown away: return nothing, or use async", __VA_ARGS__)
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(spawn(F&&, Rest&&...));
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(spawn(const detail::request_view&, F&&, Rest&&...));
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(try_spawn(F&&, Rest&&...));
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(try_spawn(const detail::request_view&, F&&, Rest&&...));
    template <class Rep, class Period, detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(try_spawn_for(const std::chrono::duration<Rep, Period>&, F&&,
                                         Rest&&...));
    template <class Rep, class Period, detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(try_spawn_for(const std::chrono::duration<Rep, Period>&,
                                         const detail::request_view&, F&&, Rest&&...));
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(async_spawn(F&&, Rest&&...));
    template <detail::valued_function F, class... Rest>
    TOLLGATE_REFUSE_RESULT(async_spawn(const detail::request_view&, F&&, Rest&&...));
#undef TOLLGATE_REFUSE_RESULT

#define TOLLGATE_REFUSE_CLOSURE(...)                                                           \
    TOLLGATE_REFUSED("g++ 12 destroys an owning closure twice: name it, and pass moved(name)", \
                     __VA_ARGS__)
    template <class F, class... OnDrop>
        requires detail::fragile_closures<F, OnDrop...>
    TOLLGATE_REFUSE_CLOSURE(async_spawn(F&&, OnDrop&&...));
    template <class F, class... OnDrop>
        requires detail::fragile_closures<F, OnDrop...>
    TOLLGATE_REFUSE_CLOSURE(async_spawn(const detail::request_view&, F&&, OnDrop&&...));
#undef TOLLGATE_REFUSE_CLOSURE

    template <detail::fragile_request Request, class... Rest>
    TOLLGATE_REFUSE_FRAGILE_REQUEST(async_spawn(Request&&, Rest&&...));

private:
    friend struct detail::access;

    task_group(scheduler* pool, const limiter* gate, const group_options* options);

    template <class F, class OnDrop>
    spawn_result offer(const detail::request_view& wanted, detail::wait_mode wait, F&& f,
                       OnDrop&& on_drop) {
        return spawn_result(
            submit(wanted, wait, maker_of(std::forward<F>(f), std::forward<OnDrop>(on_drop))));
    }

    /// It refers to the arguments, and takes them only if it is called.
    template <class F, class OnDrop>
    static auto maker_of(F&& f, OnDrop&& on_drop) noexcept {
        using task = detail::closure_task<std::decay_t<F>, std::decay_t<OnDrop>>;
        return [&]() -> detail::task_record* {
            return detail::make_recycled<task>(std::forward<F>(f), std::forward<OnDrop>(on_drop));
        };
    }

    template <class F, class OnDrop>
    task<spawn_result> offer_later(request kept, call_site where, F f, OnDrop on_drop) {
        const auto make = maker_of(std::move(f), std::move(on_drop));
        const detail::request_view wanted = detail::request_view(kept).made_at(where);
        refusal verdict = submit(wanted, {.how = detail::wait_mode::brief}, make);
        if (verdict == refusal::full) verdict = co_await submit_async(wanted, make);
        co_return spawn_result(verdict);
    }

    /// These call `make` only once the task is accepted.
    refusal submit(const detail::request_view& wanted, detail::wait_mode wait,
                   detail::task_maker make);
    refusal submit(call_site where, detail::task_maker make);
    task<refusal> submit_async(const detail::request_view& wanted, detail::task_maker make);

    // Workers read the group's first line, which the caller's own variables must not share.
    [[maybe_unused]] detail::opaque<void*, 56> gap_;
    detail::opaque<detail::group, 832> group_;
};

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
