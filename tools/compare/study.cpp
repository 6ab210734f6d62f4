#include "study.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include <tollgate/parallel.hpp>

#include "arena.hpp"
#include "model/dice.hpp"

namespace tollgate::compare {
namespace {

/// A run is at least this many mean service times, and long enough for the backend to serve this
/// many requests. The limiter starts cold, and the time that it takes to learn counts against it.
constexpr double shortest_run = 300;
constexpr double fewest_served = 10'000;

enum class course : std::uint8_t { steady, falling, rising };

scenario random_scenario(dice& random, overload beyond, course capacity_takes) {
    const bool changes = capacity_takes != course::steady;
    constexpr std::array costs{distribution::exponential, distribution::exponential,
                               distribution::constant, distribution::lognormal};
    const double capacity = std::round(random.log_uniform(changes ? 10 : 2, changes ? 200 : 500));
    const nanos service = scaled(std::chrono::seconds(1), random.log_uniform(0.001, 1));
    const double load = random.log_uniform(changes ? 1 : 0.5, 3);
    const double run = std::max(shortest_run, fewest_served / capacity) * (changes ? 3 : 1);

    scenario made{
        .load = {.rate = load * capacity / in_seconds(service),
                 .duration = scaled(service, run),
                 .service = service,
                 .costs = costs[static_cast<std::size_t>(random.uniform() * costs.size())]},
        .backend = {.capacity = std::llround(capacity), .beyond = beyond},
        .client = {.deadline = scaled(service, random.log_uniform(4, 20)), .backoff = service}};
    if (random.uniform() < 0.5) made.client.retries = 2;
    if (changes) {
        std::int64_t& usual = *made.backend.capacity;
        std::int64_t middle = std::llround(capacity / random.log_uniform(2, 6));
        if (capacity_takes == course::rising) std::swap(usual, middle);
        made.backend.changes = {{made.load.duration / 4, middle},
                                {made.load.duration / 4 * 3, usual}};
    }
    return made;
}

void run_case(study_case& one, const std::string& spec, int seeds) {
    const arena ground(one.setting, one.seed, seeds, {}, nullptr);
    const auto keep_best = [](const std::vector<standing>& field, std::string& name, double& most) {
        for (const standing& each : field) {
            if (!name.empty() && each.goodput().mean <= most) continue;
            name = each.spec;
            most = each.goodput().mean;
        }
    };
    one.goodput = ground.run({spec}, "").front().goodput().mean;
    for (const char* order : {"fifo", "lifo"}) {
        keep_best(sweep_limits(ground, order).points, one.best_fixed, one.best_fixed_goodput);
    }
    keep_best(ground.run(published_rules(), ""), one.best_rival, one.best_rival_goodput);
    one.told_goodput = one.best_fixed_goodput;
    if (one.setting.backend.changes.empty()) return;
    one.told_goodput =
        std::max(one.told_goodput, sweep_limits(ground.told(), "lifo").highest_goodput());
}

}  // namespace

std::vector<study_case> plan_study(int count, std::uint64_t seed) {
    std::vector<study_case> cases;
    for (scenario& each : built_in_scenarios())
        cases.push_back({"scenario", std::move(each), seed});
    const auto add_family = [&](const std::string& family, course capacity_takes, int size,
                                dice random) {
        for (int index = 0; index < size; ++index) {
            const overload beyond = index % 2 == 0 ? overload::slow : overload::refuse;
            cases.push_back({family, random_scenario(random, beyond, capacity_takes),
                             static_cast<std::uint64_t>(random.uniform() * 1e9)});
            cases.back().setting.name = family + "-" + std::to_string(index + 1);
        }
    };
    add_family("steady", course::steady, count, dice(seed));
    add_family("falling", course::falling, count / 4, dice(~seed));
    add_family("rising", course::rising, count / 4, dice(seed ^ (~std::uint64_t{0} << 32)));
    return cases;
}

void run_study(std::vector<study_case>& cases, const std::string& spec, int seeds,
               progress& meter) {
    meter.begin("studying " + spec, cases.size());
    parallel_for(std::size_t{0}, cases.size(), [&](std::size_t index) {
        run_case(cases[index], spec, seeds);
        meter.step();
    });
}

}  // namespace tollgate::compare
