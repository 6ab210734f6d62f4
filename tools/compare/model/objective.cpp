#include "model/objective.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <charconv>
#include <stdexcept>

#include "units.hpp"

namespace tollgate::compare {
namespace {

constexpr double usual_completed = 99;

/// Added to each allowance, so that rounding never fails a figure that equals its target. It is
/// two nanoseconds, or under half a request in the longest run.
constexpr double rounding_slack = 2e-6;

/// Above 0, and at most 100.
std::optional<double> read_percentage(std::string_view text) {
    double value = 0;
    const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
    if (error == std::errc() && end == text.end() && value > 0 && value <= 100) return value;
    return std::nullopt;
}

objective parse_term(std::string_view term) {
    const std::size_t sign = std::min(term.find_first_of("<=>"), term.size());
    const std::string name = lower_case(trimmed(term.substr(0, sign)));
    std::string_view value = term.substr(sign);
    if (value.starts_with(name == "completed" ? '>' : '<')) value.remove_prefix(1);
    if (value.starts_with('=')) value.remove_prefix(1);
    value = trimmed(value);

    if (name == "completed") {
        const auto share = value.ends_with('%')
                               ? read_percentage(trimmed(value.substr(0, value.size() - 1)))
                               : std::nullopt;
        if (share) return {name, *share};
        throw std::invalid_argument(fmt::format(
            "'{}' needs a percentage above 0 and up to 100, as in completed=99.9%", term));
    }
    std::optional<double> percentile;
    if (name == "max") percentile = 100;
    if (name.starts_with('p')) percentile = read_percentage(std::string_view(name).substr(1));
    if ((!percentile && name != "mean") || value.empty()) {
        throw std::invalid_argument(fmt::format(
            "'{}' is not a term such as p99=250ms, p99.9=1s, mean=50ms, max=2s or completed=99.9%",
            term));
    }
    return {name, 1e3 * in_seconds(parse_time(value)), percentile};
}

}  // namespace

double objective::strain(double figure) const noexcept {
    return is_latency() ? figure / (target + rounding_slack)
                        : (100 - figure) / (100 - target + rounding_slack);
}

std::string objective::text_of(double figure, std::optional<double> margin) const {
    if (is_latency()) return measured_time_text(figure, margin);
    // Enough decimals to show the shortfall, so that only all of them is called 100%.
    int decimals = 1;
    for (double shortfall = 100 - figure; shortfall > 0 && shortfall < 1; shortfall *= 10)
        ++decimals;
    if (figure == 100) return "100%";
    if (!margin) return fmt::format("{:.{}f}%", figure, decimals);
    return fmt::format("{0:.{2}f} ±{1:.{2}f}%", figure, *margin, decimals);
}

std::vector<objective> parse_slo(std::string_view text) {
    std::vector<objective> slo;
    double completed = usual_completed;
    for (std::size_t from = 0; from <= text.size();) {
        const std::size_t comma = std::min(text.find(',', from), text.size());
        objective term = parse_term(trimmed(text.substr(from, comma - from)));
        if (std::ranges::count(slo, term.name, &objective::name) > 0) {
            throw std::invalid_argument(term.name + " is given twice");
        }
        completed = std::max(completed, term.percentile.value_or(0));
        slo.push_back(std::move(term));
        from = comma + 1;
    }
    if (std::ranges::all_of(slo, &objective::is_latency)) slo.push_back({"completed", completed});
    return slo;
}

std::string describe_slo(std::span<const objective> slo) {
    std::vector<std::string> terms;
    for (const objective& term : slo) {
        terms.push_back(term.is_latency() ? fmt::format("{} latency at most {}", term.name,
                                                        term.text_of(term.target))
                                          : fmt::format("at least {}% completed", term.target));
    }
    return fmt::to_string(fmt::join(terms, ", "));
}

}  // namespace tollgate::compare
