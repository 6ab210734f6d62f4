#include <fmt/format.h>

#include <algorithm>
#include <chrono>
#include <string>

#include "output/format.hpp"
#include "rows/catalogue.hpp"

namespace tollgate::bench {
namespace {

/// Only tiny nodes in a graph that is already built have targets.
row graph_row(const settings& chosen, workload shape, const std::string& name,
              const std::string& title, std::chrono::nanoseconds work = {}) {
    row result{.name = "flow/graph/" + name,
               .workload = shape,
               .given = {.cpus = chosen.cpus, .size = chosen.pick(16, 256, 256), .work = work},
               .criteria = {{.title = fmt::format("graph, {}, per node", title)}}};
    if (shape == workload::fresh_wavefront || work.count() > 0) return result;
    result.criteria.front().target = 1.5;
    if (std::ranges::find(peers(), "Taskflow", &peer::name) != peers().end()) {
        result.criteria.push_back(
            {.title = "The same against Taskflow", .target = 1, .rival = "Taskflow"});
    }
    return result;
}

}  // namespace

section flow_rows(const settings& chosen) {
    using namespace std::chrono_literals;
    constexpr int room = 64;
    section all{"Channels, pipelines and graphs"};
    for (const int threads : {1, 4}) {
        all.rows.push_back(
            {.name = fmt::format("flow/channel/threads:{}", threads),
             .workload = workload::channel,
             .given = {.cpus = chosen.cpus, .threads = threads, .limit = room},
             .criteria = {
                 {.title = fmt::format("channel of {0}, {1} to {1}, per item", room, threads),
                  .target = 2}}});
    }
    for (const std::chrono::nanoseconds work : {1us, 10us}) {
        all.rows.push_back({.name = fmt::format("flow/pipeline/ns:{}", work.count()),
                            .workload = workload::pipeline,
                            .given = {.cpus = chosen.cpus, .limit = room, .work = work},
                            .criteria = {{.title = "pipeline, per item of " + format_duration(work),
                                          .target = 1}}});
    }
    all.rows.push_back(graph_row(chosen, workload::wavefront, "wavefront", "wavefront"));
    all.rows.push_back(graph_row(chosen, workload::chain, "chain", "chain"));
    all.rows.push_back(
        graph_row(chosen, workload::fresh_wavefront, "fresh", "wavefront built for each run"));
    all.rows.push_back(graph_row(chosen, workload::wavefront, "sized", "wavefront of 1 µs", 1us));
    return all;
}

}  // namespace tollgate::bench
