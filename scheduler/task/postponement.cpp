#include "task/postponement.hpp"

#include <memory>
#include <new>
#include <optional>
#include <utility>

#include "task/group.hpp"
#include "task/interruption.hpp"

namespace tollgate::detail {

/// Posts a task again. The thread that then runs the task destroys this.
class postponement final : public interruption {
public:
    postponement(pool& home, task_record& task) noexcept : home_(home), task_(task) {}

    /// Once it is set up and has rung, in either order, the task is posted.
    void finish_step() noexcept {
        // Acq_rel: pairs with itself.
        if (steps_left_.fetch_sub(1, order::acq_rel) == 1) home_.post(task_);
    }

private:
    void ring(refusal /*reason*/) noexcept override {
        if (!has_rung_.exchange(true, order::relaxed)) finish_step();
    }

    pool& home_;
    task_record& task_;
    atomic<int> steps_left_{2};
    atomic<bool> has_rung_;
};

bool postpone_start(group& owner, pool& home, task_record& task) noexcept {
    chain& links = owner.gate_or_null()->rules().links();
    if (!links.has_rate()) return false;
    pass& record = task.portion.record();
    if (const std::unique_ptr<postponement> last(std::exchange(record.postponed, nullptr)); last) {
        last->silence();
    }
    if (task.dropped != refusal::none || owner.check_cancelled()) return false;
    const std::optional<strategy::time_point> turn = links.try_start(record, platform::now());
    if (!turn) return false;
    try {
        const std::stop_token& cancelled = owner.stop_token();
        auto wait = std::make_unique<postponement>(home, task);
        wait->ring_at(home, *turn);
        wait->ring_on(cancelled);
        record.postponed = wait.release();
    } catch (const std::bad_alloc&) {
        return false;  // it was admitted, so it is better early than lost
    }
    record.postponed->finish_step();
    return true;
}

}  // namespace tollgate::detail
