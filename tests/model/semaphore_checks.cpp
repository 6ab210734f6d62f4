// The semaphore: sync/counter, sync/sleeper and sync/semaphore.

#include <memory>
#include <stop_token>

#include <tollgate/semaphore.hpp>

#include "fixtures.hpp"
#include "sync/counter.hpp"
#include "sync/sleeper.hpp"

namespace semaphore_checks {
namespace {

using model::concurrently;
using model::enqueue_task;
using model::expect;
using tollgate::refusal;
using tollgate::semaphore;
using tollgate::detail::counter;
using tollgate::detail::locked_queue;
using tollgate::detail::semaphore_state;

refusal sleep_for(semaphore_state& state, std::int64_t weight) {
    return tollgate::detail::sleep_in_queue({.queue = &state, .weight = weight});
}

/// Nobody is left waiting or half woken, and a newcomer can have all of `count`.
void expect_at_rest(semaphore_state& state, std::int64_t count) {
    counter permits(state);
    expect(permits.count() == count && !permits.has_waiters() && permits.try_take(count));
}

MODEL_CHECK(semaphore, release_wakes_a_sleeper_who_destroys_it, .bound = 3, .samples = 5000) {
    auto owner = std::make_unique<semaphore>(0);
    semaphore& permits = *owner;
    const int weight = 1 + model::any(2);  // woken to compete, or handed the permits
    model::exclusive data;
    concurrently(
        [&] {
            data.enter();
            permits.release(weight);
        },
        [&] {
            permits.acquire(weight);
            data.enter();
            owner.reset();
        });
}

MODEL_CHECK(semaphore, two_releasers_and_a_destroyer, .bound = 2, .samples = 5000) {
    auto owner = std::make_unique<semaphore>(0);
    semaphore& permits = *owner;
    const auto release = [&] { permits.release(); };
    concurrently(release, release, [&] {
        const bool at_once = model::either();
        permits.acquire(at_once ? 2 : 1);
        if (!at_once) permits.acquire();
        owner.reset();
    });
}

MODEL_CHECK(semaphore, one_permit_excludes, .bound = 2, .samples = 20000) {
    semaphore permits(1);
    model::exclusive data;
    const auto use = [&] {
        permits.acquire();
        data.enter();
        permits.release();
    };
    concurrently(use, use, use);
    expect(permits.available() == 1);
}

MODEL_CHECK(semaphore, each_permit_wakes_a_sleeper, .bound = 2, .samples = 5000) {
    semaphore permits(0);
    const auto acquire = [&] { permits.acquire(); };
    concurrently(acquire, acquire, [&] {
        const bool at_once = model::either();
        permits.release(at_once ? 2 : 1);
        if (!at_once) permits.release();
    });
    expect(permits.available() == 0);
}

MODEL_CHECK(semaphore, an_overtaken_sleeper_gets_in, .bound = 2, .samples = 10000) {
    semaphore permits(0);
    model::exclusive data;
    concurrently(
        [&] {
            permits.acquire();
            data.enter();
        },
        [&] {
            permits.release();
            for (int round = 0; round < 3 && permits.try_acquire(); ++round) {
                tollgate::platform::yield();
                data.enter();
                permits.release();
            }
        });
    expect(permits.available() == 0);
}

MODEL_CHECK(semaphore, a_timeout_races_a_grant, .bound = 3, .samples = 5000) {
    auto owner = std::make_unique<semaphore>(0);
    semaphore& permits = *owner;
    const int weight = 1 + model::any(2);
    const tollgate::deadline until = model::eventually();
    concurrently([&] { permits.release(weight); },
                 [&] {
                     if (permits.try_acquire_until(until, weight)) return owner.reset();
                     expect(tollgate::detail::has_passed(until));
                 });
    expect(owner == nullptr || permits.try_acquire(weight));
}

MODEL_CHECK(semaphore, a_timeout_swallows_no_wake, .bound = 2, .samples = 5000) {
    semaphore permits(0);
    const tollgate::deadline until = model::eventually();
    concurrently(
        [&] {
            if (permits.try_acquire_until(until)) permits.release();
        },
        [&] { permits.acquire(); }, [&] { permits.release(); });
    expect(permits.available() == 0);
}

MODEL_CHECK(semaphore, a_cancel_races_a_grant, .bound = 2, .samples = 10000) {
    semaphore permits(0);
    const int weight = 1 + model::any(2);
    std::stop_source stop;
    bool admitted = false;
    concurrently([&] { admitted = permits.acquire(weight, stop.get_token()); },
                 [&] { stop.request_stop(); }, [&] { permits.release(weight); });
    expect(permits.try_acquire(weight) != admitted);
}

MODEL_CHECK(semaphore, a_cancel_reaches_an_overtaken_sleeper, .bound = 2, .samples = 10000) {
    semaphore permits(0);
    std::stop_source stop;
    model::ghost taken;
    concurrently([&] { taken.add(permits.acquire(stop.get_token()) ? 1 : 0); },
                 [&] { stop.request_stop(); },
                 [&] {
                     permits.release();
                     taken.add(permits.try_acquire() ? 1 : 0);
                 });
    expect(taken.get() + permits.available() == 1);
}

MODEL_CHECK(semaphore, a_cancelled_waiter_destroys_it, .bound = 4, .samples = 5000) {
    auto permits = std::make_unique<semaphore>(0);
    std::stop_source stop;
    concurrently([&] { stop.request_stop(); },
                 [&] {
                     expect(!permits->acquire(stop.get_token()));
                     permits.reset();
                 });
}

MODEL_CHECK(semaphore, weights_share_the_count, .bound = 2, .samples = 10000) {
    semaphore permits(2);
    std::array<model::exclusive, 2> halves;
    const auto use_half = [&](model::exclusive& half) {
        permits.acquire();
        half.enter();
        permits.release();
    };
    concurrently([&] { use_half(halves[0]); }, [&] { use_half(halves[1]); },
                 [&] {
                     permits.acquire(2);
                     for (model::exclusive& half : halves) half.enter();
                     permits.release(2);
                 });
    expect(permits.try_acquire(2) && permits.available() == 0);
}

MODEL_CHECK(semaphore, a_heavy_waiter_who_leaves_unblocks_the_next, .bound = 3, .samples = 5000) {
    semaphore permits(1);
    const tollgate::deadline until = model::eventually();
    concurrently([&] { expect(!permits.try_acquire_until(until, 2)); }, [&] { permits.acquire(); });
    expect(permits.available() == 0);
}

MODEL_CHECK(semaphore, contended_takes_see_the_release, .bound = 3, .samples = 5000) {
    semaphore_state state(1);
    model::exclusive data;
    const auto use = [&] {
        counter permits(state);
        if (model::either() ? !permits.try_take(1) : permits.take_some(2) != 1) return;
        data.enter();
        permits.add(1);
    };
    concurrently(use, use, [&] { const locked_queue disturbs_the_word(state); });
    expect_at_rest(state, 1);
}

MODEL_CHECK(semaphore, queued_tasks_are_admitted_in_order, .bound = 2, .samples = 10000) {
    semaphore_state state(0);
    model::exclusive data;
    int last_of_first_producer = 0;
    const auto enqueue = [&](int number) {
        enqueue_task(state, [&, number](refusal verdict) {
            expect(verdict == refusal::none);
            data.enter();
            if (number != 0) expect(std::exchange(last_of_first_producer, number) == number - 1);
            counter(state).add(1);
        });
    };
    concurrently(
        [&] {
            enqueue(1);
            enqueue(2);
        },
        [&] { enqueue(0); },
        [&] {
            data.enter();
            counter(state).add(1);
        });
    expect(data.entries() == 4);
    expect_at_rest(state, 1);
}

MODEL_CHECK(semaphore, tasks_and_threads_share_the_queue, .bound = 2, .samples = 10000) {
    semaphore_state state(0);
    model::exclusive data;
    const auto use = [&](refusal verdict) {
        expect(verdict == refusal::none);
        data.enter();
        counter(state).add(1);
    };
    concurrently([&] { use(sleep_for(state, 1)); },
                 [&] {
                     enqueue_task(state, use);
                     enqueue_task(state, use);
                 },
                 [&] { use(refusal::none); });
    expect(data.entries() == 4);
    expect_at_rest(state, 1);
}

MODEL_CHECK(semaphore, close_refuses_everyone, .bound = 2, .samples = 10000) {
    semaphore_state state(0);
    model::ghost admitted;
    model::ghost refused;
    const auto count = [&](refusal verdict) {
        expect(verdict == refusal::none || verdict == refusal::closed);
        (verdict == refusal::none ? admitted : refused).add(1);
    };
    concurrently([&] { count(sleep_for(state, 1)); },
                 [&] {
                     enqueue_task(state, count);
                     enqueue_task(state, count);
                 },
                 [&] {
                     counter(state).add(1);
                     counter(state).close();
                 });
    expect(admitted.get() + refused.get() == 3);
    expect(admitted.get() + counter(state).count() == 1 && !counter(state).try_take(0));
}

/// The handshake that counter.hpp offers its callers: store a flag and look at the count, against
/// change the count and look at the flag.
MODEL_CHECK(semaphore, a_flag_and_the_count_cannot_miss_each_other, .bound = 3, .samples = 5000) {
    semaphore_state state(1);
    expect(counter(state).try_take(1));
    tollgate::platform::atomic<bool> flag;
    model::ghost sightings;
    concurrently(
        [&] {
            flag.store(true, model::order::seq_cst);
            sightings.add(counter(state).count() % 2);
        },
        [&] {
            counter(state).add(1);
            sightings.add(flag.load(model::order::seq_cst) ? 1 : 0);
        },
        [&] { counter(state).add(2); });  // so that the other add may be contended
    expect(sightings.get() > 0);
}

}  // namespace
}  // namespace semaphore_checks
