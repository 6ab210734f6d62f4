// Rates in virtual time: late wake-ups, heavy requests and changes of limit.

#include <algorithm>
#include <list>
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
        detail::request_record next;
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
    for (detail::request_record next; gate.links.try_take(next, gate.now);) ++count;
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

/// Admits work at a rate, and starts it as a pool would, in steps of a millisecond.
class virtual_starts {
public:
    /// `late` requests are admitted while the pool is busy, and then all try to start.
    virtual_starts(const std::string& spec, int late) : gate(spec) {
        for (int i = 0; i < late; ++i) gate.arrive();
        while (std::ssize(gate.admitted) < late) gate.pass(1ms);
        start_admitted();
    }

    /// With a producer, a newcomer is always waiting, and wins every tie with the line.
    void pass(std::chrono::milliseconds time, bool has_producer = false) {
        for (; time > 0ms; --time) {
            if (has_producer && gate.queue.size() == 0) gate.arrive();
            gate.pass(1ms);
            start_admitted();
            line.remove_if([this](place& each) {
                if (gate.now < each.turn.when && !each.turn.moved.stop_requested()) return false;
                const auto next = gate.links.try_start(gate.at(each.number), gate.now, true);
                if (next) each.turn = *next;
                started += next ? 0 : 1;
                return !next;
            });
        }
    }

    [[nodiscard]] int started_after(std::chrono::milliseconds time) {
        pass(time);
        return started;
    }

    void cancel_first(int count) {
        for (; count > 0; --count) {
            gate.links.give_up_turn(gate.at(line.front().number), gate.now);
            gate.finish(line.front().number);
            line.pop_front();
        }
    }

    struct place {
        int number;
        detail::chain::turn turn;
    };

    virtual_limiter gate;
    std::list<place> line;
    int started = 0;

private:
    void start_admitted() {
        for (; seen_ < gate.admitted.size(); ++seen_) {
            const int number = gate.admitted[seen_];
            const auto turn = gate.links.try_start(gate.at(number), gate.now, false);
            if (turn) line.push_back({number, *turn});
            started += turn ? 0 : 1;
        }
    }

    std::size_t seen_ = 0;
};

TEST_CASE("the line of late starts clears under a steady producer, and no start is lost") {
    for (const int burst : {1, 5}) {
        CAPTURE(burst);
        virtual_starts pool("rate:10/s,burst=" + std::to_string(burst), burst + 10);
        CHECK(pool.started == burst);
        pool.pass(1s, true);
        CHECK(pool.line.empty());
        for (int i = 1; i <= 20; ++i) {
            pool.pass(100ms, true);
            CHECK(pool.line.empty());
            CHECK(pool.started == burst + 10 + i);
        }
    }
}

TEST_CASE("a new rate reaches the line of late starts") {
    virtual_starts raised("rate:1/s", 31);
    raised.gate.set_limit(1000);
    CHECK(raised.started_after(30ms) == 31);

    virtual_starts cut("rate:100/s", 31);
    cut.gate.set_limit(1);
    CHECK(cut.started_after(2500ms) == 3);
}

TEST_CASE("a pause or a limit of 0 holds the line of late starts, which then keeps the rate") {
    for (const bool is_timed : {true, false}) {
        CAPTURE(is_timed);
        virtual_starts pool("rate:10/s", 11);
        is_timed ? pool.gate.links.pause_until(pool.gate.now + 5001ms) : pool.gate.set_limit(0);
        CHECK(pool.started_after(5s) == 1);
        if (!is_timed) pool.gate.set_limit(10);
        CHECK(pool.started_after(450ms) == 6);
        CHECK(pool.started_after(500ms) == 11);
    }
}

TEST_CASE("a change of rate grants no starts") {
    virtual_starts pool("rate:10/s,burst=5", 20);
    for (int i = 0; i < 40; ++i) {
        pool.gate.set_limit(i % 2 == 0 ? 11 : 10);
        pool.pass(1ms);
    }
    CHECK(pool.started == 5);
    CHECK(pool.started_after(60ms) == 6);
}

TEST_CASE("starts that were early within the tolerance are no debt after a cut") {
    virtual_starts pool("rate:1000/s", 10);
    CHECK(pool.started == 6);
    pool.gate.set_limit(1);
    CHECK(pool.started_after(1s) == 7);
}

TEST_CASE("late starts that are cancelled hold back neither admissions nor the rest of the line") {
    for (const int left : {0, 1}) {
        CAPTURE(left);
        virtual_starts pool("rate:1/s", 61);
        const int next = pool.gate.arrive();
        pool.cancel_first(60 - left);
        CHECK(pool.started_after(3s) == 2 + left);
        CHECK(pool.gate.wait_of(next) == (1 + left) * 1s);
    }
}

}  // namespace
}  // namespace tollgate::test
