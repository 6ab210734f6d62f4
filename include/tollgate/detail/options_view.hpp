#pragma once

#include <concepts>
#include <cstdint>
#include <memory>
#include <type_traits>

#include <tollgate/detail/stop_view.hpp>
#include <tollgate/moved.hpp>
#include <tollgate/task_group.hpp>

namespace tollgate {

namespace detail {

/// Views a function that an error_handler can be made from.
class handler_view {
public:
    handler_view() noexcept = default;
    template <class F>
        requires std::convertible_to<const std::remove_reference_t<F>&, error_handler> &&
                     std::is_object_v<std::remove_reference_t<F>> && safe_in_co_await<F>
    handler_view(F&& handler) noexcept  // NOLINT(bugprone-forwarding-reference-overload)
        : handler_(std::addressof(handler)), copy_([](const void* viewed) -> error_handler {
              return *static_cast<const std::remove_reference_t<F>*>(viewed);
          }) {}

    [[nodiscard]] error_handler copy() const {
        return copy_ != nullptr ? copy_(handler_) : nullptr;
    }

private:
    const void* handler_ = nullptr;
    error_handler (*copy_)(const void*) = nullptr;
};

/// What the braces of a group_options make in a call that is to be awaited. It has the same fields
/// and owns nothing, since g++ 12 destroys an owning aggregate inside a co_await twice.
struct options_view {
    std::int64_t backlog = 0;
    bool keep_going = false;
    stop_view stop{};
    tollgate::deadline deadline{};
    handler_view on_error{};
    bool lend = true;
    bool nested = true;
    short_name name{};
    call_site where = call_site::current();

    operator group_options() const {
        return {.backlog = backlog,
                .keep_going = keep_going,
                .stop = stop.token(),
                .deadline = deadline,
                .on_error = on_error.copy(),
                .lend = lend,
                .nested = nested,
                .name = name,
                .where = where};
    }
};
static_assert(std::is_trivially_destructible_v<options_view>);

}  // namespace detail

/// A group_options that has a name, or the braces of one.
template <class Options>
concept loop_options = std::convertible_to<Options, group_options> && safe_in_co_await<Options>;

}  // namespace tollgate
