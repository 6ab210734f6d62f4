#include "limit/strategies/pace.hpp"

#include <array>
#include <charconv>
#include <stdexcept>

#include "limit/spec.hpp"

namespace tollgate::detail {
namespace {

/// Above this T is rounded up to whole ticks. That costs under 0.1%, and makes bursts exact.
constexpr pace::span coarse_unit = std::chrono::microseconds(1);

/// A terabyte a second, in bytes.
constexpr pace::span shortest_unit{1e-3};

}  // namespace

std::string rate_name(std::string_view kind, double count, std::chrono::nanoseconds period) {
    std::array<char, 32> digits{};  // the longest double takes 24
    char* const first = digits.data();
    char* const end =
        std::to_chars(first, first + digits.size(), count, std::chars_format::general).ptr;
    std::string name(kind);
    name.append(":").append(first, end).append("/");
    for (const auto& [unit, length] : time_units) {
        if (period.count() % length.count() != 0) continue;
        if (period != length) name += std::to_string(period / length);
        return name.append(unit);
    }
    return name;
}

pace pace::of(double count, std::chrono::nanoseconds period, std::optional<std::int64_t> burst) {
    checked_span("a period in nanoseconds", period);
    if (burst) checked_limit(*burst, "a burst");
    const span exact = span(period) / count;
    const span unit = exact < coarse_unit ? exact : span(std::ceil(exact.count()));
    const double most =
        burst ? static_cast<double>(*burst) : std::max(1.0, std::floor(usual_lateness / exact));
    const bool is_in_range = count <= static_cast<double>(semaphore_state::max_count) &&  // no NaN
                             unit >= shortest_unit && most * unit <= longest_span;
    if (!is_in_range) {
        throw std::invalid_argument(
            "tollgate: a rate must be above 0 and at most 1e12 a second, and earn its burst "
            "within 30 years, not " +
            rate_name("rate", count, period));
    }
    return {unit, burst.value_or(static_cast<std::int64_t>(most)), burst.has_value()};
}

double pace::spent(rate_ticks due, rate_ticks now, span forgiven) const noexcept {
    const double all = span(std::max<rate_ticks>(due - now, 0)) / unit;
    return all - std::clamp(all - static_cast<double>(burst), 0.0, forgiven / unit);
}

rate_quota pace::quota(rate_ticks due, rate_ticks now) const noexcept {
    const double left = static_cast<double>(burst) - std::ceil(spent(due, now));
    return {.burst = burst,
            .remaining = static_cast<std::int64_t>(std::max(left, 0.0)),
            .full_after = std::chrono::nanoseconds(std::max<rate_ticks>(due - now, 0))};
}

std::int64_t pace::heaviest() const noexcept {
    if (is_burst_chosen) return burst;
    return static_cast<std::int64_t>(
        std::min(longest_span / unit, static_cast<double>(semaphore_state::max_count)));
}

}  // namespace tollgate::detail
