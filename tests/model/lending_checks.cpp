// A holder that waits for children on its own limiter. A loan that is missed is a deadlock, and
// one that is made while the lender runs passes the limit.

#include <array>

#include <tollgate/join.hpp>

#include "group_rig.hpp"

namespace lending_checks {
namespace {

using namespace model;
using tollgate::refusal;
using tollgate::task_group;

/// With no backlog the parent lends in spawn(), and with one in wait().
void wait_for_a_child(const group_rig::settings& how) {
    group_rig rig(how);
    rig.group().spawn([&] {
        task_group children(rig.gate(), {.backlog = any(2)});
        rig.spawn(children, 0);
        rig.work();
        expect(children.wait() && rig.ran(0));
        rig.work();
    });
    expect(rig.finish());
}

MODEL_CHECK(lending, a_parent_lends_to_its_child, .bound = 1, .samples = 500) {
    wait_for_a_child({});
}

MODEL_CHECK(lending, a_parent_lends_under_a_strategy, .bound = 1, .samples = 300) {
    wait_for_a_child({.limiter = either() ? "lifo:1" : "per-key:1", .workers = 1});
}

MODEL_CHECK(lending, a_parent_lends_with_no_spares, .bound = 1, .samples = 300) {
    wait_for_a_child({.workers = 1, .spares = 0});
}

/// The stranger is ahead of the child in the limiter's queue, or arrives while the loan is out.
MODEL_CHECK(lending, a_stranger_gets_no_loan, .bound = 1, .samples = 500) {
    group_rig rig({.group = {.backlog = 1}});
    rig.group().spawn([&] {
        task_group children(rig.gate());
        rig.spawn(children, 0);
        children.wait();
        rig.work();
    });
    rig.spawn(1);
    expect(rig.finish());
    expect(rig.turn_of(0) == 1 && rig.turn_of(1) == 2);
}

MODEL_CHECK(lending, a_wait_for_a_place_lends, .bound = 1, .samples = 300) {
    group_rig rig({});
    rig.group().spawn([&] {
        task_group children(rig.gate(), {.backlog = 1});
        rig.spawn(children, 0);
        rig.spawn(children, 1);
        rig.work();
    });
    expect(rig.finish());
    expect(rig.turn_of(0) == 1 && rig.turn_of(1) == 2);
}

MODEL_CHECK(lending, a_borrower_lends_in_turn, .bound = 1, .samples = 300) {
    group_rig rig({});
    rig.group().spawn([&] {
        task_group children(rig.gate(), {.backlog = 1});
        tollgate::future<bool> child = children.async([&] {
            task_group grandchildren(rig.gate());
            rig.spawn(grandchildren, 0);
            rig.work();
            return grandchildren.wait();
        });
        expect(child.get());
        rig.work();
    });
    expect(rig.finish() && rig.ran(0));
}

MODEL_CHECK(lending, a_lender_that_times_out_waits_for_its_permit, .bound = 1, .samples = 500) {
    group_rig rig({});
    rig.group().spawn([&] {
        task_group children(rig.gate(), {.backlog = 1});
        rig.spawn(children, 0);
        children.wait_until(eventually());
        rig.work();
    });
    expect(rig.finish() && rig.ran(0));
}

/// The child cannot end until its parent goes on, for which one of them needs the other permit.
void resume_beside_the_borrower(const char* limiter) {
    group_rig rig({.limiter = limiter, .is_full = true});
    event parent_went_on;
    rig.group().spawn([&] {
        task_group children(rig.gate());
        children.spawn([&] {
            rig.work();
            parent_went_on.wait();
        });
        rig.work();
        parent_went_on.set();
    });
    if (either()) tollgate::platform::yield();  // so that the loan is made first
    rig.release();
    expect(rig.finish());
}

MODEL_CHECK(lending, a_lender_resumes_when_another_permit_is_free, .bound = 1, .samples = 500) {
    resume_beside_the_borrower("fixed:2");
}

MODEL_CHECK(lending, a_lender_resumes_under_a_strategy, .bound = 1, .samples = 300) {
    resume_beside_the_borrower("lifo:2");
}

/// An ungated task runs under its parent's permit, so not while that is lent.
MODEL_CHECK(lending, a_sharer_and_a_borrower_never_overlap, .bound = 1, .samples = 500) {
    group_rig rig({});
    rig.group().spawn([&] {
        task_group sharers;
        task_group children(rig.gate());
        rig.spawn(sharers, 0);
        rig.spawn(children, 1);
    });
    expect(rig.finish() && rig.ran(0) && rig.ran(1));
}

MODEL_CHECK(lending, two_branches_lend_one_permit, .bound = 1, .samples = 300) {
    group_rig rig({.spares = 2});
    const auto branch = [&](std::size_t task) {
        return [&rig, task] {
            tollgate::platform::yield();  // so that the other branch is stolen
            task_group children(rig.gate());
            rig.spawn(children, task);
        };
    };
    rig.group().spawn([&] { tollgate::join(branch(0), branch(1)); });
    expect(rig.finish() && rig.ran(0) && rig.ran(1));
}

tollgate::task<> await_a_child(group_rig& rig) {
    task_group children(rig.gate(), {.backlog = any(2)});
    bool ran = false;
    const auto child = [&] {
        rig.work();
        ran = true;
    };
    co_await children.async_spawn(child);
    rig.work();
    const bool is_complete = co_await children.async_wait();
    expect(is_complete && ran);
    rig.work();
}

MODEL_CHECK(lending, a_coroutine_lends_to_its_child, .bound = 1, .samples = 300) {
    group_rig rig({});
    rig.group().spawn([&] { return await_a_child(rig); });
    expect(rig.finish());
}

/// Makes a child on `gate` and waits for it. Gives the reason if it is refused.
refusal nest(const tollgate::limiter& gate, const tollgate::group_options& options) {
    bool ran = false;
    const refusal verdict = refusal_of([&] {
        task_group children(gate, options);
        children.spawn([&] { ran = true; });
        children.wait();
    });
    expect(ran == (verdict == refusal::none));
    return verdict;
}

/// The producer outside waits at the same gate, and is never the one that is refused.
void refuse_to_lend(const char* limiter) {
    group_rig rig({.limiter = limiter, .workers = 1});
    rig.group().spawn([&] {
        expect(nest(rig.gate(), {.backlog = any(2), .lend = false}) == refusal::would_deadlock);
    });
    expect(rig.spawn(0) == refusal::none);
    expect(rig.finish() && rig.ran(0));
}

MODEL_CHECK(lending, a_child_that_may_not_borrow_is_refused, .bound = 1, .samples = 300) {
    refuse_to_lend("fixed:1");
}

MODEL_CHECK(lending, a_child_is_refused_under_a_strategy, .bound = 1, .samples = 300) {
    refuse_to_lend("per-key:1");
}

MODEL_CHECK(lending, no_child_is_refused_while_a_permit_may_return, .bound = 1, .samples = 500) {
    group_rig rig({.limiter = "fixed:2", .workers = 1, .is_full = true});
    rig.group().spawn([&] { expect(nest(rig.gate(), {.lend = false}) == refusal::none); });
    if (either()) tollgate::platform::yield();  // so that the child is queued first
    rig.release();
    expect(rig.finish());
}

/// Two holders each wait for a child on the other's limiter. Refusing one frees the other.
void wait_for_each_other(group_rig& rig, const tollgate::limiter& second, bool lends) {
    const std::array gates{rig.gate(), second};
    std::array<event, 2> holds;
    std::array<refusal, 2> verdicts{};
    const auto holder = [&](std::size_t own) {
        return [&, own] {
            holds.at(own).set();
            holds.at(1 - own).wait();
            verdicts.at(own) = nest(gates.at(1 - own), {.lend = lends});
        };
    };
    {
        task_group other(rig.pool(), second);
        rig.group().spawn(holder(0));
        other.spawn(holder(1));
    }
    expect(rig.finish());
    group_rig::expect_unused(second);
    expect(verdicts == std::array{refusal::would_deadlock, refusal::none} ||
           verdicts == std::array{refusal::none, refusal::would_deadlock});
}

MODEL_CHECK(lending, one_of_two_stuck_holders_is_refused, .bound = 1, .samples = 300) {
    group_rig rig({.limiter = "fixed:2", .spares = 2});
    wait_for_each_other(rig, tollgate::limiter(rig.gate()), false);
}

MODEL_CHECK(lending, a_cycle_of_two_limiters_is_broken_once, .bound = 1, .samples = 500) {
    group_rig rig({.spares = 2});
    wait_for_each_other(rig, tollgate::limiter::fixed(1), true);
}

MODEL_CHECK(lending, a_cycle_through_a_strategy_is_broken_once, .bound = 1, .samples = 300) {
    group_rig rig({.spares = 2});
    wait_for_each_other(rig, tollgate::limiter::lifo(1), true);
}

/// The second branch has usually left by the time the first has a child to share the permit with.
MODEL_CHECK(lending, a_borrower_sees_what_an_ended_branch_did, .bound = 1, .samples = 100) {
    group_rig rig({.spares = 0});
    ghost has_worked;
    const auto lend = [&] {
        while (has_worked.get() == 0) tollgate::platform::yield();
        task_group children(rig.gate());
        rig.spawn(children, 0);
    };
    const auto work = [&] {
        rig.work();
        has_worked.add(1);
    };
    rig.group().spawn([&] { tollgate::join(lend, work); });
    expect(rig.finish() && rig.ran(0));
}

}  // namespace
}  // namespace lending_checks
