// tollgate-model: runs the suites and checks that it is given, or all of them.

#include <getopt.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "engine/execution.hpp"

namespace model {
namespace {

constexpr const char* usage =
    "usage: tollgate-model [--list] [--quiet] [--bound N] [--samples N] [SUITE[.CHECK]...]\n";

constexpr std::array fault_names{
    "nothing", "a failed expectation", "a data race", "a use after free",
    "a leak",  "a deadlock",           "a livelock"};

constinit check* first_check = nullptr;
constinit check** last_link = &first_check;

struct settings {
    bool lists = false;
    bool traces = true;
    std::optional<int> bound;
    std::optional<int> samples;
    std::span<char*> names;
};

int count_in(std::string_view text) {
    int count = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
    if (error != std::errc() || end != text.end() || count < 0) {
        throw std::invalid_argument("'" + std::string(text) + "' is not a count");
    }
    return count;
}

settings parse(int argc, char** argv) {
    constexpr std::array<option, 5> options{{{"list", no_argument, nullptr, 'l'},
                                             {"quiet", no_argument, nullptr, 'q'},
                                             {"bound", required_argument, nullptr, 'b'},
                                             {"samples", required_argument, nullptr, 's'}}};
    settings parsed;
    // NOLINTNEXTLINE(concurrency-mt-unsafe): there is one thread
    for (int letter = 0; (letter = getopt_long(argc, argv, "", options.data(), nullptr)) != -1;) {
        if (letter == 'l') parsed.lists = true;
        if (letter == 'q') parsed.traces = false;
        if (letter == 'b') parsed.bound = count_in(optarg);
        if (letter == 's') parsed.samples = count_in(optarg);
        if (letter == '?') throw std::invalid_argument("bad option");
    }
    parsed.names = std::span(argv + optind, argv + argc);
    return parsed;
}

std::string full_name(const check& named) {
    return std::string(named.suite) + "." + std::string(named.name);
}

bool matches(const check& each, std::string_view name) {
    return name == each.suite || name == full_name(each);
}

/// True if it passed.
bool run(const check& checked, const settings& wanted) {
    // A check of the checker has to find its fault, so it keeps its own search.
    const bool is_tunable = checked.how.finds == fault::none;
    const int bound = is_tunable ? wanted.bound.value_or(checked.how.bound) : checked.how.bound;
    const int samples = is_tunable ? wanted.samples.value_or(checked.how.samples) : 0;
    const std::clock_t start = std::clock();

    auto plan = engine::choices::bounded(bound);
    fault found = engine::simulate(checked.body, plan, false);
    std::string covered = std::to_string(plan.executions()) + " executions, " +
                          (plan.was_cut() ? "bound " + std::to_string(bound) : "exhaustive");
    if (found == fault::none && plan.was_cut() && samples > 0) {
        plan = engine::choices::sampled(samples);
        found = engine::simulate(checked.body, plan, false);
        covered += ", " + std::to_string(plan.executions()) + " samples";
    }

    const bool passed = found == checked.how.finds;
    if (!passed && found != fault::none && wanted.traces) {
        plan.rewind();
        engine::simulate(checked.body, plan, true);
    }
    std::printf("%s %s: found %s (%s; %.2f s)\n", passed ? "ok  " : "FAIL",
                full_name(checked).c_str(), fault_names.at(static_cast<std::size_t>(found)),
                covered.c_str(), static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC);
    std::fflush(stdout);
    return passed;
}

bool run_all(const settings& wanted) {
    for (const char* name : wanted.names) {
        const check* each = first_check;
        while (each != nullptr && !matches(*each, name)) each = each->next;
        if (each == nullptr) throw std::invalid_argument(std::string("no check is named ") + name);
    }
    bool passed = true;
    for (const check* each = first_check; each != nullptr; each = each->next) {
        const auto selects = [&](const char* name) { return matches(*each, name); };
        if (!wanted.names.empty() && std::ranges::none_of(wanted.names, selects)) continue;
        if (wanted.lists) {
            std::printf("%s %d %d\n", full_name(*each).c_str(), each->how.bound, each->how.samples);
        } else if (!run(*each, wanted)) {
            passed = false;
        }
    }
    return passed;
}

}  // namespace

check::check(const char* suite, const char* name, search how, void (*body)()) noexcept
    : suite(suite), name(name), how(how), body(body) {
    *std::exchange(last_link, &next) = this;
}

}  // namespace model

int main(int argc, char** argv) {
    // Until a process has had a second thread, std::shared_ptr counts with plain writes.
    std::thread([] {}).join();
    int status = 2;
    try {
        status = model::run_all(model::parse(argc, argv)) ? 0 : 1;
    } catch (const std::invalid_argument& error) {
        std::fprintf(stderr, "tollgate-model: %s\n%s", error.what(), model::usage);
    }
    // The library's exit handlers use atomics, which work only inside an execution.
    std::fflush(stdout);
    std::_Exit(status);
}
