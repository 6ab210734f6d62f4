// A pipeline that has a limiter or a coroutine among its steps. It is the program that one would
// write by hand, with no thread held:
//
//     the pipeline's group      one task, which reads the source
//       a group at the window   a coroutine for each item, which holds its permit until it leaves
//         a group at a stage    one task, which makes one call
//
// So rates, reports, loans and the search for deadlocks are exactly those of nested groups.
//
// A group for each call costs some microseconds, and all that it buys is that the call descends
// from its item. If the window is a number and the caller is under no limit, there is no permit to
// lend and none that a deadlock could pass through. Each stage then has one group for all its
// calls.
//
// A stage whose limit is a number needs no group, only its station, where the coroutine suspends.

#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "flow/endless_backlog.hpp"
#include "flow/pipeline_run.hpp"
#include "task/access.hpp"
#include "task/awaiters.hpp"

namespace tollgate::detail {
namespace {

class pipeline_coroutines final : public pipeline_run {
public:
    pipeline_coroutines(std::span<const pipeline_step> steps, const group_options& options)
        : pipeline_run(steps, options),
          window_(steps.front().limit->to_limiter()),
          window_gate_(*access::gate_of(window_)),
          shares_groups_(!steps.front().limit->gate() && !is_caller_limited()),
          nested_{.lend = options.lend, .where = options.where} {
        for (const pipeline_step& step : steps) {
            gates_.push_back(is_gated(step) ? std::optional(step.limit->to_limiter())
                                            : std::nullopt);
        }
    }

    task_group& start() override {
        tasks_.spawn([this] { return run_all(); }, {}, call_site());
        return tasks_;
    }

private:
    [[nodiscard]] static bool is_caller_limited() noexcept {
        const frame* const caller = frame::current();
        return caller != nullptr && caller->is_limited();
    }

    // The source.

    task<> run_all() {
        std::vector<std::optional<task_group>> stages(steps_.size());
        for (std::size_t at = 1; shares_groups_ && at < steps_.size(); ++at) {
            if (!gates_[at]) continue;
            group_options options = nested_;
            options.backlog = endless_backlog;
            options.on_error = [this, at](const std::exception_ptr& error) {
                fail_request(*gates_[at], error);
            };
            access::group_of(stages[at].emplace(*gates_[at], options)).adopt_float_modes();
        }
        shared_groups_ = stages;
        co_await read_all();
        for (std::optional<task_group>& each : stages) {
            if (each) co_await each->async_wait();
        }
    }

    task<> read_all() {
        task_group items(window_, nested_);
        access::group_of(items).adopt_float_modes();
        for (bool goes_on = true; goes_on;) {
            item* next = nullptr;
            try {
                if (must_wait_for_room()) co_await wait_for_room(items);
                next = &make_item();
                if (steps_.front().call != nullptr) {
                    call(*next);
                } else {
                    co_await async_call(*next);
                }
                goes_on = !next->is_dropped;
                if (goes_on) co_await send_off(items, next);
            } catch (...) {
                fail_request(window_, std::current_exception());
                goes_on = next != nullptr && !next->is_dropped;  // only that item is lost
            }
            if (next != nullptr) destroy(*next);
        }
        co_await items.async_wait();
    }

    /// An item is read before it asks for its permit, or an idle source would hold one that others
    /// may need. So that our own items never outnumber the limit, a window that they fill is first
    /// waited for, with an empty task. Not if it has a rate, of which that would use up half.
    [[nodiscard]] bool must_wait_for_room() const noexcept {
        // Acquire: pairs with travel(), so that an item is gone before its successor is read.
        const auto inside = static_cast<std::int64_t>(numbered_ - left_.load(order::acquire));
        return steps_.front().describe == nullptr && window_gate_.rates() == nullptr &&
               inside > 0 && inside >= window_gate_.limit();
    }

    task<> wait_for_room(task_group& items) {
        const auto nothing = [] { frame::current()->discount(); };
        try {
            const task<spawn_result> admission = items.async_spawn(nothing, {}, call_site());
            const spawn_result result = co_await admission;
            if (result) window_gate_.count_admissions(-1);  // the statistics are about items
        } catch (const admission_error&) {  // NOLINT(bugprone-empty-catch): the item will ask again
        }
    }

    /// Makes `next` null if it has been given its task.
    task<> send_off(task_group& items, item*& next) {
        const auto body = [this, mine = next] {
            try {
                continue_as(task_access::release(travel(*mine)), {});
            } catch (...) {
                fail(*mine);
                abandon(*mine);
            }
        };
        const auto on_drop = [this, mine = next] { abandon(*mine); };
        next->number = numbered_;
        const request wanted = request_for(*next);
        const task<spawn_result> admission = items.async_spawn(wanted, body, on_drop, call_site());
        const spawn_result result = co_await admission;
        if (!result) co_return skip(*next);
        ++numbered_;
        next = nullptr;
    }

    [[nodiscard]] request request_for(const item& mine) const {
        const pipeline_step& step = steps_[mine.step];
        return step.describe != nullptr ? step.describe(step.self, mine.value) : request();
    }

    /// Once a limiter is closed, even a pipeline that keeps going would only read
    /// items to lose them.
    void fail_request(const limiter& gate, const std::exception_ptr& error) noexcept {
        const bool is_closed = gate.closed();
        if (is_closed) cut_short(refusal::closed);
        home_.fail(error);
        if (is_closed) home_.cancel();
    }

    // An item.

    task<> travel(item& mine) {
        for (mine.step = 1; mine.step < steps_.size(); ++mine.step) {
            const pipeline_step& step = steps_[mine.step];
            if (!is_live(mine) && !step.is_ordered) continue;
            station_awaiter turn(*this, mine);
            co_await turn;
            try {
                if (shared_groups_[mine.step] && is_live(mine)) {
                    shared_call stay(*this, mine);
                    co_await stay;
                } else if (gates_[mine.step] && is_live(mine)) {
                    co_await call_at_gate(mine, *gates_[mine.step]);
                } else if (step.call != nullptr) {
                    call(mine);
                } else {
                    co_await async_call(mine);
                }
            } catch (...) {
                fail(mine);
            }
            leave_station(mine);
        }
        if (mine.is_dropped) frame::current()->discount();
        destroy(mine);
        left_.fetch_add(1, order::release);  // pairs with must_wait_for_room()
    }

    task<> call_at_gate(item& mine, const limiter& gate) {
        group_options options = nested_;
        options.backlog = 1;  // so that spawn() does not wait
        bool has_ended = false;
        try {
            task_group stay(gate, options);
            access::group_of(stay).adopt_float_modes();
            if (steps_[mine.step].call != nullptr) {
                const auto body = [&] {
                    call(mine);
                    has_ended = true;
                };
                stay.spawn(request_for(mine), body, {}, call_site());
            } else {
                const auto body = [&]() -> task<> {
                    co_await async_call(mine);
                    has_ended = true;
                };
                stay.spawn(request_for(mine), body, {}, call_site());
            }
            co_await stay.async_wait();
        } catch (...) {
            fail_request(gate, std::current_exception());
            drop(mine);
        }
        if (!has_ended && !mine.is_dropped) skip(mine);
    }

    /// A call as a task of its stage's shared group, which wakes the item when it is over.
    class shared_call final : public native_awaiter, private task_record {
    public:
        shared_call(pipeline_coroutines& run, item& mine)
            : task_record(end_wait, kind::plain),
              run_(run),
              mine_(mine),
              tasks_(access::group_of(*run.shared_groups_[mine.step])),
              wanted_(run.request_for(mine)) {}

        static bool await_ready() noexcept { return false; }
        void await_suspend(promise_core& waiting) noexcept {
            mine_.sleeper = &driver::of(waiting);
            reliance_.begin(mine_.sleeper->home());
            mine_.sleeper->suspend(waiting.self);
            try {
                const auto make = [this]() -> task_record* { return this; };
                if (tasks_.spawn(wanted_, {}, make) == refusal::none) return;
                run_.skip(mine_);
            } catch (...) {
                tasks_.fail(std::current_exception());
                drop(mine_);
            }
            waiting.driver->resume_at_once();
        }
        static void await_resume() noexcept {}

    private:
        /// The group has reported any refusal but a cancellation.
        static void end_wait(task_record& record, refusal reason) {
            auto& self = static_cast<shared_call&>(record);
            if (reason != refusal::none) {
                reason == refusal::cancelled ? self.run_.skip(self.mine_) : drop(self.mine_);
            } else if (self.run_.steps_[self.mine_.step].call != nullptr) {
                self.run_.call(self.mine_);
            } else {
                try {
                    return continue_as(task_access::release(self.call_later()), {});
                } catch (...) {
                    self.run_.fail(self.mine_);
                }
            }
            self.finish();
        }

        task<> call_later() {
            try {
                co_await run_.async_call(mine_);
            } catch (...) {
                run_.fail(mine_);
            }
            finish();
        }

        /// The permit first, so that the item is this worker's newest job and goes on next.
        void finish() noexcept {
            tasks_.release(frame::current()->exchange_permit({}));
            mine_.sleeper->wake_as_last_child();
        }

        pipeline_coroutines& run_;
        item& mine_;
        group& tasks_;
        const tollgate::request wanted_;
        reliance reliance_;
    };

    // Stations.

    /// An item that waits here holds a permit that cannot come back before an earlier item moves.
    /// It says so to the window, or a deadlock that included it would not be found.
    class station_awaiter final : public native_awaiter {
    public:
        station_awaiter(pipeline_coroutines& run, item& mine) noexcept : run_(run), mine_(mine) {}

        [[nodiscard]] bool await_ready() const noexcept {
            const std::lock_guard guard(run_.lock_);
            return run_.is_abandoned_ || run_.stations_[mine_.step].try_enter(mine_);
        }
        void await_suspend(promise_core& waiting) noexcept {
            loans& lending = run_.window_gate_.lending();
            const std::int64_t load =
                lending.load_of({.request = frame::current()->request(), .held = true});
            mine_.load = load;
            mine_.sleeper = &driver::of(waiting);
            reliance_.begin(mine_.sleeper->home());
            mine_.sleeper->suspend(waiting.self);
            std::unique_lock guard(run_.lock_);
            const bool is_in = run_.is_abandoned_ || run_.stations_[mine_.step].enter(mine_);
            guard.unlock();
            is_in ? waiting.driver->resume_at_once() : lending.park(load);
        }
        static void await_resume() noexcept {}

    private:
        pipeline_coroutines& run_;
        item& mine_;
        reliance reliance_;
    };

    void leave_station(const item& mine) noexcept {
        std::unique_lock guard(lock_);
        item* const admitted = is_abandoned_ ? nullptr : stations_[mine.step].leave();
        guard.unlock();
        if (admitted != nullptr) wake(*admitted);
    }

    void wake(item& waiting) noexcept {
        window_gate_.lending().park(-waiting.load);
        waiting.sleeper->wake();
    }

    /// For an item that has a number and will never travel. Those behind it would wait for ever, so
    /// the pipeline is cancelled, if it was not, and its stations let everyone through.
    void abandon(item& lost) noexcept {
        skip(lost);
        destroy(lost);
        home_.cancel();
        std::unique_lock guard(lock_);
        is_abandoned_ = true;
        for (pipeline_station& station : stations_) {
            while (item* const waiting = station.take_oldest()) {
                guard.unlock();
                wake(*waiting);
                guard.lock();
            }
        }
    }

    const limiter window_;
    gate& window_gate_;
    const bool shares_groups_;
    const group_options nested_;
    std::span<std::optional<task_group>> shared_groups_;  // by step; in run_all()
    std::vector<std::optional<limiter>> gates_;           // by step
    std::uint64_t numbered_ = 0;                          // the reader's

    alignas(cache_line) spin_lock lock_;
    bool is_abandoned_ = false;
    atomic<std::uint64_t> left_;  // items that have come to their end
};

}  // namespace

std::unique_ptr<pipeline_run> run_with_coroutines(std::span<const pipeline_step> steps,
                                                  const group_options& options) {
    return std::make_unique<pipeline_coroutines>(steps, options);
}

}  // namespace tollgate::detail
