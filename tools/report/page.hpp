// One HTML page that needs no other file, no network and no script.
#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "report/chart.hpp"

namespace tollgate::report {

struct column {
    std::string title;
    bool numeric = false;  ///< Aligned to the right, and kept on one line.
};

struct cell {
    std::string text;
    report::tone tone = tone::neutral;
};

struct table {
    std::vector<column> columns;
    std::vector<std::vector<cell>> rows{};
    std::string folded_under{};  ///< If given, the table is hidden until this text is clicked.
};

/// Parts appear in the order added; line charts and small heat maps sit two abreast. Every string
/// is plain text.
class page {
public:
    explicit page(std::string_view title) : title_(title) {}

    void heading(std::string_view text);
    void paragraph(std::string_view text);
    void facts(const std::vector<std::pair<std::string, std::string>>& named);
    void add(const table& data);
    void add(const line_chart& chart) { body_ += draw(chart) + '\n'; }
    void add(const bar_chart& chart) { body_ += draw(chart) + '\n'; }
    void add(const heat_map& chart) { body_ += draw(chart) + '\n'; }

    [[nodiscard]] std::string html() const;

private:
    std::string title_;
    std::string body_;
};

}  // namespace tollgate::report
