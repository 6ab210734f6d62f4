// Brings counts from tollgate-simulate, which is installed alongside, into the table.
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <stdexcept>
#include <string>
#include <system_error>

#include "harness/peer.hpp"

namespace tollgate::bench {
namespace {

double count_shared_writes(const char* workload, int cores, double size) {
    const std::filesystem::path simulator =
        std::filesystem::read_symlink("/proc/self/exe").replace_filename("tollgate-simulate");
    std::array<int, 2> ends{};
    if (access(simulator.c_str(), X_OK) != 0 || pipe(ends.data()) != 0) {
        throw std::system_error(errno, std::generic_category(), simulator.string());
    }
    const pid_t child = fork();
    if (child < 0) throw std::system_error(errno, std::generic_category(), "fork");
    if (child == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);  // Should it hang, it ends with this contender.
        dup2(ends[1], STDOUT_FILENO);
        execl(simulator.c_str(), simulator.c_str(), "--format", "json", "--workloads", workload,
              "--cores", std::to_string(cores).c_str(), "--size", std::to_string(size).c_str(),
              nullptr);
        std::_Exit(EXIT_FAILURE);
    }
    close(ends[1]);
    // Its one record fits in the pipe, so it can end before that is read.
    int status = 0;
    waitpid(child, &status, 0);
    std::array<char, 4096> output{};
    const bool answered = read(ends[0], output.data(), output.size() - 1) > 0;
    close(ends[0]);
    if (status != 0 || !answered) throw std::runtime_error("tollgate-simulate failed");
    return nlohmann::json::parse(output.data()).at(0).at("shared_writes_per_op");
}

/// At size 1, `workload` does `usual` operations.
void serve_counts(const char* workload, double usual, const parameters& given,
                  const referee& harness) {
    harness.serve([&](const round& request) {
        sample measured;
        measured[metric::shared_writes] = count_shared_writes(
            workload, given.threads, static_cast<double>(request.count) / usual);
        return measured;
    });
}

void unstolen_fork(const parameters& given, const referee& harness) {
    serve_counts("unstolen_forks", 500'000, given, harness);
}

void any_fork(const parameters& given, const referee& harness) {
    serve_counts("fib", 14'000'000, given, harness);
}

void fan_out(const parameters& given, const referee& harness) {
    serve_counts("fan_out", 200'000, given, harness);
}

const enrolment enrolled(subject, "",
                         {
                             {workload::writes_of_unstolen_fork, "join", unstolen_fork},
                             {workload::writes_of_fork, "join", any_fork},
                             {workload::writes_of_fan_out, "task_group", fan_out},
                         });

}  // namespace
}  // namespace tollgate::bench
