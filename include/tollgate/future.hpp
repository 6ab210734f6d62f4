#pragma once

#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/opaque.hpp>
#include <tollgate/detail/result.hpp>
#include <tollgate/detail/task_record.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

class future_core;

/// A task with a result. The pool and the future each own a share of it.
struct TOLLGATE_API future_record : task_record {
    using destroy_function = void(future_record&) noexcept;

    future_record(step_function* step, destroy_function* destroy) noexcept;
    future_record(const future_record&) = delete;
    future_record& operator=(const future_record&) = delete;
    ~future_record();

    // These take the refusal that a future has in place of a record, and throw if it has neither.
    static bool await(future_record* record, refusal reason, deadline until);
    static task<> async_await(future_record* record, refusal reason);
    static void collect(future_record* record, refusal reason);

    struct release {
        TOLLGATE_API void operator()(future_record* record) const noexcept;
    };

    destroy_function* destroy;
    opaque<future_core, 144> core;
};

template <class T>
struct valued_record : future_record {
    using future_record::future_record;
    result<T> value;
};

/// What a call gives in the end: what it returns, or the result of the task that it returns.
template <class Returned>
struct eventual : std::type_identity<Returned> {};
template <class T>
struct eventual<task<T>> : std::type_identity<T> {};

template <class T>
task<> store_in(result<T>& slot, task<T> work) {
    promise<T>& ended = task_access::unstarted(work);
    co_await completion_of(ended);
    slot.set_from([&]() -> T { return ended.take(); });
}

template <class T, class F>
class async_task final : public valued_record<T> {
public:
    template <class G>
    async_task(std::in_place_t /*tag*/, G&& f)
        : valued_record<T>(
              run,
              [](future_record& record) noexcept { recycle()(static_cast<async_task*>(&record)); }),
          f_(std::in_place, std::forward<G>(f)) {
        this->is_coroutine = is_task<task_result_t<F&>>;
    }

private:
    static void run(task_record& record, refusal reason) {
        auto& self = static_cast<async_task&>(record);
        const auto reset = [](void* f) noexcept { static_cast<std::optional<F>*>(f)->reset(); };
        std::unique_ptr<std::optional<F>, decltype(reset)> closure(&self.f_);
        if (reason != refusal::none) return;
        if constexpr (is_task<task_result_t<F&>>) {
            promise_core& root =
                task_access::release(detail::store_in(self.value, detail::invoke_task(**closure)));
            continue_as(root, {closure.release(), reset});
        } else {
            self.value.set_from([&]() -> T { return detail::invoke_task(**closure); });
        }
    }

    std::optional<F> f_;
};

}  // namespace detail

/// The result of task_group::async(). It may outlive the group, and destroying it does not wait.
template <class T>
class future {
public:
    future() noexcept = default;
    future(future&& other) noexcept
        : record_(std::move(other.record_)), refusal_(std::exchange(other.refusal_, {})) {}
    future& operator=(future&& other) noexcept {
        record_ = std::move(other.record_);
        refusal_ = std::exchange(other.refusal_, {});
        return *this;
    }
    ~future() = default;

    /// False once moved from, and after get(). The other members then throw std::logic_error.
    [[nodiscard]] bool valid() const noexcept { return record_ || refusal_ != refusal::none; }

    /// Waits, and returns the result or rethrows. Throws admission_error if the task was dropped.
    T get() {
        wait();
        const future spent = std::move(*this);
        detail::future_record::collect(spent.record_.get(), spent.refusal_);
        return spent.record_->value.take();
    }

    /// As get(), for a coroutine, and what `co_await future` does. It takes this future at once.
    /// Throws admission_error as soon as the awaiting task is cancelled.
    task<T> async_get() { return get_later(std::move(*this)); }

    /// As wait(), for a coroutine. If it is cancelled, the future still has its task.
    task<> async_wait() const {
        return detail::future_record::async_await(record_.get(), refusal_);
    }

    void wait() const { static_cast<void>(wait_until({})); }

    /// Whether the task has ended.
    template <class Rep, class Period>
    [[nodiscard]] bool wait_for(const std::chrono::duration<Rep, Period>& wait) const {
        return wait_until(deadline::after(wait));
    }
    [[nodiscard]] bool wait_until(deadline until) const {
        return detail::future_record::await(record_.get(), refusal_, until);
    }

private:
    friend class task_group;

    static task<T> get_later(future self) {
        co_await self.async_wait();
        co_return self.get();
    }

    std::unique_ptr<detail::valued_record<T>, detail::future_record::release> record_;
    refusal refusal_ = refusal::none;
};

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
