// Rates in virtual time: late wake-ups, heavy requests and changes of limit.

#include <random>
#include <string>

#include "support/test.hpp"
#include "virtual_limiter.hpp"

namespace tollgate::test {
namespace {

using moments = std::vector<strategy::time_point>;

/// When one thread is admitted in a second, if each of its sleeps ends 50 to 900 us late.
moments starts_of_late_sleeper(const std::string& spec) {
    virtual_limiter gate(spec);
    std::mt19937 random(1);
    moments starts;
    for (const auto end = gate.now + 1s; gate.now < end;) {
        detail::applicant next;
        if (const strategy::answer reply = gate.links.try_take(next, gate.now)) {
            starts.push_back(gate.now);
            gate.now += 100ns;
        } else {
            gate.now = reply.retry + 50us + std::chrono::microseconds(random() % 850);
        }
    }
    return starts;
}

/// The most by which any run of admissions, ends included, exceeds rate x time.
double largest_burst(const moments& starts, double rate) {
    double largest = 0;
    double run = 0;
    strategy::time_point last = starts.front();
    for (const strategy::time_point each : starts) {
        run = 1 + std::max(0.0, run - (rate * std::chrono::duration<double>(each - last).count()));
        largest = std::max(largest, run);
        last = each;
    }
    return largest;
}

/// How many requests of weight 1 go at once.
int admitted_at_once(virtual_limiter& gate) {
    int count = 0;
    for (detail::applicant next; gate.links.try_take(next, gate.now);) ++count;
    return count;
}

TEST_CASE("a thread that wakes late reaches 99% of a rate, and never passes it") {
    for (const int rate : {100, 500, 999, 1000, 1900, 2001, 10'000, 333'333, 1'000'000}) {
        CAPTURE(rate);
        const moments starts = starts_of_late_sleeper("rate:" + std::to_string(rate) + "/s");
        const int burst = std::max(1, rate / 1000);
        CHECK(static_cast<double>(starts.size()) >= 0.99 * rate);
        CHECK(std::ssize(starts) <= burst + rate);
        CHECK(largest_burst(starts, rate) <= burst + (rate * 0.001));
    }
}

TEST_CASE("a burst that was chosen holds between any two admissions") {
    for (const int burst : {1, 3}) {
        const std::string spec = "rate:1900/s,burst=" + std::to_string(burst);
        CHECK(largest_burst(starts_of_late_sleeper(spec), 1900) <= burst);
    }
}

TEST_CASE("with no burst chosen, a heavy request goes at once and the next waits for it") {
    virtual_limiter gate("rate:1e7/s");  // the burst is 10,000
    gate.arrive({.weight = 32'768});
    gate.arrive({.weight = 32'768});
    gate.arrive({.weight = 10'000});
    gate.pass(1s);
    REQUIRE(gate.admitted == std::vector{0, 1, 2});
    CHECK(gate.wait_of(0) == 0ns);
    CHECK(gate.wait_of(1) == 32'768 * 100ns);
    CHECK(gate.wait_of(2) == 2 * 32'768 * 100ns);
}

TEST_CASE("a rate refuses a weight above a chosen burst, or one that takes over 30 years") {
    CHECK(limiter::rate(1e7).try_acquire({.weight = 32'768}));
    CHECK(limiter::rate(1e7, 1s, {.burst = 10'000}).try_acquire({.weight = 10'001}).refusal() ==
          refusal::too_heavy);
    CHECK(limiter::rate(1, 24h).try_acquire({.weight = 10'000}));
    CHECK(limiter::rate(1, 24h).try_acquire({.weight = 11'000}).refusal() == refusal::too_heavy);
}

TEST_CASE("what is still owed when a rate changes is paid at the new rate") {
    for (const auto& [limit, rest] : {std::pair{500, 1500us}, {5, 150'000us}, {1, 750'000us}}) {
        virtual_limiter gate("rate:10/s");
        gate.arrive();
        gate.arrive();
        gate.pass(25ms);  // a quarter is earned
        gate.set_limit(limit);
        gate.pass(1min);
        CHECK(gate.wait_of(1) == 25ms + rest);
    }
}

TEST_CASE("a new rate counts from the change, though nobody asks until later") {
    virtual_limiter gate("rate:0.1/s");
    gate.arrive();
    gate.set_limit(500);
    gate.pass(1ms);
    gate.arrive();
    gate.pass(1min);
    CHECK(gate.wait_of(1) == 1ms);
}

TEST_CASE("a change of rate neither adds to what is in hand nor takes from it") {
    for (const int limit : {1, 100, 1'000'000}) {
        virtual_limiter chosen("rate:100/s,burst=10");
        chosen.arrive({.weight = 4});
        chosen.set_limit(limit);
        CHECK(admitted_at_once(chosen) == 6);
    }

    virtual_limiter gate("rate:100/s");
    gate.set_limit(1'000'000);  // the burst goes from 1 to 1,000, which has yet to be earned
    CHECK(admitted_at_once(gate) == 1);
    gate.pass(1s);
    CHECK(admitted_at_once(gate) == 1000);
    gate.set_limit(1);  // and back: those 1,000 were paid for
    const int next = gate.arrive();
    gate.pass(1min);
    CHECK(gate.wait_of(next) == 1s);
}

TEST_CASE("changing a rate back and forth grants nothing") {
    virtual_limiter gate("rate:10/s");
    gate.arrive();
    gate.arrive();
    for (int i = 0; i < 100; ++i) {
        for (const int limit : {10, 0, 1000, 1, 10}) gate.set_limit(limit);
        gate.pass(1ms);
    }
    gate.pass(1s);
    CHECK(gate.wait_of(1) >= 100ms);
    CHECK(gate.wait_of(1) < 100ms + 1ms);
}

}  // namespace
}  // namespace tollgate::test
