// Maps an axis's values to pixels, and chooses its ticks.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "report/chart.hpp"

namespace tollgate::report {

/// `value` in the format of its axis.
std::string axis_text(const axis& along, double value);

class scale {
public:
    /// Covers `values`, and puts the axis's least value at pixel `from`. Keeps a view of `along`.
    scale(const axis& along, std::span<const double> values, double from, double to);

    [[nodiscard]] bool can_place(double value) const;

    /// A value that is off the axis is put at its nearer end.
    [[nodiscard]] double pixel(double value) const;

    [[nodiscard]] const std::vector<double>& ticks() const { return ticks_; }
    [[nodiscard]] std::string text(double value) const;

private:
    const axis* axis_;
    double from_;
    double to_;
    interval range_;
    std::vector<double> ticks_;
};

}  // namespace tollgate::report
