#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/detail/opaque.hpp>
#include <tollgate/task_group.hpp>

namespace tollgate::detail {

/// One item's place in the output of a streaming transform.
struct outlet {
    /// Hands the result to the sink if `wanted`, and destroys the outlet whatever happens.
    using deliver_function = void(outlet&, bool wanted);

    explicit outlet(deliver_function* deliver) noexcept : deliver(deliver) {}

    deliver_function* deliver;
    outlet* later = nullptr;
    raw_permit permit;
    bool is_ready = false;
    bool has_result = false;
};

/// for_each() over the indices below `size`, without a task for each.
TOLLGATE_API void for_each_index(std::size_t size, const limiter& gate,
                                 const group_options& options, function_ref<void(std::size_t)> f);

/// The same for a coroutine. False, with nothing done, if each item needs a permit of its own from
/// that limiter.
TOLLGATE_API task<bool> async_for_each_index(std::size_t size, const limiter& gate,
                                             const group_options& options,
                                             function_ref<void(std::size_t)> f);

/// What a streaming transform does for an item that it has by index.
struct stream_steps {
    function_ref<outlet*()> make;
    function_ref<void(outlet&, std::size_t)> compute;
};

/// A streaming transform over the indices below `size`, with no thread to feed it. False, with
/// nothing done, if each item needs a permit of its own from that limiter.
[[nodiscard]] TOLLGATE_API bool stream_indices(std::size_t size, const limiter& gate,
                                               const group_options& options, stream_steps steps);

class sequencer;

/// The compiled part of for_each() and transform(): a group, and the rules for its errors.
class TOLLGATE_API gated_loop {
public:
    /// If it `is_ordered`, results keep their permits until their turn, so no item may be admitted
    /// ahead of an earlier one.
    gated_loop(const limiter& gate, const group_options& options, bool is_ordered = false);
    gated_loop(const gated_loop&) = delete;
    gated_loop& operator=(const gated_loop&) = delete;
    ~gated_loop();

    /// Runs `produce` and waits for what it spawned. Throws the first error, or admission_error if
    /// any item was skipped.
    void run(function_ref<void()> produce);

    /// For `produce`. False if the loop should stop.
    [[nodiscard]] bool spawn(const request_view& wanted, task_maker make);

    /// As run(), for a coroutine. It spawns what `make` builds for as long as `next` gives a
    /// request.
    /// `fetch` comes before each `next`, and may give a task to be awaited first.
    task<> async_run(function_ref<std::optional<task<>>()> fetch,
                     function_ref<std::optional<request_view>()> next, task_maker make);

    /// Before the loop has ended. It fires if the loop is cancelled.
    [[nodiscard]] std::stop_token stop_token();

    /// For `make`: puts an outlet next in the output.
    void append(outlet& added) noexcept;

    /// For that item's task: computes the result unless the task was `dropped`, and delivers all
    /// that is now in order. A result that must wait keeps the task's permit.
    void complete(outlet& mine, refusal dropped, function_ref<void()> compute) noexcept;

    /// The same where a coroutine computes the result.
    void complete_later(outlet& mine, refusal dropped, function_ref<task<>()> compute) noexcept;

private:
    [[nodiscard]] request_view adjusted(request_view wanted) const noexcept;

    // These two say whether the loop goes on. The second is for inside a handler.
    [[nodiscard]] bool note_spawn(refusal verdict) noexcept;
    [[nodiscard]] bool note_refused_item(refusal reason) noexcept;

    /// For inside a handler: reading the range has thrown.
    void note_failed_input() noexcept;
    void throw_if_incomplete() const;

    task_group group_;
    opaque<sequencer, 32> output_;
    refusal skipped_for_ = refusal::none;
    bool ignores_priority_;
};

}  // namespace tollgate::detail
