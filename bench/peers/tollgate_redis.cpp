// A shared limiter, and its rival: a bare round trip. Each starts a redis-server of its own.
#include <fmt/format.h>

#include <string>
#include <thread>
#include <tollgate/redis.hpp>
#include <tollgate/tollgate.hpp>
#include <vector>

#include "local_server.hpp"
#include "workloads/tally.hpp"

namespace tollgate::bench {
namespace {

using namespace std::chrono_literals;

/// A contender ends by being killed, which takes the server with it.
struct private_server : redis::local_server {
    private_server() { remove_folder(); }

    /// The server is new, so there are no holders from before it started to wait for.
    [[nodiscard]] limiter join(std::string_view spec) const {
        return redis_limiter(url(), "bench", spec, {.lease = 1h, .restart_wait = 0ms});
    }
};

/// Only a per-key limit reads the key. There, no request can reuse the permit of the last.
void acquire_and_release(const parameters& given, const referee& harness) {
    const private_server server;
    const limiter gate = server.join(given.spec);
    std::int64_t acquired = 0;
    harness.serve([&](const round& request) {
        const stopwatch watch;
        for (std::int64_t i = 0; i < request.count; ++i) {
            gate.acquire({.key = std::to_string(acquired++)}).release();
        }
        const sample measured = watch.stop(request.count);
        check_equal("the number admitted", gate.stats().admitted, acquired);
        return measured;
    });
}

void ping(const parameters& /*given*/, const referee& harness) {
    private_server server;
    redisContext& client = server.client();
    harness.serve([&](const round& request) {
        std::int64_t answered = 0;
        const stopwatch watch;
        for (std::int64_t i = 0; i < request.count; ++i) {
            auto* answer = static_cast<redisReply*>(redisCommand(&client, "PING"));
            if (answer != nullptr && answer->type == REDIS_REPLY_STATUS) ++answered;
            freeReplyObject(answer);
        }
        const sample measured = watch.stop(request.count);
        check_equal("the number of replies", answered, request.count);
        return measured;
    });
}

/// Each member has connections and a pool of its own, as a process would.
void share_limit(const parameters& given, const referee& harness) {
    const private_server server;
    harness.serve([&](const round& request) {
        gauge inside;
        const auto member = [&] {
            scheduler pool({.workers = given.cpus});
            task_group group(pool, server.join(fmt::format("fixed:{}", given.limit)));
            for (std::int64_t call = 0; call < request.count; ++call) {
                group.spawn([&] {
                    inside.enter();
                    blocking([&] { std::this_thread::sleep_for(given.work); });
                    inside.leave();
                });
            }
            group.wait();
        };

        const std::int64_t calls = request.count * given.threads;
        const stopwatch watch;
        std::vector<std::jthread> members(static_cast<std::size_t>(given.threads));
        for (std::jthread& each : members) each = std::jthread(member);
        members.clear();
        sample measured = watch.stop(calls);
        inside.check_within(given.limit);
        measured[metric::capacity_used] =
            to_seconds(given.work * calls) / (given.limit * measured[metric::elapsed]);
        return measured;
    });
}

const enrolment shared(subject, TOLLGATE_BENCH_VERSION,
                       {{workload::shared_acquire, "redis_limiter", acquire_and_release},
                        {workload::shared_limit, "task_group", share_limit}});

const enrolment bare("PING", "", {{workload::shared_acquire, "", ping}});

}  // namespace
}  // namespace tollgate::bench
