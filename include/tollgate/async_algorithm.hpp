#pragma once

// for_each() and transform() for a coroutine, which wait on no thread.

#include <concepts>
#include <cstdint>
#include <exception>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <tollgate/algorithm.hpp>
#include <tollgate/detail/options_view.hpp>
#include <tollgate/moved.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

/// What a coroutine keeps of an argument that was deduced as `F&&`.
template <class F>
using kept_t = std::decay_t<unmoved_t<F>>;

/// A range that a coroutine can keep: by reference if it is named, and else by moving it.
template <class Range>
concept keepable_range = std::ranges::input_range<Range> && std::constructible_from<Range, Range> &&
                         (safe_in_co_await<Range> || !std::is_aggregate_v<Range>);

/// A loop's arguments, until it is awaited. `Range` may be a reference.
template <class Range, class F, class Describe>
struct async_loop {
    /// As spawn_each(), and then waits.
    template <class Make>
    task<> run(gated_loop& loop, Make make) {
        auto at = detail::begin_for(loop, range);
        const auto end = std::ranges::end(range);
        std::optional<held_item<Range>> held;
        request wanted;
        const auto next = [&]() -> std::optional<request_view> {
            if (held) ++at;
            if (at == end) return std::nullopt;
            held.emplace(held_item<Range>{static_cast<item_t<Range>>(*at)});
            wanted = detail::copy_of(std::invoke(describe, std::as_const(held->item)));
            return wanted;
        };
        const auto make_next = [&]() -> task_record* { return make(std::move(*held)); };
        const auto fetch = [&] {
            if constexpr (waiting_range<Range>) {
                if (held) ++at;
                held.reset();
                return std::optional(at.async_fetch());
            } else {
                return std::optional<task<>>();
            }
        };
        co_await loop.async_run(fetch, next, make_next);
    }

    Range range;
    limiter gate;
    F f;
    group_options options;
    Describe describe;
};

template <class Range, class F, class Options, class Describe>
async_loop<Range, kept_t<F>, kept_t<Describe>> keep_loop(Range&& range,
                                                         const limit_or_limiter& limit, F&& f,
                                                         const Options& options,
                                                         Describe&& describe) {
    static_assert(safe_in_co_await<F> && safe_in_co_await<Describe>,
                  "g++ 12 destroys an owning closure twice: name it, and pass moved(name)");
    return {std::forward<Range>(range), limit.get(), detail::unmove(std::forward<F>(f)), options,
            detail::unmove(std::forward<Describe>(describe))};
}

// These move their arguments into locals, which are destroyed when the loop ends.

template <class Range, class F, class Describe>
task<> for_each_later(async_loop<Range, F, Describe> given) {
    auto self = std::move(given);
    if constexpr (self_serving<Range, F, Describe>) {
        const auto first = std::ranges::begin(self.range);
        const auto size = static_cast<std::size_t>(std::ranges::size(self.range));
        const auto at = [&](std::size_t i) { detail::item_at<Range>(first, i).pass_to(self.f); };
        const bool is_done = co_await async_for_each_index(size, self.gate, self.options, at);
        if (is_done) co_return;
    }
    gated_loop loop(self.gate, self.options);
    const auto make = [&](held_item<Range>&& held) {
        return detail::task_for(std::move(held), self.f);
    };
    co_await self.run(loop, make);
}

template <class Range, class F, class Describe>
task<std::vector<output_t<F, Range>>> transform_later(async_loop<Range, F, Describe> given) {
    auto self = std::move(given);
    result_places<output_t<F, Range>> results;
    gated_loop loop(self.gate, self.options);
    const auto make = [&](held_item<Range>&& held) {
        return results.task_for(std::move(held), self.f);
    };
    co_await self.run(loop, make);
    co_return results.take();
}

template <class Range, class F, class Describe, class Sink>
task<> stream_later(async_loop<Range, F, Describe> given, Sink given_sink) {
    auto self = std::move(given);
    Sink sink = std::move(given_sink);
    gated_loop loop(self.gate, self.options, true);
    const auto make = [&](held_item<Range>&& held) {
        return detail::streamed_task_for(loop, std::move(held), self.f, sink);
    };
    co_await self.run(loop, make);
}

}  // namespace detail

/// As for_each(), for a coroutine. It takes its functions at once, by copy or as moved(f), and a
/// temporary range too. A named range must last until the loop has ended.
template <detail::keepable_range Range, class F, loop_options Options = detail::options_view,
          class Describe = detail::unit_request>
    requires item_function<detail::kept_t<F>, Range> &&
             item_describer<detail::kept_t<Describe>, Range> &&
             detail::no_result<detail::item_result_t<detail::kept_t<F>, Range>>
task<> async_for_each(Range&& range, const limit_or_limiter& limit, F&& f, Options&& options = {},
                      Describe&& describe = {}) {
    return detail::for_each_later(detail::keep_loop(std::forward<Range>(range), limit,
                                                    std::forward<F>(f), options,
                                                    std::forward<Describe>(describe)));
}

/// As transform(), in the same way.
template <detail::keepable_range Range, class F, loop_options Options = detail::options_view,
          class Describe = detail::unit_request>
    requires item_function<detail::kept_t<F>, Range> &&
             item_describer<detail::kept_t<Describe>, Range> &&
             std::move_constructible<detail::output_t<detail::kept_t<F>, Range>>
task<std::vector<detail::output_t<detail::kept_t<F>, Range>>> async_transform(
    Range&& range, const limit_or_limiter& limit, F&& f, Options&& options = {},
    Describe&& describe = {}) {
    return detail::transform_later(detail::keep_loop(std::forward<Range>(range), limit,
                                                     std::forward<F>(f), options,
                                                     std::forward<Describe>(describe)));
}

/// As the streaming transform(). `sink` is a plain function, since a thread would have to wait for
/// a coroutine there. For one that must wait, use a pipeline.
template <detail::keepable_range Range, class F, class Sink,
          loop_options Options = detail::options_view, class Describe = detail::unit_request>
    requires item_function<detail::kept_t<F>, Range> &&
             plain_function<detail::kept_t<Sink>&, detail::output_t<detail::kept_t<F>, Range>> &&
             item_describer<detail::kept_t<Describe>, Range>
task<> async_transform(Range&& range, const limit_or_limiter& limit, F&& f, Sink&& sink,
                       Options&& options = {}, Describe&& describe = {}) {
    static_assert(safe_in_co_await<Sink>,
                  "g++ 12 destroys an owning closure twice: name it, and pass moved(name)");
    return detail::stream_later(
        detail::keep_loop(std::forward<Range>(range), limit, std::forward<F>(f), options,
                          std::forward<Describe>(describe)),
        detail::unmove(std::forward<Sink>(sink)));
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
