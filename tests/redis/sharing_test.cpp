// What processes see of each other while Redis is healthy.

#include <array>
#include <deque>
#include <random>

#include "fixture.hpp"

namespace tollgate::test {
namespace {

TEST_CASE_FIXTURE(with_redis, "a shared limit is reached and never exceeded") {
    const std::array gates{join("fixed:5"), join("fixed:5"), join("fixed:5")};
    gauge inside;
    countdown all_five(5);
    on_threads(9, [&](int thread) {
        const limiter& gate = gates.at(static_cast<std::size_t>(thread % 3));
        for (int turn = 0; turn < 100; ++turn) {
            const permit held = gate.acquire();
            inside.enter();
            if (turn == 0) all_five.arrive_and_wait();
            std::this_thread::yield();
            inside.leave();
        }
    });
    CHECK(inside.peak() == 5);
    await_tickets(0);
    CHECK(stored("fixed") == 0);
}

TEST_CASE_FIXTURE(with_redis, "weights, keys and timeouts at random keep every limit") {
    const std::array gates{join("fixed:6+per-key:3"), join("per-key:3+fixed:6")};
    const std::array<std::string_view, 3> keys{"a", "b", ""};
    gauge total;
    std::array<gauge, 3> by_key;
    on_threads(8, [&](int thread) {
        std::minstd_rand random(static_cast<unsigned>(thread) + 1);
        for (int turn = 0; turn < 150; ++turn) {
            const limiter& gate = gates.at(random() % 2);
            const std::size_t key = random() % 3;
            const request wanted{.weight = static_cast<std::int64_t>(random() % 4),
                                 .key = keys.at(key),
                                 .priority = static_cast<int>(random() % 2)};
            const std::array<std::chrono::microseconds, 3> waits{50us, 1ms, ages};
            const permit held = turn % 4 == 0
                                    ? gate.try_acquire(wanted)
                                    : gate.try_acquire_for(waits.at(random() % 3), wanted);
            if (!held) continue;
            total.enter(wanted.weight);
            by_key.at(key).visit(wanted.weight);
            total.leave(wanted.weight);
        }
    });
    CHECK(total.peak() <= 6);
    for (const gauge& each : by_key) CHECK(each.peak() == 3);
    await_tickets(0);
    CHECK(stored("fixed") + stored("per-key") == 0);
}

TEST_CASE_FIXTURE(with_redis, "weights are exact at the largest limit") {
    constexpr std::int64_t most = (std::int64_t{1} << 53) - 1;
    const std::string spec = "fixed:" + std::to_string(most);
    const limiter here = join(spec);
    const limiter there = join(spec);
    const permit nearly_all = here.acquire({.weight = most - 1});
    CHECK(there.try_acquire({.weight = 2}).refusal() == refusal::full);
    CHECK(there.try_acquire({.weight = 1}));
    CHECK(there.try_acquire({.weight = most + 1}).refusal() == refusal::too_heavy);
}

TEST_CASE_FIXTURE(with_redis, "unit=request counts requests beside a limit on weight") {
    const limiter here = join("fixed:100+fixed:2,unit=request");
    const limiter there = join("fixed:100+fixed:2,unit=request");
    const permit first = here.acquire({.weight = 60});
    CHECK_FALSE(there.try_acquire({.weight = 41}));
    const permit second = there.acquire({.weight = 10});
    CHECK_FALSE(there.try_acquire({.weight = 1}));
}

TEST_CASE_FIXTURE(with_redis, "a busy key holds up no other") {
    const limiter here = join("fixed:3+per-key:1");
    const limiter there = join("fixed:3+per-key:1");
    permit first = here.acquire({.key = "a"});
    auto same_key = acquiring(there, {.key = "a"});
    await_tickets(2);
    CHECK(there.acquire({.key = "b"}));
    CHECK(here.acquire({.key = "c"}));
    CHECK(stays_waiting(same_key));
    first.release();
    CHECK(same_key.get());
}

TEST_CASE_FIXTURE(with_redis,
                  "a request for a key that its own process fills is not queued in Redis") {
    const limiter gate = join("per-key:5");
    permit first = gate.acquire({.weight = 2, .key = "a"});
    const permit second = gate.acquire({.weight = 2, .key = "a"});
    auto third = acquiring(gate, {.weight = 2, .key = "a"});
    await_waiting(gate, 1);
    const permit later = gate.acquire({.key = "b"});
    CHECK(stored("ticket:") == 3);
    first.release();
    CHECK(third.get());
}

TEST_CASE_FIXTURE(with_redis, "processes are served in the order they asked") {
    const limiter first = join("fixed:1");
    permit held = first.acquire();
    std::deque<std::future<permit>> line;
    for (int place = 1; place <= 4; ++place) {
        line.push_back(acquiring(join("fixed:1")));
        await_tickets(1 + place);
    }
    for (; !line.empty(); line.pop_front()) {
        CHECK(stays_waiting(line.front()));
        held.release();
        held = line.front().get();
    }
}

TEST_CASE_FIXTURE(with_redis, "light requests do not pass a heavy one") {
    const char* spec = "fixed:3";
    SUBCASE("for the common budget") {}
    SUBCASE("for its key") {
        spec = "per-key:3";
    }
    const limiter light = join(spec);
    permit held = light.acquire();
    auto heavy = acquiring(join(spec), {.weight = 3});
    await_tickets(2);
    CHECK(light.try_acquire().refusal() == refusal::full);
    held.release();
    CHECK(heavy.get());
}

TEST_CASE_FIXTURE(with_redis, "a process that never lets go for long does not starve another") {
    const limiter greedy = join("fixed:1");
    const std::jthread loop([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) greedy.acquire().release();
    });
    const limiter modest = join("fixed:1");
    for (int turn = 0; turn < 10; ++turn) {
        const std::int64_t before = greedy.stats().admitted;
        REQUIRE(eventually([&] { return greedy.stats().admitted > before; }));
        CHECK(modest.acquire());
    }
}

TEST_CASE_FIXTURE(with_redis, "waiters cost no connections and no polling") {
    const limiter here = join("fixed:1");
    const limiter there = join("fixed:1");
    permit held = here.acquire();
    const std::int64_t connections = statistic("total_connections_received:");
    const std::int64_t calls = statistic("cmdstat_evalsha:calls=");
    const auto began = steady_clock::now();

    scheduler pool({.workers = 1});
    task_group group(pool, there, {.backlog = 200});
    for (int task = 0; task < 200; ++task) group.spawn(do_nothing);
    await_tickets(2);
    std::this_thread::sleep_for(100ms);
    const std::int64_t more_calls = statistic("cmdstat_evalsha:calls=") - calls;
    const std::int64_t renewals = 2 * (1 + (steady_clock::now() - began) / 2s);
    CHECK(more_calls <= 1 + renewals);

    held.release();
    CHECK(group.wait());
    CHECK(statistic("total_connections_received:") == connections);
    CHECK(statistic("cmdstat_publish:calls=") == 1);
}

TEST_CASE_FIXTURE(with_redis, "a rate is shared") {
    const char* spec = "rate:200/s";
    SUBCASE("alone") {}
    SUBCASE("with a limit") {
        spec = "fixed:2+rate:200/s";
    }
    const std::array gates{join(spec), join(spec), join(spec)};
    const auto began = steady_clock::now();
    on_threads(6, [&](int thread) {
        for (int turn = 0; turn < 5; ++turn) {
            gates.at(static_cast<std::size_t>(thread % 3)).acquire().release();
        }
    });
    CHECK(steady_clock::now() - began >= 29 * 5ms);
}

TEST_CASE_FIXTURE(with_redis, "a burst is shared, and stays spent when its spender has gone") {
    const char* spec = "rate:1/d,burst=5";
    CHECK(join(spec).acquire({.weight = 3}));
    const limiter later = join(spec);
    CHECK(later.try_acquire({.weight = 3}).refusal() == refusal::full);
    CHECK(later.try_acquire({.weight = 2}));
    CHECK(later.try_acquire().refusal() == refusal::full);
    CHECK(later.try_acquire({.weight = 6}).refusal() == refusal::too_heavy);
    CHECK(std::stoll(server.call({"TTL", "tollgate:job"})) > 4 * 24 * 3600);
}

TEST_CASE_FIXTURE(with_redis, "with no burst chosen, a heavy request goes and the next waits") {
    CHECK(join("rate:1/d").try_acquire({.weight = 5}));
    CHECK(join("rate:1/d").try_acquire().refusal() == refusal::full);
    CHECK(std::stoll(server.call({"TTL", "tollgate:job"})) > 4 * 24 * 3600);
    const limiter chosen = join("rate:1/d+rate:1/d,burst=1");
    CHECK(chosen.try_acquire({.weight = 5}).refusal() == refusal::too_heavy);
}

TEST_CASE_FIXTURE(with_redis, "of many keys that wait for a rate, only a few ask for permits") {
    const limiter gate = join("per-key:2+rate:1/d");
    CHECK(gate.acquire());
    scheduler pool({.workers = 1});
    task_group group(pool, gate, {.backlog = 2000});
    for (int host = 0; host < 2000; ++host) {
        const std::string key = std::to_string(host);
        group.spawn({.key = key}, fail);
    }
    CHECK(gate.try_acquire({.key = "last"}).refused_by() == "shared rate:1/d,burst=1");
    CHECK(statistic("cmdstat_hset:calls=") < 500);
    group.cancel();
}

TEST_CASE_FIXTURE(with_redis, "every one of many keys gets through a rate") {
    const limiter gate = join("per-key:2+rate:1000/s");
    scheduler pool({.workers = 1});
    task_group group(pool, gate, {.backlog = 500});
    std::atomic<int> ran{0};
    const auto began = steady_clock::now();
    for (int host = 0; host < 500; ++host) {
        const std::string key = std::to_string(host);
        group.spawn({.key = key}, [&] { ++ran; });
    }
    CHECK(group.wait());
    CHECK(ran == 500);
    CHECK(steady_clock::now() - began >= 499ms);
}

TEST_CASE_FIXTURE(with_redis, "a request that gives up leaves the queue") {
    const char* spec = "fixed:3";
    SUBCASE("for permits") {}
    SUBCASE("for a rate") {
        spec = "rate:1/d,burst=3";
    }
    const limiter here = join(spec);
    const permit held = here.acquire();
    const std::int64_t before = stored("ticket:");
    std::stop_source give_up;
    const std::stop_token token = give_up.get_token();
    auto heavy = acquiring(join(spec), {.weight = 3, .stop = token});
    await_tickets(before + 1);
    auto light = acquiring(here);
    await_tickets(before + 2);
    give_up.request_stop();
    CHECK_THROWS_AS(heavy.get().release(), admission_error);
    CHECK(light.get());
}

TEST_CASE_FIXTURE(with_redis, "a start that comes too late for one request goes to the next") {
    const limiter gate = join("rate:1/d");
    server.call({"CLIENT", "PAUSE", "3600000", "WRITE"});
    std::stop_source give_up;
    const std::stop_token token = give_up.get_token();
    auto first = acquiring(gate, {.stop = token});
    REQUIRE(eventually([&] { return statistic("blocked_clients:") == 1; }));
    give_up.request_stop();
    CHECK_THROWS_AS(first.get().release(), admission_error);
    auto second = acquiring(gate);
    await_waiting(gate, 1);
    server.call({"CLIENT", "UNPAUSE"});
    CHECK(second.get());
}

TEST_CASE_FIXTURE(with_redis, "names and databases have budgets of their own") {
    const permit held = join("fixed:1").acquire();
    CHECK(redis_limiter(server.url(), "other", "fixed:1", patient).try_acquire());
    CHECK(redis_limiter(server.url() + "/3", "job", "fixed:1", patient).try_acquire());
    CHECK_FALSE(redis_limiter(server.url() + "/0", "job", "fixed:1", patient).try_acquire());
}

TEST_CASE_FIXTURE(with_redis, "names and keys are data") {
    using namespace std::string_view_literals;
    const std::array odd{"'); redis.call('FLUSHALL') --"sv,
                         "a\r\nb c%s"sv,
                         "a\0b"sv,
                         "a\0c"sv,
                         "}{\xff"sv,
                         "head"sv,
                         "ticket:a:1"sv};
    std::vector<permit> held;
    for (const std::string_view text : odd) {
        held.push_back(redis_limiter(server.url(), text, "fixed:1", patient).try_acquire());
        CHECK(held.back());
        held.push_back(join("per-key:1").try_acquire({.key = text}));
        CHECK(held.back());
    }
    for (const std::string_view text : odd) {
        CHECK_FALSE(redis_limiter(server.url(), text, "fixed:1", patient).try_acquire());
        CHECK_FALSE(join("per-key:1").try_acquire({.key = text}));
    }
}

TEST_CASE_FIXTURE(with_redis, "a name that nobody uses leaves nothing behind") {
    CHECK(join("fixed:1+per-key:1", {.lease = 200ms, .restart_wait = 0ms}).acquire());
    CHECK(eventually([&] { return server.call({"DBSIZE"}) == "0"; }));
}

}  // namespace
}  // namespace tollgate::test
