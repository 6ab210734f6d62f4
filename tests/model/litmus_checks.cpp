// Checks of the checker: what it must find, what it must allow, and where it differs from C++20.

#include <memory>

#include "model.hpp"

namespace litmus_checks {
namespace {

namespace platform = tollgate::platform;
using model::concurrently;
using model::expect;
using model::fault;
using model::order;
using cell = platform::atomic<std::uint32_t>;

void no_fence() {}
void full_fence() {
    platform::full_fence();
}
void compiler_fence() {
    platform::compiler_fence();
}
void process_fence() {
    platform::process_fence();
}

/// Each of two threads stores and then loads. Expects that one saw the other.
void store_buffering(order stores, order loads, void (*left)(), void (*right)()) {
    cell x;
    cell y;
    model::ghost seen;
    const auto side = [&](cell& mine, const cell& other, void (*fence)()) {
        mine.store(1, stores);
        fence();
        seen.add(other.load(loads));
    };
    concurrently([&] { side(x, y, left); }, [&] { side(y, x, right); });
    expect(seen.get() > 0);
}

void message_passing(order stores, order loads) {
    int data = 0;
    cell ready;
    concurrently(
        [&] {
            data = 1;
            ready.store(1, stores);
        },
        [&] { expect(ready.load(loads) == 0 || data == 1); });
}

/// Runs `second` once `first` is over, with nothing to order them.
template <class First, class Second>
void in_sequence(const First& first, const Second& second) {
    cell is_over;
    concurrently(
        [&] {
            first();
            is_over.store(1, order::relaxed);
        },
        [&] {
            if (is_over.load(order::relaxed) == 1) second();
        });
}

MODEL_CHECK(litmus, stores_are_buffered, .finds = fault::expectation) {
    store_buffering(order::release, order::acquire, no_fence, no_fence);
}

MODEL_CHECK(litmus, seq_cst_forbids_buffering) {
    store_buffering(order::seq_cst, order::seq_cst, no_fence, no_fence);
}

MODEL_CHECK(litmus, seq_cst_loads_alone_do_not, .finds = fault::expectation) {
    store_buffering(order::release, order::seq_cst, no_fence, no_fence);
}

MODEL_CHECK(litmus, full_fences_forbid_buffering) {
    store_buffering(order::relaxed, order::relaxed, full_fence, full_fence);
}

MODEL_CHECK(litmus, an_asymmetric_pair_forbids_buffering) {
    store_buffering(order::relaxed, order::relaxed, compiler_fence, process_fence);
}

MODEL_CHECK(litmus, a_process_fence_alone_does_not, .finds = fault::expectation) {
    store_buffering(order::relaxed, order::relaxed, no_fence, process_fence);
}

MODEL_CHECK(litmus, a_compiler_fence_needs_a_process_fence, .finds = fault::expectation) {
    store_buffering(order::relaxed, order::relaxed, compiler_fence, full_fence);
}

MODEL_CHECK(litmus, release_and_acquire_publish) {
    message_passing(order::release, order::acquire);
}

MODEL_CHECK(litmus, a_missing_release_races, .finds = fault::race) {
    message_passing(order::relaxed, order::acquire);
}

MODEL_CHECK(litmus, a_missing_acquire_races, .finds = fault::race) {
    message_passing(order::release, order::relaxed);
}

MODEL_CHECK(litmus, a_plain_store_ends_a_release_sequence, .finds = fault::race) {
    int data = 0;
    cell ready;
    concurrently(
        [&] {
            data = 1;
            ready.store(1, order::release);
            ready.store(2, order::relaxed);
        },
        [&] { expect(ready.load(order::acquire) != 2 || data == 1); });
}

MODEL_CHECK(litmus, an_update_continues_a_release_sequence) {
    int data = 0;
    cell ready;
    concurrently(
        [&] {
            data = 1;
            ready.fetch_or(1, order::release);
        },
        [&] { ready.fetch_or(2, order::relaxed); },
        [&] { expect(ready.load(order::acquire) != 3 || data == 1); });
}

MODEL_CHECK(litmus, readers_may_disagree_on_order, .bound = 2, .finds = fault::expectation) {
    cell x;
    cell y;
    model::ghost saw_only_first;
    const auto read = [&](const cell& first, const cell& second) {
        if (first.load(order::acquire) == 1 && second.load(order::acquire) == 0) {
            saw_only_first.add(1);
        }
    };
    concurrently([&] { x.store(1, order::release); }, [&] { y.store(1, order::release); },
                 [&] { read(x, y); }, [&] { read(y, x); });
    expect(saw_only_first.get() < 2);
}

void read_after_stores(std::uint32_t stores) {
    cell x;
    in_sequence(
        [&] {
            for (std::uint32_t i = 1; i <= stores; ++i) x.store(i, order::relaxed);
        },
        [&] { expect(x.load(order::relaxed) != 0); });
}

MODEL_CHECK(litmus, a_load_may_miss_seven_stores, .bound = 1, .finds = fault::expectation) {
    read_after_stores(7);
}

void read_again_after_a_yield() {
    cell x;
    model::ghost is_stored;
    expect(x.load(order::relaxed) == 0);
    model::race(
        [&] {
            while (is_stored.get() == 0) platform::yield();
            platform::yield();
            expect(x.load(order::relaxed) == 1);
        },
        [&] {
            x.store(1, order::relaxed);
            is_stored.add(1);
        });
}

MODEL_CHECK(litmus, a_load_may_stay_stale_across_a_yield, .bound = 1, .finds = fault::expectation) {
    model::stay_stale_across_yields();
    read_again_after_a_yield();
}

MODEL_CHECK(litmus, a_failed_exchange_may_be_stale, .finds = fault::expectation) {
    cell x;
    std::uint32_t expected = 1;
    in_sequence([&] { x.store(1, order::relaxed); },
                [&] { expect(x.compare_exchange(expected, 2, order::relaxed)); });
}

MODEL_CHECK(litmus, a_lost_wake_up_is_a_deadlock, .finds = fault::deadlock) {
    cell word;
    concurrently([&] { word.store(1, order::seq_cst); },
                 [&] {
                     while (word.load(order::seq_cst) == 0) platform::futex_wait(word, 0, {});
                 });
}

MODEL_CHECK(litmus, a_sleeper_may_wake_for_no_reason, .finds = fault::expectation) {
    cell word;
    concurrently(
        [&] {
            word.store(1, order::seq_cst);
            platform::futex_wake(&word);
        },
        [&] {
            platform::futex_wait(word, 0, {});
            expect(word.exchange(1, order::seq_cst) == 1);
        });
}

MODEL_CHECK(litmus, a_timeout_may_beat_a_wake, .finds = fault::expectation) {
    cell word;
    const tollgate::deadline until = model::eventually();
    concurrently(
        [&] {
            word.store(1, order::seq_cst);
            platform::futex_wake(&word);
        },
        [&] { platform::futex_wait(word, 0, until); });
    expect(platform::now() < until.when());
}

MODEL_CHECK(litmus, an_endless_spin_is_a_livelock, .finds = fault::livelock) {
    const cell word;
    while (word.load(order::acquire) == 0) platform::yield();
}

MODEL_CHECK(litmus, freed_memory_is_watched, .finds = fault::use_after_free) {
    auto owner = std::make_unique<cell>();
    cell& word = *owner;
    in_sequence([&] { owner.reset(); }, [&] { word.store(1, order::relaxed); });
}

MODEL_CHECK(litmus, leaks_are_found, .finds = fault::leak) {
    platform::atomic<int*> kept;
    kept.store(new int, order::relaxed);
}

MODEL_CHECK(litmus, each_thread_has_its_own_thread_locals) {
    static constinit thread_local int mine = 0;
    const auto count = [] {
        ++mine;
        platform::yield();
        expect(mine == 1);
    };
    concurrently(count, count);
}

// C++20 allows each of the next four to fail. They pass because Relacy's model is stronger.

MODEL_CHECK(litmus, blind_to_a_load_that_stays_stale_across_a_yield, .bound = 2) {
    read_again_after_a_yield();
}

MODEL_CHECK(litmus, blind_to_a_load_that_misses_eight_stores) {
    read_after_stores(8);
}

MODEL_CHECK(litmus, blind_to_load_buffering) {
    cell x;
    cell y;
    model::ghost seen;
    const auto side = [&](cell& mine, const cell& other) {
        seen.add(other.load(order::relaxed));
        mine.store(1, order::relaxed);
    };
    concurrently([&] { side(x, y); }, [&] { side(y, x); });
    expect(seen.get() < 2);
}

MODEL_CHECK(litmus, blind_to_a_race_between_fenced_threads) {
    int data = 0;
    model::ghost is_over;
    concurrently(
        [&] {
            data = 1;
            platform::full_fence();
            is_over.add(1);
        },
        [&] {
            if (is_over.get() == 0) return;
            platform::full_fence();
            expect(data == 1);
        });
}

// C++20 forbids this one. Relacy does not order a seq_cst operation against a seq_cst fence.

MODEL_CHECK(litmus, a_fence_does_not_pair_with_seq_cst, .finds = fault::expectation) {
    cell x;
    cell y;
    model::ghost seen;
    concurrently(
        [&] {
            x.store(1, order::seq_cst);
            seen.add(y.load(order::seq_cst));
        },
        [&] {
            y.store(1, order::relaxed);
            platform::full_fence();
            seen.add(x.load(order::relaxed));
        });
    expect(seen.get() > 0);
}

}  // namespace
}  // namespace litmus_checks
