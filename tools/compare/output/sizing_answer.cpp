#include "output/sizing_answer.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "output/document.hpp"

namespace tollgate::compare {
namespace {

/// As in `p99 231 ms and 100% completed`.
std::string figures_of(const trial& tried, const std::vector<objective>& slo) {
    std::vector<std::string> parts;
    for (std::size_t index = 0; index < slo.size(); ++index) {
        const std::string figure = slo[index].text_of(tried.figures[index].mean);
        parts.push_back(slo[index].is_latency() ? slo[index].name + " " + figure
                                                : figure + " completed");
    }
    return fmt::to_string(fmt::join(parts, " and "));
}

std::string load_text(const scenario& setting, double factor) {
    if (setting.is_batch())
        return fmt::format("{} items", setting.with_load_times(factor).load.batch);
    return number_text(*setting.rate() * factor) + "/s";
}

std::string explain_capacity(const sizing& sized, const scenario& setting) {
    const auto& [met, missed, curve] = sized.capacity;
    if (!met) {
        return fmt::format(
            "No capacity meets the objective. Even at {}, where no request slows another, the best "
            "limiter, {}, gives {}. The cause is the service times, the deadline, a flaky backend "
            "or the limiter itself.",
            missed->capacity, missed->spec, figures_of(*missed, setting.slo));
    }
    std::string text = fmt::format("{}, with {}, which gives {}.", met->capacity,
                                   means_no_limit(met->spec) ? "no limiter" : met->spec,
                                   figures_of(*met, setting.slo));
    if (missed) {
        text += fmt::format(" At {} the best, {}, gives {}.", missed->capacity, missed->spec,
                            figures_of(*missed, setting.slo));
    }
    if (met->is_close || (missed && missed->is_close)) {
        text += " It is a close call, which more --seeds would make surer.";
    }
    const bool is_endless = !setting.trace && !setting.is_batch() && !setting.client.deadline;
    const double busy = setting.load.rate * in_seconds(setting.load.service);
    if (is_endless && busy > static_cast<double>(met->capacity)) {
        text += fmt::format(
            " This load keeps {} busy, so that may hold only because the run is short: raise "
            "--duration.",
            number_text(busy));
    }
    return text;
}

std::string explain_load(const sizing& sized, const scenario& setting) {
    const auto& [met, missed, curve] = *sized.load;
    if (!met) {
        return fmt::format("A capacity of {} misses the objective even at {}.", sized.present,
                           load_text(setting, missed->load_factor));
    }
    const std::string text = fmt::format(
        "A capacity of {} meets the objective up to {}, which is {} times this load, with {}.",
        sized.present, load_text(setting, met->load_factor), number_text(met->load_factor),
        means_no_limit(met->spec) ? "no limiter" : met->spec);
    return missed ? text : text + " No more was tried.";
}

/// `place` names each trial in the first column.
report::table curve_table(const std::string& title, const frontier& found,
                          const std::vector<objective>& slo, const auto& place) {
    report::table rows{.columns = {{title, true}, {"limiter"}}};
    for (const objective& term : slo) rows.columns.push_back({term.name, true});
    rows.columns.push_back({"objective"});
    for (const trial& each : found.curve) {
        std::vector<report::cell>& row = rows.rows.emplace_back();
        row = {{place(each)}, {each.spec}};
        for (std::size_t index = 0; index < slo.size(); ++index) {
            row.push_back(
                {slo[index].text_of(each.figures[index].mean, each.figures[index].margin)});
        }
        row.push_back(each.meets() ? report::cell{"met", report::tone::good}
                                   : report::cell{"missed", report::tone::bad});
    }
    return rows;
}

/// One term along a curve, with its target as a level line. `place` gives each trial's x.
report::line_chart curve_chart(const frontier& found, const objective& term, std::size_t index,
                               report::axis x, const auto& place) {
    // What is lost shows the difference between 99% and 99.9%, which what is completed cannot.
    const auto height = [&](double figure) { return term.is_latency() ? figure : 100 - figure; };
    report::line_chart chart{.title = {}, .x = std::move(x)};
    if (term.is_latency()) {
        chart.y = time_axis(term.name);
    } else {
        chart.y = {"not completed", term.target < 100,
                   [](double lost) { return fmt::format("{:.4g}%", lost); }};
    }
    std::string spec = found.curve.front().spec;
    if (spec != found.curve.back().spec) {  // its limit follows the capacity
        const std::size_t limit = spec.find(':') + 1;
        spec.replace(limit, spec.find(',') - limit, "N");
    }
    report::series line{spec};
    for (const trial& each : found.curve) {
        const auto [mean, margin] = each.figures[index];
        report::point& point = line.points.emplace_back(place(each), height(mean));
        if (margin) point.spread = {std::max(0.0, point.y - *margin), point.y + *margin};
    }
    const report::series target{"objective",
                                {{line.points.front().x, height(term.target)},
                                 {line.points.back().x, height(term.target)}}};
    chart.lines = {line, target};
    return chart;
}

}  // namespace

std::vector<std::pair<std::string, std::string>> sizing_advice(const comparison& found) {
    if (!found.sized) return {};
    std::vector<std::pair<std::string, std::string>> lines{
        {"Capacity needed", explain_capacity(*found.sized, found.setting)}};
    if (found.sized->load)
        lines.emplace_back("Most load", explain_load(*found.sized, found.setting));
    return lines;
}

std::vector<report::table> sizing_tables(const comparison& found) {
    if (!found.sized) return {};
    const scenario& setting = found.setting;
    std::vector<report::table> tables{
        curve_table("capacity", found.sized->capacity, setting.slo,
                    [](const trial& each) { return std::to_string(each.capacity); })};
    if (!found.sized->load) return tables;
    tables.push_back(curve_table(
        fmt::format("load on {}", found.sized->present), *found.sized->load, setting.slo,
        [&](const trial& each) { return load_text(setting, each.load_factor); }));
    return tables;
}

std::vector<report::line_chart> sizing_charts(const comparison& found) {
    if (!found.sized) return {};
    const sizing& sized = *found.sized;
    const scenario& setting = found.setting;
    const auto capacity_of = [](const trial& each) { return static_cast<double>(each.capacity); };
    const auto load_of = [&](const trial& each) {
        return each.load_factor * setting.rate().value_or(static_cast<double>(setting.load.batch));
    };
    std::vector<report::line_chart> charts;
    for (std::size_t index = 0; index < setting.slo.size(); ++index) {
        const objective& term = setting.slo[index];
        const std::string figure = term.is_latency() ? "Latency, " + term.name + "," : "Losses";

        charts.push_back(curve_chart(sized.capacity, term, index, {"capacity"}, capacity_of));
        charts.back().title = figure + " against the capacity";
        if (const auto& met = sized.capacity.last_met) {
            charts.back().landmarks = {
                {capacity_of(*met), fmt::format("needed: {}", met->capacity)}};
        }
        if (!sized.load) continue;
        charts.push_back(curve_chart(*sized.load, term, index,
                                     {setting.is_batch() ? "items" : "requests a second"},
                                     load_of));
        charts.back().title =
            fmt::format("{} against the load, at a capacity of {}", figure, sized.present);
        if (const auto& met = sized.load->last_met) {
            charts.back().landmarks = {
                {load_of(*met), "up to " + load_text(setting, met->load_factor)}};
        }
    }
    return charts;
}

}  // namespace tollgate::compare
