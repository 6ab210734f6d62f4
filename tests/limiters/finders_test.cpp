// The parts of `adaptive`, each fed by hand.

#include <algorithm>
#include <cmath>

#include "limit/strategies/knee_odds.hpp"
#include "limit/strategies/stray_filter.hpp"
#include "limit/strategies/wall_finder.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

/// A backend that slows in proportion beyond its capacity, read without error but trusted to 10%.
struct readable_backend {
    double capacity = 40;
    double cost = 1e6;
    detail::knee_odds odds{};

    void run_at(double load, int trips) {
        for (int trip = 0; trip < trips; ++trip) {
            odds.weigh({.latency = std::log(cost * std::max(1.0, load / capacity)),
                        .noise = 0.01,
                        .load = std::log(load),
                        .load_variance = 0,
                        .samples = load,
                        .trips = 1,
                        .weight = 1,
                        .lightest = 1,
                        .in_flight = load,
                        .peak = load,
                        .spread = 1,
                        .timed_out = 0,
                        .had_room = 0},
                       /*is_at_wall=*/false);
        }
    }

    void learn() {
        for (const double load : {8, 16, 32, 64, 30, 50}) run_at(load, 5);
    }

    [[nodiscard]] double knee(double share = 0.5) const { return std::exp(odds.quantile(share)); }
};

TEST_CASE("readings on both sides of the knee find it") {
    readable_backend backend;
    backend.learn();
    CHECK(backend.knee(0.1) > 35);
    CHECK(backend.knee(0.9) < 45);
}

TEST_CASE("readings at one load do not pretend to find the knee") {
    readable_backend backend;
    backend.run_at(100, 50);
    CHECK(backend.knee(0.1) < 40);
    CHECK(backend.knee(0.9) > 100);
}

TEST_CASE("a lower load tells a lower knee from dearer work") {
    readable_backend backend;
    backend.learn();
    SUBCASE("the capacity falls") {
        backend.capacity /= 4;
    }
    SUBCASE("the work becomes dearer") {
        backend.cost *= 4;
    }
    backend.run_at(50, 3);
    backend.run_at(25, 3);
    CHECK(backend.knee() == doctest::Approx(backend.capacity).epsilon(0.15));
}

TEST_CASE("what was concluded about the knee is doubted in the end") {
    readable_backend backend;
    backend.learn();
    REQUIRE(backend.knee(0.05) > 30);
    REQUIRE(backend.knee(0.95) < 50);
    SUBCASE("it may be higher") {
        backend.run_at(50, 200);
        CHECK(backend.knee(0.95) > 50);
    }
    SUBCASE("it may be lower, once higher loads have ruled that out") {
        for (int probe = 0; probe < 100; ++probe) {
            backend.run_at(50, 45);
            backend.run_at(70, 5);
        }
        CHECK(backend.knee(0.05) < 30);
    }
}

TEST_CASE("the knee is found far from where the search began") {
    readable_backend backend{.capacity = 3e9};
    for (int doublings = 0; doublings <= 33; ++doublings)
        backend.run_at(std::ldexp(1, doublings), 2);
    CHECK(backend.knee() == doctest::Approx(3e9).epsilon(0.15));
}

TEST_CASE("refusals that never pause bring the wall down, even just after a rise") {
    detail::wall_finder wall;
    strategy::time_point now = strategy::time_point() + 1h;
    wall.refused(101, 101, now, now);
    while (wall.ceiling() <= 100) wall.succeeded(100, 1, now, now);

    // The backend now takes 20. Each refusal was admitted before the previous one came back.
    for (int refusal = 0; refusal < 100; ++refusal) {
        now += 1ms;
        wall.refused(std::floor(wall.ceiling()), 21, now - 5ms, now);
    }
    CHECK(wall.ceiling() <= 20);
}

TEST_CASE("a second cut is sized by the limit that the first one left") {
    detail::wall_finder wall;
    const strategy::time_point now = strategy::time_point() + 1h;
    wall.refused(6, 4, now, now);
    REQUIRE(wall.ceiling() == 4);
    wall.refused(4, 4, now + 1s, now + 1s);
    CHECK(wall.ceiling() == 3);
}

TEST_CASE("the wall does not rise again before a refusal of the last rise could have come") {
    detail::wall_finder wall;
    const strategy::time_point now = strategy::time_point() + 1h;
    wall.refused(31, 31, now - 5ms, now);
    for (int success = 0; success < 1000; ++success) wall.succeeded(30, 1, now, now + 1s);
    CHECK(wall.ceiling() == 31);
    wall.succeeded(31, 1, now, now + 2s);
    CHECK(wall.ceiling() > 31);
}

TEST_CASE("however many strays there were, an outage soon runs out of excuses") {
    for (const double in_flight : {10.0, 1e12}) {
        CAPTURE(in_flight);
        detail::stray_filter strays;
        detail::observation seen{.admitted = {},
                                 .released = {},
                                 .round_trip = 1e6,
                                 .in_flight = 2 * in_flight,
                                 .still_in_flight = 2 * in_flight,
                                 .weight = 1,
                                 .is_drop = false};
        const auto excused_of = [&](int calls, int refused_in_ten) {
            int excused = 0;
            for (int call = 0; call < calls; ++call) {
                seen.is_drop = call % 10 < refused_in_ten;
                seen.round_trip = seen.is_drop ? 1 : 1e6;
                if (!seen.is_drop) strays.succeeded(seen);
                if (seen.is_drop && strays.excuses(seen)) ++excused;
            }
            return excused;
        };
        excused_of(100, 0);
        seen.in_flight = seen.still_in_flight = in_flight;
        CHECK(excused_of(1000, 2) > 150);

        int in_a_row = 0;
        while (in_a_row < 1000 && excused_of(1, 10) == 1) ++in_a_row;
        CHECK(in_a_row < 150);
    }
}

}  // namespace
}  // namespace tollgate::test
