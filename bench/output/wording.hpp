// A finished run in words, as the terminal, the Markdown and the report all put it.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "harness/standings.hpp"
#include "machine.hpp"

namespace tollgate::bench {

/// Whether to show the project's own targets. Promises are always shown.
enum class targets : std::uint8_t { hidden, shown };

/// Everything that a finished run has to show.
struct findings {
    std::vector<section> sections;
    results measured;
    facts context;
    bench::targets targets = targets::hidden;
};

/// A standing as text.
struct table_line {
    std::string work;
    std::string own;
    std::string rival_value;
    std::string ratio;
    std::string result;
    std::string target;
    std::string verdict;
    std::string rival;
    std::string others;  ///< The other peers, and whoever hung, crashed or went wrong.
};

struct table_column {
    std::string_view title;
    std::string table_line::* text;
    bool numeric = false;
};

/// From left to right.
std::vector<table_column> table_columns(targets wanted);

table_line to_text(const standing& line, targets wanted);
std::string to_text(finding found);

/// What a ratio is, and when two contenders are level.
std::string how_to_read();

/// Such as "Tollgate is ahead in 40, level in 5 and behind in 2. 9 of 9 promises kept."
std::string score(const findings& run);

}  // namespace tollgate::bench
