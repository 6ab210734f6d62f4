// The threads of a pipeline. pipeline_board.hpp says where its items are.
//
// A *carrier* is a task of the pipeline's own group. It reads an item and calls one stage after
// another on it. When that item must wait, or is gone, it takes one that its move has admitted, or
// else reads the next. So while every worker is busy no task is posted, and an item stays in one
// cache.
//
// A limiter has a group of its own, nested in the pipeline's, and an item's stay at that station is
// a task of it. Queueing, rates, reports, loans and the search for deadlocks are then exactly those
// of spawn(). Such a task calls its one stage and posts a carrier for the rest, which the same
// worker usually takes next. At the window it calls nothing, and leaves its permit with the item.

#include <tollgate/pipeline.hpp>
#include <tollgate/when_all.hpp>

#include <algorithm>
#include <chrono>
#include <forward_list>
#include <memory>
#include <optional>
#include <stdexcept>
#include <vector>

#include "flow/escort.hpp"
#include "flow/pipeline_board.hpp"
#include "task/access.hpp"
#include "task/group.hpp"

namespace tollgate::detail {
namespace {

class pipeline_run {
public:
    pipeline_run(std::span<const pipeline_step> steps, const group_options& options)
        : lends_(options.lend),
          // With a gate, carriers do not share the caller's permit, which can so be lent to an
          // item.
          carriers_(flow_limit().to_limiter(), options),
          home_(access::group_of(carriers_)) {
        home_.adopt_float_modes();
        lay_route(steps);
    }

    [[nodiscard]] task_group& start() {
        if (std::ranges::any_of(route_, [](const stop& each) { return each.gate.has_value(); })) {
            carriers_.spawn([this] { return supervise(); }, {}, call_site());
        } else {
            invite();
        }
        return carriers_;
    }

    /// After a wait that did not throw.
    void conclude() const {
        const refusal reason = cut_short_by_.load(order::relaxed);
        if (reason != refusal::none) throw admission_error(reason);
        const auto has_dropped = [](const stop& each) {
            return each.tasks && access::group_of(*each.tasks).has_ever_dropped();
        };
        if (!has_read_all_ || home_.has_ever_dropped() ||
            std::ranges::any_of(route_, has_dropped)) {
            throw admission_error(refusal::cancelled);
        }
    }

private:
    using item = pipeline_item;

    /// What happens at a station.
    struct stop {
        const pipeline_step* step;
        bool is_window = false;
        std::optional<limiter> gate{};
        std::unique_ptr<task_group> tasks{};  // if it has a gate
        std::size_t offset = 0;               // of its output, in an item
        std::size_t next_ordered = 0;         // where a dropped item goes from here
    };

    /// The items that a thread has been admitted to a station with, and has yet to see to.
    struct agenda {
        item* first = nullptr;
        bool needs_reader = false;

        void push(item* added) noexcept {
            if (added != nullptr) added->left = std::exchange(first, added);
        }
        item* pop() noexcept {
            return first != nullptr ? std::exchange(first, first->left) : nullptr;
        }
    };

    /// A source that is busy for longer than this is not worth a worker's waiting for.
    static constexpr std::chrono::nanoseconds source_wait = std::chrono::microseconds(2);

    void lay_route(std::span<const pipeline_step> steps) {
        const auto gate_of = [](const pipeline_step& step) {
            return step.describe != nullptr ? step.limit->to_limiter() : step.limit->gate();
        };
        const pipeline_step& source = steps.front();
        const std::optional<limiter> window = gate_of(source);
        source_at_ = window && source.describe == nullptr ? 1 : 0;
        is_intake_brief_ = !window && source.call != nullptr;
        route_.push_back({.step = &source});
        if (window) {
            window_at_ = 1 - source_at_;
            route_.insert(source_at_ == 0 ? route_.end() : route_.begin(), {&source, true, window});
        }
        board_.set_window(window ? INT64_MAX : source.limit->number(), route_.size());
        for (std::size_t i = 0; i < route_.size(); ++i) board_.add_station(1, false);

        for (const pipeline_step& step : steps.subspan(1)) {
            const stop& added = route_.emplace_back(stop{.step = &step, .gate = gate_of(step)});
            if (window && added.gate == window) {
                throw std::invalid_argument(
                    "tollgate: a pipeline's window and one of its stages have the same limiter, so "
                    "the items inside would hold every permit that the stage needs");
            }
            board_.add_station(added.gate ? INT64_MAX : step.limit->number(), step.is_ordered);
        }

        std::size_t next_ordered = route_.size();
        for (std::size_t at = route_.size(); at-- > 0;) {
            stop& each = route_[at];
            each.next_ordered = next_ordered;
            if (each.step->is_ordered) next_ordered = at;
            if (each.is_window) continue;
            const std::size_t alignment = each.step->alignment;
            each.offset = (item_size_ + alignment - 1) / alignment * alignment;
            item_size_ = each.offset + each.step->size;
            item_alignment_ = std::max(item_alignment_, alignment);
        }
    }

    /// Makes the limiters' groups and waits for them, all at once, which the caller could not. It
    /// is this wait that lends them any permit that the caller holds.
    task<> supervise() {
        const auto pass_up = [this](const std::exception_ptr& error) { home_.fail(error); };
        const group_options options{
            .backlog = endless_backlog, .on_error = pass_up, .lend = lends_};
        std::forward_list<group::pin> pins;
        std::vector<task<bool>> waits;
        pins.emplace_front(home_);
        for (stop& each : route_) {
            if (!each.gate) continue;
            each.tasks = std::make_unique<task_group>(*each.gate, options);
            access::group_of(*each.tasks).adopt_float_modes();
            pins.emplace_front(access::group_of(*each.tasks));
            waits.push_back(each.tasks->async_wait());
        }
        const auto all = when_all(std::move(waits));
        pins_ = std::move(pins);
        invite();
        co_await all;
    }

    void finish() noexcept { const auto released = std::move(pins_); }

    // The intake.

    void invite() noexcept {
        if (!board_.try_invite()) return;
        try {
            if (carriers_.spawn([this] { carry({}, true); }, [this] { end_intake(); }, call_site()))
                return;
        } catch (...) {
            home_.fail(std::current_exception());
        }
        end_intake();
    }

    void end_intake() noexcept {
        if (board_.end_intake()) finish();
    }

    /// Null if the intake is not open.
    item* begin_item(bool was_invited) noexcept {
        item* blank = nullptr;
        try {
            blank = new (allocate(item_size_, item_alignment_)) item;
        } catch (...) {
            home_.fail(std::current_exception());
            end_intake();
            return nullptr;
        }
        spin polling(source_wait);
        for (bool is_first = true; !board_.try_begin(*blank, was_invited && is_first);) {
            is_first = false;
            bool is_worth_it = is_intake_brief_ && board_.is_reading();
            while (is_worth_it && board_.is_reading()) is_worth_it = polling.again();
            if (!is_worth_it) {
                deallocate(blank, item_size_, item_alignment_);
                return nullptr;
            }
        }
        return blank;
    }

    // Moving items.

    /// The body of a carrier.
    void carry(agenda work, bool was_invited) noexcept {
        for (;;) {
            item* const mine = sort_out(work, true);
            if (mine == nullptr && !was_invited && worker::current()->is_wanted_elsewhere()) {
                return invite();
            }
            if (mine == nullptr) {
                work = {.first = begin_item(std::exchange(was_invited, false))};
                if (work.first == nullptr) return;
                continue;
            }
            if (std::exchange(work.needs_reader, false)) invite();
            call(*mine);
            move_on(*mine, work);
        }
    }

    /// Empties the agenda. If the caller `may_call` stages, one item may be left for it.
    item* sort_out(agenda& work, bool may_call) noexcept {
        item* mine = nullptr;
        while (item* const next = work.pop()) {
            const stop& at = route_[next->station];
            if (may_call && mine == nullptr && !at.gate && at.step->call != nullptr) {
                mine = next;
            } else if (!is_live(*next) || !post(*next)) {
                move_on(*next, work);
            }
        }
        return mine;
    }

    void move_on(item& done, agenda& work) noexcept {
        if (done.is_dropped && done.station <= source_at_) end_intake();
        const std::size_t next =
            done.is_dropped ? route_[done.station].next_ordered : done.station + 1;
        const bool leaves = next == route_.size();
        if (leaves) {
            discard_value(done);
            if (done.place.held) access::group_of(*route_[window_at_].tasks).release(done.place);
        }
        const pipeline_board::news news = board_.move_on(done, next);
        if (leaves) deallocate(&done, item_size_, item_alignment_);
        work.push(news.admitted);
        work.push(news.moved);
        work.needs_reader = news.needs_reader;
        if (news.is_over) finish();
    }

    /// For a task that must call no further stage.
    void pass_on(item& done) noexcept {
        agenda work;
        move_on(done, work);
        // The invitation first, so that this worker's newest task is its own item's.
        if (std::exchange(work.needs_reader, false)) invite();
        sort_out(work, false);
        if (work.needs_reader) invite();
    }

    /// Gives an item a task at its station. False if it has been dropped instead.
    bool post(item& next) noexcept {
        const stop& at = route_[next.station];
        bool is_posted = false;
        const auto ask = [&](const request_view& wanted) { is_posted = spawn(next, wanted); };
        try {
            const bool is_described = at.gate && at.step->describe != nullptr;
            is_described ? at.step->describe(at.step->self, next.value, ask) : ask({});
            if (!is_posted) cut_short(refusal::cancelled);
        } catch (...) {
            home_.fail(std::current_exception());
        }
        if (!is_posted) turn_away(next);
        return is_posted;
    }

    bool spawn(item& next, const request_view& wanted) {
        const stop& at = route_[next.station];
        task_group& tasks = at.gate ? *at.tasks : carriers_;
        const auto on_loss = [this, &next] {
            turn_away(next);
            pass_on(next);
        };
        if (at.is_window || at.step->call != nullptr) {
            return spawn_escorted(tasks, wanted, on_loss, [this, &next](auto& guard) {
                guard.dismiss();
                visit(next);
            });
        }
        return spawn_escorted(tasks, wanted, on_loss,
                              [this, &next](auto& guard) { return async_visit(next, guard); });
    }

    // An item's own task.

    void visit(item& mine) noexcept {
        const stop& at = route_[mine.station];
        if (at.is_window) {
            mine.place = frame::current()->exchange_permit({});
            return pass_on(mine);
        }
        call(mine);
        go_on(mine);
    }

    template <class Escort>
    task<> async_visit(item& mine, Escort& guard) {
        guard.dismiss();
        const stop& at = route_[mine.station];
        try {
            if (is_live(mine)) {
                const task<bool> work = at.step->start(at.step->self, mine.value, output_of(mine));
                const bool is_kept = co_await work;
                take_result(mine, is_kept);
            }
        } catch (...) {
            fail(mine);
        }
        go_on(mine);
    }

    void go_on(item& mine) noexcept {
        if (const stop& at = route_[mine.station]; at.gate) {
            // Now, or the task that this admits would be newer than our item's, and run first.
            access::group_of(*at.tasks).release(frame::current()->exchange_permit({}));
            return pass_on(mine);
        }
        agenda work;
        move_on(mine, work);
        carry(work, false);
    }

    // Calling a step.

    void call(item& mine) noexcept {
        if (!is_live(mine)) return;
        const pipeline_step& step = *route_[mine.station].step;
        try {
            take_result(mine, step.call(step.self, mine.value, output_of(mine)));
        } catch (...) {
            fail(mine);
        }
    }

    [[nodiscard]] void* output_of(item& mine) const noexcept {
        return reinterpret_cast<std::byte*>(&mine) + route_[mine.station].offset;
    }

    void take_result(item& mine, bool is_kept) noexcept {
        const pipeline_step& step = *route_[mine.station].step;
        if (!is_kept) {
            if (mine.station == source_at_) note_end_of_source(mine);
            drop(mine);
        } else if (step.destroy != nullptr) {
            discard_value(mine);
            mine.value = output_of(mine);
            mine.destroy = step.destroy;
        }
    }

    void note_end_of_source(const item& blank) noexcept {
        has_read_all_ = true;
        // The limiter's statistics are about items.
        if (blank.place.held) access::gate_of(*route_[window_at_].gate)->count_admissions(-1);
    }

    // Dropping.

    /// Drops it if the pipeline has been cancelled.
    [[nodiscard]] bool is_live(item& mine) noexcept {
        if (!mine.is_dropped && home_.check_cancelled()) [[unlikely]] {
            cut_short(refusal::cancelled);
            drop(mine);
        }
        return !mine.is_dropped;
    }

    /// In a handler. The error cancels the pipeline before the item makes way for a later one.
    void fail(item& mine) noexcept {
        frame::current()->discount();
        home_.fail(std::current_exception());
        drop(mine);
    }

    void turn_away(item& refused) noexcept {
        drop(refused);
        const std::optional<limiter>& gate = route_[refused.station].gate;
        if (!gate || !gate->closed()) return;
        // Even a pipeline that keeps going would only read items to lose them.
        cut_short(refusal::closed);
        end_intake();
    }

    void cut_short(refusal reason) noexcept { cut_short_by_.store(reason, order::relaxed); }

    static void drop(item& mine) noexcept {
        mine.is_dropped = true;
        discount(mine.place.request);
        discard_value(mine);
    }
    static void discard_value(item& mine) noexcept {
        if (mine.value != nullptr) mine.destroy(std::exchange(mine.value, nullptr));
    }

    pipeline_board board_;
    std::vector<stop> route_;
    std::size_t source_at_ = 0;
    std::size_t window_at_ = 0;
    std::size_t item_size_ = sizeof(item);
    std::size_t item_alignment_ = cache_line;
    const bool lends_;
    bool is_intake_brief_ = false;  // or may be, since it takes no task
    bool has_read_all_ = false;
    atomic<refusal> cut_short_by_;
    std::forward_list<group::pin> pins_;  // keep the groups from ending between items
    task_group carriers_;                 // last, so that it is waited for before the rest goes
    group& home_;
};

}  // namespace

void run_pipeline(std::span<const pipeline_step> steps, const group_options& options) {
    pipeline_run run(steps, options);
    run.start().wait();
    run.conclude();
}

task<> async_run_pipeline(std::span<const pipeline_step> steps, const group_options& options) {
    // A coroutine frame is not aligned to a cache line.
    const auto run = std::make_unique<pipeline_run>(steps, options);
    co_await run->start().async_wait();
    run->conclude();
}

}  // namespace tollgate::detail
