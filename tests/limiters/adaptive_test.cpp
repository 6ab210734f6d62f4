// What `adaptive` must do whatever its tuning, in virtual time.

#include <algorithm>
#include <climits>
#include <cmath>
#include <concepts>
#include <map>
#include <random>
#include <utility>

#include "support/test.hpp"
#include "virtual_limiter.hpp"

namespace tollgate::test {
namespace {

struct service_use {
    double utilisation = 0;
    double refused_share = 0;
};

/// It takes `capacity` at once, for about 10 ms each, and refuses the rest.
struct refusing_service {
    int capacity;
    std::chrono::microseconds refusal_time = 100us;
    unsigned stray_percent = 0;  ///< It refuses these even if it has room.
    int strays_until = INT_MAX;  ///< A number of requests.
    bool counts_rate = false;    ///< It takes as many a second as would fill it, in small bursts.
};

service_use run_batch(const refusing_service& service, int requests) {
    const int capacity = service.capacity;
    virtual_limiter gate("adaptive");
    std::mt19937 random(1);
    std::multimap<strategy::time_point, std::pair<int, outcome>> replies;
    const strategy::time_point began = gate.now;
    std::chrono::nanoseconds busy{};
    strategy::time_point next_turn = began;
    int serving = 0;
    int refused = 0;
    for (std::size_t sent = 0; std::cmp_less(sent, requests);) {
        while (gate.queue.size() == 0) gate.arrive();
        for (; sent < gate.admitted.size(); ++sent) {
            const bool is_stray = service.stray_percent > 0 &&
                                  std::cmp_less(sent, service.strays_until) &&
                                  random() % 100 < service.stray_percent;
            const bool has_room =
                service.counts_rate ? next_turn <= gate.now + 5ms : serving < capacity;
            const bool is_taken = has_room && !is_stray;
            if (is_taken) next_turn = std::max(next_turn, gate.now) + (10'000us / capacity);
            const auto takes = is_taken ? 5ms + std::chrono::microseconds(random() % 10'000)
                                        : service.refusal_time;
            ++(is_taken ? serving : refused);
            if (is_taken) busy += takes;
            replies.insert(
                {gate.now + takes,
                 {gate.admitted[sent], is_taken ? outcome::success : outcome::overloaded}});
        }
        const auto reply = replies.extract(replies.begin());
        gate.pass(reply.key() - gate.now);
        if (reply.mapped().second == outcome::success) --serving;
        gate.finish(reply.mapped().first, reply.mapped().second);
    }
    return {.utilisation = std::chrono::duration<double>(busy) / (capacity * (gate.now - began)),
            .refused_share = static_cast<double>(refused) / requests};
}

TEST_CASE("adaptive finds the capacity of a service that refuses the rest") {
    for (const int capacity : {3, 5, 10, 20, 50, 200}) {
        CAPTURE(capacity);
        const service_use use = run_batch({capacity}, 100 * capacity);
        CHECK(use.utilisation >= 0.7);
        CHECK(use.refused_share < 0.1);
    }
}

TEST_CASE("refusals that are slower than any success still hold adaptive back") {
    const service_use use = run_batch({.capacity = 20, .refusal_time = 30ms}, 20'000);
    CHECK(use.utilisation >= 0.8);
    CHECK(use.refused_share < 0.25);
}

TEST_CASE("adaptive finds the pace of a service that limits the rate") {
    for (const int capacity : {5, 20, 100}) {
        CAPTURE(capacity);
        const service_use use = run_batch({.capacity = capacity, .counts_rate = true}, 20'000);
        CHECK(use.utilisation >= 0.7);
        CHECK(use.refused_share < 0.15);
    }
}

void check_stray_refusals(int capacity) {
    for (const unsigned percent : {1U, 5U, 15U}) {
        CAPTURE(percent);
        refusing_service service{.capacity = capacity, .stray_percent = percent};
        const service_use use = run_batch(service, 30'000);
        CHECK(use.utilisation >= 0.85);
        CHECK(use.refused_share < 0.1 + (0.015 * percent));

        // Slow ones show as strays only after a deep cut, so they cost more.
        service.refusal_time = 8ms;
        CHECK(run_batch(service, 30'000).utilisation >= 0.85 - (0.03 * percent));
    }
}

// A case for each capacity, so that none comes near the watchdog under an emulator.
TEST_CASE("stray refusals do not collapse adaptive at a capacity of 5") {
    check_stray_refusals(5);
}

TEST_CASE("stray refusals do not collapse adaptive at a capacity of 20") {
    check_stray_refusals(20);
}

TEST_CASE("stray refusals do not collapse adaptive at a capacity of 100") {
    check_stray_refusals(100);
}

TEST_CASE("once stray refusals have ended adaptive stops allowing for them") {
    const refusing_service service{.capacity = 50, .stray_percent = 15, .strays_until = 5000};
    const auto refused_of = [&](int count) {
        return run_batch(service, count).refused_share * count;
    };
    CHECK(refused_of(40'000) - refused_of(30'000) < 0.04 * 10'000);
}

/// All that are in flight end together, and each is followed by another request.
void run_round(virtual_limiter& gate, const std::invocable<double> auto& latency_at,
               outcome result = outcome::success) {
    const virtual_limiter::numbers running = std::exchange(gate.admitted, {});
    gate.pass(std::chrono::nanoseconds(
        std::llround(1e7 * latency_at(static_cast<double>(running.size())))));
    for (const int number : running) {
        gate.finish(number, result);
        gate.arrive();
    }
}

/// Keeps the limit full.
void run_rounds(virtual_limiter& gate, int rounds, const std::invocable<double> auto& latency_at,
                outcome result = outcome::success) {
    for (int round = 0; round < rounds; ++round) {
        while (gate.queue.size() == 0) gate.arrive();
        run_round(gate, latency_at, result);
    }
}

auto slowing_beyond(double capacity) {
    return [capacity](double load) { return std::max(1.0, load / capacity); };
}

/// The median of the next rounds' limits, so that a probe does not count.
double usual_limit(virtual_limiter& gate, double capacity) {
    std::vector<std::int64_t> limits;
    for (int round = 0; round < 41; ++round) {
        run_rounds(gate, 1, slowing_beyond(capacity));
        limits.push_back(gate.links.limit());
    }
    std::ranges::sort(limits);
    return static_cast<double>(limits[limits.size() / 2]);
}

TEST_CASE("adaptive follows the capacity of a service that slows, down and up") {
    virtual_limiter gate("adaptive");
    for (const double capacity : {10, 2, 10, 1, 60, 15}) {
        CAPTURE(capacity);
        run_rounds(gate, 150, slowing_beyond(capacity));
        const double limit = usual_limit(gate, capacity);
        CHECK(limit >= capacity);
        CHECK(limit <= (1.5 * capacity) + 2);
    }
}

TEST_CASE("when every request times out adaptive backs off, and afterwards it recovers") {
    virtual_limiter gate("adaptive");
    run_rounds(gate, 50, slowing_beyond(30));
    run_rounds(gate, 30, [](double) { return 100.0; }, outcome::overloaded);
    CHECK(gate.links.limit() <= 2);
    run_rounds(gate, 300, slowing_beyond(30));
    CHECK(usual_limit(gate, 30) >= 30);
}

TEST_CASE("adaptive notices a capacity that slides away under a limit with room") {
    virtual_limiter gate("adaptive");
    for (int client = 0; client < 64; ++client) gate.arrive();
    double capacity = 64;
    for (int round = 0; round < 6000; ++round) {
        if (round > 100) capacity = std::max(5.0, 0.999 * capacity);
        run_round(gate, slowing_beyond(capacity));
    }
    CHECK(gate.links.limit() < 12);
}

TEST_CASE("adaptive comes down from its maximum, though it has never seen another load") {
    virtual_limiter gate("adaptive:200,max=200");
    run_rounds(gate, 500, slowing_beyond(20));
    CHECK(usual_limit(gate, 20) <= 32);
}

TEST_CASE("permits that are held for good do not stop adaptive from admitting") {
    virtual_limiter gate("adaptive");
    run_rounds(gate, 20, slowing_beyond(100));
    gate.admitted.resize(gate.admitted.size() - 10);  // these never finish
    const auto refused = [](double) { return 0.01; };

    SUBCASE("they are more than the backend can serve") {
        for (int round = 0; round < 500; ++round) {
            run_rounds(gate, 1, [](double load) { return (load + 10) / 5; });
            REQUIRE_FALSE(gate.admitted.empty());
        }
    }
    SUBCASE("the backend refuses everything for a while") {
        run_rounds(gate, 20, slowing_beyond(100));
        run_rounds(gate, 100, refused, outcome::overloaded);
        CHECK(gate.links.limit() == 11);
    }
    run_rounds(gate, 500, slowing_beyond(100));
    CHECK(usual_limit(gate, 100) >= 100);
}

TEST_CASE("no run of samples leaves adaptive unable to learn") {
    for (const unsigned seed : {1U, 2U, 3U}) {
        CAPTURE(seed);
        virtual_limiter gate("adaptive:max=1099511627776");
        std::mt19937 random(seed);
        const auto up_to_bits = [&](unsigned bits) { return std::int64_t{1} << (random() % bits); };
        for (int request = 0; request < 3000; ++request) {
            const int number = gate.arrive({.weight = up_to_bits(41)});
            gate.pass(std::chrono::nanoseconds(up_to_bits(45) - 1));
            gate.finish(number, random() % 4 == 0 ? outcome::overloaded : outcome::success);
        }
        gate.admitted.clear();
        gate.links.set_limit(200);
        run_rounds(gate, 600, slowing_beyond(20));
        const double limit = usual_limit(gate, 20);
        CHECK(limit >= 20);
        CHECK(limit <= 32);
    }
}

TEST_CASE("under a standing queue adaptive serves deadlines newest first, and sheds nothing") {
    for (const bool has_deadline : {true, false}) {
        virtual_limiter gate("adaptive:max=1");
        for (int i = 0; i < 4; ++i) gate.arrive({}, has_deadline);
        gate.pass(1min);
        gate.drain();
        CHECK(gate.admitted == (has_deadline ? std::vector{0, 3, 2, 1} : std::vector{0, 1, 2, 3}));
    }
}

TEST_CASE("a request above an adaptive limit runs alone, up to the maximum") {
    virtual_limiter gate("adaptive:2,max=50");
    CHECK(gate.links.too_heavy_for(50) == nullptr);
    CHECK(gate.links.too_heavy_for(51) != nullptr);
    gate.arrive();
    gate.arrive({.weight = 50});
    gate.arrive();
    CHECK(gate.admitted == std::vector{0});
    gate.finish(0);
    CHECK(gate.admitted == std::vector{0, 1});
}

}  // namespace
}  // namespace tollgate::test
