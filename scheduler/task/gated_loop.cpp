#include <tollgate/detail/loop.hpp>

#include <tollgate/this_task.hpp>

#include "task/access.hpp"
#include "task/group.hpp"
#include "task/index_share.hpp"
#include "task/index_stream.hpp"
#include "task/outer_deadline.hpp"
#include "task/sequencer.hpp"

namespace tollgate::detail {
namespace {

group_options without_backlog(group_options options) {
    options.backlog = std::min<std::int64_t>(options.backlog, 0);  // a negative one is an error
    return options;
}

bool has_reusable_permits(const limiter& gate) noexcept {
    return access::gate_of(gate)->has_reusable_permits();
}

/// A loop whose tasks take its items themselves.
template <class Items>
class indexed_loop {
public:
    template <class Steps>
    indexed_loop(std::size_t size, const limiter& gate, const group_options& options, Steps steps)
        : runners_(gate, with_outer_deadline(without_backlog(options))),  // indices need none
          items_(home(), size, steps) {
        home().adopt_float_modes();
    }

    void run() {
        try {
            items_.produce();
        } catch (...) {
            note_failure();
        }
        runners_.wait();
        throw_if_incomplete();
    }

    task<> async_run() {
        try {
            co_await items_.async_produce();
        } catch (...) {
            note_failure();
        }
        try {
            co_await runners_.async_wait();
        } catch (const std::bad_alloc&) {  // perhaps of the wait itself, and runners use `items_`
            runners_.wait();
            throw;
        }
        throw_if_incomplete();
    }

private:
    [[nodiscard]] group& home() const noexcept { return access::group_of(runners_); }

    /// For inside a handler.
    void note_failure() noexcept {
        try {
            throw;
        } catch (const admission_error& refused) {
            skipped_for_ = refused.refusal();
        } catch (...) {  // NOLINT(bugprone-empty-catch)
        }
        home().fail(std::current_exception());
    }

    void throw_if_incomplete() {
        if (!items_.ran_everything()) throw admission_error(skipped_for_);
    }

    task_group runners_;
    Items items_;
    refusal skipped_for_ = refusal::cancelled;
};

}  // namespace

// A strategy may serve a backlog in any order, and a fixed limit by priority.
gated_loop::gated_loop(const limiter& gate, const group_options& options, bool is_ordered)
    : group_(gate, with_outer_deadline(is_ordered && !has_reusable_permits(gate)
                                           ? without_backlog(options)
                                           : options)),
      ignores_priority_(is_ordered && has_reusable_permits(gate) && options.backlog > 0) {
    new (output_.room()) sequencer;
    access::group_of(group_).adopt_float_modes();
}

gated_loop::~gated_loop() {
    output_->~sequencer();
}

void gated_loop::run(function_ref<void()> produce) {
    try {
        produce();
    } catch (...) {
        note_failed_input();
    }
    group_.wait();
    throw_if_incomplete();
}

bool gated_loop::spawn(const request_view& wanted, task_maker make) {
    try {
        return note_spawn(access::group_of(group_).spawn(adjusted(wanted), {}, make));
    } catch (const admission_error& refused) {
        return note_refused_item(refused.refusal());
    }
}

std::stop_token gated_loop::stop_token() {
    return access::group_of(group_).stop_token();
}

task<> gated_loop::async_run(function_ref<std::optional<task<>>()> fetch,
                             function_ref<std::optional<request_view>()> next, task_maker make) {
    group& home = access::group_of(group_);
    try {
        for (bool goes_on = true; goes_on;) {
            const std::optional<task<>> input = fetch();
            if (input) co_await *input;
            const std::optional<request_view> wanted = next();
            if (!wanted) break;
            const request_view asked = adjusted(*wanted);
            try {
                refusal verdict = home.spawn(asked, {.how = wait_mode::brief}, make);
                if (verdict == refusal::full) verdict = co_await home.async_spawn(asked, make);
                // A wait at the gate heeds the awaiting task, whose cancellation may not have
                // reached the group. The loop would otherwise skip every item that had to wait.
                if (verdict == refusal::cancelled && this_task::stop_requested()) home.cancel();
                goes_on = note_spawn(verdict);
            } catch (const admission_error& refused) {
                goes_on = note_refused_item(refused.refusal());
            }
        }
    } catch (...) {
        note_failed_input();
    }
    co_await home.async_wait();
    throw_if_incomplete();
}

request_view gated_loop::adjusted(request_view wanted) const noexcept {
    if (ignores_priority_) wanted.priority = 0;
    return wanted;
}

bool gated_loop::note_spawn(refusal verdict) noexcept {
    if (verdict == refusal::none) return true;
    skipped_for_ = refusal::cancelled;
    return !group_.cancelled();  // or else it was only this item's own token
}

/// The item has failed, and the group's options say whether the others go on.
bool gated_loop::note_refused_item(refusal reason) noexcept {
    access::group_of(group_).fail(std::current_exception());
    if (reason != refusal::closed && !group_.cancelled()) return true;
    skipped_for_ = reason;
    return false;
}

void gated_loop::note_failed_input() noexcept {
    skipped_for_ = refusal::cancelled;
    access::group_of(group_).fail(std::current_exception());
}

void gated_loop::throw_if_incomplete() const {
    if (skipped_for_ != refusal::none) throw admission_error(skipped_for_);
    if (access::group_of(group_).has_ever_dropped()) throw admission_error(refusal::cancelled);
}

void for_each_index(std::size_t size, const limiter& gate, const group_options& options,
                    function_ref<void(std::size_t)> f) {
    if (!has_reusable_permits(gate)) {  // then each item needs a permit of its own
        gated_loop loop(gate, options);
        return loop.run([&] {
            for (std::size_t index = 0; index < size; ++index) {
                const auto item = [f, index] { f(index); };
                const auto make = [&]() -> task_record* {
                    return make_recycled<closure_task<decltype(item)>>(item, no_drop_handler());
                };
                if (!loop.spawn({}, make)) return;
            }
        });
    }
    indexed_loop<index_share>(size, gate, options, f).run();
}

task<bool> async_for_each_index(std::size_t size, const limiter& gate, const group_options& options,
                                function_ref<void(std::size_t)> f) {
    if (!has_reusable_permits(gate)) co_return false;
    indexed_loop<index_share> loop(size, gate, options, f);
    co_await loop.async_run();
    co_return true;
}

bool stream_indices(std::size_t size, const limiter& gate, const group_options& options,
                    stream_steps steps) {
    if (has_reusable_permits(gate)) indexed_loop<index_stream>(size, gate, options, steps).run();
    return has_reusable_permits(gate);
}

void gated_loop::append(outlet& added) noexcept {
    output_->append(added);
}

void gated_loop::complete_later(outlet& mine, refusal dropped,
                                function_ref<task<>()> compute) noexcept {
    if (dropped != refusal::none) return complete(mine, dropped, [] {});
    const auto deliver_after = [](gated_loop& loop, outlet& place, task<> work) -> task<> {
        auto& ended = task_access::unstarted(work);
        co_await completion_of(ended);
        // The coroutine may refer to its item, which delivery destroys.
        loop.complete(place, refusal::none, [&] {
            const task<> spent = std::move(work);
            ended.take();
        });
    };
    try {
        task<> work = compute();
        task_access::unstarted(work);
        continue_as(task_access::release(deliver_after(*this, mine, std::move(work))), {});
    } catch (...) {
        complete(mine, refusal::none, [] { throw; });
    }
}

void gated_loop::complete(outlet& mine, refusal dropped, function_ref<void()> compute) noexcept {
    group& home = access::group_of(group_);
    if (dropped != refusal::none) {
        home.note_refusal(dropped);
    } else {
        sequencer::compute(mine, home, compute);
    }
    const auto release = [&](raw_permit permit) { home.release(permit); };
    release(output_->finish(mine, home, release));
}

}  // namespace tollgate::detail
