// What is asked of a limiter: a load, a backend behind it, and how patient the clients are.
#pragma once

#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "model/objective.hpp"
#include "units.hpp"

namespace tollgate::compare {

/// In one run. Each takes 32 bytes, and about 200 more while it waits.
inline constexpr std::int64_t most_requests = 20'000'000;

struct arrival {
    nanos at;
    nanos service;  ///< On a backend that is not overloaded.
    std::int64_t weight = 1;
    std::uint32_t key = 0;  ///< An index into the workload's keys.
};

/// Those that arrive together keep their order.
void sort_by_arrival(std::vector<arrival>& arrivals);

/// The requests of one run, in order of arrival.
struct workload {
    std::vector<arrival> arrivals;
    std::vector<std::string> keys;
    nanos length{};  ///< Of the period in which they arrive.
    nanos mean_service{};
    nanos mean_work{};  ///< Service time × weight.

    /// If a trace's clock is coarse, each request came at some time within this much after `at`.
    std::optional<nanos> resolution{};

    /// Each `at` is when the request ended. Only a trace that is still to be spread is like this.
    bool stamps_ends = false;

    /// Does nothing unless `stamps_ends`.
    void move_stamps_to_starts();
    void measure_work() noexcept;

    /// The same requests, arriving `factor` times as fast.
    [[nodiscard]] workload sped_up(double factor) const;
};

enum class spacing : std::uint8_t { poisson, even };
enum class distribution : std::uint8_t { exponential, constant, uniform, lognormal, pareto };

/// The last `length` of each `period` has `factor` times the usual rate.
struct burst_pattern {
    nanos period;
    nanos length;
    double factor;
};

struct synthetic_load {
    double rate = 0;  ///< Per second.
    nanos duration{};
    std::int64_t batch = 0;  ///< If above zero, this many at the start, and no others.
    spacing gaps = spacing::poisson;
    nanos service{};  ///< The mean.
    distribution costs = distribution::exponential;
    std::optional<burst_pattern> bursts{};
    std::uint32_t keys = 1;
    double noisy_share = 0;  ///< Sent by the first key. The rest is spread evenly over all.
};

enum class overload : std::uint8_t {
    slow,    ///< Those in flight share the capacity equally.
    refuse,  ///< One that does not fit is turned away.
};

struct capacity_change {
    nanos at;
    std::int64_t capacity;
};

struct backend_model {
    std::optional<std::int64_t> capacity{};  ///< The weight that it serves at full speed.
    overload beyond = overload::slow;
    std::vector<capacity_change> changes{};  ///< In order of time.
    double flaky = 0;  ///< The share of calls that it refuses whatever the load.

    [[nodiscard]] backend_model with_capacity_times(double factor) const;
};

struct client_model {
    static constexpr int until_done = std::numeric_limits<int>::max();

    std::optional<nanos> deadline{};  ///< From arrival.
    int retries = 0;                  ///< After a refusal, by the backend or the limiter.
    nanos backoff = std::chrono::milliseconds(100);  ///< Doubles with each retry.
};

struct scenario {
    std::string name{};
    std::string purpose{};
    synthetic_load load{};
    std::shared_ptr<const workload> trace{};  ///< Takes the place of `load`.
    backend_model backend{};
    client_model client{};
    std::vector<objective> slo{};

    [[nodiscard]] bool is_batch() const noexcept { return !trace && load.batch > 0; }
    [[nodiscard]] bool has_exact_arrivals() const noexcept { return trace && !trace->resolution; }
    [[nodiscard]] double expected_requests() const noexcept;

    /// Per second: a trace's mean, or a generated load's between bursts. Nothing if all come at
    /// once.
    [[nodiscard]] std::optional<double> rate() const noexcept;

    /// For a generated load: that much more rate, or that many more items. A lighter load goes on
    /// for longer, so that it has as many requests, unless the backend's changes fix its length.
    [[nodiscard]] scenario with_load_times(double factor) const;

    /// When the last burst ends or the capacity last changes, if either happens.
    [[nodiscard]] std::optional<nanos> last_upset() const noexcept;

    [[nodiscard]] std::shared_ptr<const workload> requests(std::uint64_t seed) const;
};

/// The first is the default.
[[nodiscard]] std::vector<scenario> built_in_scenarios();

}  // namespace tollgate::compare
