// Cached credit and the limit: limit/permit_cache under limit/gate.

#include <array>
#include <cstdint>
#include <memory>

#include "gate_rig.hpp"

namespace credit_checks {
namespace {

using model::caching;
using model::concurrently;
using model::effort;
using model::expect;
using model::gate;
using tollgate::refusal;

bool take(gate& limit, std::int64_t weight, caching use = caching::off) {
    return model::try_acquire(limit, {.weight = weight}, effort::exhaustive, use).has_value();
}

/// A producer's try, which takes credit while the cache is on and may turn it on.
bool produce(gate& limit) {
    return model::try_acquire(limit, {}, effort::once, caching::on).has_value();
}

void release(gate& limit, std::int64_t weight, caching use = caching::off) {
    limit.release({.request = weight, .held = true}, nullptr, use);
}

/// Admits a task, which turns the cache on. The permit is still out.
void start_caching(gate& limit) {
    const model::unexplored set_up;
    expect(produce(limit));
}

/// Leaves all of the limit but one permit as the calling thread's credit. Nothing is in flight.
void take_credit(gate& limit) {
    const model::unexplored set_up;
    start_caching(limit);
    release(limit, 1);
    expect(produce(limit));
    release(limit, 1);
}

/// Runs `mine` on the calling thread, whose slot has the credit, while the rest run on others.
template <class... F>
void beside(tollgate::detail::function_ref<void()> mine, const F&... others) {
    const std::array threads{
        model::spawn([](const void* body) { (*static_cast<const F*>(body))(); }, &others)...};
    mine();
    for (const int each : threads) model::join(each);
}

refusal sleep_for(gate& limit, std::int64_t weight) {
    model::raw_permit permit;
    return model::sleep_for(limit, {.weight = weight}, permit);
}

/// No permit was lost or made.
void expect_free(gate& limit, std::int64_t count) {
    const model::unexplored tear_down;
    expect(count == 0 || take(limit, count));
    expect(!take(limit, 1));
}

// No thread ever empties its own slot, so a permit that is stranded there is a deadlock.

MODEL_CHECK(credit, a_return_reaches_a_sleeper, .bound = 3, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    model::exclusive data;
    concurrently(
        [&] {
            data.enter();
            release(limit, 1, caching::on);
        },
        [&] {
            expect(sleep_for(limit, 1) == refusal::none);
            data.enter();
        });
    expect_free(limit, 0);
}

MODEL_CHECK(credit, a_return_is_collected_once, .bound = 2, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    model::exclusive data;
    const auto use = [&] {
        if (!take(limit, 1)) return;
        data.enter();
        release(limit, 1);
    };
    concurrently(use, use, [&] {
        data.enter();
        release(limit, 1, caching::on);
    });
    expect_free(limit, 1);
}

MODEL_CHECK(credit, a_spend_races_a_flush, .bound = 3, .samples = 5000) {
    gate limit(3);
    take_credit(limit);
    model::exclusive data;
    beside(
        [&] {
            for (int round = 0; round < 2 && limit.try_acquire_one(caching::on); ++round) {
                data.enter();
                release(limit, 1);
            }
        },
        [&] {
            expect(sleep_for(limit, 3) == refusal::none);
            data.enter();
            release(limit, 3);
        });
    expect_free(limit, 3);
}

MODEL_CHECK(credit, a_grant_races_a_flush, .bound = 3, .samples = 10000) {
    gate limit(2);
    start_caching(limit);
    release(limit, 1);
    model::exclusive data;
    concurrently(
        [&] {
            if (!produce(limit)) return;
            data.enter();
            release(limit, 1, caching::on);
        },
        [&] {
            expect(sleep_for(limit, 2) == refusal::none);
            data.enter();
            release(limit, 2);
        });
    expect_free(limit, 2);
}

MODEL_CHECK(credit, old_credit_outlives_a_spell_of_caching, .bound = 2, .samples = 10000) {
    gate limit(2);
    take_credit(limit);
    model::exclusive data;
    beside(
        [&] {
            for (int round = 0; round < 3 && produce(limit); ++round) {
                data.enter();
                release(limit, 1, caching::on);
            }
        },
        [&] {
            for (int round = 0; round < 2; ++round) {
                expect(sleep_for(limit, 2) == refusal::none);
                data.enter();
                release(limit, 2);
                if (take(limit, 0, caching::on)) release(limit, 0);  // which turns the cache on
            }
        });
    expect_free(limit, 2);
}

MODEL_CHECK(credit, caching_starts_as_a_waiter_arrives, .bound = 3, .samples = 5000) {
    gate limit(1);
    model::list_rig group(limit);
    const bool is_task = model::either();
    model::ghost admitted;
    const auto count = [&](refusal verdict) { admitted.add(verdict == refusal::none ? 1 : 0); };
    concurrently(
        [&] {
            if (produce(limit)) release(limit, 1, caching::on);
        },
        [&] { is_task ? group.enqueue_task(1, count) : count(sleep_for(limit, 1)); });
    expect(admitted.get() == 1);
    expect_free(limit, 0);
}

MODEL_CHECK(credit, two_waiters_share_one_flush, .bound = 1, .samples = 10000) {
    gate limit(3);
    take_credit(limit);
    model::exclusive data;
    const auto use_all = [&] {
        expect(sleep_for(limit, 3) == refusal::none);
        data.enter();
        release(limit, 3);
    };
    beside(
        [&] {
            if (limit.try_acquire_one(caching::on)) release(limit, 1, caching::on);
        },
        use_all, use_all);
    expect_free(limit, 3);
}

MODEL_CHECK(credit, nothing_is_admitted_after_a_pause_or_close, .bound = 1, .samples = 20000) {
    gate limit(2);
    take_credit(limit);
    const bool closes = model::either();
    tollgate::platform::atomic<bool> is_shut;
    beside(
        [&] {
            const bool was_shut = is_shut.load(model::order::acquire);
            if (!produce(limit)) return;
            expect(!was_shut);
            release(limit, 1, caching::on);
        },
        [&] {
            closes ? limit.close() : limit.policy().set_limit(0);
            is_shut.store(true, model::order::release);
        },
        [&] {
            if (take(limit, 2)) release(limit, 2);  // this flushes too
        });
    if (closes) return;
    limit.policy().set_limit(2);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, caching_starts_as_the_gate_shuts, .bound = 3, .samples = 5000) {
    gate limit(3);
    const bool closes = model::either();
    beside(
        [&] {
            const bool has_one = produce(limit);
            if (has_one && produce(limit)) release(limit, 1);
        },
        [&] { closes ? limit.close() : limit.policy().set_limit(0); });
    expect(!produce(limit));
}

MODEL_CHECK(credit, each_thread_finds_a_slot_of_its_own, .bound = 2, .samples = 5000) {
    gate limit(2);
    const auto use = [&] {
        for (int round = 0; round < 2 && produce(limit); ++round) release(limit, 1, caching::on);
    };
    concurrently(use, use);
    expect_free(limit, 2);
}

MODEL_CHECK(credit, a_cut_refuses_a_heavy_newcomer, .bound = 1, .samples = 20000) {
    gate limit(2);
    model::list_rig group(limit);
    expect(take(limit, 1));
    model::ghost refused;
    const auto count = [&](refusal verdict) { refused.add(verdict == refusal::too_heavy ? 1 : 0); };
    concurrently(
        [&] { limit.policy().set_limit(1); }, [&] { group.enqueue_task(2, count); },
        [&] { model::either() ? group.enqueue_task(2, count) : count(sleep_for(limit, 2)); });
    expect(refused.get() == 2);
}

MODEL_CHECK(credit, a_raise_admits_a_sleeper, .bound = 2, .samples = 5000) {
    gate limit(1);
    start_caching(limit);
    concurrently([&] { limit.policy().set_limit(2); },
                 [&] { expect(sleep_for(limit, 1) == refusal::none); });
    expect_free(limit, 0);
}

/// The child fits under the cut only once the other permit is back, and then only on a loan.
MODEL_CHECK(credit, a_release_after_a_cut_is_no_deadlock, .bound = 2, .samples = 5000) {
    const auto limit = std::make_shared<gate>(2);
    expect(take(*limit, 2));
    limit->policy().set_limit(1);
    model::parent_rig lender(limit, {.request = 1, .held = true}, 1);
    model::ghost admitted;
    lender.children().enqueue_task(
        1, [&](refusal verdict) { admitted.add(verdict == refusal::none ? 1 : 0); });
    lender.begin_wait(true);

    concurrently([&] { lender.permit().leave(); }, [&] { release(*limit, 1); });
    expect(admitted.get() == 1 && !lender.permit().enter());
}

/// The wait is a descendant's, so the sharer may have left before it, with no lock.
MODEL_CHECK(credit, a_borrower_sees_what_a_sharer_did, .bound = 2, .samples = 500) {
    const auto limit = std::make_shared<gate>(1);
    expect(take(*limit, 1));
    model::parent_rig lender(limit, {.request = 1, .held = true}, 1);
    model::exclusive data;
    lender.children().enqueue_task(1, [&](refusal /*verdict*/) { data.enter(); });
    concurrently(
        [&] {
            data.enter();
            lender.permit().leave();
        },
        [&] { lender.begin_wait(true); });
    expect(data.entries() == 2);
}

}  // namespace
}  // namespace credit_checks
