// The idle state and the parker, one race at a time. pool_checks.cpp has them under the real
// workers.

#include <algorithm>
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
            member& each = crew.at(static_cast<std::size_t>(i));
            add(each, i % seats);
            each.listing.show();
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

    /// Each seat is vacant, reserved for a call, or counted for one thread, and no two share one.
    void expect_seats_add_up() {
        expect(std::ranges::count_if(crew, &member::is_counted) + now().vacant() +
                   (now().is_calling() ? 1 : 0) ==
               seats());
        expect(std::ranges::count_if(crew, &member::is_seated) <= seats());
    }

    std::array<member, 3> crew;
    atomic<bool> has_job;
};

MODEL_CHECK(idle, an_unpark_is_never_lost) {
    parker monitor;
    atomic<bool> news;
    concurrently(
        [&] {
            news.store(true, order::relaxed);
            monitor.unpark();
        },
        [&] {
            while (!news.load(order::relaxed)) monitor.park({});
        });
}

void push_as_the_searcher_goes_to_sleep(rig& pool, bool pushes_twice) {
    member& only = pool.crew[0];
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
    pool.seat(pool.crew[0]);
    concurrently([&] { pool.push(); },
                 [&] {
                     pool.stop_searching();
                     pool.look_again();
                 },
                 [&] { pool.sleep_until_called(pool.crew[1]); });
    pool.expect_seats_add_up();
}

/// The first thread may answer a call that woke the second, or be woken when already awake.
MODEL_CHECK(idle, two_calls_seat_two_threads, .bound = 2, .samples = 20000) {
    rig pool(2, 2);
    const auto answer = [&](member& who) {
        pool.sleep_until_called(who);
        pool.stop_searching();
        pool.look_again();
    };
    pool.has_job.store(true, order::relaxed);
    concurrently([&] { pool.announce(); }, [&] { answer(pool.crew[0]); },
                 [&] { answer(pool.crew[1]); });
    expect(pool.crew[0].is_seated() && pool.crew[1].is_seated());
}

MODEL_CHECK(idle, a_seat_is_handed_over_once, .bound = 2, .samples = 10000) {
    rig pool(1, 2);
    member& blocked = pool.crew[0];
    pool.put_to_work(blocked);
    pool.has_job.store(true, order::relaxed);
    concurrently(
        [&] {
            pool.vacate(blocked);
            pool.look_again();
        },
        [&] {
            if (pool.vacate(blocked)) pool.look_again();
        },
        [&] { pool.sleep_until_called(pool.crew[1]); });
    expect(pool.crew[1].is_seated());
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_waiter_comes_back_as_its_seat_is_called_for, .bound = 2, .samples = 10000) {
    rig pool(1, 2);
    member& waiter = pool.crew[0];
    member& stand_in = pool.crew[1];
    pool.put_to_work(waiter);
    pool.vacate(waiter);
    concurrently([&] { pool.announce(); }, [&] { pool.enter(waiter, true); },
                 [&] {
                     if (!pool.await_call(stand_in, at_once)) return;
                     if (model::either()) pool.become_free(stand_in, true);
                 });
    pool.expect_seats_add_up();
}

/// The seat passes from a holder to a thread that stood or was called, and brings its effects.
MODEL_CHECK(idle, one_seat_is_one_at_a_time, .bound = 2, .samples = 10000) {
    rig pool(1, 3);
    model::exclusive seat;
    pool.put_to_work(pool.crew[0]);
    const auto use_seat = [&](member& who) {
        if (who.is_seated()) seat.enter();
    };
    concurrently(
        [&] {
            use_seat(pool.crew[0]);
            model::either() ? void(pool.call_stand_in(pool.crew[0]))
                            : void(pool.vacate(pool.crew[0]));
        },
        [&] {
            if (!pool.enter(pool.crew[1], true)) static_cast<void>(pool.sit_down(pool.crew[1]));
            use_seat(pool.crew[1]);
            pool.vacate(pool.crew[1]);
        },
        [&] {
            if (pool.await_call(pool.crew[2], at_once)) use_seat(pool.crew[2]);
        });
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_thread_is_evicted_as_it_sits_or_stands, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    member& first = pool.crew[0];
    concurrently(
        [&] {
            pool.enter(first, true);
            if (model::either()) pool.stand_up(first);
        },
        [&] { pool.vacate(first); });
    pool.expect_seats_add_up();
    pool.vacate(first);
    expect(pool.enter(pool.crew[1], false));  // no seat was lost
}

MODEL_CHECK(idle, an_overdraft_is_paid_before_anyone_is_called, .bound = 3, .samples = 5000) {
    rig pool(1, 3);
    pool.put_to_work(pool.crew[0]);
    expect(!pool.enter(pool.crew[1], true));
    concurrently([&] { pool.push(); },
                 [&] {
                     pool.vacate(pool.crew[0]);
                     pool.look_again();
                 });
    expect(!pool.now().is_calling());
    pool.vacate(pool.crew[1]);
    pool.look_again();
    expect(pool.now().is_calling());
}

MODEL_CHECK(idle, a_vacant_seat_is_found_empty, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    pool.put_to_work(pool.crew[0]);
    concurrently([&] { pool.vacate(pool.crew[0]); },
                 [&] { expect(pool.enter(pool.crew[1], false) || !pool.crew[1].is_counted()); });
}

MODEL_CHECK(idle, a_kept_seat_goes_to_one_side, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    member& guest = pool.crew[0];
    model::exclusive seat;
    expect(pool.enter(guest, false));
    concurrently(
        [&] {
            seat.enter();
            expect(idle_state::keep_seat(guest));
            if (idle_state::reclaim_seat(guest)) seat.enter();
        },
        [&] {
            if (pool.vacate_kept(guest) && pool.enter(pool.crew[1], false)) seat.enter();
        });
    expect(seat.entries() == 2);
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_stand_in_is_woken, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    pool.put_to_work(pool.crew[0]);
    concurrently([&] { expect(pool.call_stand_in(pool.crew[0])); },
                 [&] { pool.sleep_until_called(pool.crew[1]); });
    expect(pool.crew[1].is_seated() && pool.now().is_overdrawn());
}

MODEL_CHECK(idle, a_successor_is_seen_whole, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    int written = 0;
    concurrently(
        [&] {
            written = 1;
            pool.enter(pool.crew[0], false);
        },
        [&] { expect(pool.successor_of(pool.crew[1]) == nullptr || written == 1); });
}

MODEL_CHECK(idle, every_subscriber_is_woken, .bound = 3, .samples = 5000) {
    tollgate::detail::event_count low_water;
    const std::array subscriptions{low_water.subscribe(), low_water.subscribe()};
    concurrently([&] { low_water.sleep(subscriptions[0], {}); },
                 [&] { low_water.sleep(subscriptions[1], {}); }, [&] { low_water.notify_all(); });
}

MODEL_CHECK(idle, a_retiring_spare_drops_no_call, .bound = 3, .samples = 5000) {
    rig pool(1, 1);
    member& spare = pool.crew[0];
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
    pool.put_to_work(pool.crew[0]);
    pool.stop();
    const auto leave = [&](member& who) {
        do {
            expect(!pool.await_call(who, never));
        } while (!pool.now().has_ended() || !pool.retire());
    };
    concurrently([&] { leave(pool.crew[1]); },
                 [&] {
                     pool.become_free(pool.crew[0], false);
                     leave(pool.crew[0]);
                 });
}

MODEL_CHECK(idle, the_monitor_wakes_when_the_last_seat_is_taken, .bound = 5) {
    rig pool(1, 1);
    concurrently(
        [&] {
            while (!pool.enter(pool.crew[0], false)) tollgate::platform::yield();
        },
        [&] {
            while (pool.stop_watching()) pool.monitor_parker().park({});
        });
}

/// The invitation may go to the very thread that the call needs, or take the seat that it wanted.
MODEL_CHECK(idle, an_invitation_races_a_call, .bound = 3, .samples = 5000) {
    rig pool(model::either() ? 1 : 2, 1);
    concurrently([&] { pool.push(); }, [&] { pool.invite(); },
                 [&] { pool.sleep_until_called(pool.crew[0]); });
    expect(pool.crew[0].is_seated());
    expect(pool.now().searching() == 1 && pool.now().free() == 0);
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, an_invitation_races_a_thread_for_the_last_seat, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    member& invited = pool.crew[0];
    concurrently(
        [&] {
            pool.invite();
            static_cast<void>(pool.enter(pool.crew[1], false));
        },
        [&] { static_cast<void>(pool.await_call(invited, at_once)); });
    expect(invited.is_seated() != pool.crew[1].is_seated());
    pool.expect_seats_add_up();
}

/// Whoever loses the race for the word stops the pool listening, and must still be heard.
MODEL_CHECK(idle, two_pushes_race_the_last_searcher_to_sleep, .bound = 3, .samples = 5000) {
    rig pool(1, 1);
    pool.seat(pool.crew[0]);
    concurrently([&] { pool.announce(); }, [&] { pool.push(); },
                 [&] {
                     pool.become_free(pool.crew[0], true);
                     pool.look_again();
                     pool.sleep_until_called(pool.crew[0]);
                 });
    pool.expect_seats_add_up();
}

MODEL_CHECK(idle, a_tip_shows_its_victim_whole, .bound = 3) {
    rig pool(2, 2);
    concurrently(
        [&] {
            pool.add(pool.crew[2], 1);
            pool.tip_off(0, pool.crew[2]);
        },
        [&] {
            if (const member* victim = pool.take_tip(pool.crew[0])) expect(victim->seat() == 1);
        });
}

/// From any place, and across the end of a segment.
MODEL_CHECK(idle, short_tours_see_each_live_member_once, .bound = 0) {
    const rig pool(1, 3);
    for (std::size_t start = 0; start < 6; ++start) {
        for (const std::size_t tours : {1U, 3U}) {
            std::array<int, 3> visits{};
            std::size_t cursor = start;
            for (std::size_t tour = 0; tour < tours; ++tour) {
                pool.members().tour<member>(cursor, tours == 1 ? SIZE_MAX : 1, [&](member& each) {
                    ++visits.at(static_cast<std::size_t>(&each - pool.crew.data()));
                    return false;
                });
            }
            expect(visits == std::array{1, 1, 1});
        }
    }
}

/// The third starts a new segment of the list.
MODEL_CHECK(idle, a_new_member_is_seen_whole, .bound = 3, .samples = 5000) {
    rig pool(2, 2);
    member& added = pool.crew[2];
    concurrently(
        [&] {
            pool.add(added, 1);
            added.listing.show();
        },
        [&] {
            for (member& each : model::either() ? pool.members().live() : pool.members().all()) {
                expect(&each != &added || each.seat() == 1);
            }
        });
}

MODEL_CHECK(idle, a_call_finds_a_thread_that_has_just_started, .bound = 3, .samples = 5000) {
    rig pool(1, 2);
    member& reused = pool.crew[1];
    pool.crew[0].listing.hide();
    reused.listing.hide();
    concurrently([&] { pool.push(); },
                 [&] {
                     reused.listing.show();
                     pool.sleep_until_called(reused);
                 });
}

}  // namespace
}  // namespace idle_checks
