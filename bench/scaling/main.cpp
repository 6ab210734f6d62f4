// tollgate-simulate and tollgate-scaling: how the library's speed follows the number of cores, on a
// simulated machine and on this one. docs/simulator.md explains both.

#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cerrno>
#include <cmath>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <system_error>

#include "scaling/output.hpp"

namespace tollgate::scaling {
namespace {

struct settings {
    std::vector<int> cores;
    std::vector<std::string> workloads;
    double size = 1;
    int rounds = 1;
    std::string format = "table";
    std::string report;
    bool details = false;
    bool lists = false;
};

std::vector<const workload*> every_workload() {
    std::vector<const workload*> all;
    for (const auto& list : {main_workloads(), further_workloads(), probes()}) {
        for (const workload& each : list) all.push_back(&each);
    }
    return all;
}

const workload& workload_named(const std::string& name) {
    for (const workload* each : every_workload()) {
        if (each->name == name) return *each;
    }
    throw std::invalid_argument("there is no workload \"" + name + "\"; --list names them");
}

int complain(const std::exception& error, int status) {
    std::cerr << machine::program_name() << ": " << error.what() << '\n';
    return status;
}

/// In a child process, so that no run inherits another's threads, memory or statics.
outcome run_apart(const workload& chosen, const trial& given) {
    static void* const shared =
        mmap(nullptr, sizeof(outcome), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    const pid_t child = shared != MAP_FAILED ? fork() : -1;
    if (child < 0) throw std::system_error(errno, std::generic_category(), "starting a run");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        try {
            new (shared) outcome(machine::run(chosen.run, given));
        } catch (const std::exception& error) {
            std::_Exit(complain(error, EXIT_FAILURE));
        }
        std::_Exit(EXIT_SUCCESS);
    }
    if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
        throw std::runtime_error(fmt::format("{} failed on {} cores", chosen.name, given.cores));
    }
    return *static_cast<const outcome*>(shared);
}

double throughput(const outcome& measured) {
    return static_cast<double>(measured.operations) / measured.seconds;
}

curve trace(const workload& chosen, const settings& asked) {
    const auto median_on = [&](int cores) {
        std::vector<outcome> rounds(static_cast<std::size_t>(asked.rounds));
        for (outcome& each : rounds) each = run_apart(chosen, {cores, asked.size});
        std::ranges::sort(rounds, {}, throughput);
        return rounds[rounds.size() / 2];
    };
    const outcome alone = median_on(1);
    curve traced{&chosen};
    for (const int cores : asked.cores) {
        const outcome measured = cores == 1 ? alone : median_on(cores);
        traced.points.push_back({cores, measured, throughput(measured) / throughput(alone)});
    }
    return traced;
}

void write_to(const std::string& file, const std::string& text, std::ios::openmode mode) {
    if (file.empty() || std::ofstream(file, mode) << text << std::flush) return;
    throw std::system_error(errno, std::generic_category(), "cannot write " + file);
}

void carry_out(const settings& asked) {
    if (asked.lists) {
        for (const workload* each : every_workload()) {
            fmt::print("{:<17}{}\n", each->name, each->description);
        }
        return;
    }
    // Mistakes are found before the run rather than after it.
    if (std::isnan(asked.size)) throw std::invalid_argument("--size is not a number");
    std::vector<curve> curves;
    curves.reserve(asked.workloads.size());
    for (const std::string& name : asked.workloads) curves.push_back({&workload_named(name)});
    write_to(asked.report, "", std::ios::app);

    for (curve& each : curves) each = trace(*each.of, asked);
    std::cout << (asked.format == "json" ? as_json(curves) : as_table(curves, asked.details));
    write_to(asked.report, as_page(curves), std::ios::trunc);
}

void declare_options(CLI::App& app, settings& asked) {
    const int most = machine::most_cores();
    const int usual_most = machine::is_simulated() ? 64 : most;
    for (int cores = 1; cores < usual_most; cores *= 2) asked.cores.push_back(cores);
    asked.cores.push_back(usual_most);
    for (const workload& each : main_workloads()) asked.workloads.emplace_back(each.name);

    app.option_defaults()->always_capture_default();
    app.add_option("--cores", asked.cores, "Numbers of cores")
        ->delimiter(',')
        ->check(CLI::Range(1, most));
    app.add_option("--workloads", asked.workloads, "What to run")->delimiter(',');
    app.add_option("--size", asked.size, "The length of each job, as a multiple of the usual")
        ->check(CLI::Range(0.0001, 100.0));
    app.add_option("--format", asked.format)->check(CLI::IsMember({"table", "json"}));
    app.add_option("--report", asked.report, "Also write an HTML page with charts to this file");
    app.add_flag("--list", asked.lists, "Name every workload");
    if (machine::is_simulated()) {
        app.add_flag("--details", asked.details, "List the costliest cache lines and source lines");
    } else {
        asked.rounds = 5;
        app.add_option("--rounds", asked.rounds, "Take the median of this many")
            ->check(CLI::Range(1, 1000));
    }
}

}  // namespace
}  // namespace tollgate::scaling

int main(int argc, char** argv) {
    using namespace tollgate::scaling;
    CLI::App app(machine::is_simulated()
                     ? "Runs Tollgate's own source on simulated cores."
                     : "Times Tollgate on more and more of this machine's CPUs.",
                 std::string(machine::program_name()));
    try {
        settings asked;
        declare_options(app, asked);
        app.parse(argc, argv);
        carry_out(asked);
        return EXIT_SUCCESS;
    } catch (const CLI::ParseError& error) {
        return app.exit(error) == 0 ? EXIT_SUCCESS : 2;
    } catch (const std::invalid_argument& error) {
        return complain(error, 2);
    } catch (const std::exception& error) {
        return complain(error, EXIT_FAILURE);
    }
}
