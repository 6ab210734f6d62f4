// The compiler's own OpenMP, with its default wait policy.
#include <string>

#include "workloads/everyday.hpp"

namespace tollgate::bench {
namespace {

class team {
public:
    /// The runtime counted the CPUs when it was loaded, before the harness confined this process.
    explicit team(const parameters& given) : threads_(given.cpus) {}

    void for_each_index(int n, auto f) const {
#pragma omp parallel for schedule(static) num_threads(threads_) firstprivate(f)
        for (int i = 0; i < n; ++i) f(i);
    }

private:
    int threads_;
};

const enrolment enrolled("OpenMP", std::to_string(_OPENMP),
                         {{workload::short_loops, "parallel for", short_loops<team>}});

}  // namespace
}  // namespace tollgate::bench
