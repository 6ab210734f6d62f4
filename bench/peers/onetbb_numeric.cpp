// oneTBB's sort, scan and reduction, each in the forms that its guide recommends.
#include <oneapi/tbb/blocked_range.h>
#include <oneapi/tbb/enumerable_thread_specific.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/parallel_reduce.h>
#include <oneapi/tbb/parallel_scan.h>
#include <oneapi/tbb/parallel_sort.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/version.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <numeric>

#include "workloads/numeric.hpp"

namespace tollgate::bench {
namespace {

using positions = tbb::blocked_range<std::size_t>;

void count_part(histogram& total, const numbers& items, const positions& part) {
    for (std::size_t i = part.begin(), end = part.end(); i < end; ++i) total.add(items[i]);
}

/// A body is split only when a thread steals, where the functional form copies for every range.
struct counting_body {
    explicit counting_body(const numbers& items) : items(items) {}
    counting_body(const counting_body& other, tbb::split /*tag*/) : items(other.items) {}

    void operator()(const positions& part) { count_part(total, items, part); }
    void join(const counting_body& other) { total.merge(other.total); }

    const numbers& items;
    histogram total;
};

template <class Partitioner, std::size_t Grain = 1>
class pool {
public:
    explicit pool(const parameters& given) : arena_(given.cpus) {}

    void run(auto f) { arena_.execute(f); }

    static void sort(numbers& items) { tbb::parallel_sort(items); }

    static void scan(const numbers& items, numbers& sums) {
        const auto step = [in = items.data(), out = sums.data()](const positions& part,
                                                                 std::uint64_t sum, bool is_final) {
            const std::size_t end = part.end();
            if (!is_final) return std::accumulate(in + part.begin(), in + end, sum);
            for (std::size_t i = part.begin(); i < end; ++i) out[i] = sum += in[i];
            return sum;
        };
        tbb::parallel_scan(positions(0, items.size(), Grain), std::uint64_t{0}, step, std::plus<>(),
                           Partitioner());
    }

    static histogram count(const numbers& items) {
        counting_body body(items);
        tbb::parallel_reduce(positions(0, items.size()), body, Partitioner());
        return body.total;
    }

private:
    tbb::task_arena arena_;
};

using auto_pool = pool<tbb::auto_partitioner>;
using static_pool = pool<tbb::static_partitioner>;
using grained_pool = pool<tbb::simple_partitioner, 1 << 15>;

struct thread_local_pool : auto_pool {
    using auto_pool::auto_pool;

    static histogram count(const numbers& items) {
        tbb::enumerable_thread_specific<histogram> locals;
        tbb::parallel_for(positions(0, items.size()),
                          [&](const positions& part) { count_part(locals.local(), items, part); });
        histogram total;
        for (const histogram& each : locals) total.merge(each);
        return total;
    }
};

const enrolment enrolled(
    "oneTBB", TBB_runtime_version(),
    {
        {workload::sort_random, "parallel_sort", sort_numbers<auto_pool, number_shapes::random>},
        {workload::sort_sorted, "parallel_sort", sort_numbers<auto_pool, number_shapes::sorted>},
        {workload::sort_few_distinct, "parallel_sort",
         sort_numbers<auto_pool, number_shapes::few_distinct>},
        {workload::scan, "parallel_scan", scan_numbers<auto_pool>},
        {workload::scan, "parallel_scan, fixed grain", scan_numbers<grained_pool>},
        {workload::histogram, "parallel_reduce", count_numbers<auto_pool>},
        {workload::histogram, "parallel_reduce, static", count_numbers<static_pool>},
        {workload::histogram, "enumerable_thread_specific", count_numbers<thread_local_pool>},
    });

}  // namespace
}  // namespace tollgate::bench
