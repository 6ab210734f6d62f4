// metrics(): a survey in the Prometheus text format.
//
// Its labels are names, states and reasons. Keys and requests' labels are left out, since a program
// may have any number of those, and each would be a series for ever.

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include <tollgate/diagnostics.hpp>

#include "inspect/survey.hpp"
#include "inspect/text.hpp"
#include "platform/thread.hpp"

namespace tollgate {
namespace detail {
namespace {

/// A counter of objects that share a name. It must not fall when one of them is destroyed, or
/// Prometheus would take that for a restart and count all that the others have again. So it grows
/// by what each has gained since the last scrape.
struct running_total {
    double value = 0;
    std::map<std::uint64_t, double> parts;  // by the object's serial
};

/// By series. Each scrape keeps only what it has seen.
using running_totals = std::map<std::string, running_total>;

struct scrape {
    std::string page;
    const running_totals& earlier;
    running_totals totals{};
};

/// Which object a sample is of.
struct sample_source {
    std::string label;
    std::uint64_t serial = 0;
    bool has_gauges = true;
};

/// The samples of one metric. A series may appear only once, so those with the same labels merge.
class metric_family {
public:
    enum class type : std::uint8_t { counter, gauge, histogram };

    metric_family(scrape& whole, type sort, std::string_view name, std::string_view help)
        : whole_(whole), sort_(sort), name_(std::string("tollgate_").append(name)), help_(help) {}

    /// `more` is any further labels.
    void add(const sample_source& from, std::int64_t value, const std::string& more = "") {
        add(from, "", more, static_cast<double>(value));
    }

    void raise(const sample_source& from, double value) {
        if (!from.has_gauges) return;
        double& highest = value_of(name_ + '{' + from.label + '}');
        highest = std::max(highest, value);
    }

    void add(const sample_source& from, const histogram& spans) {
        constexpr double per_second = 1e9;
        double count = 0;
        for (std::size_t i = 0; i < histogram::bounds.size(); ++i) {
            count += static_cast<double>(spans.counts[i]);
            if (!is_published(histogram::bounds[i])) continue;
            const double bound = static_cast<double>(histogram::bounds[i]) / per_second;
            add(from, "_bucket", ",le=\"" + exact_number(bound) + '"', count);
        }
        count += static_cast<double>(spans.counts.back());
        add(from, "_bucket", ",le=\"+Inf\"", count);
        add(from, "_sum", "", spans.total / per_second);
        add(from, "_count", "", count);
    }

    void write() {
        if (order_.empty()) return;
        constexpr std::array types{"counter", "gauge", "histogram"};
        std::string& page = whole_.page;
        page.append("# HELP ").append(name_).append(" ").append(help_).append("\n# TYPE ");
        page.append(name_).append(" ").append(types[static_cast<std::size_t>(sort_)]).append("\n");
        for (const std::string& series : order_) {
            page.append(series).append(" ").append(exact_number(values_[series])).append("\n");
        }
    }

private:
    /// From 10 µs to 100 s: 1, 2.5 and 5 in each decade, as Prometheus's own defaults are.
    static bool is_published(std::int64_t bound) noexcept {
        if (bound < 10'000 || bound > 100'000'000'000) return false;
        while (bound % 10 == 0) bound /= 10;
        return bound == 1 || bound == 25 || bound == 5;
    }

    double& value_of(const std::string& series) {
        const auto [place, is_new] = values_.try_emplace(series);
        if (is_new) order_.push_back(series);
        return place->second;
    }

    void add(const sample_source& from, const char* suffix, const std::string& more, double value) {
        const std::string series = name_ + suffix + '{' + from.label + more + '}';
        if (sort_ == type::gauge) {
            if (from.has_gauges) value_of(series) += value;
            return;
        }
        const auto [place, is_new] = whole_.totals.try_emplace(series);
        running_total& total = place->second;
        double before = 0;
        if (const auto last = whole_.earlier.find(series); last != whole_.earlier.end()) {
            if (is_new) total.value = last->second.value;
            const auto part = last->second.parts.find(from.serial);
            if (part != last->second.parts.end()) before = part->second;
        }
        total.parts[from.serial] = std::max(value, before);
        value_of(series) = total.value += std::max(value - before, 0.0);
    }

    scrape& whole_;
    const type sort_;
    const std::string name_;
    const std::string_view help_;
    std::vector<std::string> order_;
    std::map<std::string, double> values_;
};

sample_source source_of(const pool_survey& one) {
    return {"pool=" + prometheus_string(one.name.empty() ? "unnamed" : one.name), one.serial};
}
sample_source source_of(const limiter_survey& one) {
    return {"limiter=" + prometheus_string(one.name), one.serial, !one.is_jammed};
}
sample_source source_of(const group_survey& one) {
    return {"group=" + prometheus_string(one.name)};
}

/// Writes metrics that each have a series, or a few, for every one of some objects.
template <class Object>
class metric_writer {
public:
    using type = metric_family::type;

    metric_writer(scrape& whole, const std::vector<Object>& objects)
        : whole_(whole), objects_(objects) {}

    /// `fill` is given the family, and an object both as a source and as itself.
    template <std::invocable<metric_family&, const sample_source&, const Object&> Fill>
    void operator()(type sort, std::string_view name, std::string_view help, Fill fill) {
        metric_family family(whole_, sort, name, help);
        for (const Object& each : objects_) fill(family, source_of(each), each);
        family.write();
    }

    /// For one of an object's figures.
    template <class Figures, std::integral T>
    void operator()(type sort, std::string_view name, std::string_view help, T Figures::* figure) {
        (*this)(sort, name, help,
                [&](metric_family& family, const sample_source& from, const Object& one) {
                    family.add(from, one.figures.*figure);
                });
    }

private:
    scrape& whole_;
    const std::vector<Object>& objects_;
};

template <class Figures>
void add_states(metric_family& family, const sample_source& from, const Figures& figures) {
    family.add(from, figures.queued, ",state=\"queued\"");
    family.add(from, figures.running, ",state=\"running\"");
    family.add(from, figures.blocked, ",state=\"blocked\"");
    family.add(from, figures.suspended, ",state=\"suspended\"");
}

void write_pool_metrics(metric_writer<pool_survey> write) {
    using enum metric_family::type;
    write(gauge, "pool_workers", "How many tasks may compute at once.",
          [](auto& family, const auto& from, auto& pool) { family.add(from, pool.workers); });
    write(gauge, "pool_threads", "Workers and spares alive.", &scheduler_stats::threads);
    write(gauge, "pool_max_threads", "Workers and the cap on spares.",
          [](auto& family, const auto& from, auto& pool) {
              family.add(from, std::int64_t{pool.workers} + pool.spares);
          });
    write(
        gauge, "pool_tasks", "Tasks and coroutines, by what they are doing.",
        [](auto& family, const auto& from, auto& pool) { add_states(family, from, pool.figures); });
    write(counter, "pool_started_tasks_total", "Jobs that a thread has taken from a queue.",
          &scheduler_stats::tasks);
    write(counter, "pool_steals_total", "Times that a thread took work from another.",
          &scheduler_stats::steals);
    write(counter, "pool_sleeps_total", "Times that a thread ran out of work.",
          &scheduler_stats::sleeps);
    write(counter, "pool_stalls_total", "Seats taken from threads found asleep in a task.",
          &scheduler_stats::stalls);
}

void write_limiter_metrics(metric_writer<limiter_survey> write) {
    using enum metric_family::type;
    write(gauge, "limiter_limit", "The limit of its first link.", &limiter_stats::limit);
    write(gauge, "limiter_in_flight", "What is held, in the unit of the limit.",
          &limiter_stats::in_flight);
    write(gauge, "limiter_waiting", "Requests in its queue.", &limiter_stats::waiting);
    write(gauge, "limiter_oldest_wait_seconds", "How long the oldest of those has waited.",
          [](auto& family, const auto& from, auto& one) {
              family.raise(from, one.figures.oldest_wait.count());
          });
    write(counter, "limiter_admitted_total", "Requests admitted.", &limiter_stats::admitted);
    write(counter, "limiter_refused_total", "Requests refused, by reason.",
          [](auto& family, const auto& from, auto& one) {
              for (std::size_t reason = 1; reason < refusal_count; ++reason) {
                  family.add(
                      from, one.figures.refusals[reason],
                      ",reason=" + prometheus_string(to_string(static_cast<refusal>(reason))));
              }
          });
    write(histogram, "limiter_wait_seconds", "How long admitted requests waited.",
          [](auto& family, const auto& from, auto& one) { family.add(from, one.times.front()); });
    write(histogram, "limiter_hold_seconds", "How long permits were held.",
          [](auto& family, const auto& from, auto& one) { family.add(from, one.times.back()); });
}

void write_group_metrics(metric_writer<group_survey> write) {
    write(metric_family::type::gauge, "group_tasks", "Unfinished tasks, by what they are doing.",
          [](auto& family, const auto& from, auto& one) {
              family.add(from, one.figures.waiting, ",state=\"waiting\"");
              add_states(family, from, one.figures);
          });
}

struct scrape_history {
    const std::uint32_t generation = platform::fork_generation;
    std::mutex turn{};
    running_totals totals{};
};

/// A child of fork() starts afresh, since a scrape may have been under way.
scrape_history& history() {
    static constinit atomic<scrape_history*> current;
    scrape_history* known = current.load(order::acquire);  // pairs with the exchange below
    if (known != nullptr && known->generation == platform::fork_generation) return *known;
    auto made = std::make_unique<scrape_history>();
    return current.compare_exchange(known, made.get(), order::acq_rel) ? *made.release() : *known;
}

}  // namespace
}  // namespace detail

std::string metrics() {
    detail::scrape_history& past = detail::history();
    const std::lock_guard guard(past.turn);
    const detail::survey now(detail::survey::reach::named);
    detail::scrape whole{.page = {}, .earlier = past.totals};
    detail::write_pool_metrics({whole, now.pools});
    detail::write_limiter_metrics({whole, now.limiters});
    detail::write_group_metrics({whole, now.groups});
    past.totals = std::move(whole.totals);
    return std::move(whole.page);
}

}  // namespace tollgate
