#include "output/prose.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>

namespace tollgate::compare {
namespace {

std::string percent(double part, double whole) {
    return fmt::format("{:.0f}%", whole > 0 ? 100 * part / whole : 100);
}

std::string describe_running(const settings& wanted, int seeds) {
    const char* how = wanted.where.is_live ? "live" : "simulated";
    if (seeds == 1) return fmt::format("{} once, so there are no intervals", how);
    return fmt::format("{} with seeds {} to {}; ± is a 95% interval", how, wanted.seed,
                       wanted.seed + static_cast<std::uint64_t>(seeds) - 1);
}

/// What was assumed of each kind of file, where that is more than the options say.
std::string describe_reading(const trace_notes& reading) {
    std::vector<std::string> kinds;
    for (const file_layout& each : reading.layouts) {
        if (!each.stamps_ends && each.format != "Apache log") continue;
        std::string text = fmt::format("{}, stamped at each request's {}", each.format,
                                       each.stamps_ends ? "end" : "start");
        if (const std::string& title = each.titles[column::duration]; !title.empty()) {
            text += fmt::format(", with {} in units of {}", printable(title),
                                time_text(each.duration_unit));
        }
        if (std::ranges::count(kinds, text) == 0) kinds.push_back(std::move(text));
    }
    return fmt::to_string(fmt::join(kinds, "; "));
}

/// The highest goodput among those that do not tie for it.
const standing* runner_up(const comparison& found) {
    const standing* best = nullptr;
    for (std::size_t index = 0; index < found.field.size(); ++index) {
        if (std::ranges::binary_search(found.order.best_goodput, index)) continue;
        const standing& each = found.field[index];
        if (best == nullptr || each.goodput().mean > best->goodput().mean) best = &each;
    }
    return best;
}

}  // namespace

std::string describe_load(const scenario& setting) {
    const auto keys = [](std::size_t count) {
        return count > 1 ? fmt::format(", {} keys", count) : "";
    };
    if (setting.trace) {
        const std::optional<double> rate = setting.rate();
        return fmt::format("a trace of {} requests over {}{}{}", setting.trace->arrivals.size(),
                           time_text(setting.trace->length),
                           rate ? ", " + number_text(*rate) + "/s" : "",
                           keys(setting.trace->keys.size()));
    }
    const synthetic_load& load = setting.load;
    if (setting.is_batch()) return fmt::format("a batch of {}{}", load.batch, keys(load.keys));
    std::string text =
        fmt::format("{}/s for {}{}{}", number_text(load.rate), time_text(load.duration),
                    load.gaps == spacing::even ? ", evenly spaced" : "", keys(load.keys));
    if (load.bursts) {
        text += fmt::format(", ×{:g} for {} in every {}", load.bursts->factor,
                            time_text(load.bursts->length), time_text(load.bursts->period));
    }
    return text;
}

std::string describe_service(const synthetic_load& load) {
    constexpr std::array names{"exponential", "constant", "uniform", "lognormal", "pareto"};
    return fmt::format("{} {}", time_text(load.service),
                       names[static_cast<std::size_t>(load.costs)]);
}

std::string describe_capacity(const backend_model& backend) {
    if (!backend.capacity) return "never slows down";
    std::string text = fmt::format(
        "{} beyond {}", backend.beyond == overload::slow ? "slows" : "refuses", *backend.capacity);
    for (const auto& [at, capacity] : backend.changes) {
        text += fmt::format(", {} from {}", capacity, time_text(at));
    }
    return text;
}

std::string describe_backend(const backend_model& backend) {
    if (backend.flaky == 0) return describe_capacity(backend);
    return fmt::format("{}; {:.3g}% flaky", describe_capacity(backend), 100 * backend.flaky);
}

std::string describe_clients(const client_model& client) {
    std::string text = client.deadline ? "deadline " + time_text(*client.deadline) : "no deadline";
    if (client.retries == client_model::until_done) return text + ", retries until done";
    return client.retries == 0 ? text : fmt::format("{}, retries {}", text, client.retries);
}

std::string describe_skipped(const odd_lines& skipped) {
    if (skipped.count == 1) return "1 odd line: " + skipped.first;
    return fmt::format("{} odd lines, the first in {}", skipped.count, skipped.first);
}

std::vector<std::pair<std::string, std::string>> describe(const settings& wanted,
                                                          const trace_notes& reading, int seeds) {
    const scenario& setting = wanted.setting;
    const std::string& url = wanted.where.url;
    std::vector<std::pair<std::string, std::string>> facts;
    if (!setting.name.empty()) facts.emplace_back("Scenario", setting.name);
    facts.emplace_back("Load", describe_load(setting));
    if (const std::string how = describe_reading(reading); !how.empty())
        facts.emplace_back("Format", how);
    if (reading.skipped.count > 0) facts.emplace_back("Skipped", describe_skipped(reading.skipped));
    if (setting.trace && setting.trace->resolution) {
        facts.emplace_back(
            "Arrivals",
            fmt::format(
                "known only to {}, so each is spread at random over that time, by the seed; "
                "--arrival-resolution 1ns takes them as written",
                time_text(*setting.trace->resolution)));
    }
    if (url.empty()) {
        facts.emplace_back("Service", setting.trace
                                          ? time_text(setting.trace->mean_service) + " on average"
                                          : describe_service(setting.load));
    }
    facts.emplace_back("Backend", url.empty() ? describe_backend(setting.backend) : url);
    facts.emplace_back("Clients", describe_clients(setting.client));
    if (!setting.slo.empty()) facts.emplace_back("Objective", describe_slo(setting.slo));
    facts.emplace_back("Runs", describe_running(wanted, seeds));
    return facts;
}

std::string explain_choice(const comparison& found, const settings& wanted) {
    const standing& winner = found.winner();
    const request_counts counts = winner.counts();
    const double goodput = winner.goodput().mean;
    std::string text = fmt::format(
        "It completes {} requests a second, {} of those offered, with a p99 latency of {}.",
        number_text(goodput), percent(counts.completed, counts.offered()),
        measured_time_text(winner.p99_latency().mean));
    if (wanted.setting.is_batch()) {
        text += fmt::format(" The batch takes {} s.",
                            number_text(winner.of(&run_result::elapsed_s).mean));
    }
    if (found.sized) {
        text += fmt::format(" At this capacity, {}, {}.", found.sized->present,
                            found.meets_slo(found.order.winners.front())
                                ? "it is ranked among those that meet the objective"
                                : "no limiter meets the objective");
    }
    if (found.field.size() == 1) return text + " No other limiter was tried.";

    if (!found.order.merits.empty()) {
        text +=
            fmt::format(" Of the {} that tie on goodput, it {}.", found.order.best_goodput.size(),
                        fmt::join(found.order.merits, " and "));
    }
    if (const standing* next = runner_up(found)) {
        text += fmt::format(" The best of the rest, {}, has {} of its goodput.", next->spec,
                            percent(next->goodput().mean, goodput));
    }
    if (const auto ties = found.ties(); !ties.empty()) {
        text += fmt::format(" It is a tie with {}.", fmt::join(ties, ", "));
    }
    return text;
}

std::string explain_misjudgements(const comparison& found, const settings& wanted) {
    if (!wanted.where.url.empty()) return "Unknown: a real server's capacity cannot be varied.";
    if (found.misjudgements.empty()) {
        return "This backend never slows down, so a limit can only cost. Give it a --capacity.";
    }
    std::vector<std::string> sentences;
    for (const misjudgement& each : found.misjudgements) {
        std::string text = fmt::format("At a capacity of {} it completes {} a second",
                                       each.capacity, number_text(each.goodput));
        if (each.best_spec != found.winner().spec) {
            text += fmt::format(", {} of what {} does", percent(each.goodput, each.best_goodput),
                                each.best_spec);
        } else if (found.field.size() > 1) {
            text += ", and none of the others does better";
        }
        sentences.push_back(text + ".");
    }
    if (wanted.where.is_live) sentences.emplace_back("Both are simulated.");
    return fmt::to_string(fmt::join(sentences, " "));
}

std::vector<std::pair<std::string, std::string>> advice(const comparison& found) {
    if (!found.is_conclusive) return {{"No recommendation", found.why}};
    const std::string& spec = found.winner().spec;
    return {{"Recommended", means_no_limit(spec) ? spec + " (use no limiter)" : spec},
            {"Why", found.why},
            {"Capacity 30% off", found.if_misjudged}};
}

}  // namespace tollgate::compare
