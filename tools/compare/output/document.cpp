#include "output/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

#include "output/prose.hpp"
#include "output/sizing_answer.hpp"

namespace tollgate::compare {
namespace {

using report::cell;
using report::tone;

std::string whole_text(double count) {
    return fmt::format("{:.0f}", count);
}

}  // namespace

document lay_out(const comparison& found) {
    const auto any = [&](auto has) { return std::ranges::any_of(found.field, has); };
    const bool has_keys =
        any([](const standing& each) { return each.runs[0].worst_key.has_value(); });
    const bool has_upset = any([](const standing& each) { return each.recovery_s().has_value(); });
    const bool has_retries = any([](const standing& each) { return each.counts().retries > 0; });

    table results{.columns = {{"limiter"}}};
    for (const char* title : {"goodput/s", "p50", "p99", "wait p50", "wait p99", "completed",
                              "refused", "unfinished"}) {
        results.columns.push_back({title, true});
    }
    if (has_retries) results.columns.push_back({"retries", true});
    if (has_keys) results.columns.push_back({"fairness", true});
    if (has_upset) results.columns.push_back({"recovery s", true});
    if (found.sized) results.columns.push_back({"objective"});
    results.columns.push_back({"note"});

    for (std::size_t index = 0; index < found.field.size(); ++index) {
        const standing& each = found.field[index];
        const std::string verdict = found.verdict_on(index);
        const request_counts counts = each.counts();
        const spread_of_times wait = each.mean_of(&run_result::wait);
        const estimate goodput = each.goodput();
        const estimate p99 = each.p99_latency();
        std::vector<cell> row{{each.spec, verdict.empty() ? tone::neutral : tone::good},
                              {number_text(goodput.mean, goodput.margin)},
                              {measured_time_text(each.mean_of(&run_result::latency).p50)},
                              {measured_time_text(p99.mean, p99.margin)},
                              {measured_time_text(wait.p50)},
                              {measured_time_text(wait.p99)},
                              {whole_text(counts.completed)},
                              {whole_text(counts.refused)},
                              {whole_text(counts.expired + counts.late)}};
        if (has_retries) row.push_back({whole_text(counts.retries)});
        if (has_keys) row.push_back({fmt::format("{:.2f}", each.of(&run_result::fairness).mean)});
        if (has_upset) {
            const double seconds = each.recovery_s().value_or(INFINITY);
            row.push_back({std::isinf(seconds) ? "never" : fmt::format("{:.2f}", seconds)});
        }
        if (found.sized) row.push_back({found.meets_slo(index) ? "met" : "missed"});
        const char* comma = verdict.empty() || each.role.empty() ? "" : ", ";
        row.push_back({verdict + comma + each.role, row.front().tone});
        results.rows.push_back(std::move(row));
    }
    document answer{found.facts, {results}, sizing_advice(found)};
    std::ranges::move(sizing_tables(found), std::back_inserter(answer.tables));
    std::ranges::move(advice(found), std::back_inserter(answer.closing));
    return answer;
}

document lay_out(const std::vector<scenario>& scenarios) {
    table list{.columns = {{"scenario"}, {"what it is"}}};
    for (const scenario& each : scenarios) list.rows.push_back({{each.name}, {each.purpose}});
    return {.tables = {list}};
}

}  // namespace tollgate::compare
