#include "trace/trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <deque>
#include <filesystem>
#include <unordered_map>
#include <utility>

#include "trace/formats.hpp"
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

/// No server answers most requests sooner. Such numbers are Apache's %T or %{ms}T, and not its %D.
constexpr nanos quickest_server = 20us;

/// Whether each arrival is a whole number of steps after the first, which is at 0. A spreadsheet's
/// fractions of a day are so only roughly.
bool lie_on_grid(const std::vector<arrival>& arrivals, nanos step) {
    const nanos error = step / 1000;
    const nanos last = arrivals.back().at;
    if (last > 0ns && last <= error) return false;  // they differ by nothing but the error
    return std::ranges::all_of(
        arrivals, [&](const arrival& each) { return (each.at + error) % step <= 2 * error; });
}

/// Patterns such as `access.log access.log*` would count some traffic twice.
void check_for_repeats(const std::vector<std::string>& paths) {
    std::unordered_map<std::string, std::string> named_as;
    for (const std::string& path : paths) {
        std::error_code has_no_place;  // as with a pipe
        const std::string place = std::filesystem::canonical(path, has_no_place);
        const auto [first, is_new] = named_as.try_emplace(has_no_place ? path : place, path);
        if (is_new) continue;
        throw std::runtime_error(fmt::format("{} and {} are the same file", first->second, path));
    }
}

class trace_reader {
public:
    explicit trace_reader(const trace_options& options)
        : options_(options), timestamps_(files_, options.dates) {
        check_for_repeats(options.paths);
        text_size total;
        for (const std::string& path : options.paths) texts_.emplace_back(path, total);
        for (const text_file& text : texts_) {
            if (text.is_blank()) continue;  // as a log is that has just been rotated
            files_.push_back(open_trace_file(text, options.format, options.columns));
        }
        if (files_.empty()) texts_.front().fail("it is empty");
    }

    recorded_trace read() && {
        std::vector<std::vector<arrival>> parts;
        for (const auto& file : files_) {
            std::vector<arrival> rows = read_file(*file);
            if (!rows.empty()) parts.push_back(std::move(rows));
        }
        check_for_missing_columns();
        join(std::move(parts));

        if (kind_ == moment_kind::time_of_day) check_for_midnight();
        if (kind_ == moment_kind::number && !options_.arrival_unit) check_for_day_numbers();
        const nanos first = load_.arrivals.front().at;
        for (arrival& each : load_.arrivals) each.at -= first;
        const nanos resolution =
            options_.arrival_resolution ? *options_.arrival_resolution : infer_resolution();
        if (resolution > exact) load_.resolution = resolution;
        measure_from_first_start();
        load_.measure_work();
        return {std::make_shared<workload>(std::move(load_)), std::move(notes_)};
    }

private:
    std::vector<arrival> read_file(const trace_file& file) {
        layout_ = file.layout();
        layout_.stamps_ends = options_.stamps_ends.value_or(layout_.stamps_ends);
        layout_.duration_unit = options_.duration_unit.value_or(layout_.duration_unit);
        numbers_.emplace(file, options_.decimal_mark);

        std::vector<arrival> rows;
        const odd_lines odd = file.each_row([&](const trace_row& cells) {
            if (count_ == most_requests) {
                file.text().fail(fmt::format("the limit is {} rows", most_requests));
            }
            row_ = &cells;
            const moment stamp = read_stamp();
            // The key comes last, so that a row that is skipped adds none.
            rows.push_back({stamp.since_epoch, read_duration(), read_weight(), read_key()});
            if (count_++ == 0) {
                kind_ = stamp.kind;
                first_stamp_ = stamp.since_epoch;
            }
            step_ = std::min(step_, stamp.step);
            for (const column::role role : column::roles) is_seen_[role] |= !cells[role].empty();
            return true;
        });
        if (notes_.skipped.count == 0 && odd.count > 0) {
            notes_.skipped.first = fmt::format("{}, {}", file.text().name(), odd.first);
        }
        notes_.skipped.count += odd.count;
        if (rows.empty()) return rows;

        if (!options_.duration_unit) check_for_coarser_unit(file, rows);
        if (!notes_.layouts.empty() && layout_.stamps_ends != load_.stamps_ends) {
            file.text().fail(
                "one file stamps the start of each request, and another the end. Read them apart, "
                "or say which holds for all with --stamp");
        }
        load_.stamps_ends = layout_.stamps_ends;
        notes_.layouts.push_back(layout_);
        return rows;
    }

    /// The oldest file goes first, so that a second that rotation cut in two keeps its order.
    void join(std::vector<std::vector<arrival>> parts) {
        for (std::vector<arrival>& part : parts) sort_by_arrival(part);
        std::ranges::sort(parts, {}, [](const std::vector<arrival>& part) {
            return std::tuple(part.front().at, part.back().at, part.size(), part.front().service);
        });
        load_.arrivals.reserve(static_cast<std::size_t>(count_));
        for (std::vector<arrival>& part : parts) {
            load_.arrivals.insert(load_.arrivals.end(), part.begin(), part.end());
            part = std::vector<arrival>();
        }
        sort_by_arrival(load_.arrivals);
    }

    /// Coarse stamps of ends stay as they are until a run has spread them: see scenario::requests.
    void measure_from_first_start() {
        nanos first = never;
        nanos last = -never;
        for (const arrival& each : load_.arrivals) {
            const nanos start = each.at - (load_.stamps_ends ? each.service : 0ns);
            first = std::min(first, start);
            last = std::max(last, start);
        }
        for (arrival& each : load_.arrivals) each.at -= first;
        load_.length = last - first + load_.resolution.value_or(0ns);
        if (!load_.resolution) load_.move_stamps_to_starts();
    }

    [[noreturn]] void fail(std::string_view cause) const { files_.front()->text().fail(cause); }

    [[nodiscard]] const std::string& cell(column::role role) const { return (*row_)[role]; }

    [[noreturn]] void reject(column::role role, std::string_view cause) const {
        const std::string title = printable(layout_.titles[role]);
        if (cell(role).empty()) throw bad_value(title + " is empty");
        throw bad_value(fmt::format("{} '{}' {}", title, printable(cell(role)), cause));
    }

    moment read_moment() {
        if (const auto number = numbers_->read(cell(column::arrival))) {
            const long double ticks = *number * options_.arrival_unit.value_or(1s).count();
            if (std::abs(ticks) > furthest_arrival_ns) {
                reject(column::arrival,
                       "is too large: if it is in milliseconds, add --arrival-unit ms");
            }
            return {nanos(std::llround(ticks)), moment_kind::number,
                    std::max<nanos>(options_.arrival_unit.value_or(1s), 1s)};
        }
        if (const auto stamp = timestamps_.read(cell(column::arrival))) return *stamp;
        reject(column::arrival,
               "is neither a number nor a timestamp such as 2024-05-31 14:00:00.25");
    }

    moment read_stamp() {
        constexpr std::array kinds{"a number", "a time of day", "a timestamp with no zone",
                                   "a timestamp with a zone"};
        const moment stamp = read_moment();
        if (count_ == 0) return stamp;
        if (stamp.kind != kind_) {
            reject(column::arrival, fmt::format("is {}, but the first row has {}",
                                                kinds[static_cast<std::size_t>(stamp.kind)],
                                                kinds[static_cast<std::size_t>(kind_)]));
        }
        if (stamp.since_epoch < first_stamp_ - longest_time ||
            stamp.since_epoch > first_stamp_ + longest_time) {
            reject(column::arrival, "is over ten years from the first row's");
        }
        return stamp;
    }

    nanos read_duration() {
        if (layout_.titles[column::duration].empty()) return {};
        const auto number = numbers_->read(cell(column::duration));
        if (!number) reject(column::duration, "is not a number; a unit belongs in --duration-unit");
        if (*number < 0) reject(column::duration, "is negative");
        const nanos time = scaled(layout_.duration_unit, static_cast<double>(*number));
        if (time == longest_time) {
            reject(column::duration, "is over ten years: check --duration-unit");
        }
        return time;
    }

    std::int64_t read_weight() {
        if (cell(column::weight).empty()) return 1;
        const auto number = numbers_->read(cell(column::weight));
        if (!number || *number < 0 || *number > heaviest_weight || *number != std::floor(*number)) {
            reject(column::weight, "is not a whole number from 0 to 2^40");
        }
        return static_cast<std::int64_t>(*number);
    }

    std::uint32_t read_key() {
        const auto [entry, is_new] = key_indices_.try_emplace(
            cell(column::key), static_cast<std::uint32_t>(load_.keys.size()));
        if (is_new) load_.keys.push_back(entry->first);
        return entry->second;
    }

    /// A log has no header to show that a name is misspelled.
    void check_for_missing_columns() const {
        const trace_file& file = *files_.front();
        if (count_ == 0) fail(file.why_none_has(column::arrival));
        for (const column::role role : {column::key, column::weight}) {
            if (file.layout().is_log && options_.columns.needs(role) && !is_seen_[role]) {
                fail(file.why_none_has(role));
            }
        }
    }

    void check_for_coarser_unit(const trace_file& file, const std::vector<arrival>& rows) const {
        if (layout_.duration_unit != 1us) return;
        const auto is_too_quick = [](const arrival& each) {
            return each.service < quickest_server;
        };
        if (2 * std::ranges::count_if(rows, is_too_quick) <= std::ssize(rows)) return;
        file.text().fail(
            "its request times are whole numbers, but too small for the microseconds of Apache's "
            "%D. Say what they are with --duration-unit s, ms or us");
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
        fail("its times of day have a gap of over 12 hours, and may cross midnight: add dates");
    }

    /// A spreadsheet that loses a date's format leaves the days since 1900.
    void check_for_day_numbers() const {
        constexpr nanos year_2010 = 40'179s;
        constexpr nanos year_2050 = 54'789s;
        constexpr nanos a_quarter = 92s;
        const nanos first = load_.arrivals.front().at;
        const nanos last = load_.arrivals.back().at;
        if (first < year_2010 || last > year_2050 || last - first > a_quarter) return;
        fail(fmt::format(
            "arrivals such as {} may be seconds, or a spreadsheet's dates. Say which with "
            "--arrival-unit s or --arrival-unit d",
            in_seconds(first)));
    }

    const trace_options& options_;
    std::deque<text_file> texts_;  // they must not move
    std::vector<std::unique_ptr<trace_file>> files_;
    timestamp_reader timestamps_;

    // Of the file and the row that are being read.
    file_layout layout_;
    std::optional<number_reader> numbers_;
    const trace_row* row_ = nullptr;

    // Of the rows so far.
    std::int64_t count_ = 0;
    moment_kind kind_ = moment_kind::number;
    nanos first_stamp_{};
    nanos step_ = never;  // the smallest of any
    std::array<bool, column::roles.size()> is_seen_{};
    std::unordered_map<std::string, std::uint32_t> key_indices_;

    workload load_;
    trace_notes notes_;
};

}  // namespace

recorded_trace read_trace(const trace_options& options) {
    return trace_reader(options).read();
}

}  // namespace tollgate::compare
