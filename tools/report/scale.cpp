#include "report/scale.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>

namespace tollgate::report {
namespace {

// More labels than this crowd a chart that is half a page wide.
constexpr double most_steps = 6;

/// 1, 2 or 5 times a power of ten. Rung 0 is 1, rung 3 is 10 and rung -1 is 0.5.
double ladder(int rung) {
    const int step = ((rung % 3) + 3) % 3;
    const int decade = (rung - step) / 3;
    return ((step * step) + 1) * std::pow(10.0, decade);
}

int rung_at_or_above(double value) {
    int rung = 3 * static_cast<int>(std::floor(std::log10(value)));
    while (ladder(rung) < value) ++rung;
    return rung;
}

std::vector<double> linear_ticks(interval data) {
    const double step = ladder(rung_at_or_above((data.high - data.low) / most_steps));
    std::vector<double> ticks;
    const auto last = std::lround(std::ceil(data.high / step));
    for (auto i = std::lround(std::floor(data.low / step)); i <= last; ++i) {
        ticks.push_back(static_cast<double>(i) * step);
    }
    return ticks;
}

std::vector<double> logarithmic_ticks(interval data) {
    int first = rung_at_or_above(data.low);
    if (ladder(first) > data.low) --first;
    const int last = rung_at_or_above(data.high);
    int stride = 1;
    if (last - first > 1.5 * most_steps) {  // Then whole decades only.
        stride = 3 * static_cast<int>(std::ceil((last - first) / 3.0 / most_steps));
        first -= ((first % 3) + 3) % 3;
    }
    std::vector<double> ticks;
    for (int rung = first; rung < last + stride; rung += stride) ticks.push_back(ladder(rung));
    return ticks;
}

}  // namespace

std::string axis_text(const axis& along, double value) {
    return along.format ? along.format(value) : fmt::format("{:g}", value);
}

scale::scale(const axis& along, std::span<const double> values, double from, double to)
    : axis_(&along), from_(from), to_(to) {
    const auto placeable = [this](double value) { return can_place(value); };
    std::ranges::copy_if(along.ticks, std::back_inserter(ticks_), placeable);
    std::vector<double> covered = ticks_;
    std::ranges::copy_if(values, std::back_inserter(covered), placeable);
    if (!along.logarithmic || covered.empty()) covered.push_back(along.logarithmic ? 1 : 0);

    range_ = {std::ranges::min(covered), std::ranges::max(covered)};
    if (range_.low == range_.high) {
        range_ = along.logarithmic ? interval{range_.low / 2, range_.high * 2} : interval{0, 1};
    }
    if (ticks_.empty()) {
        ticks_ = along.logarithmic ? logarithmic_ticks(range_) : linear_ticks(range_);
        range_ = {ticks_.front(), ticks_.back()};
    }
}

bool scale::can_place(double value) const {
    return std::isfinite(value) && (!axis_->logarithmic || value > 0);
}

double scale::pixel(double value) const {
    value = value > range_.low ? std::min(value, range_.high) : range_.low;
    const double along = axis_->logarithmic
                             ? std::log(value / range_.low) / std::log(range_.high / range_.low)
                             : (value - range_.low) / (range_.high - range_.low);
    return std::lerp(from_, to_, along);
}

std::string scale::text(double value) const {
    return axis_text(*axis_, value);
}

}  // namespace tollgate::report
