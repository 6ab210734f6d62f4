// Tollgate's limiters, by strategy and when they are watched. Their rival is its own fixed limit.
#include <atomic>
#include <optional>
#include <string>
#include <thread>
#include <tollgate/diagnostics.hpp>
#include <tollgate/tollgate.hpp>

#include "workloads/crowd.hpp"
#include "workloads/fan_out.hpp"
#include "workloads/tally.hpp"

namespace tollgate::bench {
namespace {

void share_limiter(const parameters& given, const referee& harness, std::string_view spec) {
    const busy_work outside(given.work);
    harness.serve([&](const round& request) {
        const limiter gate = limiter::parse(spec);
        chore inside(given, request);
        crowd threads(given.threads);
        threads.repeat_for(request.duration, [&gate, &inside, outside](int, std::int64_t) {
            // A call that is shed comes back for more.
            permit held = gate.try_acquire_until({});
            while (!held) held = gate.try_acquire_until({});
            inside.work();
            held.release();
            outside();
        });
        const sample measured = threads.measure_until(threads.last_step());
        if (!spec.starts_with("rate")) inside.check_limit();
        check_equal("the weight still in flight", gate.stats().in_flight, std::int64_t{0});
        return measured;
    });
}

void with_strategy(const parameters& given, const referee& harness) {
    share_limiter(given, harness, given.spec);
}

void with_fixed(const parameters& given, const referee& harness) {
    share_limiter(given, harness, "fixed:" + std::to_string(given.limit));
}

/// A batch of calls, from a cold start, to a service that refuses at once when it is full. A
/// refused call goes through the limiter again.
void find_capacity(const parameters& given, const referee& harness) {
    scheduler pool({.workers = given.cpus});
    harness.serve([&](const round& request) {
        std::atomic<int> serving{0};
        std::atomic<std::int64_t> served{0};
        std::atomic<std::int64_t> refused{0};
        std::atomic<clock::rep> busy{0};
        const auto call = [&] {
            int others = serving;
            while (others < given.limit && !serving.compare_exchange_weak(others, others + 1)) {
            }
            if (others == given.limit) {
                ++refused;
                return this_task::report(outcome::overloaded);
            }
            const auto began = clock::now();
            std::this_thread::sleep_for(given.work);
            busy += (clock::now() - began).count();
            --serving;
            ++served;
        };

        const stopwatch watch;
        task_group group(pool, limiter::parse(given.spec));
        for (std::int64_t sent = 0; served < request.count; group.wait()) {
            for (; sent < request.count + refused; ++sent) group.spawn(call);
        }
        sample measured = watch.stop(request.count);
        check_equal("the number of calls served", served.load(), request.count);
        measured[metric::capacity_used] =
            to_seconds(clock::duration(busy)) / (given.limit * measured[metric::elapsed]);
        measured[metric::refused_share] =
            static_cast<double>(refused) / static_cast<double>(request.count + refused);
        return measured;
    });
}

const enrolment strategies(subject, TOLLGATE_BENCH_VERSION,
                           {{workload::limiter, "limiter", with_strategy},
                            {workload::unknown_capacity, "task_group", find_capacity}});

const enrolment baseline("limiter::fixed", "", {{workload::limiter, "", with_fixed}});

// What it costs to see inside. The rival is the same program in a process that tracks nothing.

enum class watching : std::uint8_t { nothing, by_name, by_trace };

struct watched_gate {
    void fan_out(auto produce) {
        task_group group(pool, limit, {.backlog = backlog});
        produce([&group](auto task) { group.spawn(task); });
        group.wait();
    }

    scheduler pool;
    limiter limit;
    int backlog;
};

template <watching How>
void watched_fan_out(const parameters& given, const referee& harness) {
    watched_gate gate{scheduler({.workers = given.cpus}), limiter::fixed(given.limit),
                      given.backlog};
    if (How == watching::by_name) gate.limit.named("bench");
    harness.serve([&](const round& request) {
        // Its file is written after the round has been timed.
        std::optional<trace_file> recording;
        if (How == watching::by_trace) recording.emplace("/dev/null");
        const std::int64_t before = gate.limit.stats().holds.count;
        const sample measured = time_one_producer(gate, given, request);
        if (recording)
            check_equal("the number of dropped events", recording->dropped(), std::int64_t{0});
        check_equal("the number of holds timed", gate.limit.stats().holds.count - before,
                    How == watching::by_name ? request.count : 0);
        return measured;
    });
}

const enrolment watched(subject, TOLLGATE_BENCH_VERSION,
                        {{workload::named_fan_out, "named", watched_fan_out<watching::by_name>},
                         {workload::traced_fan_out, "trace_file",
                          watched_fan_out<watching::by_trace>}});

const enrolment unwatched("untracked", "",
                          {{workload::named_fan_out, "", watched_fan_out<watching::nothing>},
                           {workload::traced_fan_out, "", watched_fan_out<watching::nothing>}});

}  // namespace
}  // namespace tollgate::bench
