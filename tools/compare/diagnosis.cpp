#include "diagnosis.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

namespace tollgate::compare {
namespace {

/// If more than nine in ten would be late on an idle backend, the few that complete are flukes.
constexpr std::size_t one_in_time_among = 10;

/// Requests that take no time are left out, since they look the same in any unit.
std::optional<std::string> blame_durations(const workload& load, const settings& wanted,
                                           const trace_notes& reading) {
    const std::optional<nanos> deadline = wanted.setting.client.deadline;
    if (!deadline || !wanted.where.url.empty()) return std::nullopt;
    std::vector<nanos> times;
    for (const arrival& each : load.arrivals) {
        if (each.service > nanos(0)) times.push_back(each.service);
    }
    if (times.empty()) return std::nullopt;
    const auto ranked = [&](std::size_t place) {
        std::ranges::nth_element(times, times.begin() + static_cast<std::ptrdiff_t>(place));
        return times[place];
    };
    if (ranked(times.size() / one_in_time_among) <= *deadline) return std::nullopt;

    const std::string check =
        wanted.trace ? fmt::format(
                           "A duration of 1 was read as {}. If that is wrong, give the unit, as in "
                           "--duration-unit ms; otherwise raise --deadline.",
                           time_text(reading.layouts.front().duration_unit))
                     : "Check the units of --service and --deadline.";
    return fmt::format(
        "Hardly any request could meet the deadline of {} under any limiter: the median one takes "
        "{} on an idle backend. {}",
        time_text(*deadline), time_text(ranked(times.size() / 2)), check);
}

std::string blame_refusals(const standing& tried, const workload& load, const settings& wanted) {
    if (!wanted.where.url.empty() && tried.counts().backend_refusals > 0) {
        return "The server refused them with 429 or 503: check that it is up, and lower the load.";
    }
    const std::int64_t lightest = std::ranges::min(load.arrivals, {}, &arrival::weight).weight;
    if (lightest <= 1) return "They were refused: check the limiters and --retries.";
    return fmt::format(
        "They were refused, and the lightest weighs {}: give limits in the unit of the weights, or "
        "add unit=request.",
        lightest);
}

std::string blame_lateness(const workload& load, const settings& wanted) {
    if (!wanted.where.url.empty()) return "No answer came in time: raise --deadline.";
    return fmt::format(
        "All {} arrive within {}, and none was answered in time: check {}, --capacity and "
        "--deadline.",
        load.arrivals.size(), time_text(load.length), wanted.trace ? "--arrival-unit" : "--rate");
}

}  // namespace

std::optional<std::string> diagnose(std::span<const standing> field, const workload& load,
                                    const settings& wanted, const trace_notes& reading) {
    if (auto cause = blame_durations(load, wanted, reading)) return cause;
    const auto completes = [](const standing& each) {
        return each.of([](const run_result& run) { return run.counts.completed; }).mean > 0;
    };
    if (std::ranges::any_of(field, completes)) return std::nullopt;

    const request_counts counts = field.front().counts();
    return "No request completed. " + (counts.refused > counts.expired + counts.late
                                           ? blame_refusals(field.front(), load, wanted)
                                           : blame_lateness(load, wanted));
}

}  // namespace tollgate::compare
