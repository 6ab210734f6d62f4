#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <tollgate/detail/loop.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

/// A number or a limiter.
class limit_or_limiter {
public:
    limit_or_limiter(std::int64_t limit) : gate_(limiter::fixed(limit)) {}
    limit_or_limiter(const limiter& gate) noexcept : gate_(gate) {}

    [[nodiscard]] const limiter& get() const noexcept { return gate_; }

private:
    limiter gate_;
};

namespace detail {

/// An iterator that owns something may keep the item inside itself, as std::regex_iterator does.
template <class Range>
concept may_stash_items =
    !std::is_trivially_destructible_v<std::ranges::iterator_t<Range>> &&
    std::is_const_v<std::remove_reference_t<std::ranges::range_reference_t<Range>>> &&
    std::copy_constructible<std::ranges::range_value_t<Range>>;

template <class Range>
concept keeps_items_in_place =
    std::ranges::forward_range<Range> &&
    std::is_lvalue_reference_v<std::ranges::range_reference_t<Range>> && !may_stash_items<Range>;

/// What a task gets of its item: a reference if that will stay valid, and else a value of its own.
template <class Range>
using item_t =
    std::conditional_t<keeps_items_in_place<Range>, std::ranges::range_reference_t<Range>,
                       std::ranges::range_value_t<Range>>;

template <class Range>
struct held_item {
    item_t<Range> item;

    /// Moves an owned item into `f`, unless `f` wants an lvalue.
    template <class F>
        requires requires { typename task_result_t<F&, item_t<Range>>; }
    decltype(auto) pass_to(F& f) {
        return detail::invoke_task(f, static_cast<item_t<Range>&&>(item));
    }
    template <class F>
        requires(
            !requires { typename task_result_t<F&, item_t<Range>>; } &&
            requires { typename task_result_t<F&, item_t<Range>&>; })
    decltype(auto) pass_to(F& f) {
        return detail::invoke_task(f, item);
    }
};

template <class F, class Range>
using item_result_t = decltype(std::declval<held_item<Range>&>().pass_to(std::declval<F&>()));

template <class F, class Range>
concept item_coroutine = is_task<item_result_t<F, Range>>;

template <class T>
struct awaited : std::remove_cvref<T> {};
template <class T>
struct awaited<task<T>> : std::remove_cvref<T> {};

template <class F, class Range>
using output_t = typename awaited<item_result_t<F, Range>>::type;

template <class Range>
inline constexpr bool is_iota = false;
template <std::integral T, class Bound>
inline constexpr bool is_iota<std::ranges::iota_view<T, Bound>> = true;

/// Whether any thread can fetch an item by its index without running the user's code, which a view
/// such as transform would, and which may not expect to run in parallel.
template <class Range>
concept indexable =
    std::ranges::random_access_range<Range> && std::ranges::sized_range<Range> &&
    (std::ranges::contiguous_range<Range> || !std::ranges::view<std::remove_cvref_t<Range>> ||
     is_iota<std::remove_cvref_t<Range>>);

struct unit_request {
    template <class Item>
    request_view operator()(const Item& /*item*/) const noexcept {
        return {};
    }
};

/// A range whose reads may wait for ever. Given a token, its iterator throws admission_error once
/// that has fired, and its async_fetch() waits for the next item on no thread.
template <class Range>
concept waiting_range = requires(Range& range, const std::stop_token& stop) {
    { range.begin(stop).async_fetch() } -> std::same_as<task<>>;
};

/// So that an error, a token or a deadline ends a loop that is waiting for its input.
template <class Range>
auto begin_for(gated_loop& loop, Range& range) {
    if constexpr (waiting_range<Range>) {
        return range.begin(loop.stop_token());
    } else {
        return std::ranges::begin(range);
    }
}

/// Reads the range one item at a time, and spawns the task that `make` builds for each.
template <class Range, class Describe, class Make>
void spawn_each(gated_loop& loop, std::remove_reference_t<Range>& range, Describe& describe,
                Make make) {
    const auto end = std::ranges::end(range);
    for (auto at = detail::begin_for(loop, range); at != end; ++at) {
        held_item<Range> held{static_cast<item_t<Range>>(*at)};
        const auto& wanted = std::invoke(describe, std::as_const(held.item));
        if (!loop.spawn(wanted, [&]() -> task_record* { return make(std::move(held)); })) return;
    }
}

template <class F>
task_record* make_task(F f) {
    return make_recycled<closure_task<F>>(std::move(f), no_drop_handler());
}

template <class T, class Output>
task<> store_result(task<T> work, std::optional<Output>& slot) {
    slot.emplace(co_await work);
}

template <class Range, class F>
task_record* task_for(held_item<Range>&& held, F& f) {
    return detail::make_task([&f, held = std::move(held)]() mutable { return held.pass_to(f); });
}

/// The results of a transform, in the order in which their tasks were made.
template <class Output>
class result_places {
public:
    template <class Range, class F>
    task_record* task_for(held_item<Range>&& held, F& f) {
        return detail::make_task(
            [&f, &slot = places_.emplace_back(), held = std::move(held)]() mutable {
                if constexpr (item_coroutine<F, Range>) {
                    return detail::store_result(held.pass_to(f), slot);
                } else {
                    slot.emplace(held.pass_to(f));
                }
            });
    }

    std::vector<Output> take() {
        std::vector<Output> results;
        results.reserve(places_.size());
        for (std::optional<Output>& slot : places_) {
            if (slot) results.push_back(std::move(*slot));
        }
        return results;
    }

private:
    std::deque<std::optional<Output>> places_;  // grows without moving what the tasks write to
};

/// Whether a loop's tasks can take the next item themselves.
template <class Range, class F, class Describe>
concept self_serving =
    indexable<Range> && !item_coroutine<F, Range> && std::same_as<Describe, unit_request>;

template <class Range>
held_item<Range> item_at(const std::ranges::iterator_t<Range>& first, std::size_t index) {
    return {first[static_cast<std::ranges::range_difference_t<Range>>(index)]};
}

/// Hands a result to a sink, and returns when the sink has finished with it.
template <class Sink, class Output>
void feed(Sink& sink, Output&& result) {
    if constexpr (coroutine_function<Sink&, Output>) {
        static_cast<void>(tollgate::sync_wait(std::invoke(sink, std::forward<Output>(result))));
    } else {
        std::invoke(sink, std::forward<Output>(result));
    }
}

/// One item of a streaming transform that has it by index, and its result.
template <class Range, class Output, class Sink>
struct indexed_item final : outlet {
    explicit indexed_item(Sink& sink) noexcept : outlet(deliver_result), sink(sink) {}

    static void deliver_result(outlet& place, bool wanted) {
        const std::unique_ptr<indexed_item, recycle> self(static_cast<indexed_item*>(&place));
        if (wanted && self->result) detail::feed(self->sink, std::move(*self->result));
    }

    Sink& sink;
    std::optional<held_item<Range>> held;  // the result may refer to it
    std::optional<Output> result;
};

/// The task of one item of a streaming transform. It stays in memory until its result is delivered.
template <class Range, class F, class Sink>
class streamed_item final : public task_record, public outlet {
public:
    streamed_item(gated_loop& loop, held_item<Range>&& held, F& f, Sink& sink)
        : task_record(run, kind::with_drop_handler),
          outlet(deliver_result),
          loop_(loop),
          held_(std::move(held)),
          f_(f),
          sink_(sink) {}

private:
    static void run(task_record& record, refusal reason) {
        auto& self = static_cast<streamed_item&>(record);
        if constexpr (item_coroutine<F, Range>) {
            self.loop_.complete_later(self, reason, [&] { return self.compute(); });
        } else {
            self.loop_.complete(self, reason,
                                [&] { self.result_.emplace(self.held_.pass_to(self.f_)); });
        }
    }

    task<> compute() { return detail::store_result(held_.pass_to(f_), result_); }

    static void deliver_result(outlet& place, bool wanted) {
        const std::unique_ptr<streamed_item, recycle> self(static_cast<streamed_item*>(&place));
        if (wanted && self->result_) detail::feed(self->sink_, std::move(*self->result_));
    }

    gated_loop& loop_;
    held_item<Range> held_;
    F& f_;
    Sink& sink_;
    std::optional<output_t<F, Range>> result_;
};

template <class Range, class F, class Sink>
task_record* streamed_task_for(gated_loop& loop, held_item<Range>&& held, F& f, Sink& sink) {
    auto* task = make_recycled<streamed_item<Range, F, Sink>>(loop, std::move(held), f, sink);
    loop.append(*task);
    return task;
}

}  // namespace detail

/// A function of an item, and perhaps of a std::stop_token after it.
template <class F, class Range>
concept item_function = requires { typename detail::item_result_t<F, Range>; };

/// A function from an item to its weight and key.
template <class F, class Range>
concept item_describer =
    std::is_invocable_r_v<detail::request_view, F&,
                          const std::remove_reference_t<detail::item_t<Range>>&>;

/// Calls `f` on each item, with at most `limit` in flight. The range is read lazily, and `f` is
/// called from several threads at once. Fast items may start out of order, so one must not wait for
/// another.
///
/// Throws as task_group::wait() does, and throws admission_error if it skipped any item.
template <std::ranges::input_range Range, item_function<Range> F,
          item_describer<Range> Describe = detail::unit_request>
    requires detail::no_result<detail::item_result_t<F, Range>>
void for_each(Range&& range, const limit_or_limiter& limit, F&& f,
              const group_options& options = {}, Describe describe = {}) {
    if constexpr (detail::self_serving<Range, F, Describe>) {
        const auto first = std::ranges::begin(range);
        const auto at = [&](std::size_t index) { detail::item_at<Range>(first, index).pass_to(f); };
        detail::for_each_index(static_cast<std::size_t>(std::ranges::size(range)), limit.get(),
                               options, at);
    } else {
        detail::gated_loop loop(limit.get(), options);
        loop.run([&] {
            detail::spawn_each<Range>(loop, range, describe, [&](detail::held_item<Range>&& held) {
                return detail::task_for(std::move(held), f);
            });
        });
    }
}

template <std::ranges::input_range Range, item_function<Range> F,
          class Describe = detail::unit_request>
    requires(!detail::no_result<detail::item_result_t<F, Range>>)
TOLLGATE_REFUSED("for_each would throw the results away: return nothing, or use transform",
                 for_each(Range&&, const limit_or_limiter&, F&&, const group_options& = {},
                          Describe = {}));

/// As for_each(), and returns the results in the order of the range. An item whose exception went
/// to `options.on_error` has none.
template <std::ranges::input_range Range, item_function<Range> F,
          item_describer<Range> Describe = detail::unit_request>
    requires std::move_constructible<detail::output_t<F, Range>>
[[nodiscard]] std::vector<detail::output_t<F, Range>> transform(Range&& range,
                                                                const limit_or_limiter& limit,
                                                                F&& f,
                                                                const group_options& options = {},
                                                                Describe describe = {}) {
    detail::result_places<detail::output_t<F, Range>> results;
    detail::gated_loop loop(limit.get(), options);
    loop.run([&] {
        detail::spawn_each<Range>(loop, range, describe, [&](detail::held_item<Range>&& held) {
            return results.task_for(std::move(held), f);
        });
    });
    return results.take();
}

/// As for_each(), and hands each result to `sink`, in the order of the range and one at a time. An
/// item keeps its permit until `sink` has returned, so a slow sink holds back the input. If `sink`
/// is a coroutine, it has returned when its task has ended.
///
/// If the loop is cancelled, `sink` still gets the results before the first missing one.
template <std::ranges::input_range Range, item_function<Range> F,
          std::invocable<detail::output_t<F, Range>> Sink,
          item_describer<Range> Describe = detail::unit_request>
void transform(Range&& range, const limit_or_limiter& limit, F&& f, Sink&& sink,
               const group_options& options = {}, Describe describe = {}) {
    if constexpr (detail::self_serving<Range, F, Describe>) {
        using item =
            detail::indexed_item<Range, detail::output_t<F, Range>, std::remove_reference_t<Sink>>;
        const auto first = std::ranges::begin(range);
        const auto make = [&]() -> detail::outlet* { return detail::make_recycled<item>(sink); };
        const auto compute = [&](detail::outlet& place, std::size_t index) {
            auto& mine = static_cast<item&>(place);
            mine.result.emplace(mine.held.emplace(detail::item_at<Range>(first, index)).pass_to(f));
        };
        const auto size = static_cast<std::size_t>(std::ranges::size(range));
        if (detail::stream_indices(size, limit.get(), options, {make, compute})) return;
    }
    detail::gated_loop loop(limit.get(), options, true);
    loop.run([&] {
        detail::spawn_each<Range>(loop, range, describe, [&](detail::held_item<Range>&& held) {
            return detail::streamed_task_for(loop, std::move(held), f, sink);
        });
    });
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
