#include "output/data.hpp"

#include <csv.h>
#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <cmath>

#include "output/prose.hpp"

namespace tollgate::compare {
namespace {

using json = nlohmann::ordered_json;

/// To the nanosecond, for a time in milliseconds. Null if there is no such figure.
json figure(std::optional<double> value) {
    if (!value || !std::isfinite(*value)) return nullptr;
    return std::round(*value * 1e6) / 1e6;
}

json times_record(const standing& each, spread_of_times run_result::* times) {
    const spread_of_times all = each.mean_of(times);
    const auto margin = [&](double spread_of_times::* part) {
        return figure(each.of([&](const run_result& run) { return run.*times.*part; }).margin);
    };
    return {{"mean", figure(all.mean)},
            {"p50", figure(all.p50)},
            {"p90", figure(all.p90)},
            {"p99", figure(all.p99)},
            {"max", figure(all.max)},
            {"mean_margin", margin(&spread_of_times::mean)},
            {"p99_margin", margin(&spread_of_times::p99)}};
}

json record_of(const standing& each, const std::string& verdict) {
    const request_counts counts = each.counts();
    const std::optional<key_share>& worst = each.runs.front().worst_key;
    const std::optional<double> recovery = each.recovery_s();
    return {{"limiter", each.spec},
            {"offered", std::llround(counts.offered())},
            {"completed", std::llround(counts.completed)},
            {"refused", std::llround(counts.refused)},
            {"unfinished", std::llround(counts.expired + counts.late)},
            {"expired", std::llround(counts.expired)},
            {"late", std::llround(counts.late)},
            {"backend_refusals", std::llround(counts.backend_refusals)},
            {"retries", std::llround(counts.retries)},
            {"goodput_per_s", figure(each.goodput().mean)},
            {"goodput_margin", figure(each.goodput().margin)},
            {"wait_ms", times_record(each, &run_result::wait)},
            {"latency_ms", times_record(each, &run_result::latency)},
            {"elapsed_s", figure(each.of(&run_result::elapsed_s).mean)},
            {"peak_in_flight",
             std::ranges::max_element(each.runs, {}, &run_result::peak_in_flight)->peak_in_flight},
            {"fairness", figure(each.of(&run_result::fairness).mean)},
            {"worst_key", worst ? json(worst->key) : json()},
            {"recovered", recovery ? json(std::isfinite(*recovery)) : json()},
            {"recovery_s", figure(recovery)},
            {"role", each.role},
            {"verdict", verdict}};
}

json recommendation_of(const comparison& found) {
    json off = json::array();
    for (const misjudgement& each : found.misjudgements) {
        off.push_back({{"capacity_factor", figure(each.capacity_factor)},
                       {"capacity", each.capacity},
                       {"goodput_per_s", figure(each.goodput)},
                       {"best_limiter", each.best_spec},
                       {"best_goodput_per_s", figure(each.best_goodput)}});
    }
    return {{"limiter", found.is_conclusive ? json(found.winner().spec) : json()},
            {"ties", found.ties()},
            {"why", found.why},
            {"if_capacity_is_off", off}};
}

json trace_record(const comparison& found) {
    const workload& trace = *found.setting.trace;
    return {{"requests", trace.arrivals.size()},
            {"length_s", figure(in_seconds(trace.length))},
            {"rate_per_s", figure(found.setting.rate())},
            {"mean_service_ms", figure(1e3 * in_seconds(trace.mean_service))},
            {"skipped_lines", found.reading.skipped.count}};
}

std::string field_name(const objective& term) {
    return term.name + (term.is_latency() ? "_ms" : "_percent");
}

json rate_at(const trial& tried, const scenario& setting) {
    const std::optional<double> rate = setting.rate();
    return rate ? figure(*rate * tried.load_factor) : json();
}

json record_of(const trial& tried, const scenario& setting) {
    json record{{"capacity", tried.capacity},
                {"limiter", tried.spec},
                {"load_factor", figure(tried.load_factor)},
                {"rate_per_s", rate_at(tried, setting)},
                {"meets_slo", tried.meets()}};
    for (std::size_t index = 0; index < setting.slo.size(); ++index) {
        const std::string name = field_name(setting.slo[index]);
        record[name] = figure(tried.figures[index].mean);
        record[name + "_margin"] = figure(tried.figures[index].margin);
    }
    return record;
}

json record_of(const frontier& found, const scenario& setting) {
    json curve = json::array();
    for (const trial& each : found.curve) curve.push_back(record_of(each, setting));
    return {{"last_met", found.last_met ? record_of(*found.last_met, setting) : json()},
            {"first_missed", found.first_missed ? record_of(*found.first_missed, setting) : json()},
            {"curve", curve}};
}

/// The answer alone, which fits in columns.
json slo_summary(const sizing& sized, const scenario& setting) {
    const std::optional<trial>& needed = sized.capacity.last_met;
    const std::optional<trial> borne = sized.load ? sized.load->last_met : std::nullopt;
    return {{"capacity", needed ? json(needed->capacity) : json()},
            {"limiter", needed ? json(needed->spec) : json()},
            {"present_capacity", sized.present},
            {"max_load_factor", borne ? figure(borne->load_factor) : json()},
            {"max_rate_per_s", borne ? rate_at(*borne, setting) : json()},
            {"max_load_limiter", borne ? json(borne->spec) : json()}};
}

json slo_record(const sizing& sized, const scenario& setting) {
    json record = slo_summary(sized, setting);
    for (const objective& term : setting.slo)
        record["targets"][field_name(term)] = figure(term.target);
    record["by_capacity"] = record_of(sized.capacity, setting);
    record["by_load"] = sized.load ? record_of(*sized.load, setting) : json();
    return record;
}

/// Text that a spreadsheet would run as a formula gets an apostrophe, as if it had been typed so.
std::string csv_cell(const json& value) {
    if (!value.is_string()) return value.is_null() ? "" : value.dump();
    auto text = value.get<std::string>();
    if (text.find_first_of("=+-@\t\r\n") == 0) text.insert(0, "'");
    if (text.find_first_of("\",;\t\r\n") == std::string::npos) return text;
    std::string quoted(csv_write(nullptr, 0, text.data(), text.size()), '\0');
    csv_write(quoted.data(), quoted.size(), text.data(), text.size());
    return quoted;
}

/// `whole` has its records under "results".
std::string written(const json& whole, output_format format) {
    if (format == output_format::json) {
        return whole.dump(2, ' ', false, json::error_handler_t::replace) + "\n";
    }
    std::vector<std::string> titles;
    std::string rows;
    for (const json& record : whole["results"]) {
        const json flat = record.flatten();
        std::vector<std::string> cells;
        for (const auto& [pointer, value] : flat.items()) {
            cells.push_back(csv_cell(value));
            if (!rows.empty()) continue;
            std::ranges::replace(titles.emplace_back(pointer.substr(1)), '/', '_');
        }
        rows += fmt::format("{}\n", fmt::join(cells, ","));
    }
    return fmt::format("{}\n{}", fmt::join(titles, ","), rows);
}

json record_of(const scenario& setting) {
    return {{"name", setting.name},
            {"load", describe_load(setting)},
            {"service", describe_service(setting.load)},
            {"backend", describe_backend(setting.backend)},
            {"clients", describe_clients(setting.client)}};
}

}  // namespace

std::string as_data(const comparison& found, output_format format) {
    json whole;
    for (std::size_t index = 0; index < found.field.size(); ++index) {
        json record = record_of(found.field[index], found.verdict_on(index));
        if (found.sized) {
            record["meets_slo"] = found.meets_slo(index);
            // CSV is one table, so each row has the answer.
            if (format == output_format::csv)
                record["slo"] = slo_summary(*found.sized, found.setting);
        }
        whole["results"].push_back(record);
    }
    whole["recommendation"] = recommendation_of(found);
    if (found.sized) whole["slo"] = slo_record(*found.sized, found.setting);
    if (found.setting.trace) whole["trace"] = trace_record(found);
    for (const auto& [label, value] : found.facts) whole["setting"][lower_case(label)] = value;
    for (const sweep& each : found.sweeps) {
        for (const standing& point : each.points) {
            whole["sweep"].push_back({{"limiter", point.spec},
                                      {"goodput_per_s", figure(point.goodput().mean)},
                                      {"p99_latency_ms", figure(point.p99_latency().mean)}});
        }
    }
    return written(whole, format);
}

std::string as_data(const std::vector<study_case>& cases, output_format format) {
    json whole;
    for (const study_case& one : cases) {
        json record = record_of(one.setting);
        record["family"] = one.family;
        record["goodput_per_s"] = figure(one.goodput);
        record["best_fixed"] = one.best_fixed;
        record["best_fixed_goodput_per_s"] = figure(one.best_fixed_goodput);
        record["told_goodput_per_s"] = figure(one.told_goodput);
        record["best_published"] = one.best_rival;
        record["best_published_goodput_per_s"] = figure(one.best_rival_goodput);
        whole["results"].push_back(record);
    }
    return written(whole, format);
}

std::string as_data(const std::vector<scenario>& scenarios, output_format format) {
    json whole;
    for (const scenario& each : scenarios) whole["results"].push_back(record_of(each));
    return written(whole, format);
}

}  // namespace tollgate::compare
