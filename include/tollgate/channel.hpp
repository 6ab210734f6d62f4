#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/channel_base.hpp>
#include <tollgate/task.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

/// What a channel can carry. If moving it can throw, there must be a way to leave it with a sender
/// whose send fails: by moving it back, or by sending a copy.
template <class T>
concept channel_item = std::is_object_v<T> && !std::is_const_v<T> && std::move_constructible<T> &&
                       (std::is_nothrow_move_constructible_v<T> ||
                        std::is_nothrow_move_assignable_v<T> || std::copy_constructible<T>);

/// A bounded first-in, first-out queue between any number of threads, tasks and coroutines.
///
/// A send that fails leaves its value with the sender, and a receive that fails takes nothing.
/// Cancelling the calling task's group ends a wait: a call that was given a timeout or a stop token
/// then fails, and any other throws admission_error, so that it is not mistaken for a close.
template <channel_item T>
class channel : private detail::channel_base {
public:
    using value_type = T;
    class iterator;

    /// With a capacity of 0, a send waits for a receiver. Throws std::invalid_argument.
    explicit channel(std::int64_t capacity) : channel_base(capacity, cargo::type) {}
    channel(const channel&) = delete;
    channel& operator=(const channel&) = delete;

    /// Closes it, and destroys the items that are left.
    ~channel() {
        close();
        for (typename cargo::arrival left; try_pass(receiving, &left) == refusal::none;) {
            left.reset();
        }
    }

    // Sending. Each gives false once it is closed.

    bool send(T&& value) { return send_within({}, value); }
    bool send(const T& value) { return send(T(value)); }

    [[nodiscard]] bool send(T&& value, const std::stop_token& stop) {
        return send_within({.stop = stop, .may_fail = true}, value);
    }
    [[nodiscard]] bool send(const T& value, const std::stop_token& stop) {
        return send(T(value), stop);
    }

    [[nodiscard]] bool try_send(T&& value) {
        typename cargo::parcel sent(value);
        return sent.settle(try_pass(sending, sent.get()) == refusal::none);
    }
    [[nodiscard]] bool try_send(const T& value) { return try_send(T(value)); }

    [[nodiscard]] bool try_send_until(deadline until, T&& value, const std::stop_token& stop = {}) {
        return send_within({.until = until, .stop = stop, .may_fail = true}, value);
    }
    [[nodiscard]] bool try_send_until(deadline until, const T& value,
                                      const std::stop_token& stop = {}) {
        return try_send_until(until, T(value), stop);
    }
    template <class Rep, class Period, std::convertible_to<T> Value = T>
    [[nodiscard]] bool try_send_for(const std::chrono::duration<Rep, Period>& wait, Value&& value,
                                    const std::stop_token& stop = {}) {
        return try_send_until(deadline::after(wait), std::forward<Value>(value), stop);
    }

    // Receiving. Each gives nothing once it is closed and drained.

    std::optional<T> receive() { return receive_within({}); }
    [[nodiscard]] std::optional<T> receive(const std::stop_token& stop) {
        return try_receive_until({}, stop);
    }

    [[nodiscard]] std::optional<T> try_receive() {
        typename cargo::arrival got;
        try_pass(receiving, &got);
        return cargo::unpack(got);
    }
    [[nodiscard]] std::optional<T> try_receive_until(deadline until,
                                                     const std::stop_token& stop = {}) {
        return receive_within({.until = until, .stop = stop, .may_fail = true});
    }
    template <class Rep, class Period>
    [[nodiscard]] std::optional<T> try_receive_for(const std::chrono::duration<Rep, Period>& wait,
                                                   const std::stop_token& stop = {}) {
        return try_receive_until(deadline::after(wait), stop);
    }

    // The same waits for a coroutine. An rvalue is moved from only when it is sent, so it must last
    // until the task has ended, as it does when the call is written inside the co_await.

    task<bool> async_send(T&& value) { return send_later<rvalue>(std::move(value), {}, {}, false); }
    task<bool> async_send(const T& value) { return send_later<T>(value, {}, {}, false); }

    task<bool> async_send(T&& value, const std::stop_token& stop) {
        return async_try_send_until({}, std::move(value), stop);
    }
    task<bool> async_send(const T& value, const std::stop_token& stop) {
        return async_try_send_until({}, value, stop);
    }

    task<bool> async_try_send_until(deadline until, T&& value, const std::stop_token& stop = {}) {
        return send_later<rvalue>(std::move(value), until, stop, true);
    }
    task<bool> async_try_send_until(deadline until, const T& value,
                                    const std::stop_token& stop = {}) {
        return send_later<T>(value, until, stop, true);
    }
    template <class Rep, class Period>
    task<bool> async_try_send_for(const std::chrono::duration<Rep, Period>& wait, T&& value,
                                  const std::stop_token& stop = {}) {
        return async_try_send_until(deadline::after(wait), std::move(value), stop);
    }
    template <class Rep, class Period>
    task<bool> async_try_send_for(const std::chrono::duration<Rep, Period>& wait, const T& value,
                                  const std::stop_token& stop = {}) {
        return async_try_send_until(deadline::after(wait), value, stop);
    }

    task<std::optional<T>> async_receive() { return receive_later({}, {}, false); }
    task<std::optional<T>> async_receive(const std::stop_token& stop) {
        return async_try_receive_until({}, stop);
    }
    task<std::optional<T>> async_try_receive_until(deadline until,
                                                   const std::stop_token& stop = {}) {
        return receive_later(until, stop, true);
    }
    template <class Rep, class Period>
    task<std::optional<T>> async_try_receive_for(const std::chrono::duration<Rep, Period>& wait,
                                                 const std::stop_token& stop = {}) {
        return async_try_receive_until(deadline::after(wait), stop);
    }

    using channel_base::capacity;
    using channel_base::close;
    using channel_base::closed;
    using channel_base::drained;
    using channel_base::queued;

    /// An input range of what receive() gives. Several threads may each have an iterator.
    /// Once `stop` has fired, it throws admission_error in place of receiving.
    [[nodiscard]] iterator begin(std::stop_token stop = {}) noexcept {
        return iterator(*this, std::move(stop));
    }
    [[nodiscard]] static std::default_sentinel_t end() noexcept { return {}; }

private:
    using cargo = detail::cargo<T>;

    /// Where a move is a copy, there is no reason to refer to the sender's value.
    using rvalue = std::conditional_t<std::is_trivially_copy_constructible_v<T>, T, T&&>;

    bool send_within(const wait_limits& limits, T& value) {
        typename cargo::parcel sent(value);
        return sent.settle(pass(sending, sent.get(), limits));
    }

    std::optional<T> receive_within(const wait_limits& limits) {
        typename cargo::arrival got;
        pass(receiving, &got, limits);
        return cargo::unpack(got);
    }

    template <class Held>
    task<bool> send_later(Held value, deadline until, std::stop_token stop, bool may_fail) {
        if (stop.stop_requested()) co_return false;
        typename cargo::parcel sent(value);
        const refusal verdict = try_pass(sending, sent.get());
        if (verdict != refusal::full) co_return sent.settle(verdict == refusal::none);
        const bool is_sent = co_await async_wait(sending, sent.get(), {until, stop, may_fail});
        co_return sent.settle(is_sent);
    }

    task<std::optional<T>> receive_later(deadline until, std::stop_token stop, bool may_fail) {
        typename cargo::arrival got;
        if (!stop.stop_requested() && try_pass(receiving, &got) == refusal::full) {
            co_await async_wait(receiving, &got, {until, stop, may_fail});
        }
        co_return cargo::unpack(got);
    }
};

/// It receives when it is compared or read, and not when it is advanced. So a loop that stops early
/// has taken no item that it did not see.
template <channel_item T>
class channel<T>::iterator {
public:
    using value_type = T;
    using difference_type = std::ptrdiff_t;

    iterator(channel& source, std::stop_token stop) noexcept
        : source_(&source), stop_(std::move(stop)) {}
    iterator(iterator&&) = default;  // NOLINT(performance-noexcept-move-constructor): as T's
    // NOLINTNEXTLINE(performance-noexcept-move-constructor)
    iterator& operator=(iterator&& other) {
        source_ = other.source_;
        stop_ = std::move(other.stop_);
        keep(std::move(other.item_));
        return *this;
    }
    ~iterator() = default;

    T&& operator*() const { return std::move(*fetch()); }
    iterator& operator++() {
        fetch().reset();
        return *this;
    }
    void operator++(int) { ++*this; }
    bool operator==(std::default_sentinel_t /*end*/) const { return !fetch(); }

    /// Waits on no thread, after which reading or comparing it does not wait.
    task<> async_fetch() {
        if (item_) co_return;
        const task<std::optional<T>> next = source_->async_receive(stop_);
        accept(co_await next);
    }

private:
    std::optional<T>& fetch() const {
        if (!item_) accept(source_->receive(stop_));
        return item_;
    }

    void accept(std::optional<T>&& next) const {
        if (!next && !source_->drained()) detail::throw_refusal(refusal::cancelled);
        keep(std::move(next));
    }

    /// An assignment, for items that have none.
    void keep(std::optional<T>&& next) const {
        item_.reset();
        if (next) item_.emplace(std::move(*next));
    }

    channel* source_;
    std::stop_token stop_;
    mutable std::optional<T> item_;
};

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
