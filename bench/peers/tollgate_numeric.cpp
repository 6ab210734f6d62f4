// Tollgate's sort, scan and accumulation, with default options.
#include <cstddef>
#include <cstdint>
#include <tollgate/numeric.hpp>
#include <tollgate/scheduler.hpp>
#include <tollgate/sort.hpp>

#include "workloads/numeric.hpp"

namespace tollgate::bench {
namespace {

struct pool : scheduler {
    explicit pool(const parameters& given) : scheduler({.workers = given.cpus}) {}

    static void sort(numbers& items) { parallel_sort(items); }

    static void scan(const numbers& items, numbers& sums) {
        parallel_scan(items, sums.begin(), std::uint64_t{0});
    }

    static histogram count(const numbers& items) {
        return parallel_accumulate(
            std::size_t{0}, items.size(), histogram(),
            [&](histogram& total, std::size_t i) { total.add(items[i]); }, &histogram::merge);
    }
};

const enrolment enrolled(
    subject, TOLLGATE_BENCH_VERSION,
    {
        {workload::sort_random, "parallel_sort", sort_numbers<pool, number_shapes::random>},
        {workload::sort_sorted, "parallel_sort", sort_numbers<pool, number_shapes::sorted>},
        {workload::sort_few_distinct, "parallel_sort",
         sort_numbers<pool, number_shapes::few_distinct>},
        {workload::scan, "parallel_scan", scan_numbers<pool>},
        {workload::histogram, "parallel_accumulate", count_numbers<pool>},
    });

}  // namespace
}  // namespace tollgate::bench
