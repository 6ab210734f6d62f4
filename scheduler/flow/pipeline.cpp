#include <algorithm>

#include "flow/pipeline_run.hpp"
#include "task/access.hpp"

namespace tollgate::detail {

// The group has a gate, though it never fills, so that its tasks stand to the caller's permit as
// those of any limited group do: they may borrow it, and do not share it.
pipeline_run::pipeline_run(std::span<const pipeline_step> steps, const group_options& options)
    : steps_(steps), tasks_(flow_limit().to_limiter(), options), home_(access::group_of(tasks_)) {
    home_.adopt_float_modes();
    for (const pipeline_step& step : steps) {
        stations_.emplace_back(is_gated(step) ? INT64_MAX : step.limit->number(), step.is_ordered);
        offsets_.push_back((size_ + step.alignment - 1) / step.alignment * step.alignment);
        size_ = offsets_.back() + step.size;
        alignment_ = std::max(alignment_, step.alignment);
    }
}

void pipeline_run::conclude() const {
    const refusal reason = cut_short_by_.load(order::relaxed);
    if (reason != refusal::none) throw admission_error(reason);
    if (!has_read_all_ || home_.has_ever_dropped()) throw admission_error(refusal::cancelled);
}

task<> pipeline_run::async_call(item& mine) {
    if (!is_live(mine)) co_return;
    const pipeline_step& step = steps_[mine.step];
    try {
        const task<bool> work = step.start(step.self, mine.value, output_of(mine));
        const bool is_kept = co_await work;
        take_result(mine, is_kept);
    } catch (...) {
        fail(mine);
    }
}

void pipeline_run::fail(item& mine) noexcept {
    frame::current()->discount();
    home_.fail(std::current_exception());
    drop(mine);
}

void pipeline_run::skip(item& mine) noexcept {
    cut_short(refusal::cancelled);
    drop(mine);
}

void pipeline_run::cut_short(refusal reason) noexcept {
    refusal first = refusal::none;
    cut_short_by_.compare_exchange(first, reason, order::relaxed);
}

namespace {

std::unique_ptr<pipeline_run> make_pipeline_run(std::span<const pipeline_step> steps,
                                                const group_options& options) {
    const auto may_suspend = [](const pipeline_step& step) {
        return is_gated(step) || step.call == nullptr;
    };
    return std::ranges::any_of(steps, may_suspend) ? run_with_coroutines(steps, options)
                                                   : run_with_carriers(steps, options);
}

}  // namespace

void run_pipeline(std::span<const pipeline_step> steps, const group_options& options) {
    const std::unique_ptr<pipeline_run> run = make_pipeline_run(steps, options);
    run->start().wait();
    run->conclude();
}

task<> async_run_pipeline(std::span<const pipeline_step> steps, const group_options& options) {
    const std::unique_ptr<pipeline_run> run = make_pipeline_run(steps, options);
    task_group& tasks = run->start();
    try {
        co_await tasks.async_wait();
    } catch (const std::bad_alloc&) {  // perhaps the wait's own, with the tasks still running
        tasks.cancel();
        tasks.wait();
        throw;
    }
    run->conclude();
}

}  // namespace tollgate::detail
