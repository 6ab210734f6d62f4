// Cached credit and the limit: limit/permit_cache under limit/gate.

#include <cstdint>
#include <memory>

#include "fixtures.hpp"
#include "limit/gate.hpp"
#include "limit/shared_permit.hpp"

namespace credit_checks {
namespace {

using model::concurrently;
using model::expect;
using tollgate::refusal;
using tollgate::detail::gate;

/// Admits a task and has the cache turned on, as a producer does. The permit is still out.
void start_caching(gate& limit) {
    const model::unexplored set_up;
    expect(limit.try_admit(1) == refusal::none);
    limit.consider_caching();
}

gate::slot& claim_slot(gate& limit) {
    const model::unexplored set_up;
    gate::slot* opened = limit.claim_slot();
    expect(opened != nullptr);
    return *opened;
}

/// A slot with all of the limit but one permit as credit. Nothing is in flight.
gate::slot& slot_with_credit(gate& limit) {
    const model::unexplored set_up;
    start_caching(limit);
    limit.release(1);
    gate::slot& credit = claim_slot(limit);
    expect(limit.poll(1, &credit));
    limit.release(1);
    return credit;
}

refusal sleep_for(gate& limit, std::int64_t weight) {
    return limit.wait(weight, {}, [] { return refusal::none; }).verdict;
}

/// No permit was lost or made.
void expect_free(gate& limit, std::int64_t count) {
    const model::unexplored tear_down;
    expect(count == 0 || limit.try_admit(count) == refusal::none);
    expect(limit.try_admit(1) == refusal::full);
}

// A slot stays open until its check ends, as it would with its holder blocked in a task. So a
// permit that is stranded on it is a deadlock.

MODEL_CHECK(credit, a_return_reaches_a_sleeper, .bound = 3, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    gate::slot& returns = claim_slot(limit);
    model::exclusive data;
    concurrently(
        [&] {
            data.enter();
            limit.release(1, returns);
        },
        [&] {
            expect(sleep_for(limit, 1) == refusal::none);
            data.enter();
        });
    limit.free_slot(returns);
    expect_free(limit, 0);
}

MODEL_CHECK(credit, a_return_is_collected_once, .bound = 2, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    gate::slot& returns = claim_slot(limit);
    model::exclusive data;
    const auto use = [&] {
        if (limit.try_admit(1) != refusal::none) return;
        data.enter();
        limit.release(1);
    };
    concurrently(use, use, [&] {
        data.enter();
        limit.release(1, returns);
        if (model::either()) limit.free_slot(returns);
    });
    expect_free(limit, 1);
}

MODEL_CHECK(credit, a_spend_races_a_flush, .bound = 3, .samples = 5000) {
    gate limit(3);
    gate::slot& credit = slot_with_credit(limit);
    model::exclusive data;
    concurrently(
        [&] {
            for (int round = 0; round < 2 && limit.spend(credit); ++round) {
                data.enter();
                limit.release(1);
            }
        },
        [&] {
            expect(sleep_for(limit, 3) == refusal::none);
            data.enter();
            limit.release(3);
        });
    limit.free_slot(credit);
    expect_free(limit, 3);
}

MODEL_CHECK(credit, a_grant_races_a_flush, .bound = 3, .samples = 10000) {
    gate limit(2);
    start_caching(limit);
    limit.release(1);
    gate::slot& credit = claim_slot(limit);
    model::exclusive data;
    concurrently(
        [&] {
            if (!limit.poll(1, &credit)) return;
            data.enter();
            limit.release(1, credit);
        },
        [&] {
            expect(sleep_for(limit, 2) == refusal::none);
            data.enter();
            limit.release(2);
        });
    limit.free_slot(credit);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, old_credit_outlives_a_spell_of_caching, .bound = 2, .samples = 10000) {
    gate limit(2);
    gate::slot& credit = slot_with_credit(limit);
    model::exclusive data;
    concurrently(
        [&] {
            for (int round = 0; round < 3 && limit.poll(1, &credit); ++round) {
                data.enter();
                limit.release(1, credit);
            }
        },
        [&] {
            for (int round = 0; round < 2; ++round) {
                expect(sleep_for(limit, 2) == refusal::none);
                limit.count(refusal::none);
                limit.consider_caching();
                data.enter();
                limit.release(2);
            }
        });
    limit.free_slot(credit);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, caching_starts_as_a_waiter_arrives, .bound = 3, .samples = 5000) {
    gate limit(1);
    expect(limit.try_admit(1) == refusal::none);
    const bool is_task = model::either();
    model::ghost admitted;
    const auto count = [&](refusal verdict) { admitted.add(verdict == refusal::none ? 1 : 0); };
    concurrently(
        [&] {
            limit.count(refusal::none);
            limit.consider_caching();
            gate::slot* returns = limit.claim_slot();
            returns != nullptr ? limit.release(1, *returns) : limit.release(1);
        },
        [&] {
            is_task ? limit.enqueue(model::queued_task(1, count)) : count(sleep_for(limit, 1));
        });
    expect(admitted.get() == 1);
    expect_free(limit, 0);
}

MODEL_CHECK(credit, two_waiters_share_one_flush, .bound = 1, .samples = 10000) {
    gate limit(3);
    gate::slot& credit = slot_with_credit(limit);
    model::exclusive data;
    const auto use_all = [&] {
        expect(sleep_for(limit, 3) == refusal::none);
        data.enter();
        limit.release(3);
    };
    concurrently(use_all, use_all, [&] {
        if (limit.spend(credit)) limit.release(1, credit);
        if (model::either()) limit.free_slot(credit);
    });
    expect_free(limit, 3);
}

MODEL_CHECK(credit, nothing_is_admitted_after_a_pause_or_close, .bound = 1, .samples = 20000) {
    gate limit(2);
    gate::slot& credit = slot_with_credit(limit);
    const bool closes = model::either();
    tollgate::platform::atomic<bool> is_shut;
    concurrently(
        [&] {
            closes ? limit.close() : limit.set_limit(0);
            is_shut.store(true, model::order::release);
        },
        [&] {
            const bool was_shut = is_shut.load(model::order::acquire);
            if (!limit.poll(1, &credit)) return;
            expect(!was_shut);
            limit.release(1, credit);
        },
        [&] {
            if (limit.try_admit(2) == refusal::none) limit.release(2);  // this flushes too
        });
    limit.free_slot(credit);
    if (closes) return;
    limit.set_limit(2);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, caching_starts_as_the_gate_shuts, .bound = 3, .samples = 5000) {
    gate limit(3);
    expect(limit.try_admit(1) == refusal::none);
    const bool closes = model::either();
    gate::slot* credit = nullptr;
    concurrently([&] { closes ? limit.close() : limit.set_limit(0); },
                 [&] {
                     limit.consider_caching();
                     credit = limit.claim_slot();
                     if (credit != nullptr && limit.poll(1, credit)) limit.release(1);
                 });
    expect(!limit.poll(1, credit));
}

MODEL_CHECK(credit, slots_are_shared_out_and_reused, .bound = 3, .samples = 5000) {
    gate limit(2);
    start_caching(limit);
    limit.release(1);
    const auto use = [&] {
        gate::slot* mine = limit.claim_slot();
        if (limit.poll(1, mine)) limit.release(1, *mine);
        limit.free_slot(*mine);
    };
    concurrently(use, use);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, a_cut_refuses_a_heavy_newcomer, .bound = 1, .samples = 20000) {
    gate limit(2);
    expect(limit.try_admit(1) == refusal::none);
    model::ghost refused;
    const auto count = [&](refusal verdict) { refused.add(verdict == refusal::too_heavy ? 1 : 0); };
    concurrently([&] { limit.set_limit(1); }, [&] { limit.enqueue(model::queued_task(2, count)); },
                 [&] {
                     model::either() ? limit.enqueue(model::queued_task(2, count))
                                     : count(sleep_for(limit, 2));
                 });
    expect(refused.get() == 2);
}

MODEL_CHECK(credit, a_raise_admits_a_sleeper, .bound = 2, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    concurrently([&] { limit.set_limit(2); },
                 [&] { expect(sleep_for(limit, 1) == refusal::none); });
    expect_free(limit, 0);
}

/// The child fits under the cut only once the other permit is back, and then only on a loan.
MODEL_CHECK(credit, a_release_after_a_cut_is_no_deadlock, .bound = 2, .samples = 5000) {
    using namespace tollgate::detail;
    struct queued_child final : waiter {
        explicit queued_child(wait_list& siblings) : waiter(1, &siblings) {}
        void resume() noexcept override {}
        bool remind_at(tollgate::deadline /*when*/) noexcept override { return false; }
    };
    const auto limit = std::make_shared<gate>(2);
    expect(limit->take(2));
    limit->set_limit(1);
    group_waiters parents;
    group_waiters children;
    loans::enrol(children, *limit);
    queued_child child(children);
    limit->enqueue(child);
    const auto lender = std::make_shared<shared_permit>(
        shared_permit::origin{limit, 1, 1, &parents, nullptr, {}, 0});
    lender->begin(1);
    wait_edge awaited{.issuer = &limit,
                      .list = &children,
                      .target = &children.all_tasks,
                      .local = lender.get(),
                      .may_lend = true};
    loans::add(awaited);

    concurrently([&] { lender->leave(); }, [&] { limit->release(1); });
    expect(child.verdict == refusal::none && child.loan != 0);
    lender->end();
}

}  // namespace
}  // namespace credit_checks
