#include "trace/timestamps.hpp"

// g++ 12 wrongly warns of an uninitialised value inside date::from_stream.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <date/date.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <vector>

namespace tollgate::compare {
namespace {

/// Nanoseconds since 1970 reach a little further than this. It also rules out reading 23 as a year.
constexpr date::year first_year{1900};
constexpr date::year last_year{2200};

/// One spelling. Its two formats differ only where the day and the month could change places.
struct spelling {
    std::string day_first;
    std::string month_first;
};

std::vector<spelling> list_spellings() {
    std::vector<spelling> dates;
    for (const char* plain :
         {"%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d.%m.%y", "%d/%b/%Y", "%d-%b-%Y",
          "%d-%b-%y", "%d %b %Y", "%b %d, %Y", "%b %d %Y", "%a, %d %b %Y", "%a, %b %d, %Y"}) {
        dates.push_back({plain, plain});
    }
    dates.insert(dates.end(),
                 {{"%d/%m/%Y", "%m/%d/%Y"}, {"%d/%m/%y", "%m/%d/%y"}, {"%d-%m-%Y", "%m-%d-%Y"}});

    std::vector<spelling> all;
    for (const std::string time : {"%H:%M:%S", "%I:%M:%S %p", "%H:%M", "%I:%M %p"}) {
        for (const auto& [day_first, month_first] : dates) {
            for (const char* joint : {"T", " ", ", ", ":"}) {
                all.push_back({day_first + joint + time, month_first + joint + time});
            }
        }
        all.push_back({time, time});
    }
    for (const char* whole : {"%Y%m%dT%H%M%S", "%a %b %d %H:%M:%S %Y", "%Y-%m-%d"}) {
        all.push_back({whole, whole});
    }
    return all;
}

const std::vector<spelling>& spellings() {
    static const std::vector<spelling> all = list_spellings();
    return all;
}

/// As the date library wants it: a point before the fraction, and nine digits at most.
std::string with_plain_fraction(std::string_view text) {
    constexpr std::size_t most_digits = 9;
    std::string plain(text);
    const std::size_t mark = plain.find_first_of(".,", plain.find(':'));
    if (mark == std::string::npos) return plain;
    plain[mark] = '.';
    const std::size_t end = std::min(plain.find_first_not_of("0123456789", mark + 1), plain.size());
    if (const std::size_t kept = mark + 1 + most_digits; end > kept) plain.erase(kept, end - kept);
    return plain;
}

/// `Z`, `UTC`, `+01:00`, `GMT-0500` and the like, in lower case.
std::optional<std::chrono::minutes> offset_of(std::string_view zone) {
    if (zone == "z") return std::chrono::minutes(0);
    if (zone.starts_with("utc") || zone.starts_with("gmt")) zone.remove_prefix(3);
    if (zone.ends_with(" utc")) zone.remove_suffix(4);
    if (zone.empty()) return std::chrono::minutes(0);
    if (!zone.starts_with('+') && !zone.starts_with('-')) return std::nullopt;

    std::istringstream stream{std::string(zone)};
    date::fields<nanos> unused;
    std::chrono::minutes offset{};
    date::from_stream(stream, zone.find(':') == std::string_view::npos ? "%z" : "%Ez", unused,
                      static_cast<std::string*>(nullptr), &offset);
    if (stream.fail() || stream.rdbuf()->in_avail() > 0) return std::nullopt;
    return offset;
}

}  // namespace

timestamp_reader::timestamp_reader(const csv_file& file, int column,
                                   std::optional<date_order> order)
    : file_(file), column_(column), order_(order) {}

std::optional<moment> timestamp_reader::read(std::string_view text) {
    if (order_) return read_as(text, *order_);
    std::optional<moment> found = read_as(text, date_order::day_first);
    if (!found) found = read_as(text, date_order::month_first);
    const spelling& used = spellings()[last_format_];
    if (!found || used.day_first == used.month_first) return found;
    order_ = infer_order(text);
    return read_as(text, *order_);
}

std::optional<moment> timestamp_reader::read_as(std::string_view text, date_order order) {
    const std::string plain = with_plain_fraction(text);
    for (std::size_t tried = 0; tried < spellings().size(); ++tried) {
        const std::size_t index = (last_format_ + tried) % spellings().size();
        const auto& [day_first, month_first] = spellings()[index];
        if (auto found = read_as(plain, order == date_order::day_first ? day_first : month_first)) {
            last_format_ = index;
            return found;
        }
    }
    return std::nullopt;
}

std::optional<moment> timestamp_reader::read_as(const std::string& text,
                                                const std::string& format) {
    stream_.clear();
    stream_.str(text);
    date::fields<nanos> parts;
    if (!date::from_stream(stream_, format.c_str(), parts)) return std::nullopt;
    if (parts.has_tod && !parts.tod.in_conventional_range()) return std::nullopt;
    std::string zone;
    std::getline(stream_, zone);

    moment found{parts.tod.to_duration(), moment_kind::time_of_day};
    if (format.find("%S") == std::string::npos) {
        found.step = parts.has_tod ? nanos(std::chrono::minutes(1)) : nanos(std::chrono::days(1));
    }
    if (!format.starts_with("%H") && !format.starts_with("%I")) {
        const date::year year = parts.ymd.year();
        if (!parts.ymd.ok() || year < first_year || year > last_year) return std::nullopt;
        found.since_epoch += date::sys_days(parts.ymd).time_since_epoch();
        found.kind = zone.empty() ? moment_kind::local_time : moment_kind::zoned_time;
    }
    if (zone.empty()) return found;
    const auto offset = offset_of(lower_case(trimmed(zone)));
    if (!offset) return std::nullopt;
    found.since_epoch -= *offset;
    return found;
}

/// A date that can be read only one way settles it. So does a trace that lies within one day, since
/// only differences matter.
date_order timestamp_reader::infer_order(std::string_view doubtful) {
    std::optional<date_order> proven;
    std::optional<nanos> shift;
    bool matters = false;
    file_.each_row([&](csv_file::row cells) {
        const std::string& text = cells[static_cast<std::size_t>(column_)];
        const auto by_day = read_as(text, date_order::day_first);
        const auto by_month = read_as(text, date_order::month_first);
        if (by_day && by_month) {
            const nanos gap = by_day->since_epoch - by_month->since_epoch;
            matters |= gap != shift.value_or(gap);
            shift = gap;
        } else if (by_day || by_month) {
            proven = by_day ? date_order::day_first : date_order::month_first;
        }
        return !proven;
    });
    if (proven || !matters) return proven.value_or(date_order::day_first);
    throw bad_value(fmt::format(
        "'{}' is ambiguous: the day or the month may come first. Say which with --date-order dmy "
        "or --date-order mdy",
        printable(doubtful)));
}

}  // namespace tollgate::compare
