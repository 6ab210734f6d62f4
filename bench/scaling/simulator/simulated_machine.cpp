// The machine of tollgate-simulate.

#include <exception>
#include <thread>

#include "scaling/machine.hpp"
#include "simulator/computer.hpp"

namespace tollgate::scaling::machine {
namespace {

using simulator::hardware;
using simulator::os;
using simulator::ticks;
using seconds = std::chrono::duration<double>;

outcome measured;
ticks began;

}  // namespace

bool is_simulated() noexcept {
    return true;
}

std::string_view program_name() noexcept {
    return "tollgate-simulate";
}

int most_cores() {
    return simulator::most_cores;
}

outcome run(void (*workload)(const trial&), const trial& given) {
    // Until a process has had a second thread, std::shared_ptr counts with no atomic operation.
    std::thread([] {}).join();
    hardware = new simulator::computer(given.cores);  // never freed: threads may still be on it
    std::exception_ptr error;
    hardware->system.run([&] {
        try {
            workload(given);
        } catch (...) {
            error = std::current_exception();
        }
    });
    if (error) std::rethrow_exception(error);
    return measured;
}

void compute(std::chrono::nanoseconds length) noexcept {
    os->spend(length);
    os->totals.computing += length;
}

/// New threads are spread over the cores already, and stay there for as long as those are free.
void stay_on_core(int /*index*/) {}

void start_measuring() noexcept {
    os->catch_up();
    os->count_idle_time();
    os->totals = {};
    hardware->lines.reset_counts(hardware->space);
    began = os->here().clock;
}

void stop_measuring(std::int64_t operations) noexcept {
    os->catch_up();
    os->count_idle_time();
    const ticks length = os->here().clock - began;
    const ticks whole = length * os->cores();
    const simulator::accounts& totals = os->totals;
    insight seen{.seconds = seconds(length).count(),
                 .process_fences = totals.process_fences,
                 .wakes = totals.wakes,
                 .transfers = totals.transfers,
                 .computing = seconds(totals.computing) / whole,
                 .spinning = seconds(totals.spinning) / whole,
                 .stalled = seconds(totals.stalled) / whole,
                 .fencing = seconds(totals.fencing) / (whole - totals.idle),
                 .idle = seconds(totals.idle) / whole};
    hardware->lines.summarize(hardware->space, whole, seen);
    measured = {.seconds = seen.seconds, .operations = operations, .seen = seen};
}

void report_time(std::chrono::nanoseconds total) noexcept {
    measured.seconds = seconds(total).count();
}

}  // namespace tollgate::scaling::machine
