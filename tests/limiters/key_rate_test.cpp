// per-key-rate and the limits of single keys, in virtual time.

#include <algorithm>
#include <deque>
#include <random>

#include "limit/strategies/per_key_rate.hpp"
#include "support/test.hpp"
#include "virtual_limiter.hpp"

namespace tollgate::test {
namespace {

/// Requests only view their keys.
std::deque<std::string> numbered_keys(int count) {
    std::deque<std::string> keys;
    for (int i = 0; i < count; ++i) keys.push_back("tenant-" + std::to_string(i));
    return keys;
}

void set_own(virtual_limiter& gate, std::string_view key, const std::optional<key_limit>& own) {
    gate.links.set_own_limit(key, own, gate.now);
    gate.serve();
}

/// Passes everything, and counts how often a chain asks about a request.
class question_counter final : public strategy {
public:
    explicit question_counter(std::int64_t& asked)
        : strategy({.name = "counter", .keyed = true}), asked_(asked) {}

    answer try_take(const claim& /*wanted*/, time_point /*now*/) noexcept override {
        return answer::yes();
    }
    void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}
    [[nodiscard]] std::int64_t limit() const noexcept override { return INT64_MAX; }

    // The queue asks this first of every request that it tries, if its weight is above 1.
    [[nodiscard]] std::int64_t heaviest_for(std::string_view /*key*/) const noexcept override {
        ++asked_;
        return INT64_MAX;
    }

private:
    std::int64_t& asked_;
};

std::vector<detail::chain_link> counted(std::string_view spec, std::int64_t& asked) {
    std::vector<detail::chain_link> links = detail::parse_spec(spec);
    links.push_back({std::make_unique<question_counter>(asked)});
    return links;
}

TEST_CASE("each key has its own rate and burst") {
    virtual_limiter gate("per-key-rate:10/s,burst=2");
    for (int i = 0; i < 4; ++i) gate.arrive({.key = "a"});
    gate.pass(30ms);
    for (int i = 0; i < 3; ++i) gate.arrive({.key = "b"});
    gate.pass(1s);
    CHECK(gate.admitted == std::vector{0, 1, 4, 5, 2, 6, 3});
    CHECK(gate.wait_of(3) == 200ms);
    CHECK(gate.wait_of(6) == 100ms);
    CHECK(gate.wake_ups == 3);
}

TEST_CASE("a key is admitted exactly as under a rate of its own, whatever other keys do") {
    for (const std::string terms : {"100/s", "30/s,burst=7", "20000/s"}) {
        const auto keys = numbered_keys(60);
        virtual_limiter all("per-key-rate:" + terms);
        virtual_limiter alone("rate:" + terms);
        std::vector<int> ours;
        std::mt19937 random(3);
        for (int i = 0; i < 3000; ++i) {
            const std::size_t key = random() % 3 == 0 ? 0 : random() % keys.size();
            const auto weight = static_cast<std::int64_t>(random() % 4);
            const int number = all.arrive({.weight = weight, .key = keys[key]});
            if (key == 0) {
                ours.push_back(number);
                alone.arrive({.weight = weight});
            }
            const std::chrono::microseconds gap(random() % (i % 100 == 0 ? 900'000 : 3000));
            for (virtual_limiter* gate : {&all, &alone}) gate->pass(gap);
        }
        for (virtual_limiter* gate : {&all, &alone}) gate->pass(1h);
        for (int i = 0; const int number : ours) REQUIRE(all.wait_of(number) == alone.wait_of(i++));
    }
}

TEST_CASE("a heavy request that waits for its key's rate does not block a shared limit") {
    virtual_limiter gate("fifo:4+per-key-rate:1/s,burst=4");
    gate.arrive({.weight = 3, .key = "a"});
    gate.arrive({.weight = 4, .key = "a"});
    gate.arrive({.key = "b"});
    CHECK(gate.admitted == std::vector{0, 2});
}

TEST_CASE("a key's rate is not spent while another link refuses") {
    virtual_limiter gate("per-key-rate:1/h,burst=2+rate:1/s");
    for (const char* key : {"a", "b", "b", "a"}) gate.arrive({.key = key});
    gate.pass(10s);
    CHECK(gate.admitted.size() == 4);
}

TEST_CASE("a key gets back an undone request though another was admitted in between") {
    detail::keyed_rate rule(1, 1s, 3);
    const strategy::time_point now;
    std::array<std::uint64_t, 2> tokens{};
    CHECK(rule.try_take({1, "a", tokens[0]}, now));
    CHECK(rule.try_take({1, "a", tokens[1]}, now + 1ms));
    rule.undo({1, "a", tokens[0]});
    CHECK(rule.quota("a", now + 1ms) == rate_quota{3, 2, 1s});
}

TEST_CASE("keys that each wait for their own rate are tried once for each event") {
    constexpr int count = 20'000;
    const auto keys = numbered_keys(count);
    std::int64_t asked = 0;
    virtual_limiter gate(counted("per-key-rate:1/s", asked));
    for (const std::string& key : keys) {
        for (int i = 0; i < 2; ++i) gate.arrive({.weight = 2, .key = key});
        gate.pass(1us);
    }
    gate.pass(1min);
    CHECK(gate.admitted.size() == 2 * count);
    CHECK(asked == 3 * count);
}

TEST_CASE("a flood of releases has only the released keys tried") {
    const auto keys = numbered_keys(2000);
    std::int64_t asked = 0;
    virtual_limiter gate(counted("per-key:2", asked));
    for (int round = 0; round < 2; ++round) {
        for (const std::string& key : keys) gate.arrive({.weight = 2, .key = key});
    }
    asked = 0;
    for (int i = 0; i < 200; ++i) gate.links.release(gate.at(i), gate.now);
    gate.serve();
    CHECK(asked == 200);
    CHECK(gate.admitted.size() == 2200);
    CHECK(std::ranges::is_sorted(gate.admitted));
}

TEST_CASE("keys that have earned their burst back are forgotten, and no others") {
    detail::keyed_rate rule(1, 1s, 100);
    strategy::time_point now;
    std::uint64_t token = 0;
    CHECK(rule.try_take({100, "greedy", token}, now));
    for (const std::string& key : numbered_keys(100'000)) {
        if (!rule.try_take({1, key, token}, now)) FAIL(key);
    }
    CHECK(rule.keys_kept() == 100'001);

    now += 2s;
    for (int i = 0; i < 4; ++i) CHECK_FALSE(rule.try_take({3, "greedy", token}, now));
    CHECK(rule.keys_kept() == 1);
}

TEST_CASE("a stream of new keys takes memory only for those that are still earning") {
    detail::keyed_rate rule(100, 1s, 1);
    strategy::time_point now;
    std::uint64_t token = 0;
    for (const std::string& key : numbered_keys(50'000)) {  // 1,100 at a time
        if (!rule.try_take({1, key, token}, now += 10us) || rule.keys_kept() > 4400) FAIL(key);
    }
    CHECK(rule.keys_kept() >= 1000);
}

TEST_CASE("a key's own limit can be raised, cut, paused and removed while it is in use") {
    virtual_limiter gate("fifo:100+per-key:2");
    for (int i = 0; i < 8; ++i) gate.arrive({.key = "link"});
    set_own(gate, "link", key_limit{3});
    CHECK(gate.admitted.size() == 3);

    set_own(gate, "link", key_limit{1});
    gate.finish(0);
    gate.finish(1);
    CHECK(gate.admitted.size() == 3);
    gate.finish(2);
    CHECK(gate.admitted.size() == 4);

    set_own(gate, "link", key_limit{0});
    gate.finish(3);
    gate.arrive({.key = "compile"});
    CHECK(gate.admitted == std::vector{0, 1, 2, 3, 8});

    set_own(gate, "link", std::nullopt);
    CHECK(gate.admitted.size() == 7);
}

TEST_CASE("a key's own limit decides what is too heavy for it, even for one that waits") {
    virtual_limiter gate("per-key:2");
    set_own(gate, "big", key_limit{10});
    for (const char* key : {"big", "small", "big"}) gate.arrive({.weight = 6, .key = key});
    CHECK(gate.refused == std::vector{1});
    set_own(gate, "big", key_limit{0});
    CHECK(gate.refused == std::vector{1});
    set_own(gate, "big", std::nullopt);
    CHECK(gate.refused == std::vector{1, 2});
}

TEST_CASE("a key's own rate takes over what the key had earned") {
    virtual_limiter gate("per-key-rate:1/s,burst=1");
    for (const char* key : {"paying", "paying", "paying", "free", "free"})
        gate.arrive({.key = key});
    gate.pass(250ms);
    set_own(gate, "paying", key_limit{100});
    gate.set_limit(2);  // for the rest
    gate.pass(1h);
    CHECK(gate.wait_of(1) == 250ms + 7500us);
    CHECK(gate.wait_of(2) == 250ms + 17500us);
    CHECK(gate.wait_of(4) == 250ms + 375ms);

    set_own(gate, "paying", key_limit{.limit = 100, .burst = 5});
    gate.arrive({.weight = 2, .key = "paying"});
    CHECK(gate.links.quota("paying", gate.now) == rate_quota{5, 3, 20ms});
    set_own(gate, "paying", std::nullopt);
    CHECK(gate.links.quota("paying", gate.now) == rate_quota{1, 0, 1s});
}

TEST_CASE("changing a key's burst back and forth does not refill it") {
    virtual_limiter gate("per-key-rate:1/h,burst=3,queue=0");
    for (int round = 0; round < 5; ++round) {
        set_own(gate, "a", key_limit{.limit = 1, .burst = 50});
        for (int i = 0; i < 60; ++i) gate.arrive({.key = "a"});
        set_own(gate, "a", std::nullopt);
    }
    CHECK(gate.admitted.size() == 50);
}

TEST_CASE("a deep cut of a key's rate does not make a debt of its default burst") {
    virtual_limiter gate("per-key-rate:1000000/s");
    gate.arrive({.weight = 1000, .key = "a"});
    set_own(gate, "a", key_limit{1});
    CHECK(gate.links.quota("a", gate.now) == rate_quota{1, 0, 1s});
}

TEST_CASE("a paused key's work that waits to start is held back until the pause ends") {
    virtual_limiter gate("per-key-rate:10/s,burst=1");
    for (int i = 0; i < 2; ++i) gate.arrive({.key = "a"});
    gate.pass(1s);
    CHECK_FALSE(gate.links.try_start(gate.at(0), gate.now, false));
    CHECK(gate.links.try_start(gate.at(1), gate.now, false));
    set_own(gate, "a", key_limit{0});
    gate.pass(1s);
    const auto held = gate.links.try_start(gate.at(1), gate.now, true);
    REQUIRE(held);
    CHECK(held->when == strategy::time_point::max());

    set_own(gate, "a", std::nullopt);
    CHECK(held->moved.stop_requested());
    CHECK_FALSE(gate.links.try_start(gate.at(1), gate.now, true));
}

TEST_CASE("requests with no key share one, unless the link exempts them") {
    for (const std::string link : {"per-key:1", "per-key-rate:1/h,burst=1"}) {
        virtual_limiter shared("fifo:9+" + link);
        virtual_limiter exempt("fifo:9+" + link + ",keyless=exempt");
        for (virtual_limiter* gate : {&shared, &exempt}) {
            for (const char* key : {"", "", "a", "a"}) gate->arrive({.key = key});
            gate->arrive({.weight = 6});
            gate->arrive();
        }
        CHECK(shared.admitted == std::vector{0, 2});
        CHECK(exempt.admitted == std::vector{0, 1, 2, 4});  // the other link still counts them
        exempt.finish(0);
        CHECK(exempt.admitted.back() == 5);
    }
}

TEST_CASE("admitted work of one key that starts late is spaced, and other keys' is not") {
    virtual_limiter gate("per-key-rate:10/s,burst=1");
    for (const char* key : {"a", "a", "a", "b"}) gate.arrive({.key = key});
    gate.pass(1s);
    const auto wait_to_start = [&](int number) {
        const auto turn = gate.links.try_start(gate.at(number), gate.now, false);
        return turn ? turn->when - gate.now : 0ns;
    };
    CHECK(wait_to_start(0) == 0ms);
    CHECK(wait_to_start(1) == 100ms);
    CHECK(wait_to_start(2) == 200ms);
    CHECK(wait_to_start(3) == 0ms);

    const int newcomer = gate.arrive({.key = "a"});
    gate.links.give_up_turn(gate.at(2), gate.now);
    gate.serve();
    gate.pass(1s);
    CHECK(gate.wait_of(newcomer) == 200ms);
}

TEST_CASE("retry_after is the least wait after which every rate has room") {
    virtual_limiter gate("rate:5/s,burst=3+per-key-rate:2/s,burst=4+per-key-rate:7/10s,burst=6");
    std::mt19937 random(5);
    int refusals = 0;
    for (int i = 0; i < 500; ++i) {
        if (i % 50 == 0) gate.links.pause_until(gate.now + 100ms);
        detail::request_record who{.weight = static_cast<std::int64_t>(1 + random() % 3),
                                   .key = random() % 2 == 0 ? "a" : "b"};
        if (gate.links.try_take(who, gate.now)) continue;
        ++refusals;
        gate.now += gate.links.retry_after(who, gate.now).value();
        REQUIRE_FALSE(gate.links.try_take(who, gate.now - 1ns));
        REQUIRE(gate.links.try_take(who, gate.now));
    }
    CHECK(refusals > 400);
}

}  // namespace
}  // namespace tollgate::test
