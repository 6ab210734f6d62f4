#pragma once

// One run of a pipeline: its group, its items' memory and the calling of its steps. Who makes those
// calls depends on the steps:
//
// | File                    | When                                         | A task is  |
// | pipeline_carriers.cpp   | Every limit is a number, every step is plain | Many items |
// | pipeline_coroutines.cpp | Otherwise                                    | One item   |

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include <tollgate/detail/pipeline_step.hpp>

#include "flow/pipeline_station.hpp"
#include "sync/spin_lock.hpp"
#include "task/group.hpp"

namespace tollgate::detail {

/// Its group must have been waited for before it is destroyed.
class pipeline_run {
public:
    pipeline_run(const pipeline_run&) = delete;
    pipeline_run& operator=(const pipeline_run&) = delete;
    virtual ~pipeline_run() = default;

    /// Gives the group to wait for.
    [[nodiscard]] virtual task_group& start() = 0;

    /// After a wait that did not throw: throws admission_error if it was cut short.
    void conclude() const;

protected:
    using item = pipeline_item;

    pipeline_run(std::span<const pipeline_step> steps, const group_options& options);

    /// Throws std::bad_alloc.
    [[nodiscard]] item& make_item() const { return *new (allocate(size_, alignment_)) item; }
    void destroy(item& gone) const noexcept {
        discard_value(gone);
        deallocate(&gone, size_, alignment_);
    }

    /// Calls the item's step, unless it has been dropped. The step must be plain.
    void call(item& mine) noexcept {
        if (!is_live(mine)) return;
        const pipeline_step& step = steps_[mine.step];
        try {
            take_result(mine, step.call(step.self, mine.value, output_of(mine)));
        } catch (...) {
            fail(mine);
        }
    }

    /// The same for a step that is a coroutine.
    task<> async_call(item& mine);

    /// Drops it if the pipeline has been cancelled.
    [[nodiscard]] bool is_live(item& mine) noexcept {
        if (!mine.is_dropped && home_.check_cancelled()) [[unlikely]] {
            skip(mine);
        }
        return !mine.is_dropped;
    }

    /// In a handler. The error cancels the pipeline before the item makes way for a later one.
    void fail(item& mine) noexcept;

    /// Drops an item that should have gone on.
    void skip(item& mine) noexcept;

    /// The first reason is the one that is thrown.
    void cut_short(refusal reason) noexcept;

    static void drop(item& mine) noexcept {
        mine.is_dropped = true;
        discard_value(mine);
    }
    static void discard_value(item& mine) noexcept {
        if (mine.value != nullptr) mine.destroy(std::exchange(mine.value, nullptr));
    }

    const std::span<const pipeline_step> steps_;
    std::vector<pipeline_station> stations_;  // one for each step; under its kind's lock
    task_group tasks_;
    group& home_;

private:
    [[nodiscard]] void* output_of(item& mine) const noexcept {
        return reinterpret_cast<std::byte*>(&mine) + offsets_[mine.step];
    }

    void take_result(item& mine, bool is_kept) noexcept {
        const pipeline_step& step = steps_[mine.step];
        if (is_kept && step.destroy == nullptr) return;
        discard_value(mine);
        if (is_kept) {
            mine.value = output_of(mine);
            mine.destroy = step.destroy;
        } else {
            mine.is_dropped = true;
            if (mine.step == 0) has_read_all_ = true;
        }
    }

    std::vector<std::size_t> offsets_;  // of each step's output, in an item
    std::size_t size_ = sizeof(item);
    std::size_t alignment_ = cache_line;
    bool has_read_all_ = false;
    atomic<refusal> cut_short_by_;
};

/// Whether a step's limit needs a limiter, as a number does if requests differ.
[[nodiscard]] inline bool is_gated(const pipeline_step& step) noexcept {
    return step.limit->gate() || step.describe != nullptr;
}

[[nodiscard]] std::unique_ptr<pipeline_run> run_with_carriers(std::span<const pipeline_step> steps,
                                                              const group_options& options);
[[nodiscard]] std::unique_ptr<pipeline_run> run_with_coroutines(
    std::span<const pipeline_step> steps, const group_options& options);

}  // namespace tollgate::detail
