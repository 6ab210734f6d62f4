// The machine of tollgate-scaling: the first so many of the CPUs that the process may use.

#include <sched.h>

#include <cerrno>
#include <system_error>

#include <tollgate/scheduler.hpp>

#include "harness/sample.hpp"
#include "scaling/machine.hpp"
#include "workloads/work.hpp"

namespace tollgate::scaling::machine {
namespace {

outcome measured;
bench::clock::time_point began;

/// Of the CPUs that the calling thread may use, keeps it to those from `first` up to `last`.
void keep_to(int first, int last) {
    cpu_set_t allowed;
    int failed = sched_getaffinity(0, sizeof(allowed), &allowed);
    int index = 0;
    for (std::size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
        if (!CPU_ISSET(cpu, &allowed)) continue;
        if (index < first || index >= last) CPU_CLR(cpu, &allowed);
        ++index;
    }
    if (failed == 0) failed = sched_setaffinity(0, sizeof(allowed), &allowed);
    if (failed != 0) throw std::system_error(errno, std::generic_category(), "choosing CPUs");
}

}  // namespace

bool is_simulated() noexcept {
    return false;
}

std::string_view program_name() noexcept {
    return "tollgate-scaling";
}

int most_cores() {
    bench::calibrate_work();  // here, so that every child process is given the same steps
    return available_cpus();
}

outcome run(void (*workload)(const trial&), const trial& given) {
    keep_to(0, given.cores);
    workload(given);
    return measured;
}

void compute(std::chrono::nanoseconds length) noexcept {
    // Its steps are kept, since working them out takes as long as a tenth of the shortest task.
    thread_local std::chrono::nanoseconds last_length{};
    thread_local bench::busy_work work(last_length);
    if (length != last_length) work = bench::busy_work(last_length = length);
    thread_local std::uint64_t value = 0;
    value = work(value);
}

void stay_on_core(int index) {
    const int core = index % available_cpus();
    keep_to(core, core + 1);
}

void start_measuring() noexcept {
    began = bench::clock::now();
}

void stop_measuring(std::int64_t operations) noexcept {
    measured = {.seconds = bench::to_seconds(bench::clock::now() - began),
                .operations = operations};
}

void report_time(std::chrono::nanoseconds total) noexcept {
    measured.seconds = bench::to_seconds(total);
}

}  // namespace tollgate::scaling::machine
