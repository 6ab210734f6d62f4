// A process of release 0.1.0 shares a name with a present one. The old one is played by its own
// script, called with the words that its library sent, which are spelled out here.

#include <fstream>
#include <sstream>

#include "fixture.hpp"

namespace tollgate::test {
namespace {

struct with_release : with_redis {
    using words = std::vector<std::string>;

    /// The reply's lines: status, whether it is open, when to call again, and the tickets granted.
    words old_call(const std::string& verb, const words& rest = {}) {
        std::ostringstream script;
        script << std::ifstream(TOLLGATE_RELEASED_SCRIPT).rdbuf();
        words command{"EVAL", script.str(), "1", "tollgate:job", verb, "01d", "1"};
        command.insert(command.end(), rest.begin(), rest.end());
        words lines;
        std::istringstream reply(server.call(command));
        for (std::string line; std::getline(reply, line);) {
            if (!line.empty()) lines.push_back(line);
        }
        return lines;
    }

    words old_join(const std::string& links) {
        return old_call("join", {"3600000000", links + " (lease 3600000 ms)", "0", "new"});
    }

    /// Whether the old process is granted this ticket at once.
    bool old_takes(const words& ticket) {
        const words reply = old_call("tell", ticket);
        REQUIRE(reply.at(0) == "ok");
        return reply.size() == 4 && reply[3] == ticket[1];
    }

    std::string layout() { return server.call({"HGET", "tollgate:job", "layout"}); }
};

TEST_CASE_FIXTURE(with_release, "a released process and a present one share permits and a queue") {
    const auto hold = [](const char* id, const std::string& key) -> words {
        return {"hold", id, "2", "per-key:1=" + key, "1", "1", "fixed:2", "1", "2"};
    };
    REQUIRE(old_join("fixed:2+per-key:1").at(0) == "ok");
    REQUIRE(old_takes(hold("1", "a")));

    const limiter present = join("per-key:1+fixed:2");
    CHECK_FALSE(present.try_acquire({.key = "a"}));
    permit ours = present.acquire({.key = "b"});
    CHECK_FALSE(old_takes(hold("2", "c")));
    auto waiter = acquiring(present, {.key = "d"});
    await_tickets(4);

    ours.release();  // the present script grants the old ticket, which is first
    await_tickets(3);
    CHECK(stays_waiting(waiter));
    old_call("tell", {"drop", "2"});  // and the old script grants the present one
    CHECK(waiter.get());
    CHECK(layout() == "1");
}

TEST_CASE_FIXTURE(with_release, "a released process and a present one spend one rate") {
    const auto pace = [](const char* id) -> words {
        return {"pace", id, "1", "rate:1/h,burst=3", "3600000000", "7200000000"};
    };
    const limiter present = join("rate:1/h,burst=3");
    CHECK(present.try_acquire());
    REQUIRE(old_join("rate:1/h,burst=3").at(0) == "ok");
    CHECK(old_takes(pace("1")));
    CHECK(present.try_acquire());
    CHECK_FALSE(present.try_acquire());
    CHECK_FALSE(old_takes(pace("2")));
}

TEST_CASE_FIXTURE(with_release, "what a released process left behind still counts") {
    REQUIRE(old_join("rate:1/h,burst=1").at(0) == "ok");
    REQUIRE(old_takes({"pace", "1", "1", "rate:1/h,burst=1", "3600000000", "0"}));
    old_call("leave");
    CHECK(join("rate:1/h").try_acquire().retry_after() > 50min);
}

TEST_CASE_FIXTURE(with_release, "a spec in bytes is the one that a released process spells out") {
    REQUIRE(old_join("fixed:2147483648+rate:1e+06/s,burst=1000").at(0) == "ok");
    CHECK(join("fixed:2GiB+rate:1MB/s").try_acquire());
}

TEST_CASE_FIXTURE(with_release, "a released process is kept from a name that it would misread") {
    {
        const limiter present = join("per-key:1,keyless=exempt");
        CHECK(old_join("per-key:1").at(0) == "conflict");
    }
    const limiter present = join("per-key-rate:1/h");
    CHECK(present.try_acquire({.key = "a"}));
    CHECK(old_join("fixed:1") == words{"conflict", "layout version 2, not 1"});
    CHECK_FALSE(present.try_acquire({.key = "a"}));
}

TEST_CASE_FIXTURE(with_release, "a name changes its layout only once nobody uses it") {
    REQUIRE(old_join("fixed:1").at(0) == "ok");
    CHECK(
        mentions(message_of<redis_error>([&] { (void)join("per-key-rate:1/h"); }), "with fixed:1"));
    CHECK(layout() == "1");
    old_call("leave");
    CHECK(join("per-key-rate:1/h").try_acquire());
    CHECK(layout() == "2");
    CHECK(join("fixed:1").try_acquire());
    CHECK(old_join("fixed:1").at(0) == "ok");
}

}  // namespace
}  // namespace tollgate::test
