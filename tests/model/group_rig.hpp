#pragma once

// A real scheduler, limiter and group, and tasks that record what became of them. Only the public
// interface is used, so these checks hold whatever is behind it.

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <tollgate/task_group.hpp>

#include "fixtures.hpp"

namespace model {

/// Why `call` threw admission_error, or `none` if it returned.
template <class F>
tollgate::refusal refusal_of(const F& call) {
    try {
        call();
    } catch (const tollgate::admission_error& error) {
        return error.refusal();
    }
    return tollgate::refusal::none;
}

/// What a task throws.
struct failure {
    int task;
};

/// The pool's threads are asleep when the check begins.
class group_rig {
public:
    struct settings {
        const char* limiter = "fixed:1";
        tollgate::group_options group{};
        int workers = 2;
        int spares = 1;
        bool is_full = false;  ///< An outsider holds one permit, until release().
    };

    explicit group_rig(const settings& how) {
        only_sample_spurious_wakes();
        const unexplored set_up;
        pool_.emplace(tollgate::scheduler_options{.workers = how.workers,
                                                  .spares = how.spares,
                                                  .idle_spin = std::chrono::nanoseconds(0)});
        gate_ = tollgate::limiter::parse(how.limiter);
        limit_ = gate_->limit();
        group_ = std::make_unique<tollgate::task_group>(*pool_, *gate_, how.group);
        if (how.is_full) {
            outsider_ = gate_->acquire();
            in_flight_.add(1);
        }
        await_quiescence();
    }

    ~group_rig() {
        const unexplored tear_down;
        group_.reset();
        pool_.reset();
    }

    tollgate::scheduler& pool() { return *pool_; }
    const tollgate::limiter& gate() { return *gate_; }
    tollgate::task_group& group() { return *group_; }

    /// Something that needs a permit. It yields half way, so that whatever could overlap it does.
    void work() {
        expect(in_flight_.add(1) <= limit_);
        if (limit_ == 1) section_.enter();
        tollgate::platform::yield();
        in_flight_.add(-1);
    }

    /// Gives back the outsider's permit.
    void release() {
        if (!outsider_) return;
        in_flight_.add(-1);
        outsider_.release();
    }

    /// Offers the numbered task, which does work(), to `into`.
    tollgate::refusal spawn(tollgate::task_group& into, std::size_t task,
                            const tollgate::request& wanted = {}) {
        record& fate = records_.at(task);
        const tollgate::spawn_result result = into.spawn(
            wanted,
            [this, closure = std::unique_ptr<record, mark_destroyed>(&fate)] {
                ++closure->runs;
                closure->turn = turns_.add(1);
                work();
            },
            [&fate] { ++fate.drops; });
        fate.is_accepted = result;
        return result.refusal();
    }
    tollgate::refusal spawn(std::size_t task, const tollgate::request& wanted = {}) {
        return spawn(*group_, task, wanted);
    }

    /// Spawns the first `count` tasks while the search looks away.
    void queue_up(std::size_t count, const tollgate::request& wanted = {}) {
        const unexplored set_up;
        for (std::size_t task = 0; task < count; ++task) {
            expect(spawn(task, wanted) == tollgate::refusal::none);
        }
    }

    [[nodiscard]] bool ran(std::size_t task) const { return records_.at(task).runs == 1; }

    /// 1 for the first task to start, and 0 for one that did not.
    [[nodiscard]] std::int64_t turn_of(std::size_t task) const { return records_.at(task).turn; }

    void free_group() { group_.reset(); }

    /// Waits for the group, and gives what wait() did.
    bool finish() {
        const bool is_complete = group_->wait();
        expect_over();
        return is_complete;
    }

    /// For when a wait has returned. Frees the group and the limiter, and no other thread takes a
    /// step first: whatever it still had to do is then missing, or a use after free.
    void expect_over() {
        const unexplored at_once;
        group_.reset();
        for (const record& each : records_) {
            expect(each.runs + each.drops == (each.is_accepted ? 1 : 0));
            expect(each.is_destroyed || !each.is_accepted);
        }
        release();
        expect_unused(*gate_);
        gate_.reset();
    }

    /// Every permit is back, and none has been made up.
    static void expect_unused(const tollgate::limiter& gate) {
        const unexplored at_once;
        const tollgate::limiter_stats seen = gate.stats();
        expect(seen.in_flight == 0 && seen.waiting == 0);
        if (gate.closed()) return;
        const tollgate::permit all = gate.try_acquire({.weight = gate.limit()});
        expect(all && !gate.try_acquire());
    }

private:
    struct record {
        bool is_accepted = false;
        bool is_destroyed = false;
        int runs = 0;
        int drops = 0;
        std::int64_t turn = 0;
    };
    struct mark_destroyed {
        void operator()(record* fate) const noexcept { fate->is_destroyed = true; }
    };

    std::array<record, 6> records_{};
    exclusive section_;
    ghost in_flight_;
    ghost turns_;
    std::int64_t limit_ = 0;
    std::optional<tollgate::scheduler> pool_;
    std::optional<tollgate::limiter> gate_;
    tollgate::permit outsider_;
    std::unique_ptr<tollgate::task_group> group_;
};

}  // namespace model
