// metrics(): a survey in the Prometheus text format.
//
// Its labels are names, states and reasons. Keys and requests' labels are left out, since a program
// may have any number of those, and each would be a series for ever.

#include <algorithm>
#include <chrono>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include <tollgate/diagnostics.hpp>

#include "inspect/survey.hpp"
#include "inspect/text.hpp"

namespace tollgate {
namespace detail {
namespace {

/// The samples of one metric. A series may appear only once, so those with the same labels merge.
class metric_family {
public:
    enum class type : std::uint8_t { counter, gauge, histogram };

    metric_family(std::string& page, type sort, std::string_view name, std::string_view help)
        : page_(page), name_(std::string("tollgate_").append(name)) {
        constexpr std::array types{"counter", "gauge", "histogram"};
        header_.append("# HELP ").append(name_).append(" ").append(help);
        header_.append("\n# TYPE ").append(name_).append(" ");
        header_.append(types[static_cast<std::size_t>(sort)]).append("\n");
    }

    void add(const std::string& labels, std::int64_t value) {
        values_[labels] += static_cast<double>(value);
    }
    void raise(const std::string& labels, double value) {
        values_[labels] = std::max(values_[labels], value);
    }
    void add(const std::string& labels, const histogram& spans) { histograms_[labels] += spans; }

    void write() {
        if (!values_.empty() || !histograms_.empty()) page_ += header_;
        for (const auto& [labels, value] : values_) sample("", labels, value);
        for (const auto& [labels, spans] : histograms_) write(labels, spans);
    }

private:
    /// From 10 µs to 100 s: 1, 2.5 and 5 in each decade, as Prometheus's own defaults are.
    static bool is_published(std::int64_t bound) noexcept {
        if (bound < 10'000 || bound > 100'000'000'000) return false;
        while (bound % 10 == 0) bound /= 10;
        return bound == 1 || bound == 25 || bound == 5;
    }

    void write(const std::string& labels, const histogram& spans) {
        constexpr double per_second = 1e9;
        double count = 0;
        for (std::size_t i = 0; i < histogram::bounds.size(); ++i) {
            count += static_cast<double>(spans.counts[i]);
            if (!is_published(histogram::bounds[i])) continue;
            const double bound = static_cast<double>(histogram::bounds[i]) / per_second;
            sample("_bucket", labels + ",le=\"" + exact_number(bound) + '"', count);
        }
        count += static_cast<double>(spans.counts.back());
        sample("_bucket", labels + ",le=\"+Inf\"", count);
        sample("_sum", labels, spans.total / per_second);
        sample("_count", labels, count);
    }

    void sample(std::string_view suffix, const std::string& labels, double value) {
        page_.append(name_).append(suffix).append("{").append(labels).append("} ");
        page_.append(exact_number(value)).append("\n");
    }

    std::string& page_;
    const std::string name_;
    std::string header_;
    std::map<std::string, double> values_;
    std::map<std::string, histogram> histograms_;
};

std::string label_of(const pool_survey& one) {
    return "pool=" + prometheus_string(one.name.empty() ? "unnamed" : one.name);
}
std::string label_of(const limiter_survey& one) {
    return "limiter=" + prometheus_string(one.name);
}
std::string label_of(const group_survey& one) {
    return "group=" + prometheus_string(one.name);
}

/// Writes metrics that each have a series, or a few, for every one of some objects.
template <class Object>
class metric_writer {
public:
    using type = metric_family::type;

    metric_writer(std::string& page, const std::vector<Object>& objects)
        : page_(page), objects_(objects) {}

    /// `fill` is given the family, an object's label and the object.
    template <std::invocable<metric_family&, const std::string&, const Object&> Fill>
    void operator()(type sort, std::string_view name, std::string_view help, Fill fill) {
        metric_family family(page_, sort, name, help);
        for (const Object& each : objects_) fill(family, label_of(each), each);
        family.write();
    }

    /// For one of an object's figures.
    template <class Figures, std::integral T>
    void operator()(type sort, std::string_view name, std::string_view help, T Figures::* figure) {
        (*this)(sort, name, help,
                [&](metric_family& family, const std::string& label, const Object& one) {
                    family.add(label, one.figures.*figure);
                });
    }

private:
    std::string& page_;
    const std::vector<Object>& objects_;
};

template <class Figures>
void add_states(metric_family& family, const std::string& label, const Figures& figures) {
    family.add(label + ",state=\"queued\"", figures.queued);
    family.add(label + ",state=\"running\"", figures.running);
    family.add(label + ",state=\"blocked\"", figures.blocked);
    family.add(label + ",state=\"suspended\"", figures.suspended);
}

void write_pool_metrics(metric_writer<pool_survey> write) {
    using enum metric_family::type;
    write(gauge, "pool_workers", "How many tasks may compute at once.",
          [](auto& family, const auto& label, auto& pool) { family.add(label, pool.workers); });
    write(gauge, "pool_threads", "Workers and spares alive.", &scheduler_stats::threads);
    write(gauge, "pool_max_threads", "Workers and the cap on spares.",
          [](auto& family, const auto& label, auto& pool) {
              family.add(label, std::int64_t{pool.workers} + pool.spares);
          });
    write(gauge, "pool_tasks", "Tasks and coroutines, by what they are doing.",
          [](auto& family, const auto& label, auto& pool) {
              add_states(family, label, pool.figures);
          });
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
          [](auto& family, const auto& label, auto& one) {
              family.raise(label, one.figures.oldest_wait.count());
          });
    write(counter, "limiter_admitted_total", "Requests admitted.", &limiter_stats::admitted);
    write(counter, "limiter_refused_total", "Requests refused, by reason.",
          [](auto& family, const auto& label, auto& one) {
              for (std::size_t reason = 1; reason < refusal_count; ++reason) {
                  family.add(label + ",reason=" +
                                 prometheus_string(to_string(static_cast<refusal>(reason))),
                             one.figures.refusals[reason]);
              }
          });
    write(histogram, "limiter_wait_seconds", "How long admitted requests waited.",
          [](auto& family, const auto& label, auto& one) { family.add(label, one.times.front()); });
    write(histogram, "limiter_hold_seconds", "How long permits were held.",
          [](auto& family, const auto& label, auto& one) { family.add(label, one.times.back()); });
}

void write_group_metrics(metric_writer<group_survey> write) {
    write(metric_family::type::gauge, "group_tasks", "Unfinished tasks, by what they are doing.",
          [](auto& family, const auto& label, auto& one) {
              family.add(label + ",state=\"waiting\"", one.figures.waiting);
              add_states(family, label, one.figures);
          });
}

}  // namespace
}  // namespace detail

std::string metrics() {
    const detail::survey now(detail::survey::reach::named);
    std::string page;
    detail::write_pool_metrics({page, now.pools});
    detail::write_limiter_metrics({page, now.limiters});
    detail::write_group_metrics({page, now.groups});
    return page;
}

}  // namespace tollgate
