#pragma once

#include <type_traits>
#include <utility>

#include <tollgate/detail/flow_limit.hpp>
#include <tollgate/detail/options_view.hpp>
#include <tollgate/detail/pipeline_step.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

/// An input range; a function, perhaps a coroutine, that returns a std::optional and an empty one
/// at the end; or either of those as described() gives it.
template <class Source>
concept pipeline_source = requires { typename detail::source_item_t<Source>; };

/// Each stage takes what the one before it gives, and the last returns nothing.
template <class Source, class... Stages>
concept connected_stages =
    sizeof...(Stages) > 0 && (detail::stage_like<Stages> && ...) &&
    detail::can_chain<detail::source_item_t<Source>, std::remove_reference_t<Stages>...>();

/// A stage that calls `f` on up to `limit` items at once, in any order. `f` takes an item, and
/// perhaps a std::stop_token after it, and may be a coroutine. What it returns is the next stage's
/// item: an empty std::optional drops this one, and with no result it goes on as `f` left it.
///
/// `describe` gives an item's request of the limit. A function that is an lvalue is not copied.
template <class F, class Describe = detail::unit_request>
[[nodiscard]] detail::pipeline_stage<F, Describe> stage(const detail::flow_limit& limit, F&& f,
                                                        Describe&& describe = {}) {
    return {limit, false, std::forward<F>(f), std::forward<Describe>(describe)};
}

/// A stage that takes one item at a time, in the order of the source.
template <class F>
[[nodiscard]] detail::pipeline_stage<F, detail::unit_request> in_order(F&& f) {
    return {{}, true, std::forward<F>(f), {}};
}

/// The same, where each call also needs a permit, as of a rate.
template <class F, class Describe = detail::unit_request>
[[nodiscard]] detail::pipeline_stage<F, Describe> in_order(const limiter& gate, F&& f,
                                                           Describe&& describe = {}) {
    return {gate, true, std::forward<F>(f), std::forward<Describe>(describe)};
}

/// A source whose items each ask `describe(item)` of the window, which can so be a budget of bytes.
/// One item that has been read may then wait outside it.
template <pipeline_source Source, class Describe>
    requires std::is_invocable_r_v<detail::request_view, Describe&,
                                   const std::remove_reference_t<detail::source_item_t<Source>>&>
[[nodiscard]] detail::described_source<Source, Describe> described(Source&& source,
                                                                   Describe&& describe) {
    return {std::forward<Source>(source), std::forward<Describe>(describe)};
}

/// Passes each item of `source` through the stages, with at most `window` inside at once. The
/// source is read by one thread at a time, and an item that waits for a stage holds no thread.
///
/// Throws as task_group::wait() does, and throws admission_error if it was cut short.
template <pipeline_source Source, class... Stages>
    requires connected_stages<Source, Stages...>
void pipeline(const detail::flow_limit& window, const group_options& options, Source&& source,
              Stages&&... stages) {
    auto input = detail::reader_of(source);
    detail::run_pipeline(detail::make_steps(window, input, stages...), options);
}
template <pipeline_source Source, class... Stages>
    requires connected_stages<Source, Stages...>
void pipeline(const detail::flow_limit& window, Source&& source, Stages&&... stages) {
    tollgate::pipeline(window, {.where = window.where()}, source, stages...);
}

/// As pipeline(), for a coroutine. The task keeps the stages, and a source that is an rvalue.
template <loop_options Options = detail::options_view, pipeline_source Source, class... Stages>
    requires connected_stages<Source, Stages...> &&
             (!detail::is_fragile<Source> && ... && !detail::is_fragile<Stages>)
task<> async_pipeline(const detail::flow_limit& window, Options&& options, Source&& source,
                      Stages&&... stages) {
    return detail::pipeline_later<Source, std::decay_t<Stages>...>(
        window, options, std::forward<Source>(source), std::forward<Stages>(stages)...);
}
template <pipeline_source Source, class... Stages>
    requires connected_stages<Source, Stages...> &&
             (!detail::is_fragile<Source> && ... && !detail::is_fragile<Stages>)
task<> async_pipeline(const detail::flow_limit& window, Source&& source, Stages&&... stages) {
    const group_options defaults{.where = window.where()};
    return tollgate::async_pipeline(window, defaults, std::forward<Source>(source),
                                    std::forward<Stages>(stages)...);
}

// Common mistakes.

template <class... Arguments>
    requires(detail::is_fragile<Arguments> || ...)
TOLLGATE_REFUSED("g++ 12 destroys an owning closure twice: name it, and pass the name",
                 async_pipeline(const detail::flow_limit&, Arguments&&...));

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
