// A pipeline whose limits are numbers and whose steps are plain functions.
//
// A *carrier* is a task that reads an item and calls one stage after another on it. When that item
// must wait, or is gone, it takes one that its move has admitted, or else reads the next. So while
// every worker is busy no task is posted, and an item stays in one cache.
//
//              nobody is reading, and             its station admits it
//              the window has room
//     nothing ------------------------> being read ---------> at a stage ---------> gone
//                                           |                  ^   |   ^  |
//                                           +----> waiting ----+   |   +--+
//                                                     ^            |
//                                                     +------------+
//
// Invariant: while the source could be read, a carrier is about to try, or one has been *invited*:
// it is queued in the pool. One is enough, since it invites the next. So an idle worker always
// finds work, and a busy one posts none.
//
// A lock for each station would let two threads move at once. But a move would then take two locks
// on two lines, and the source, which every item crosses, is serial anyway.

#include <chrono>
#include <memory>
#include <mutex>
#include <utility>

#include "flow/pipeline_run.hpp"
#include "platform/spin.hpp"

namespace tollgate::detail {
namespace {

class pipeline_carriers final : public pipeline_run {
public:
    pipeline_carriers(std::span<const pipeline_step> steps, const group_options& options)
        : pipeline_run(steps, options), room_(steps.front().limit->number()) {}

    task_group& start() override {
        invite();
        return tasks_;
    }

private:
    /// A source that is busy for longer than this is not worth a worker's waiting for.
    static constexpr std::chrono::nanoseconds source_wait = std::chrono::microseconds(2);

    /// The body of a carrier. `mine` is at a stage, or is null for one that was invited.
    void carry(item* mine) noexcept {
        if (mine == nullptr) mine = begin_item(true);
        while (mine != nullptr) {
            call(*mine);
            mine = move_on(*mine);
            if (mine != nullptr) continue;
            if (worker::current()->is_wanted_elsewhere()) return invite();
            mine = begin_item(false);
        }
    }

    /// Under the lock.
    [[nodiscard]] bool can_read() const noexcept {
        return !is_reading_.load(order::relaxed) && !has_ended_ && room_ > 0;
    }

    /// Gives a blank item to read into, or null if the source cannot be read now.
    item* begin_item(bool was_invited) noexcept {
        std::unique_lock guard(lock_);
        if (was_invited) is_invited_ = false;
        for (spin polling(source_wait); !can_read(); guard.lock()) {
            if (has_ended_ || room_ == 0) return nullptr;
            guard.unlock();
            while (is_reading_.load(order::relaxed)) {
                if (!polling.again()) return nullptr;
            }
        }
        is_reading_.store(true, order::relaxed);
        --room_;
        const std::uint64_t number = numbered_++;
        guard.unlock();
        try {
            item& blank = make_item();
            blank.number = number;
            return &blank;
        } catch (...) {  // it is still reading, so nobody else ever will
            home_.fail(std::current_exception());
            return nullptr;
        }
    }

    /// Takes an item from its step to the next, and gives the one that the caller is to go on with.
    item* move_on(item& done) noexcept {
        item* others = nullptr;
        item* const mine = step_forward(done, others);
        // A task is refused only if the pipeline is ending, and then nothing is called for its
        // item.
        while (item* const next = others) {
            others = next->left;
            if (post(*next)) continue;
            for (item* dropped = next; dropped != nullptr;) {
                if (!dropped->is_dropped) skip(*dropped);
                dropped = step_forward(*dropped, others);
            }
        }
        return mine;
    }

    /// If the step leaves two items free to go on, one is added to `others`.
    item* step_forward(item& done, item*& others) noexcept {
        const std::size_t last = done.step++;
        const bool is_blank = last == 0 && done.is_dropped;
        while (done.is_dropped && done.step < steps_.size() && !steps_[done.step].is_ordered) {
            ++done.step;
        }
        const bool leaves = is_blank || done.step == steps_.size();
        if (leaves) destroy(done);

        std::unique_lock guard(lock_);
        item* const admitted = last > 0 ? stations_[last].leave() : nullptr;
        if (last == 0) is_reading_.store(false, order::relaxed);
        if (is_blank) has_ended_ = true;
        if (leaves) ++room_;
        item* const moved = !leaves && stations_[done.step].enter(done) ? &done : nullptr;
        // A carrier with nothing in hand goes to the source itself.
        const bool invites = (moved != nullptr || admitted != nullptr) && can_read() &&
                             !std::exchange(is_invited_, true);
        guard.unlock();

        if (invites) post_invitation();
        if (moved == nullptr) return admitted;
        if (admitted != nullptr) admitted->left = std::exchange(others, admitted);
        return moved;
    }

    void invite() noexcept {
        std::unique_lock guard(lock_);
        if (!can_read() || std::exchange(is_invited_, true)) return;
        guard.unlock();
        post_invitation();
    }

    /// One that is lost leaves the source unfinished, which conclude() reports.
    void post_invitation() noexcept {
        try {
            tasks_.spawn([this] { carry(nullptr); }, {}, call_site());
        } catch (...) {
            home_.fail(std::current_exception());
        }
    }

    [[nodiscard]] bool post(item& next) noexcept {
        // If the task is dropped the pipeline has been cancelled, so carrying calls nothing.
        const auto body = [this, &next] { carry(&next); };
        try {
            return tasks_.spawn(body, body, call_site());
        } catch (...) {
            fail(next);
            return false;
        }
    }

    alignas(cache_line) spin_lock lock_;
    atomic<bool> is_reading_;  // written under the lock
    bool is_invited_ = false;
    bool has_ended_ = false;
    std::int64_t room_;  // in the window
    std::uint64_t numbered_ = 0;
};

}  // namespace

std::unique_ptr<pipeline_run> run_with_carriers(std::span<const pipeline_step> steps,
                                                const group_options& options) {
    return std::make_unique<pipeline_carriers>(steps, options);
}

}  // namespace tollgate::detail
