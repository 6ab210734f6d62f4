#include "trace/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>
#include <utility>

#include "trace/csv_file.hpp"
#include "trace/numbers.hpp"

namespace tollgate::compare {
namespace {

using namespace std::chrono_literals;

/// The most that a limit may be.
constexpr long double heaviest_weight = 0x1p40;

/// Unix times up to the year 2096, and no sum or difference of two overflows.
constexpr long double furthest_arrival_ns = 4e18L;

/// The resolution of arrivals that are taken as they are written.
constexpr nanos exact = 1ns;

std::vector<std::string> required_columns(const trace_options& options) {
    std::vector<std::string> names{options.arrival_column};
    if (!options.duration_column.empty()) names.push_back(options.duration_column);
    if (options.key_column) names.push_back(*options.key_column);
    if (options.weight_column) names.push_back(*options.weight_column);
    return names;
}

/// Stable. libstdc++ 12's stable_sort draws a deprecation warning from clang.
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

/// Whether each arrival is a whole number of steps after the first, which is at 0. A spreadsheet's
/// fractions of a day are so only roughly.
bool lie_on_grid(const std::vector<arrival>& arrivals, nanos step) {
    const nanos error = step / 1000;
    const nanos last = arrivals.back().at;
    if (last > 0ns && last <= error) return false;  // they differ by nothing but the error
    return std::ranges::all_of(
        arrivals, [&](const arrival& each) { return (each.at + error) % step <= 2 * error; });
}

class trace_reader {
public:
    explicit trace_reader(const trace_options& options)
        : options_(options),
          file_(options.path, required_columns(options)),
          arrival_(file_.find_column(options.arrival_column)),
          duration_(options.duration_column.empty() ? -1
                                                    : file_.find_column(options.duration_column)),
          key_(file_.find_column(options.key_column.value_or("key"))),
          weight_(file_.find_column(options.weight_column.value_or("weight"))),
          numbers_(file_, numeric_columns(), options.decimal_mark),
          timestamps_(file_, arrival_, options.dates) {}

    workload read() && {
        file_.each_row([this](csv_file::row cells) {
            if (std::ssize(load_.arrivals) == most_requests) {
                throw bad_value(fmt::format("the limit is {} rows", most_requests));
            }
            row_ = cells;
            load_.arrivals.push_back({read_arrival(), read_duration(), read_weight(), read_key()});
            return true;
        });
        if (load_.arrivals.empty()) file_.fail("there are no rows below the header");
        sort_by_arrival(load_.arrivals);
        if (kind_ == moment_kind::time_of_day) check_for_midnight();
        if (kind_ == moment_kind::number && !options_.arrival_unit) check_for_day_numbers();
        const nanos first = load_.arrivals.front().at;
        for (arrival& each : load_.arrivals) each.at -= first;
        const nanos resolution =
            options_.arrival_resolution ? *options_.arrival_resolution : infer_resolution();
        if (resolution > exact) load_.resolution = resolution;
        load_.length = load_.arrivals.back().at + load_.resolution.value_or(0ns);
        load_.measure_work();
        return std::move(load_);
    }

private:
    [[nodiscard]] std::vector<int> numeric_columns() const {
        std::vector<int> columns{arrival_, duration_, weight_};
        std::erase(columns, -1);
        return columns;
    }

    [[nodiscard]] const std::string& cell(int column) const {
        return row_[static_cast<std::size_t>(column)];
    }

    [[noreturn]] void reject(int column, std::string_view cause) const {
        const std::string title = printable(file_.title_of(column));
        if (cell(column).empty()) throw bad_value(title + " is empty");
        throw bad_value(fmt::format("{} '{}' {}", title, printable(cell(column)), cause));
    }

    moment read_moment() {
        if (const auto number = numbers_.read(cell(arrival_))) {
            const long double ticks = *number * options_.arrival_unit.value_or(1s).count();
            if (std::abs(ticks) > furthest_arrival_ns) {
                reject(arrival_, "is too large: if it is in milliseconds, add --arrival-unit ms");
            }
            return {nanos(std::llround(ticks)), moment_kind::number,
                    std::max<nanos>(options_.arrival_unit.value_or(1s), 1s)};
        }
        if (const auto stamp = timestamps_.read(cell(arrival_))) return *stamp;
        reject(arrival_, "is neither a number nor a timestamp such as 2024-05-31 14:00:00.25");
    }

    nanos read_arrival() {
        constexpr std::array kinds{"a number", "a time of day", "a timestamp with no zone",
                                   "a timestamp with a zone"};
        const auto [at, kind, step] = read_moment();
        step_ = std::min(step_, step);
        if (load_.arrivals.empty()) {
            kind_ = kind;
            return at;
        }
        if (kind != kind_) {
            reject(arrival_, fmt::format("is {}, but the first row has {}",
                                         kinds[static_cast<std::size_t>(kind)],
                                         kinds[static_cast<std::size_t>(kind_)]));
        }
        const nanos first = load_.arrivals.front().at;
        if (at < first - longest_time || at > first + longest_time) {
            reject(arrival_, "is over ten years from the first row's");
        }
        return at;
    }

    nanos read_duration() {
        if (duration_ < 0) return {};
        const auto number = numbers_.read(cell(duration_));
        if (!number) reject(duration_, "is not a number; a unit belongs in --duration-unit");
        if (*number < 0) reject(duration_, "is negative");
        const nanos time = scaled(options_.duration_unit, static_cast<double>(*number));
        if (time == longest_time) reject(duration_, "is over ten years: check --duration-unit");
        return time;
    }

    std::int64_t read_weight() {
        if (weight_ < 0 || cell(weight_).empty()) return 1;
        const auto number = numbers_.read(cell(weight_));
        if (!number || *number < 0 || *number > heaviest_weight || *number != std::floor(*number)) {
            reject(weight_, "is not a whole number from 0 to 2^40");
        }
        return static_cast<std::int64_t>(*number);
    }

    std::uint32_t read_key() {
        static const std::string no_key;
        const auto [entry, is_new] = key_indices_.try_emplace(
            key_ < 0 ? no_key : cell(key_), static_cast<std::uint32_t>(load_.keys.size()));
        if (is_new) load_.keys.push_back(entry->first);
        return entry->second;
    }

    /// A clock is too coarse for its log if it gives several requests the same time. Numbers that
    /// are all equal come from no clock, and describe a batch.
    [[nodiscard]] nanos infer_resolution() const {
        const std::vector<arrival>& all = load_.arrivals;
        const bool has_ties = std::ranges::adjacent_find(all, {}, &arrival::at) != all.end();
        if (!has_ties || (kind_ == moment_kind::number && all.back().at == 0ns)) return exact;
        if (lie_on_grid(all, step_)) return step_;
        nanos step = 1s;
        while (!lie_on_grid(all, step)) step /= 10;
        return step;
    }

    /// Rows may be in any order, so 23:59 and 00:01 could be two minutes apart or nearly a day.
    void check_for_midnight() const {
        const auto gap = std::ranges::adjacent_find(
            load_.arrivals, [](nanos one, nanos next) { return next - one > 12h; }, &arrival::at);
        if (gap == load_.arrivals.end()) return;
        file_.fail(
            "its times of day have a gap of over 12 hours, and may cross midnight: add dates");
    }

    /// A spreadsheet that loses a date's format leaves the days since 1900.
    void check_for_day_numbers() const {
        constexpr nanos year_2010 = 40'179s;
        constexpr nanos year_2050 = 54'789s;
        constexpr nanos a_quarter = 92s;
        const nanos first = load_.arrivals.front().at;
        const nanos last = load_.arrivals.back().at;
        if (first < year_2010 || last > year_2050 || last - first > a_quarter) return;
        file_.fail(fmt::format(
            "arrivals such as {} may be seconds, or a spreadsheet's dates. Say which with "
            "--arrival-unit s or --arrival-unit d",
            in_seconds(first)));
    }

    const trace_options& options_;
    const csv_file file_;
    const int arrival_, duration_, key_, weight_;  // columns, or -1
    number_reader numbers_;
    timestamp_reader timestamps_;
    csv_file::row row_;
    moment_kind kind_ = moment_kind::number;
    nanos step_ = never;  // the smallest of any row
    std::unordered_map<std::string, std::uint32_t> key_indices_;
    workload load_;
};

}  // namespace

std::shared_ptr<const workload> read_trace(const trace_options& options) {
    return std::make_shared<workload>(trace_reader(options).read());
}

}  // namespace tollgate::compare
