#include "arena.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include <tollgate/parallel.hpp>
#include <tollgate/strategy.hpp>

namespace tollgate::compare {
namespace {

/// The most that a spec may name.
constexpr std::int64_t highest_limit = std::int64_t{1} << 40;

/// Each pass halves the gaps beside the best limit: five leave 2%. A pass against a server takes
/// real time and real traffic.
constexpr int simulated_passes = 5;
constexpr int live_passes = 1;

/// Doubling ends this far beyond the best so far. Past a backend's capacity nothing improves.
constexpr std::int64_t simulated_overshoot = 8;
constexpr std::int64_t live_overshoot = 4;

double mean_goodput(const standing& point) {
    return point.goodput().mean;
}

void add_points(sweep& found, const arena& ground, const std::set<std::int64_t>& limits) {
    std::vector<std::string> specs;
    specs.reserve(limits.size());
    for (const auto limit : limits) specs.push_back(fmt::format("{}:{}", found.strategy, limit));
    auto limit = limits.begin();
    for (standing& point : ground.run(specs, "sweeping at " + specs.front())) {
        const auto place = std::ranges::lower_bound(found.limits, *limit) - found.limits.begin();
        found.limits.insert(found.limits.begin() + place, *limit++);
        found.points.insert(found.points.begin() + place, std::move(point));
    }
    const ranking order = rank(found.points, ground.setting().is_batch());
    found.best = order.winners.front();
    found.knee = order.best_goodput.front();
}

std::set<std::int64_t> capacities_of(const backend_model& model) {
    std::set<std::int64_t> all;
    if (model.capacity) all.insert(*model.capacity);
    for (const capacity_change& change : model.changes) all.insert(change.capacity);
    return all;
}

/// The untried limits halfway to the neighbours of the best, the knee and the peak.
std::set<std::int64_t> gaps_to_fill(const sweep& found) {
    const auto peak = static_cast<std::size_t>(
        std::ranges::max_element(found.points, {}, mean_goodput) - found.points.begin());
    std::set<std::int64_t> limits;
    for (const std::size_t at : {found.best, found.knee, peak}) {
        for (const std::size_t upper : {at, at + 1}) {
            if (upper == 0 || upper == found.limits.size()) continue;
            const std::int64_t gap = found.limits[upper] - found.limits[upper - 1];
            if (gap > 1) limits.insert(found.limits[upper] - (gap / 2));
        }
    }
    return limits;
}

}  // namespace

arena::arena(scenario setting, std::uint64_t first_seed, int seeds, venue where, progress* meter)
    : setting_(std::move(setting)),
      first_seed_(first_seed),
      where_(std::move(where)),
      meter_(meter),
      loads_(static_cast<std::size_t>(seeds)) {
    parallel_for(std::size_t{0}, loads_.size(), [this](std::size_t seed) {
        loads_[seed] = setting_.requests(first_seed_ + seed);
    });
}

std::vector<standing> arena::run(const std::vector<std::string>& specs,
                                 const std::string& stage) const {
    std::vector<standing> field;
    field.reserve(specs.size());
    for (const std::string& spec : specs) {
        field.push_back({spec, "", std::vector<run_result>(loads_.size())});
    }
    const auto run_one = [&](std::size_t index) {
        standing& entrant = field[index / loads_.size()];
        const std::size_t seed = index % loads_.size();
        const run_plan plan{setting_, *loads_[seed], entrant.spec, first_seed_ + seed, is_told_};
        entrant.runs[seed] = where_.is_live ? run_live(plan, where_.url) : simulate(plan);
        if (meter_ != nullptr) meter_->step();
    };
    const std::size_t runs = specs.size() * loads_.size();
    if (meter_ != nullptr) meter_->begin(stage, runs);
    if (where_.is_live) {
        for (std::size_t index = 0; index < runs; ++index) run_one(index);
    } else {
        parallel_for(std::size_t{0}, runs, run_one);
    }
    return field;
}

arena arena::simulated(double capacity_factor) const {
    arena other = *this;
    other.where_ = {};
    other.setting_.backend = setting_.backend.with_capacity_times(capacity_factor);
    return other;
}

arena arena::with_capacity(std::int64_t capacity) const {
    const std::int64_t present = setting_.backend.capacity.value_or(capacity);
    arena other = simulated(static_cast<double>(capacity) / static_cast<double>(present));
    other.setting_.backend.capacity = capacity;
    return other;
}

arena arena::with_load_times(double factor) const {
    if (factor == 1) return *this;
    if (!setting_.trace) {
        return {setting_.with_load_times(factor), first_seed_, static_cast<int>(loads_.size()),
                where_, meter_};
    }
    arena other = *this;
    for (auto& load : other.loads_) load = std::make_shared<workload>(load->sped_up(factor));
    return other;
}

arena arena::told() const {
    arena other = simulated();
    other.is_told_ = true;
    return other;
}

std::vector<std::string> published_rules() {
    std::vector<std::string> specs;
    for (const char* rule : {"aimd", "vegas", "gradient2"}) {
        specs.emplace_back(rule);
        // A limit at the rule's own maximum changes nothing but the order.
        specs.push_back(fmt::format("{}+lifo:{}", rule, adaptive_options().max));
    }
    return specs;
}

double sweep::highest_goodput() const {
    return mean_goodput(*std::ranges::max_element(points, {}, mean_goodput));
}

sweep sweep_limits(const arena& ground, const std::string& strategy) {
    const bool is_live = ground.where().is_live;
    std::int64_t lowest = 1;  // below the heaviest request, a limit refuses it outright
    for (const arrival& each : ground.first_load().arrivals) lowest = std::max(lowest, each.weight);
    std::set<std::int64_t> capacities = capacities_of(ground.setting().backend);
    const std::int64_t unknown = is_live ? 0 : highest_limit;
    const std::int64_t capacity = capacities.empty() ? unknown : *capacities.rbegin();

    sweep found{strategy};
    for (std::int64_t limit = lowest; limit <= highest_limit; limit *= 2) {
        add_points(found, ground, {limit});
        if (std::ranges::none_of(found.points.back().runs, &run_result::has_queued)) break;
        const std::int64_t overshoot = is_live ? live_overshoot : simulated_overshoot;
        const bool has_goodput = found.highest_goodput() > 0 || !is_live;
        if (has_goodput && limit > capacity && limit >= overshoot * found.limits[found.best]) break;
    }
    // Goodput can have a peak there that is too narrow to show at the limits beside it.
    std::erase_if(capacities, [&](std::int64_t each) {
        return each < lowest || each > found.limits.back() ||
               std::ranges::binary_search(found.limits, each);
    });
    if (!capacities.empty()) add_points(found, ground, capacities);
    for (int pass = 0; pass < (is_live ? live_passes : simulated_passes); ++pass) {
        const std::set<std::int64_t> limits = gaps_to_fill(found);
        if (limits.empty()) break;
        add_points(found, ground, limits);
    }
    return found;
}

}  // namespace tollgate::compare
