#include "rows/catalogue.hpp"

namespace tollgate::bench {

std::vector<section> catalogue(const settings& chosen) {
    if (chosen.preset == preset::demo) return {demo_rows(chosen)};
    return {everyday_rows(chosen),  fan_out_rows(chosen),      blocking_rows(chosen),
            fork_join_rows(chosen), loop_rows(chosen),         numeric_rows(chosen),
            flow_rows(chosen),      semaphore_rows(chosen),    fairness_rows(chosen),
            strategy_rows(chosen),  adaptive_rows(chosen),     tracking_rows(chosen),
            coroutine_rows(chosen), redis_rows(chosen),        footprint_rows(chosen),
            growth_rows(chosen),    shared_write_rows(chosen), sweep_rows(chosen),
            grid_rows(chosen)};
}

}  // namespace tollgate::bench
