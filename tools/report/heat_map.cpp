#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <iterator>
#include <set>

#include "report/chart.hpp"
#include "report/markup.hpp"
#include "report/scale.hpp"

namespace tollgate::report {
namespace {

constexpr double half_page = 520;
constexpr double whole_page = 1080;
constexpr position corner{72, 26};  // The top left of the tiles.
constexpr double narrowest_tile = 64;
constexpr double tile_height = 44;
constexpr double grout = 2;
constexpr double footer_height = 64;

// The colour is deepest at this ratio and at its inverse, and never so deep as to hide the text.
constexpr double deepest_ratio = 4;
constexpr interval opacities{0.15, 0.7};

double opacity_of(double ratio) {
    const double depth = std::abs(std::log(ratio)) / std::log(deepest_ratio);
    return std::lerp(opacities.low, opacities.high, std::min(depth, 1.0));
}

bool can_draw(const tile& one) {
    return std::isfinite(one.x) && std::isfinite(one.y) && std::isfinite(one.ratio) &&
           one.ratio > 0;
}

/// The columns and rows of some tiles, and where they lie.
class lattice {
public:
    explicit lattice(const std::vector<tile>& tiles) {
        for (const tile& one : tiles) {
            xs_.insert(one.x);
            ys_.insert(one.y);
        }
    }

    [[nodiscard]] const std::set<double>& xs() const { return xs_; }
    [[nodiscard]] const std::set<double>& ys() const { return ys_; }

    [[nodiscard]] double page_width() const {
        const double needed = corner.x + (narrowest_tile * static_cast<double>(xs_.size()));
        return needed <= half_page ? half_page : std::max(needed, whole_page);
    }
    [[nodiscard]] double tile_width() const {
        return (page_width() - corner.x) / static_cast<double>(xs_.size());
    }
    [[nodiscard]] double base() const {
        return corner.y + (tile_height * static_cast<double>(ys_.size()));
    }
    [[nodiscard]] double column_centre(double x) const {
        return corner.x + (tile_width() * middle_of(xs_, x));
    }
    [[nodiscard]] double row_centre(double y) const {
        return base() - (tile_height * middle_of(ys_, y));
    }

private:
    static double middle_of(const std::set<double>& all, double value) {
        return static_cast<double>(std::distance(all.begin(), all.find(value))) + 0.5;
    }

    std::set<double> xs_;
    std::set<double> ys_;
};

std::string draw_tile(const tile& one, const lattice& grid, const axis& ratios) {
    const position centre{grid.column_centre(one.x), grid.row_centre(one.y)};
    const position extent{grid.tile_width() - grout, tile_height - grout};
    return fmt::format(R"(<rect class="{}" x="{:.1f}" y="{:.1f}" width="{:.1f}" height="{:.1f}")"
                       R"( fill-opacity="{:.2f}"/>)",
                       css_class(one.tone), centre.x - (extent.x / 2), centre.y - (extent.y / 2),
                       extent.x, extent.y, opacity_of(one.ratio)) +
           svg_text("middle", {centre.x, centre.y - 8}, axis_text(ratios, one.ratio)) +
           svg_text("middle", {centre.x, centre.y + 9}, one.note);
}

}  // namespace

std::string draw(const heat_map& chart) {
    std::vector<tile> tiles;
    std::ranges::copy_if(chart.tiles, std::back_inserter(tiles), can_draw);
    const lattice grid(tiles);
    const double centre = (corner.x + grid.page_width()) / 2;

    std::string svg = svg_text("faint", {0, corner.y / 2}, chart.y.label);
    for (const double y : grid.ys()) {
        svg += svg_text("faint end", {corner.x - 8, grid.row_centre(y)}, axis_text(chart.y, y));
    }
    for (const double x : grid.xs()) {
        svg += svg_text("faint middle", {grid.column_centre(x), grid.base() + 12},
                        axis_text(chart.x, x));
    }
    svg += svg_text("faint middle", {centre, grid.base() + 30}, chart.x.label);
    svg += svg_text("faint middle", {centre, grid.base() + 52}, chart.ratios.label);
    for (const tile& one : tiles) svg += draw_tile(one, grid, chart.ratios);
    return figure(grid.page_width() > half_page ? "whole" : "half", chart.title,
                  {grid.page_width(), grid.base() + footer_height}, svg);
}

}  // namespace tollgate::report
