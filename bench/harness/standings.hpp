// Turns the rounds into the lines of the closing table, and judges each against its rival and
// its target.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "harness/contest.hpp"
#include "harness/statistics.hpp"

namespace tollgate::bench {

/// The records of each row that ran, by the row's name. The subject's record is first.
using results = std::map<std::string, std::vector<record>, std::less<>>;

/// What a line tells the user.
enum class finding : std::uint8_t {
    none,  ///< It only measures, or no rival finished.
    ahead,
    level,
    behind,
    kept,  ///< Of a promise.
    broken,
    failed,  ///< The subject hung, crashed or gave a wrong result.
};

/// How a line stands against its target.
enum class verdict : std::uint8_t {
    none,  ///< There is no target, or no rival finished.
    met,
    missed,
    failed,  ///< The subject hung, crashed or gave a wrong result.
};

/// A peer's best idiom, beside the subject.
struct comparison {
    std::string peer;
    std::string idiom;
    double value = 0;
    std::optional<spread> ratio{};  ///< Only for a cost, such as a time.
};

struct standing {
    bench::criterion criterion;
    std::optional<double> own{};
    std::optional<spread> ratio{};  ///< Against the rival.
    std::optional<comparison> rival{};
    std::vector<comparison> others{};
    std::vector<std::string> faults{};
    bench::finding finding = finding::none;
    bench::verdict verdict = verdict::none;
};

/// Level if the quartiles enclose 1 or the median is within `level_margin` of it.
finding place(const spread& ratio);

standing judge(const criterion& asked, std::span<const record> records);

/// A line for each criterion of each row that ran, and the section's mean if all of its rows did.
std::vector<standing> standings(const section& part, const results& measured);

/// Each peer's record with the best median, in the order of the field.
std::vector<const record*> best_idioms(std::span<const record> records, metric which);

/// Such as "oneTBB enqueue".
std::string full_name(const std::string& peer, const std::string& idiom);

}  // namespace tollgate::bench
