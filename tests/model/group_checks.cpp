// A task's way through a group: admission, completion, errors and futures.

#include <memory>

#include "group_rig.hpp"

namespace group_checks {
namespace {

using namespace model;
using tollgate::refusal;
using tollgate::task_group;

void take_turns(const group_rig::settings& how, std::size_t tasks) {
    group_rig rig(how);
    for (std::size_t task = 0; task < tasks; ++task) expect(rig.spawn(task) == refusal::none);
    expect(rig.finish());
    for (std::size_t task = 0; task < tasks; ++task) expect(rig.ran(task));
}

MODEL_CHECK(group, tasks_take_turns_at_limit_one, .bound = 1, .samples = 500) {
    take_turns({}, 2);
}

MODEL_CHECK(group, tasks_take_turns_under_a_strategy, .bound = 1, .samples = 300) {
    take_turns({.limiter = "per-key:1"}, 2);
}

MODEL_CHECK(group, tasks_take_turns_with_no_spares, .bound = 1, .samples = 500) {
    take_turns({.spares = 0}, 2);
}

/// Enough tasks for the limiter to cache permits, and then to recall them.
MODEL_CHECK(group, the_limit_holds_while_permits_are_cached, .bound = 1, .samples = 300) {
    take_turns({.limiter = "fixed:3"}, 5);
}

MODEL_CHECK(group, two_groups_share_a_limit, .bound = 1, .samples = 300) {
    group_rig rig({});
    race([&] { rig.spawn(0); },
         [&] {
             task_group other(rig.pool(), rig.gate());
             rig.spawn(other, 1);
         });
    expect(rig.finish() && rig.ran(0) && rig.ran(1));
}

MODEL_CHECK(group, a_wait_covers_the_tasks_that_tasks_add, .bound = 1, .samples = 500) {
    group_rig rig({});
    auto ungated = std::make_unique<task_group>(rig.pool());
    exclusive effect;
    ungated->spawn([&, &same = *ungated] {
        effect.enter();
        same.spawn([&] { effect.enter(); });
    });
    expect(ungated->wait());
    ungated.reset();
    expect(effect.entries() == 2);
}

MODEL_CHECK(group, destruction_waits_and_takes_the_limiter_with_it, .bound = 1, .samples = 500) {
    group_rig rig({});
    auto sole_owner = std::make_unique<task_group>(rig.pool(), 1);
    rig.spawn(*sole_owner, 0);
    rig.spawn(*sole_owner, 1);
    sole_owner.reset();
    expect(rig.ran(0) && rig.ran(1));
}

MODEL_CHECK(group, two_waiters_both_see_the_end, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    rig.queue_up(1);
    const auto wait = [&] { expect(rig.group().wait() && rig.ran(0)); };
    race(wait, wait);
    rig.expect_over();
}

MODEL_CHECK(group, a_timed_wait_races_the_last_task, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    rig.spawn(0);
    const tollgate::deadline until = eventually();
    if (!rig.group().wait_until(until)) {
        expect(tollgate::platform::now() >= until.when());
        expect(rig.group().wait());
    }
    rig.expect_over();
}

/// Which task's failure wait() throws, or -1.
int failure_in(task_group& group) {
    try {
        group.wait();
    } catch (const failure& thrown) {
        return thrown.task;
    }
    return -1;
}

/// The second task can have no permit but the first's, by which time the group is cancelled.
void fail_ahead_of_another(const char* limiter) {
    group_rig rig({.limiter = limiter, .group = {.backlog = any(2)}});
    rig.group().spawn([] { throw failure{7}; });
    rig.spawn(0);
    expect(failure_in(rig.group()) == 7);
    rig.expect_over();
    expect(!rig.ran(0));
}

MODEL_CHECK(group, an_error_cancels_before_its_permit_is_free, .bound = 1, .samples = 500) {
    fail_ahead_of_another("fixed:1");
}

MODEL_CHECK(group, an_error_cancels_before_a_strategy_admits, .bound = 1, .samples = 300) {
    fail_ahead_of_another("lifo:1");
}

MODEL_CHECK(group, one_of_two_errors_is_thrown_once, .bound = 1, .samples = 300) {
    group_rig rig({.limiter = "fixed:2"});
    for (int task = 0; task < 2; ++task) {
        rig.group().spawn([&rig, task] {
            rig.work();
            throw failure{task};
        });
    }
    expect(failure_in(rig.group()) >= 0);
    expect(rig.finish());
}

MODEL_CHECK(group, keeping_going_loses_no_error, .bound = 1, .samples = 300) {
    group_rig rig({.limiter = "fixed:2", .group = {.keep_going = true}});
    for (int task = 0; task < 2; ++task) rig.group().spawn([task] { throw failure{task}; });
    std::size_t thrown = 0;
    try {
        rig.group().wait();
    } catch (const tollgate::task_errors& errors) {
        thrown = errors.size();
    }
    rig.expect_over();
    expect(thrown == 2);
}

MODEL_CHECK(group, a_result_comes_with_its_permit_back, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    tollgate::future<int> result = rig.group().async([] { return 7; });
    if (either()) tollgate::platform::yield();  // so that the worker runs it
    expect(result.get() == 7);
    group_rig::expect_unused(rig.gate());
    rig.expect_over();
}

MODEL_CHECK(group, a_future_races_the_end_of_its_group, .bound = 1, .samples = 500) {
    group_rig rig({.workers = 1});
    auto brief = std::make_unique<task_group>(rig.pool(), rig.gate());
    tollgate::future<int> result = brief->async([] { return 7; });
    const bool is_wanted = either();
    race([&] { brief.reset(); },
         [&] {
             if (is_wanted) expect(result.get() == 7);
             result = {};
         });
    rig.expect_over();
}

tollgate::task<> work_with_a_permit(group_rig& rig, int& runs) {
    const tollgate::permit held = co_await rig.gate().async_acquire();
    rig.work();
    ++runs;
}

MODEL_CHECK(group, a_coroutine_waits_for_a_permit, .bound = 1, .samples = 500) {
    group_rig rig({.is_full = true});
    int runs = 0;
    task_group ungated(rig.pool());
    ungated.spawn([&] { return work_with_a_permit(rig, runs); });
    rig.release();
    expect(ungated.wait() && runs == 1);
    rig.expect_over();
}

tollgate::task<> produce(group_rig& rig, int& runs) {
    const auto body = [&] {
        rig.work();
        ++runs;
    };
    for (int task = 0; task < 2; ++task) {
        const bool is_accepted = co_await rig.group().async_spawn(body);
        expect(is_accepted);
    }
    const bool is_complete = co_await rig.group().async_wait();
    expect(is_complete && runs == 2);
}

MODEL_CHECK(group, a_coroutine_spawns_and_waits, .bound = 1, .samples = 300) {
    group_rig rig({.group = {.backlog = any(2)}});
    int runs = 0;
    task_group ungated(rig.pool());
    ungated.spawn([&] { return produce(rig, runs); });
    expect(ungated.wait() && runs == 2);
    rig.expect_over();
}

}  // namespace
}  // namespace group_checks
