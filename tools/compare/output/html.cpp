#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "output/document.hpp"
#include "output/sizing_answer.hpp"

namespace tollgate::compare {
namespace {

/// More lines than this cannot be told apart in one chart.
constexpr std::size_t most_lines = 6;

report::axis numbers_axis(std::string label, bool logarithmic) {
    return {.label = std::move(label), .logarithmic = logarithmic};
}

report::line_chart against_limit(const comparison& found, std::string title, report::axis y,
                                 const measure& figure) {
    report::line_chart chart{std::move(title), numbers_axis("limit", true), std::move(y)};
    for (const sweep& each : found.sweeps) {
        report::series& line = chart.lines.emplace_back(each.strategy);
        for (std::size_t at = 0; at < each.limits.size(); ++at) {
            const auto [mean, margin] = each.points[at].of(figure);
            report::point& point =
                line.points.emplace_back(static_cast<double>(each.limits[at]), mean);
            if (margin) point.spread = {std::max(0.0, mean - *margin), mean + *margin};
        }
    }
    const sweep& better = *std::ranges::max_element(found.sweeps, {}, &sweep::highest_goodput);
    chart.landmarks.push_back({static_cast<double>(better.limits[better.knee]),
                               "knee: " + better.points[better.knee].spec});
    return chart;
}

/// All of a small field. Of a large one: the winner, the best fixed limit, and those that move.
std::vector<const standing*> worth_plotting(const comparison& found) {
    std::vector<const standing*> chosen{&found.winner()};
    const auto add_if = [&](auto is_wanted) {
        for (const standing& each : found.field) {
            if (chosen.size() == most_lines || std::ranges::count(chosen, &each) > 0) continue;
            if (is_wanted(each)) chosen.push_back(&each);
        }
    };
    add_if([](const standing& each) { return each.role == "best fixed"; });
    add_if([](const standing& each) {
        return std::ranges::any_of(each.runs[0].timeline, [&](const slice& part) {
            return part.limit != each.runs[0].timeline.front().limit;
        });
    });
    add_if([](const standing&) { return true; });
    return chosen;
}

using slice_measure = std::function<double(const standing&, const slice&)>;

report::line_chart over_time(const std::vector<const standing*>& field, std::string title,
                             report::axis y, const slice_measure& figure) {
    report::line_chart chart{std::move(title), numbers_axis("seconds", false), std::move(y)};
    // One limiter that takes an age to drain must not squeeze the others into a corner.
    const double horizon = 1.1 * field.front()->runs[0].elapsed_s;
    for (const standing* each : field) {
        report::series& line = chart.lines.emplace_back(each->spec);
        const run_result& run = each->runs[0];
        const double length = in_seconds(run.slice_length);
        double middle = length / 2;
        for (const slice& part : run.timeline) {
            if (middle > std::min(horizon, run.elapsed_s)) break;
            line.points.push_back({middle, figure(*each, part)});
            middle += length;
        }
    }
    return chart;
}

void add_timelines(report::page& page, const comparison& found) {
    page.heading("Over time");
    page.paragraph("The first run of each. A gap is a zero, or a stretch with no answer.");
    const std::vector<const standing*> field = worth_plotting(found);
    page.add(over_time(field, "Limit", numbers_axis("limit", true),
                       [](const standing& each, const slice& part) {
                           return means_no_limit(each.spec) ? NAN : static_cast<double>(part.limit);
                       }));
    page.add(over_time(field, "Queue", numbers_axis("most waiting", false),
                       [](const standing&, const slice& part) {
                           return static_cast<double>(part.longest_queue);
                       }));
    page.add(over_time(field, "Latency", time_axis("mean"), [](const standing&, const slice& part) {
        return 1e3 * part.total_latency_s / static_cast<double>(part.answered);
    }));
    page.add(over_time(field, "Goodput", numbers_axis("per second", false),
                       [](const standing& each, const slice& part) {
                           return static_cast<double>(part.completed) /
                                  in_seconds(each.runs[0].slice_length);
                       }));
}

void add_keys(report::page& page, const comparison& found) {
    table worst{
        .columns = {{"limiter"}, {"key furthest below its fair share"}, {"completed", true}}};
    for (const standing& each : found.field) {
        if (const auto& key = each.runs[0].worst_key) {
            worst.rows.push_back(
                {{each.spec}, {key->key}, {fmt::format("{:.0f}%", 100 * key->completed)}});
        }
    }
    if (worst.rows.empty()) return;
    page.heading("Keys");
    page.add(worst);
}

}  // namespace

report::axis time_axis(std::string label) {
    return {.label = std::move(label), .logarithmic = true, .format = [](double ms) {
                return ms < 1e3 ? fmt::format("{:.4g} ms", ms) : fmt::format("{:.6g} s", ms / 1e3);
            }};
}

std::string as_html(const comparison& found) {
    const document answer = lay_out(found);
    report::page page("Which limiter suits this workload");
    page.facts(answer.closing);
    if (found.sized) {
        page.heading("Capacity");
        page.paragraph("The objective is " + describe_slo(found.setting.slo) +
                       ". A gap in the losses is a zero.");
        for (const report::line_chart& chart : sizing_charts(found)) page.add(chart);
        for (const table& each : sizing_tables(found)) page.add(each);
    }
    page.heading("Results");
    page.facts(answer.opening);
    page.add(answer.tables.front());

    if (!found.sweeps.empty()) {
        page.heading("Fixed limits");
        page.paragraph("The knee is the lowest limit whose goodput ties with the highest.");
        page.add(against_limit(found, "Goodput against the limit",
                               numbers_axis("per second", false), &run_result::goodput));
        page.add(against_limit(found, "Latency against the limit", time_axis("p99"),
                               [](const run_result& run) { return run.latency.p99; }));
    }
    add_timelines(page, found);
    add_keys(page, found);
    return page.html();
}

}  // namespace tollgate::compare
