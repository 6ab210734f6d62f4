#pragma once

// Turns a pipeline's source and stages into plain records, so that everything about who runs what,
// and when, is compiled once: see scheduler/flow/pipeline_run.hpp.

#include <array>
#include <concepts>
#include <cstddef>
#include <functional>
#include <memory>
#include <new>
#include <optional>
#include <ranges>
#include <span>
#include <type_traits>
#include <utility>

#include <tollgate/algorithm.hpp>
#include <tollgate/detail/flow_limit.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate::detail {

/// The source, or a stage. A call reads the item at `in`, which the source ignores, and makes the
/// next at `out`. It gives false to drop the item, or from the source to say that it has ended.
struct pipeline_step {
    void* self = nullptr;
    bool (*call)(void* self, void* in, void* out) = nullptr;
    task<bool> (*start)(void* self, void* in, void* out) = nullptr;  ///< In place of `call`.

    /// What a stage asks of its limit for its input, or the source of the window for its output.
    request (*describe)(void* self, void* item) = nullptr;

    // Of the output. With no `destroy` there is none, and the input goes on.
    void (*destroy)(void* item) noexcept = nullptr;
    std::size_t size = 0;
    std::size_t alignment = 1;

    const flow_limit* limit = nullptr;  ///< For the source, the window.
    bool is_ordered = false;
};

TOLLGATE_API void run_pipeline(std::span<const pipeline_step> steps, const group_options& options);
TOLLGATE_API task<> async_run_pipeline(std::span<const pipeline_step> steps,
                                       const group_options& options);

/// An item between two steps. `Item` may be a reference.
template <class Item>
struct carried {
    Item item;

    static carried& at(void* place) noexcept { return *std::launder(static_cast<carried*>(place)); }
    static void destroy(void* place) noexcept { at(place).~carried(); }

    static void make_output_of(pipeline_step& step) noexcept {
        step.destroy = destroy;
        step.size = sizeof(carried);
        step.alignment = alignof(carried);
    }

    template <class Owner>
    static request describe(void* self, void* place) {
        const auto& seen = at(place).item;
        return copy_of(std::invoke(static_cast<Owner*>(self)->describe, seen));
    }
    template <class Owner>
    static void make_described_in(pipeline_step& step) noexcept {
        if constexpr (!std::same_as<decltype(Owner::describe), unit_request>) {
            step.describe = describe<Owner>;
        }
    }
};

/// How a step's result becomes its output. An empty std::optional is no item.
template <class Result>
struct yielded {
    using type = Result;
    static constexpr bool is_optional = false;

    template <class Value>
    static bool put(void* out, Value&& value) {
        ::new (out) carried<type>{std::forward<Value>(value)};
        return true;
    }
};
template <class T>
struct yielded<std::optional<T>> {
    using type = T;
    static constexpr bool is_optional = true;

    template <class Value>
    static bool put(void* out, Value&& value) {
        if (!value) return false;
        ::new (out) carried<type>{*std::forward<Value>(value)};
        return true;
    }
};

template <class Call>
using yield_of = yielded<typename awaited<Call>::type>;

/// Makes a step of `Invoker::invoke(self, in)`, which may be a coroutine and may return nothing.
template <class Invoker>
struct step_of {
    using result = decltype(Invoker::invoke(nullptr, nullptr));
    using output = typename yield_of<result>::type;

    static bool call(void* self, void* in, void* out) {
        if constexpr (std::is_void_v<output>) {
            Invoker::invoke(self, in);
            return true;
        } else {
            return yield_of<result>::put(out, Invoker::invoke(self, in));
        }
    }

    static task<bool> start(void* self, void* in, void* out) {
        const result work = Invoker::invoke(self, in);
        if constexpr (std::is_void_v<output>) {
            co_await work;
            co_return true;
        } else {
            auto&& value = co_await work;
            co_return yield_of<result>::put(out, static_cast<decltype(value)>(value));
        }
    }

    template <class Self>
    static pipeline_step make(Self& self) noexcept {
        pipeline_step step{.self = const_cast<std::remove_const_t<Self>*>(std::addressof(self))};
        if constexpr (is_task<result>) {
            step.start = start;
        } else {
            step.call = call;
        }
        if constexpr (!std::is_void_v<output>) carried<output>::make_output_of(step);
        return step;
    }
};

// Sources.

template <class F>
concept generating =
    requires { typename task_result_t<F&>; } && yield_of<task_result_t<F&>>::is_optional;

template <class Source, class Describe>
struct described_source {
    Source source;
    Describe describe;
};

/// Reads a source, which outlives it.
template <class Source, class Describe = unit_request>
struct reader;

template <std::ranges::input_range Range, class Describe>
struct reader<Range, Describe> {
    using item = item_t<Range&>;

    /// It advances only when the next item is wanted, since that is when a stream would block.
    static bool call(void* self, void* /*in*/, void* out) {
        auto& [range, describe, at] = *static_cast<reader*>(self);
        if (at) {
            ++*at;
        } else {
            at.emplace(std::ranges::begin(range));
        }
        if (*at == std::ranges::end(range)) return false;
        ::new (out) carried<item>{static_cast<item>(**at)};
        return true;
    }

    pipeline_step step() noexcept {
        pipeline_step made{.self = this, .call = call};
        carried<item>::make_output_of(made);
        return made;
    }

    Range& source;
    Describe describe{};
    std::optional<std::ranges::iterator_t<Range>> at{};
};

/// A channel, at which a pipeline waits on no thread.
template <std::ranges::input_range Range, class Describe>
    requires waiting_range<Range>
struct reader<Range, Describe> {
    using item = std::ranges::range_value_t<Range>;

    static auto invoke(void* self, void* /*in*/) {
        return static_cast<reader*>(self)->source.async_receive();
    }
    pipeline_step step() noexcept { return step_of<reader>::make(*this); }

    Range& source;
    Describe describe{};
};

template <generating F, class Describe>
    requires(!std::ranges::input_range<F>)
struct reader<F, Describe> {
    using item = typename yield_of<task_result_t<F&>>::type;

    static task_result_t<F&> invoke(void* self, void* /*in*/) {
        return detail::invoke_task(static_cast<reader*>(self)->source);
    }
    pipeline_step step() noexcept { return step_of<reader>::make(*this); }

    F& source;
    Describe describe{};
};

template <class Source>
    requires std::ranges::input_range<Source> || generating<Source>
auto reader_of(Source& source) {
    return reader<Source>{source};
}
template <class Source, class Describe>
auto reader_of(described_source<Source, Describe>& both) {
    return reader<std::remove_reference_t<Source>, Describe&>{both.source, both.describe};
}

template <class Source>
using source_item_t = typename decltype(detail::reader_of(std::declval<Source&>()))::item;

// Stages.

/// `F` and `Describe` are references if they were given as lvalues.
template <class F, class Describe>
struct pipeline_stage {
    flow_limit limit;
    bool is_ordered;
    F f;
    Describe describe;
};

template <class Stage>
concept stage_like = requires(Stage& each) { each.is_ordered; };

template <class F, class Item>
concept takes_item = requires { typename task_result_t<F, Item>; };

/// A stage that is given an `Item`. It may have that as an rvalue unless the item is to go on.
template <class Stage, class Item, bool IsLast>
struct stage_invoker {
    using function = decltype((std::declval<Stage&>().f));

    static constexpr bool may_move = [] {
        if constexpr (takes_item<function, Item>) {
            return IsLast || !no_result<task_result_t<function, Item>>;
        }
        return false;
    }();
    using argument = std::conditional_t<may_move, Item&&, Item&>;

    static constexpr bool is_valid =
        takes_item<function, argument> &&
        std::is_invocable_r_v<request_view, decltype((std::declval<Stage&>().describe)),
                              const std::remove_reference_t<Item>&>;

    static decltype(auto) invoke(void* self, void* in) {
        return detail::invoke_task(static_cast<Stage*>(self)->f,
                                   static_cast<argument>(carried<Item>::at(in).item));
    }
};

template <class Invoker, class Item>
using next_item_t = std::conditional_t<std::is_void_v<typename step_of<Invoker>::output>, Item,
                                       typename step_of<Invoker>::output>;

template <class Item, class Stage, class... Rest>
consteval bool can_chain() {
    using invoker = stage_invoker<Stage, Item, sizeof...(Rest) == 0>;
    if constexpr (!invoker::is_valid) {
        return false;
    } else if constexpr (sizeof...(Rest) == 0) {
        return std::is_void_v<typename step_of<invoker>::output>;
    } else {
        return can_chain<next_item_t<invoker, Item>, Rest...>();
    }
}

template <class Item, class Stage, class... Rest>
void chain_stages(pipeline_step* next, Stage& stage, Rest&... rest) noexcept {
    using invoker = stage_invoker<Stage, Item, sizeof...(Rest) == 0>;
    *next = step_of<invoker>::make(stage);
    next->limit = &stage.limit;
    next->is_ordered = stage.is_ordered;
    carried<Item>::template make_described_in<Stage>(*next);
    if constexpr (sizeof...(Rest) > 0) {
        detail::chain_stages<next_item_t<invoker, Item>>(next + 1, rest...);
    }
}

template <class Reader, class... Stages>
auto make_steps(const flow_limit& window, Reader& source, Stages&... stages) noexcept {
    std::array<pipeline_step, 1 + sizeof...(Stages)> steps{source.step()};
    steps[0].limit = &window;
    carried<typename Reader::item>::template make_described_in<Reader>(steps[0]);
    detail::chain_stages<typename Reader::item>(&steps[1], stages...);
    return steps;
}

/// `Source` is a reference if it was given as an lvalue.
template <class Source, class... Stages>
task<> pipeline_later(flow_limit window, group_options options, Source source, Stages... stages) {
    auto input = detail::reader_of(source);
    const auto steps = detail::make_steps(window, input, stages...);
    co_await async_run_pipeline(steps, options);
}

/// Whether this compiler might destroy a part of it twice, were it written inside a co_await.
template <class Argument>
inline constexpr bool is_fragile = false;
template <generating F>
inline constexpr bool is_fragile<F> = !safe_in_co_await<F>;
template <class F, class Describe>
inline constexpr bool is_fragile<pipeline_stage<F, Describe>> =
    !safe_in_co_await<F> || !safe_in_co_await<Describe>;
template <class Source, class Describe>
inline constexpr bool is_fragile<described_source<Source, Describe>> =
    is_fragile<Source> || !safe_in_co_await<Describe>;

}  // namespace tollgate::detail

TOLLGATE_TEMPLATES_END
