#include "comparison.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <stdexcept>

#include "diagnosis.hpp"
#include "output/prose.hpp"

namespace tollgate::compare {
namespace {

constexpr int usual_seeds = 5;

/// Over all seeds. By default a long load gets fewer, since it has less noise to average out.
constexpr double usual_total_requests = 2e6;
constexpr double most_total_requests = 100e6;

constexpr double capacity_error = 0.3;

int count_seeds(const settings& wanted) {
    const scenario& setting = wanted.setting;
    const double requests = setting.expected_requests();
    if (requests > most_requests) {
        throw std::invalid_argument(
            fmt::format("--rate × --duration is {:.3g} requests, and the limit is {} million",
                        requests, most_requests / 1'000'000));
    }
    if (wanted.seeds) {
        if (setting.has_exact_arrivals() || *wanted.seeds * requests <= most_total_requests)
            return *wanted.seeds;
        throw std::invalid_argument(
            fmt::format("--seeds {} makes {:.3g} requests in all, and the limit is {} million",
                        *wanted.seeds, *wanted.seeds * requests, most_total_requests / 1e6));
    }
    const bool has_chance =
        !setting.has_exact_arrivals() || setting.client.retries > 0 || setting.backend.flaky > 0;
    if (wanted.where.is_live || !has_chance) return 1;
    return static_cast<int>(std::clamp<double>(usual_total_requests / requests, 1, usual_seeds));
}

/// Specs with their roles. Those that need a number get the one that the sweep found. Among
/// equals the first is recommended, so the simplest come first.
std::vector<std::pair<std::string, std::string>> usual_field(const std::vector<sweep>& sweeps,
                                                             const workload& load) {
    std::vector<standing> bests;
    std::vector<std::pair<std::string, std::string>> field{{"none", "no limit"}};
    for (const sweep& each : sweeps) {
        bests.push_back(each.points[each.best]);
        field.emplace_back(bests.back().spec, "swept");
    }
    const std::size_t better = rank(bests, false).winners.front();
    field[better + 1].second = "best fixed";
    const std::int64_t limit = sweeps[better].limits[sweeps[better].best];
    const auto keys = std::ssize(load.keys);
    const bool has_weights =
        std::ranges::any_of(load.arrivals, [](const arrival& each) { return each.weight != 1; });

    const auto add = [&](std::string spec) { field.emplace_back(std::move(spec), ""); };
    add(fmt::format("fixed:{}", limit));
    add(fmt::format("codel:{}", limit));
    add(fmt::format("per-key:{}", (limit + keys - 1) / keys));
    const double goodput = bests[better].goodput().mean;
    const char* const unit = has_weights ? ",unit=request" : "";
    add(fmt::format("rate:{}/s{}", number_text(std::max(goodput, 0.01)), unit));
    add("adaptive");
    for (const std::string& spec : published_rules()) add(spec);
    if (keys > 1) {
        // One key may still take it all, but when several wait they take turns.
        add(fmt::format("{}+per-key:{}", bests[better].spec, limit));
        add(fmt::format("adaptive+per-key:{}", limit));
        // An equal quota for each, as a public API would set. Bursts together fill the limit.
        add(fmt::format("per-key-rate:{}/s,burst={}{}",
                        number_text(std::max(goodput / static_cast<double>(keys), 0.01)),
                        (limit + keys - 1) / keys, unit));
    }
    return field;
}

misjudgement misjudge(const arena& ground, const comparison& found, double factor) {
    std::vector<std::string> specs;
    specs.reserve(found.field.size());
    for (const standing& each : found.field) specs.push_back(each.spec);
    const arena other = ground.simulated(factor);
    const auto field = other.run(specs, fmt::format("trying {:g} times the capacity", factor));
    const standing& best = *std::ranges::max_element(
        field, {}, [](const standing& each) { return each.goodput().mean; });
    return {factor, *other.setting().backend.capacity,
            field[found.order.winners.front()].goodput().mean, best.spec, best.goodput().mean};
}

/// Those that meet the objective are ranked among themselves, if any does.
ranking rank_field(const comparison& found) {
    std::vector<std::size_t> eligible;
    for (std::size_t index = 0; index < found.field.size(); ++index) {
        if (found.meets_slo(index)) eligible.push_back(index);
    }
    return rank(found.field, found.setting.is_batch(), eligible);
}

/// Runs the limiters that the user named, or else the usual field and `for_slo`.
void run_field(comparison& found, const arena& ground, const settings& wanted,
               const std::optional<std::string>& for_slo) {
    // A server gets no traffic for the sake of a chart. A model is swept in virtual time.
    const bool has_server = !wanted.where.url.empty();
    if (wanted.limiters.empty() || (!wanted.report.empty() && !has_server)) {
        for (const char* order : {"fifo", "lifo"}) {
            found.sweeps.push_back(sweep_limits(has_server ? ground : ground.simulated(), order));
        }
    }

    std::vector<std::string> specs = wanted.limiters;
    std::vector<std::string> roles(specs.size());
    if (specs.empty()) {
        for (auto& [spec, role] : usual_field(found.sweeps, ground.first_load())) {
            specs.push_back(std::move(spec));
            roles.push_back(std::move(role));
        }
        if (for_slo && std::ranges::count(specs, *for_slo) == 0) {
            specs.push_back(*for_slo);
            roles.emplace_back();
        }
    }
    found.field = ground.run(specs, "comparing");
    for (std::size_t index = 0; index < roles.size(); ++index)
        found.field[index].role = roles[index];
    found.order = rank_field(found);
}

sizing finish_sizing(sizer& search, const comparison& found, bool has_capacity) {
    // The answer must not call for more capacity than a limiter in the table has shown to do.
    if (found.meets_slo(found.order.winners.front()) && has_capacity)
        search.consider(found.winner().spec);
    sizing sized{
        .capacity = search.find_capacity(), .present = *found.setting.backend.capacity, .load = {}};
    if (found.setting.rate() || found.setting.is_batch())
        sized.load = search.find_load(sized.present);
    // If the service times alone miss the objective, the load has nothing to add.
    if (sized.load && !sized.load->last_met && !sized.capacity.last_met) sized.load.reset();
    return sized;
}

}  // namespace

bool comparison::meets_slo(std::size_t index) const {
    return !setting.slo.empty() && judge(field[index], setting.slo).meets();
}

std::vector<std::string> comparison::ties() const {
    std::vector<std::string> specs;
    for (std::size_t at = 1; is_conclusive && at < order.winners.size(); ++at) {
        specs.push_back(field[order.winners[at]].spec);
    }
    return specs;
}

std::string comparison::verdict_on(std::size_t index) const {
    if (!is_conclusive || !std::ranges::binary_search(order.winners, index)) return "";
    return order.winners.size() == 1 ? "best" : "tie";
}

comparison run_comparison(settings wanted, progress& meter) {
    comparison found;
    if (wanted.trace) {
        meter.begin("reading " + wanted.trace->paths.front(), 1);
        recorded_trace recorded = read_trace(*wanted.trace);
        wanted.setting.trace = std::move(recorded.load);
        found.reading = std::move(recorded.notes);
    }
    const int seeds = count_seeds(wanted);
    arena ground(wanted.setting, wanted.seed, seeds, wanted.where, &meter);
    if (ground.first_load().arrivals.empty()) {
        throw std::invalid_argument("no request arrives: raise --rate or --duration");
    }

    std::optional<sizer> search;
    std::optional<std::string> for_slo;
    const bool has_capacity = wanted.setting.backend.capacity.has_value();
    if (!wanted.setting.slo.empty()) {
        search.emplace(ground, wanted.limiters);
        std::optional<std::int64_t>& capacity = wanted.setting.backend.capacity;
        if (!capacity) {  // then the limiters are compared at the one that is needed
            const frontier needed = search->find_capacity();
            capacity = (needed.last_met ? needed.last_met : needed.first_missed)->capacity;
            ground = arena(wanted.setting, wanted.seed, seeds, wanted.where, &meter);
        }
        for_slo = search->best_at(*capacity).spec;
    }
    found.setting = wanted.setting;
    found.facts = describe(wanted, found.reading, seeds);
    run_field(found, ground, wanted, for_slo);
    if (search) found.sized = finish_sizing(*search, found, has_capacity);

    if (auto cause = diagnose(found.field, ground.first_load(), wanted, found.reading)) {
        found.is_conclusive = false;
        found.why = std::move(*cause);
        return found;
    }
    if (wanted.setting.backend.capacity) {
        for (const double factor : {1 - capacity_error, 1 + capacity_error}) {
            found.misjudgements.push_back(misjudge(ground, found, factor));
        }
    }
    found.why = explain_choice(found, wanted);
    found.if_misjudged = explain_misjudgements(found, wanted);
    return found;
}

}  // namespace tollgate::compare
