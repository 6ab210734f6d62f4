// The idle state and the parker, one race at a time. pool_checks.cpp has them under the real
// workers.

#include <array>
#include <cstddef>

#include "fixtures.hpp"
#include "pool/idle_state.hpp"
#include "pool/parker.hpp"

namespace idle_checks {
namespace {

using model::concurrently;
using model::expect;
using model::order;
using tollgate::detail::fence_pair;
using tollgate::detail::idle_state;
using tollgate::detail::member;
using tollgate::detail::parker;
using tollgate::platform::atomic;

constexpr auto never = [] { return tollgate::deadline(); };
constexpr auto at_once = [] { return tollgate::deadline::immediately(); };

/// A idle_state of free threads, with either kind of fence, and a flag for "a job is queued".
struct rig : idle_state {
    rig(int seats, int threads) : idle_state(seats, fence_pair(model::either())) {
        const model::unexplored set_up;
        for (int i = 0; i < threads; ++i) {
            link(members.at(static_cast<std::size_t>(i)), i % seats);
            count_thread(1);
        }
    }

    /// Leaves `who` searching in a seat.
    void seat(member& who) {
        const model::unexplored set_up;
        announce();
        expect(await_call(who, never));
    }

    void put_to_work(member& who) {
        const model::unexplored set_up;
        seat(who);
        stop_searching();
    }

    void push() {
        has_job.store(true, order::relaxed);
        announce();
    }

    void look_again() {
        recheck([this] { return has_job.load(order::relaxed); });
    }

    void sleep_until_called(member& who) {
        while (!await_call(who, never)) {
        }
    }

    /// Each seat is held, vacant or reserved for a call, and only one of those.
    void expect_seats_add_up() {
        int held = 0;
        for (int i = 0; i < seats(); ++i) held += holder_of(i) != nullptr ? 1 : 0;
        expect(held + now().vacant() + (now().is_calling() ? 1 : 0) == seats());
    }

    std::array<member, 3> members;
    atomic<bool> has_job;
};

MODEL_CHECK(idle, a_ring_is_never_lost) {
    parker bell;
    atomic<bool> news;
    concurrently(
        [&] {
            news.store(true, order::relaxed);
            bell.unpark();
        },
        [&] {
            while (!news.load(order::relaxed)) bell.park({});
        });
}

void push_as_the_searcher_goes_to_sleep(rig& pool, bool pushes_twice) {
    member& only = pool.members[0];
    pool.seat(only);
    concurrently(
        [&] {
            if (pushes_twice) pool.announce();
            pool.push();
        },
        [&] {
            pool.become_free(only, true);
            pool.look_again();
            pool.sleep_until_called(only);
        });
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_push_races_the_last_searcher_to_sleep, .bound = 4, .samples = 5000) {
    rig pool(1, 1);
    push_as_the_searcher_goes_to_sleep(pool, /*pushes_twice=*/false);
}

/// The pool is listening, so there is no fence unless a second push ends that.
MODEL_CHECK(idle, a_push_races_a_searcher_who_has_slept_before, .bound = 4, .samples = 5000) {
    rig pool(1, 1);
    pool.look_again();
    push_as_the_searcher_goes_to_sleep(pool, model::either());
}

MODEL_CHECK(idle, a_searcher_who_finds_work_passes_the_call_on, .bound = 2, .samples = 10000) {
    rig pool(2, 2);
    pool.seat(pool.members[0]);
    concurrently([&] { pool.push(); },
                 [&] {
                     pool.stop_searching();
                     pool.look_again();
                 },
                 [&] { pool.sleep_until_called(pool.members[1]); });
    pool.expect_seats_add_up();
}

/// The first thread may answer a call that woke the second, or be roused when already awake.
MODEL_CHECK(idle, two_calls_seat_two_threads, .bound = 2, .samples = 20000) {
    rig pool(2, 2);
    const auto answer = [&](member& who) {
        pool.sleep_until_called(who);
        pool.stop_searching();
        pool.look_again();
    };
    pool.has_job.store(true, order::relaxed);
    concurrently([&] { pool.announce(); }, [&] { answer(pool.members[0]); },
                 [&] { answer(pool.members[1]); });
    expect(pool.is_seated(pool.members[0]) && pool.is_seated(pool.members[1]));
}

MODEL_CHECK(idle, a_seat_is_handed_over_once, .bound = 2, .samples = 10000) {
    rig pool(1, 2);
    member& blocked = pool.members[0];
    pool.put_to_work(blocked);
    pool.has_job.store(true, order::relaxed);
    concurrently(
        [&] {
            pool.vacate(blocked);
            pool.look_again();
        },
        [&] {
            if (pool.evict(0, blocked)) pool.look_again();
        },
        [&] { pool.sleep_until_called(pool.members[1]); });
    expect(pool.is_seated(pool.members[1]));
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_waiter_takes_its_seat_back, .bound = 2, .samples = 10000) {
    rig pool(1, 2);
    member& waiter = pool.members[0];
    member& stand_in = pool.members[1];
    pool.put_to_work(waiter);
    pool.vacate(waiter);
    concurrently([&] { pool.announce(); }, [&] { pool.take_seat_back(waiter); },
                 [&] {
                     if (!pool.await_call(stand_in, at_once)) return;
                     if (model::either()) pool.become_free(stand_in, true);
                 });
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, the_monitor_sees_what_a_holder_did_before, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    std::array<int, 2> probes{};
    if (model::either()) pool.put_to_work(pool.members[1]);
    concurrently(
        [&] {
            probes[0] = 1;
            pool.take_seat_back(pool.members[0]);
        },
        [&] { expect(pool.holder_of(0) != pool.members.data() || probes[0] == 1); });
}

MODEL_CHECK(idle, a_retiring_spare_drops_no_call, .bound = 3, .samples = 5000) {
    rig pool(1, 1);
    member& spare = pool.members[0];
    model::ghost answered;
    concurrently([&] { pool.push(); },
                 [&] {
                     if (pool.retire()) return;
                     pool.sleep_until_called(spare);
                     answered.add(1);
                     pool.monitor_parker().unpark();
                 },
                 [&] {
                     while (!pool.now().lacks_thread() && answered.get() == 0) {
                         pool.monitor_parker().park({});
                     }
                 });
}

MODEL_CHECK(idle, the_last_worker_passes_the_stop_on, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    pool.put_to_work(pool.members[0]);
    pool.stop();
    const auto leave = [&](member& who) {
        do {
            expect(!pool.await_call(who, never));
        } while (!pool.now().has_ended() || !pool.retire());
    };
    concurrently([&] { leave(pool.members[1]); },
                 [&] {
                     pool.become_free(pool.members[0], false);
                     leave(pool.members[0]);
                 });
}

MODEL_CHECK(idle, the_monitor_wakes_when_the_last_seat_is_taken, .bound = 5) {
    rig pool(1, 1);
    concurrently(
        [&] {
            while (!pool.take_vacant_seat(pool.members[0])) tollgate::platform::yield();
        },
        [&] {
            while (pool.stop_watching()) pool.monitor_parker().park({});
        });
}

MODEL_CHECK(idle, a_new_member_is_seen_whole) {
    rig pool(2, 0);
    concurrently([&] { pool.link(pool.members[0], 1); },
                 [&] { expect(pool.first() == nullptr || pool.first()->seat() == 1); });
}

}  // namespace
}  // namespace idle_checks
