// More than one server.

#include "fixture.hpp"

namespace tollgate::test {
namespace {

struct cluster_node {
    [[nodiscard]] bool is_ready() {
        return mentions(server.call({"CLUSTER", "INFO"}), "cluster_state:ok");
    }

    void meet(const cluster_node& other) {
        server.call({"CLUSTER", "MEET", "127.0.0.1", std::to_string(other.server.port()),
                     std::to_string(other.bus.number())});
    }

    [[nodiscard]] std::string id() { return server.call({"CLUSTER", "MYID"}); }

    redis::reserved_port bus;
    local_server server{
        {"--cluster-enabled", "yes", "--cluster-port", std::to_string(bus.number())}};
};

/// `owner` has every slot.
struct with_cluster {
    with_cluster() {
        owner.server.call({"CLUSTER", "ADDSLOTSRANGE", "0", "16383"});
        for (const cluster_node* each : {&other, &heir}) owner.meet(*each);
        REQUIRE(
            eventually([&] { return owner.is_ready() && other.is_ready() && heir.is_ready(); }));
    }

    void begin_move() {
        slot = owner.server.call({"CLUSTER", "KEYSLOT", "tollgate:job"});
        heir.server.call({"CLUSTER", "SETSLOT", slot, "IMPORTING", owner.id()});
        owner.server.call({"CLUSTER", "SETSLOT", slot, "MIGRATING", heir.id()});
    }

    void end_move() {
        for (cluster_node* each : {&heir, &owner}) {
            each->server.call({"CLUSTER", "SETSLOT", slot, "NODE", heir.id()});
        }
    }

    cluster_node owner;
    cluster_node other;
    cluster_node heir;
    std::string slot;
};

TEST_CASE_FIXTURE(with_cluster, "any node of a cluster leads to the same limit") {
    const char* spec = "fixed:1+per-key:1+rate:1000/s";
    permit held = redis_limiter(owner.server.url(), "}{job", spec, patient).acquire({.key = "{a}"});
    auto waiter = acquiring(redis_limiter(other.server.url(), "}{job", spec, patient));
    CHECK(stays_waiting(waiter));
    held.release();
    CHECK(waiter.get());
    CHECK(owner.server.call({"DBSIZE"}) == "1");
}

TEST_CASE_FIXTURE(with_cluster, "a limit and its holders follow a name whose slot is moving") {
    const limiter here = redis_limiter(other.server.url(), "job", "fixed:2", patient);
    permit held = here.acquire();
    begin_move();
    owner.server.call(
        {"MIGRATE", "127.0.0.1", std::to_string(heir.server.port()), "tollgate:job", "0", "60000"});

    const permit second = here.acquire();
    const limiter there = redis_limiter(heir.server.url(), "job", "fixed:2", patient);
    auto waiter = acquiring(there);
    CHECK(stays_waiting(waiter));
    CHECK_FALSE(held.stop_token().stop_requested());
    held.release();
    held = waiter.get();

    end_move();
    CHECK(here.try_acquire().refusal() == refusal::full);
    held.release();
    CHECK(here.acquire());
}

TEST_CASE_FIXTURE(with_cluster, "a new name can be used while its slot is moving") {
    begin_move();
    CHECK(redis_limiter(owner.server.url(), "job", "fixed:1", patient).try_acquire());
    CHECK(heir.server.call({"DBSIZE"}) == "1");
}

TEST_CASE_FIXTURE(with_redis, "a promoted replica waits for holders that it has not heard of") {
    server.call({"CONFIG", "SET", "repl-diskless-sync-delay", "0"});
    const limiter veteran = join("fixed:1");
    local_server replica({"--replicaof", "127.0.0.1", std::to_string(server.port())});
    REQUIRE(eventually([&] { return mentions(replica.call({"ROLE"}), "connected"); }));
    CHECK(comes_to_say(redis_limiter(replica.url(), "job", "fixed:1", patient), "READONLY"));

    replica.call({"REPLICAOF", "NO", "ONE"});
    const permit unreplicated = veteran.acquire();
    const limiter newcomer = redis_limiter(replica.url(), "job", "fixed:1", {.lease = ages});
    CHECK(comes_to_say(newcomer, "waits for holders to register again"));
}

}  // namespace
}  // namespace tollgate::test
