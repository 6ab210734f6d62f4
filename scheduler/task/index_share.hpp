#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <stop_token>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/detail/task_record.hpp>

#include "sync/spin_lock.hpp"

namespace tollgate::detail {

class group;

/// Shares the items of a for_each among *runners*: tasks that hold one permit each and run item
/// after item on it, for as long as nobody else wants the permit.
///
/// A runner claims a chunk at a time, and its chunks grow only while its items are fast. The rest
/// of a chunk can always be taken from it, so slow items that follow fast ones still reach the
/// limit.
class index_share {
public:
    index_share(group& home, std::size_t size, function_ref<void(std::size_t)> f)
        : home_(home), f_(f), size_(size) {}

    /// Spawns runners until every item has started or has a runner on its way, or the group will
    /// take no more. Throws as spawn does.
    void produce();
    task<> async_produce();

    /// For after the runners have ended.
    [[nodiscard]] bool ran_everything() noexcept;

private:
    struct alignas(cache_line) chunk {
        atomic<std::size_t> next;  // anyone takes from here, and may overshoot `end`
        std::size_t end = 0;       // its runner writes it under the lock
        bool has_runner = false;   // under the lock

        [[nodiscard]] std::size_t left() const noexcept {
            return end - std::min(end, next.load(order::relaxed));
        }
    };

    [[nodiscard]] task_record* make_runner();
    void run();
    std::int64_t run_items(chunk& mine, std::size_t first) noexcept;
    void run_item(std::size_t index) noexcept;
    [[nodiscard]] bool needs_runner() noexcept;

    // These need the lock.
    chunk& adopt_chunk();
    bool refill(chunk& mine, std::size_t most) noexcept;
    [[nodiscard]] std::size_t unstarted() const noexcept;

    group& home_;
    const function_ref<void(std::size_t)> f_;
    const std::size_t size_;
    std::stop_source all_started_;  // ends the producer's wait at the gate
    atomic<bool> was_cut_short_;

    [[maybe_unused]] line_gap gap_;
    spin_lock lock_;
    std::size_t next_ = 0;
    std::size_t runners_on_their_way_ = 0;
    std::deque<chunk> chunks_;
};

}  // namespace tollgate::detail
