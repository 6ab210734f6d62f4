#include "model/scenario.hpp"

#include <algorithm>
#include <cmath>
#include <utility>

#include "model/dice.hpp"

namespace tollgate::compare {
namespace {

/// One request in a hundred then costs a hundred times what the cheapest tenth do.
constexpr double lognormal_sigma = 1.3;

/// Below 2, so the variance is infinite.
constexpr double pareto_shape = 1.5;

/// Its mean is 1.
double draw_cost(distribution costs, dice& random) {
    switch (costs) {
        case distribution::exponential:
            return random.exponential();
        case distribution::constant:
            break;
        case distribution::uniform:
            return 2 * random.uniform();
        case distribution::lognormal:
            return std::exp(lognormal_sigma * (random.normal() - (lognormal_sigma / 2)));
        case distribution::pareto:
            return (1 - (1 / pareto_shape)) * std::exp(random.exponential() / pareto_shape);
    }
    return 1;
}

/// The moment by which `due` requests are expected, in seconds.
double time_of(double due, const synthetic_load& load) {
    const double steady = due / load.rate;
    if (!load.bursts) return steady;
    const auto& [period, length, factor] = *load.bursts;
    const double calm = in_seconds(period - length);
    const double per_period = calm + (in_seconds(length) * factor);
    const double periods = std::floor(steady / per_period);
    const double rest = steady - (periods * per_period);
    return (periods * in_seconds(period)) + std::min(rest, calm + ((rest - calm) / factor));
}

/// Gives each request a random time within its tick of the trace's clock. They keep their order.
/// If the clock stamped ends, it is the ends that lie within the tick and are in order, so they
/// are spread before the starts are worked out.
std::shared_ptr<const workload> spread_out(const workload& trace, nanos tick, std::uint64_t seed) {
    auto made = std::make_shared<workload>(trace);
    made->resolution.reset();
    dice random(seed);
    std::vector<nanos> times;
    times.reserve(trace.arrivals.size());
    for (const arrival& each : trace.arrivals) {
        times.push_back(each.at + scaled(tick, random.uniform()));
    }
    std::ranges::sort(times);
    for (std::size_t row = 0; row < times.size(); ++row) made->arrivals[row].at = times[row];
    made->move_stamps_to_starts();
    return made;
}

}  // namespace

// libstdc++ 12's stable_sort draws a deprecation warning from clang.
void sort_by_arrival(std::vector<arrival>& arrivals) {
    if (std::ranges::is_sorted(arrivals, {}, &arrival::at)) return;
    std::vector<std::pair<nanos, std::size_t>> order;
    order.reserve(arrivals.size());
    for (const arrival& each : arrivals) order.emplace_back(each.at, order.size());
    std::ranges::sort(order);
    std::vector<arrival> sorted;
    sorted.reserve(arrivals.size());
    for (const auto& [at, row] : order) sorted.push_back(arrivals[row]);
    arrivals = std::move(sorted);
}

void workload::move_stamps_to_starts() {
    if (!std::exchange(stamps_ends, false)) return;
    for (arrival& each : arrivals) each.at -= each.service;
    sort_by_arrival(arrivals);
}

void workload::measure_work() noexcept {
    double service = 0;
    double work = 0;
    for (const arrival& each : arrivals) {
        service += in_seconds(each.service);
        work += in_seconds(each.service) * static_cast<double>(each.weight);
    }
    const double count = std::max(1.0, static_cast<double>(arrivals.size()));
    mean_service = scaled(std::chrono::seconds(1), service / count);
    mean_work = scaled(std::chrono::seconds(1), work / count);
}

workload workload::sped_up(double factor) const {
    workload other = *this;
    for (arrival& each : other.arrivals) each.at = scaled(each.at, 1 / factor);
    other.length = scaled(length, 1 / factor);
    return other;
}

backend_model backend_model::with_capacity_times(double factor) const {
    const auto resize = [factor](std::int64_t& size) {
        size = std::max<std::int64_t>(1, std::llround(static_cast<double>(size) * factor));
    };
    backend_model other = *this;
    if (other.capacity) resize(*other.capacity);
    for (capacity_change& change : other.changes) resize(change.capacity);
    return other;
}

double scenario::expected_requests() const noexcept {
    if (trace) return static_cast<double>(trace->arrivals.size());
    if (is_batch()) return static_cast<double>(load.batch);
    double seconds = in_seconds(load.duration);
    if (load.bursts) {
        const auto& [period, length, factor] = *load.bursts;
        const nanos cut_short = std::max(nanos(0), (load.duration % period) - (period - length));
        seconds += (factor - 1) * in_seconds(((load.duration / period) * length) + cut_short);
    }
    return load.rate * seconds;
}

std::optional<double> scenario::rate() const noexcept {
    if (is_batch() || (trace && trace->length == nanos(0))) return std::nullopt;
    return trace ? expected_requests() / in_seconds(trace->length) : load.rate;
}

scenario scenario::with_load_times(double factor) const {
    scenario other = *this;
    if (is_batch()) {
        other.load.batch =
            std::max<std::int64_t>(1, std::llround(static_cast<double>(load.batch) * factor));
        return other;
    }
    other.load.rate *= factor;
    if (factor < 1 && backend.changes.empty())
        other.load.duration = scaled(load.duration, 1 / factor);
    return other;
}

std::optional<nanos> scenario::last_upset() const noexcept {
    std::optional<nanos> last;
    if (!backend.changes.empty()) last = backend.changes.back().at;
    if (load.bursts && !trace && !is_batch() && load.duration > load.bursts->period) {
        const nanos period = load.bursts->period;
        last = std::max(last.value_or(nanos(0)), ((load.duration - nanos(1)) / period) * period);
    }
    return last;
}

std::shared_ptr<const workload> scenario::requests(std::uint64_t seed) const {
    if (trace) return trace->resolution ? spread_out(*trace, *trace->resolution, seed) : trace;
    auto made = std::make_shared<workload>();
    for (std::uint32_t key = 1; key <= load.keys; ++key) {
        made->keys.push_back("key-" + std::to_string(key));
    }
    const double expected = expected_requests();
    made->arrivals.reserve(static_cast<std::size_t>(expected + (5 * std::sqrt(expected))));

    dice random(seed);
    const auto add = [&](nanos at) {
        arrival next{.at = at, .service = scaled(load.service, draw_cost(load.costs, random))};
        if (load.keys > 1 && random.uniform() >= load.noisy_share) {
            next.key = static_cast<std::uint32_t>(random.uniform() * load.keys);
        }
        made->arrivals.push_back(next);
    };
    if (is_batch()) {
        for (std::int64_t item = 0; item < load.batch; ++item) add(nanos(0));
    } else {
        made->length = load.duration;
        const bool is_even = load.gaps == spacing::even;
        for (double due = is_even ? 0 : random.exponential(); due < expected;) {
            add(scaled(std::chrono::seconds(1), time_of(due, load)));
            due += is_even ? 1 : random.exponential();
        }
    }
    made->measure_work();
    return made;
}

std::vector<scenario> built_in_scenarios() {
    using namespace std::chrono_literals;
    return {
        {.name = "overload",
         .purpose = "Steady overload: half as much again as the backend can serve",
         .load = {.rate = 1500, .duration = 20s, .service = 20ms},
         .backend = {.capacity = 20},
         .client = {.deadline = 200ms}},
        {.name = "scrape",
         .purpose = "A scrape of 10,000 URLs on 50 hosts, over a link that fills at 64",
         .load = {.batch = 10'000, .service = 300ms, .keys = 50},
         .backend = {.capacity = 64},
         .client = {.retries = client_model::until_done}},
        {.name = "api",
         .purpose = "An API that takes five at once and refuses the rest",
         .load = {.rate = 48, .duration = 300s, .service = 100ms},
         .backend = {.capacity = 5, .beyond = overload::refuse},
         .client = {.deadline = 2s, .retries = 2}},
        {.name = "bursts",
         .purpose = "Half the capacity, and six times that for one second in five",
         .load = {.rate = 500, .duration = 29s, .service = 20ms, .bursts = {{5s, 1s, 6}}},
         .backend = {.capacity = 20},
         .client = {.deadline = 200ms}},
        {.name = "capacity-drop",
         .purpose = "The backend loses four fifths of its capacity, and later recovers",
         .load = {.rate = 1000, .duration = 60s, .service = 40ms},
         .backend = {.capacity = 40, .changes = {{15s, 8}, {45s, 40}}},
         .client = {.deadline = 200ms}},
        {.name = "noisy-tenant",
         .purpose = "One tenant of ten sends three quarters of an overload",
         .load = {.rate = 2000, .duration = 15s, .service = 20ms, .keys = 10, .noisy_share = 0.72},
         .backend = {.capacity = 20},
         .client = {.deadline = 200ms}},
        {.name = "heavy-tail",
         .purpose = "Overload in which costs vary a hundredfold",
         .load = {.rate = 1300, .duration = 30s, .service = 20ms, .costs = distribution::lognormal},
         .backend = {.capacity = 20},
         .client = {.deadline = 500ms}},
    };
}

}  // namespace tollgate::compare
