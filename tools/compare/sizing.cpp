#include "sizing.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

namespace tollgate::compare {
namespace {

/// The most that a capacity or a limit may be.
constexpr std::int64_t highest_capacity = std::int64_t{1} << 40;

constexpr double load_step = 1.01;
constexpr double widest_load_factor = 1000;

/// More load on a generated run means more requests. It may have this many, or four times its own.
constexpr double most_trial_requests = 2e6;

/// With fewer, a percentile means little.
constexpr double fewest_trial_requests = 500;

/// A simpler limiter is preferred unless another strains the objective this much less.
constexpr double clearly_better = 0.95;

std::int64_t step_of_load(double factor) {
    return static_cast<std::int64_t>(std::log(factor) / std::log(load_step));
}

/// The hardest step that meets the objective, given that `easiest` does.
std::int64_t gallop(const std::function<bool(std::int64_t)>& meets, std::int64_t easiest,
                    std::int64_t start, std::int64_t hardest, std::int64_t stride) {
    std::int64_t met = easiest;
    std::int64_t missed = hardest + 1;
    for (std::int64_t step = std::clamp(start, met + 1, std::max(met + 1, hardest));
         missed - met > 1; stride = std::min(2 * stride, highest_capacity)) {
        const bool is_met = meets(step);
        (is_met ? met : missed) = step;
        step += is_met ? stride : -stride;
        if (step <= met || step >= missed) step = met + ((missed - met) / 2);
    }
    return met;
}

}  // namespace

attainment judge(const standing& runs, const std::vector<objective>& slo) {
    attainment found;
    double least_strain = 0;  // that the intervals allow
    double most_strain = 0;
    for (std::size_t index = 0; index < slo.size(); ++index) {
        const objective& term = slo[index];
        estimate figure = runs.of([&](const run_result& run) { return run.slo_figures[index]; });
        if (term.percentile == 100) figure = {runs.mean_of(&run_result::latency).max, std::nullopt};
        const double worse = figure.margin.value_or(0) * (term.is_latency() ? 1 : -1);
        found.figures.push_back(figure);
        found.strain = std::max(found.strain, term.strain(figure.mean));
        least_strain = std::max(least_strain, term.strain(figure.mean - worse));
        most_strain = std::max(most_strain, term.strain(figure.mean + worse));
    }
    found.is_close = least_strain <= 1 && most_strain > 1;
    return found;
}

sizer::sizer(const arena& ground, const std::vector<std::string>& specs)
    : ground_(ground.simulated()) {
    const backend_model& backend = ground_.setting().backend;
    for (const std::string& spec : specs) consider(spec);
    if (specs.empty()) {
        // The simplest come first. Sharing a backend that slows can beat queueing for it.
        candidates_ = {
            {"none", 0}, {"fifo", 1}, {"lifo", 1}, {"codel", 1}, {"fifo", 1, ",queue=0"}};
        if (backend.beyond == overload::slow) candidates_.push_back({"fifo", 2});
        consider("adaptive");
    }
    for (const arrival& each : ground_.first_load().arrivals) {
        heaviest_ = std::max(heaviest_, each.weight);
    }
    const auto unhindered = ground_.with_capacity(highest_capacity).run({"none"}, "sizing");
    const auto peak = static_cast<double>(
        std::ranges::max(unhindered.front().runs, {}, &run_result::peak_in_flight).peak_in_flight);
    double ample = std::max(1.0, peak);
    for (const capacity_change& change : backend.changes) {
        ample = std::max(ample, peak * static_cast<double>(*backend.capacity) /
                                    static_cast<double>(change.capacity));
    }
    ample_ = std::llround(std::ceil(std::min<double>(ample, highest_capacity)));
}

const trial& sizer::attempt(const candidate& who, std::int64_t capacity, double load) {
    const std::int64_t limit =
        std::min(std::max(heaviest_, who.limit_per_capacity * capacity), highest_capacity);
    const std::string spec = who.limit_per_capacity == 0
                                 ? who.strategy
                                 : fmt::format("{}:{}{}", who.strategy, limit, who.options);
    const std::tuple key(spec, capacity, load);
    if (const auto known = trials_.find(key); known != trials_.end()) return known->second;

    const auto runs = ground_.with_capacity(capacity).with_load_times(load).run(
        {spec}, fmt::format("sizing: {} at a capacity of {} and {:.3g} times the load", spec,
                            capacity, load));
    const trial made{judge(runs.front(), ground_.setting().slo), spec, capacity, load};
    return trials_.emplace(key, made).first->second;
}

const sizer::candidate& sizer::best_on(const line& along, std::int64_t step) const {
    const candidate* best = &candidates_.front();
    for (const candidate& each : candidates_) {
        const trial& leader = along.try_at(*best, step);
        const trial& rival = along.try_at(each, step);
        if (rival.meets() != leader.meets() ? rival.meets()
                                            : rival.strain < clearly_better * leader.strain) {
            best = &each;
        }
    }
    return *best;
}

frontier sizer::search(const line& along) const {
    std::optional<std::int64_t> reached;
    for (bool has_moved = true; std::exchange(has_moved, false);) {
        for (const candidate& each : candidates_) {
            const auto meets = [&](std::int64_t step) { return along.try_at(each, step).meets(); };
            const std::int64_t next = reached ? *reached + 1 : along.easiest;
            if (next > along.hardest || !meets(next)) continue;
            reached = gallop(meets, next, std::max(along.start, next), along.hardest, along.stride);
            has_moved = true;
        }
    }

    frontier found;
    const std::int64_t shown = reached.value_or(along.easiest);
    const candidate& winner = best_on(along, shown);
    if (reached) found.last_met = along.try_at(winner, shown);
    if (const std::int64_t next = reached ? shown + 1 : shown; next <= along.hardest) {
        found.first_missed = along.try_at(best_on(along, next), next);
    }
    for (const std::int64_t step : along.steps_around(reached ? shown : along.start)) {
        found.curve.push_back(along.try_at(winner, step));
    }
    return found;
}

/// A step is a capacity, negated.
sizer::line sizer::capacities() {
    const workload& load = ground_.first_load();
    const std::optional<std::int64_t> present = ground_.setting().backend.capacity;
    auto busy = static_cast<double>(ample_);  // on average, which the answer is seldom far above
    if (load.length > nanos(0)) {
        busy = std::clamp(static_cast<double>(load.arrivals.size()) * in_seconds(load.mean_work) /
                              in_seconds(load.length),
                          1.0, busy);
    }
    const auto start = static_cast<std::int64_t>(std::ceil(busy));
    return {.easiest = -ample_,
            .start = -start,
            .hardest = -1,
            .stride = 1 + (start / 8),
            .try_at = [this](const candidate& who, std::int64_t step) -> const trial& {
                return attempt(who, -step, 1);
            },
            .steps_around =
                [present](std::int64_t step) {
                    std::set<std::int64_t> all{step - 1, step + 1, -present.value_or(-step)};
                    for (const double factor : {0.6, 0.8, 1.0, 1.25, 1.5, 2.0}) {
                        all.insert(std::llround(static_cast<double>(step) * factor));
                    }
                    all.erase(0);
                    return std::vector(all.rbegin(), all.rend());
                }};
}

frontier sizer::find_capacity() {
    return search(capacities());
}

trial sizer::best_at(std::int64_t capacity) {
    return attempt(best_on(capacities(), -capacity), capacity, 1);
}

frontier sizer::find_load(std::int64_t capacity) {
    const scenario& setting = ground_.setting();
    const double requests = setting.expected_requests();
    double least = 1 / widest_load_factor;
    double most = widest_load_factor;
    if (!setting.trace) {
        most = std::min(
            {most, std::max(4.0, most_trial_requests / requests), most_requests / requests});
        if (setting.is_batch()) {
            least = std::max(least, 1 / requests);
        } else if (!setting.backend.changes.empty()) {
            least = std::clamp(fewest_trial_requests / requests, least, 1.0);
        }
    }
    const std::int64_t easiest = step_of_load(least);
    const std::int64_t hardest = step_of_load(most);
    return search({.easiest = easiest,
                   .start = 0,
                   .hardest = hardest,
                   .stride = step_of_load(1.1),
                   .try_at = [&](const candidate& who, std::int64_t step) -> const trial& {
                       return attempt(who, capacity,
                                      std::pow(load_step, static_cast<double>(step)));
                   },
                   .steps_around =
                       [&](std::int64_t step) {
                           std::set<std::int64_t> all{0};
                           for (const int offset : {-70, -30, -10, 0, 1, 10, 20}) {
                               all.insert(std::clamp(step + offset, easiest, hardest));
                           }
                           return std::vector(all.begin(), all.end());
                       }});
}

}  // namespace tollgate::compare
