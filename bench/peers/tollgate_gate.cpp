// Tollgate's groups, limited loops and semaphore, with default options.
#include <cstdint>
#include <ranges>
#include <tollgate/tollgate.hpp>

#include "workloads/contention.hpp"
#include "workloads/fan_out.hpp"
#include "workloads/footprint.hpp"
#include "workloads/ranges.hpp"

namespace tollgate::bench {
namespace {

class gate {
public:
    explicit gate(const parameters& given) : pool_({.workers = given.cpus}), given_(given) {
        set_default_scheduler(pool_);
    }

    void fan_out(auto produce) {
        task_group group = make_group();
        produce([&group](auto task) { group.spawn(task); });
        group.wait();
    }

    void for_each(std::int64_t n, auto f) {
        tollgate::for_each(std::views::iota(std::int64_t{0}, n), given_.limit, f);
    }

protected:
    scheduler& pool() { return pool_; }

private:
    task_group make_group() {
        if (!given_.spec.empty()) return task_group(pool_, limiter::parse(given_.spec));
        if (given_.limit == 0) return task_group(pool_);
        return task_group(pool_, given_.limit, {.backlog = given_.backlog});
    }

    scheduler pool_;
    parameters given_;
};

struct gate_in_pool : gate {
    using gate::gate;
    void fan_out(auto produce) {
        pool().run([&] { gate::fan_out(produce); });
    }
};

struct gate_with_hint : gate {
    using gate::gate;
    static void blocking(auto f) { tollgate::blocking(f); }
};

const enrolment enrolled(
    subject, TOLLGATE_BENCH_VERSION,
    {
        {workload::fan_out, "task_group", one_producer<gate>},
        {workload::gated_fan_out, "task_group", one_producer<gate>},
        {workload::gated_fan_out_from_pool, "task_group", one_producer<gate_in_pool>},
        {workload::sized_tasks, "task_group", one_producer<gate>},
        {workload::many_producers, "task_group", many_producers<gate>},
        {workload::gate_wait, "task_group", gate_wait<gate>},
        {workload::for_each, "for_each", each_item<gate>},
        {workload::slow_after_fast, "for_each", slow_after_fast<gate>},
        {workload::blocking, "task_group", sleepers<gate>},
        {workload::blocking_with_hint, "task_group + blocking", sleepers<gate_with_hint>},
        {workload::thread_growth, "task_group", thread_growth<gate>},
        {workload::memory_growth, "task_group", memory_growth<gate>},
        {workload::trickle, "task_group", trickle<gate>},
        {workload::wake_latency, "task_group", wake_latency<gate>},
        {workload::idle, "task_group", idle<gate>},
        {workload::semaphore, "semaphore", contend<semaphore>},
    });

}  // namespace
}  // namespace tollgate::bench
