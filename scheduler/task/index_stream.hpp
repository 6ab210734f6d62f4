#pragma once

#include <cstddef>
#include <stop_token>

#include <tollgate/detail/loop.hpp>

#include "task/sequencer.hpp"

namespace tollgate::detail {

class group;

/// A streaming transform whose items can be had by index, and so needs no producer for each.
///
/// Its tasks are *runners*, which take the next index when they start, so items start in order. A
/// permit whose result has been delivered goes straight to another runner, for as long as nobody
/// else wants it. The calling thread only waits at the gate, for permits from elsewhere.
class index_stream {
public:
    index_stream(group& home, std::size_t size, stream_steps steps)
        : home_(home), steps_(steps), size_(size) {}

    /// As index_share::produce().
    void produce();

    /// For after the runners have ended.
    [[nodiscard]] bool ran_everything() const noexcept {
        return output_.appended() == size_ && !output_.is_cut_short();
    }

private:
    [[nodiscard]] task_record* make_runner(bool was_admitted);
    void run(bool was_admitted);
    [[nodiscard]] bool run_item(raw_permit& freed);
    [[nodiscard]] bool may_reuse(raw_permit permit) const noexcept;
    void pass_on(raw_permit permit) noexcept;

    group& home_;
    const stream_steps steps_;
    const std::size_t size_;
    std::stop_source all_started_;  // ends the producer's wait at the gate
    alignas(cache_line) sequencer output_;
};

}  // namespace tollgate::detail
