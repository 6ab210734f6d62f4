#include <fmt/format.h>

#include <string_view>

#include "rows/catalogue.hpp"

namespace tollgate::bench {

section numeric_rows(const settings& chosen) {
    const int items = chosen.pick(40'000, 10'000'000, 10'000'000);
    const auto over_items = [&](std::string_view name, workload work, const char* title) -> row {
        return {.name = fmt::format("numeric/{}/items:{}", name, items),
                .workload = work,
                .given = {.cpus = chosen.cpus, .size = items},
                .criteria = {{.title = title, .target = level_target}}};
    };
    // Each sort needs its input afresh, so a round is one sort.
    const auto once_a_round = [&](row sorting, int quick_rounds) {
        sorting.count = 1;
        sorting.rounds = chosen.pick(1, quick_rounds, 0);
        return sorting;
    };
    return {
        "Numeric loops, per item",
        {
            once_a_round(over_items("sort/random", workload::sort_random, "Sort, random"), 3),
            once_a_round(over_items("sort/sorted", workload::sort_sorted, "Sort, sorted"), 0),
            once_a_round(
                over_items("sort/few", workload::sort_few_distinct, "Sort, 16 distinct values"), 5),
            over_items("scan", workload::scan, "Scan"),
            over_items("histogram", workload::histogram, "Histogram of 1,024 bins"),
        }};
}

}  // namespace tollgate::bench
