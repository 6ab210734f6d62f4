// What capacity an objective needs, and how much load a capacity bears before it misses it.
//
// Both are one search along a line of whole steps, from easy to hard: a step is one unit less of
// capacity, or 1% more load. It gallops and then bisects with one limiter, and then asks each of
// the others whether it can go one step further. So at the answer some limiter meets the objective,
// and one step on none of them does. Every trial has the same seeds, which keeps chance from
// putting the steps out of order.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "arena.hpp"

namespace tollgate::compare {

/// A limiter's figures for each term of an objective.
struct attainment {
    std::vector<estimate> figures{};
    double strain = 0;  ///< That of the term which is nearest to being missed, or furthest past.
    bool is_close = false;  ///< The intervals allow the opposite verdict.

    [[nodiscard]] bool meets() const noexcept { return strain <= 1; }
};

[[nodiscard]] attainment judge(const standing& runs, const std::vector<objective>& slo);

struct trial : attainment {
    std::string spec;
    std::int64_t capacity;
    double load_factor;
};

/// Where, along one line, the objective stops being met.
struct frontier {
    std::optional<trial> last_met{};      ///< Nothing if even the easiest step misses it.
    std::optional<trial> first_missed{};  ///< The best there. Nothing if the hardest step meets it.
    std::vector<trial> curve{};           ///< One kind of limiter around them, in rising order.
};

struct sizing {
    frontier capacity;
    std::int64_t present = 0;  ///< The user's capacity, or else the one that was found.

    /// At `present`. There is none for a trace whose requests all come at once, or if nothing
    /// meets the objective.
    std::optional<frontier> load;
};

/// All of its runs are simulated.
class sizer {
public:
    /// With no `specs`, it tries the usual limiters, sized to each capacity.
    sizer(const arena& ground, const std::vector<std::string>& specs);

    /// Tries this one too, as it is.
    void consider(const std::string& spec) { candidates_.push_back({spec, 0}); }

    [[nodiscard]] frontier find_capacity();
    [[nodiscard]] frontier find_load(std::int64_t capacity);

    /// The limiter that does best there, under the given load.
    [[nodiscard]] trial best_at(std::int64_t capacity);

private:
    struct candidate {
        std::string strategy;
        std::int64_t limit_per_capacity;  // 0 if `strategy` is a whole spec
        std::string options{};
    };

    struct line {
        std::int64_t easiest, start, hardest;
        std::int64_t stride;  // the first of the gallop
        std::function<const trial&(const candidate&, std::int64_t step)> try_at;
        std::function<std::vector<std::int64_t>(std::int64_t step)> steps_around;
    };

    [[nodiscard]] const trial& attempt(const candidate& who, std::int64_t capacity, double load);
    [[nodiscard]] line capacities();
    [[nodiscard]] const candidate& best_on(const line& along, std::int64_t step) const;
    [[nodiscard]] frontier search(const line& along) const;

    const arena ground_;
    std::vector<candidate> candidates_;
    std::int64_t heaviest_ = 1;  // below it, a limit would refuse some request outright
    std::int64_t ample_ = 1;     // the capacity at which no request meets another
    std::map<std::tuple<std::string, std::int64_t, double>, trial> trials_;
};

}  // namespace tollgate::compare
