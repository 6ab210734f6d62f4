#include "flow/graph_plan.hpp"

#include <algorithm>
#include <numeric>
#include <ranges>

namespace tollgate::detail {

successor_table::successor_table(std::uint32_t nodes, std::span<const graph_edge> edges)
    : starts_(std::size_t{nodes} + 1), targets_(edges.size()) {
    for (const graph_edge& each : edges) ++starts_[each.from];
    std::partial_sum(starts_.begin(), starts_.end(), starts_.begin());
    for (const graph_edge& each : edges | std::views::reverse) {
        targets_[--starts_[each.from]] = each.to;
    }
}

successor_table successor_table::reordered(std::span<const std::uint32_t> order,
                                           std::span<const std::uint32_t> renamed) const {
    successor_table result;
    result.starts_.reserve(starts_.size());
    result.targets_.reserve(targets_.size());
    result.starts_.push_back(0);
    for (const std::uint32_t node : order) {
        for (const std::uint32_t next : of(node)) result.targets_.push_back(renamed[next]);
        result.starts_.push_back(static_cast<std::uint32_t>(result.targets_.size()));
    }
    return result;
}

namespace {

/// Finds each node's height by a depth-first search, with a stack of its own since a chain may be a
/// million long. Gives a cycle if it meets one.
std::vector<std::uint32_t> measure_heights(const successor_table& successors,
                                           std::span<std::uint32_t> heights) {
    constexpr std::uint32_t unseen = 0;
    constexpr std::uint32_t on_path = UINT32_MAX;
    struct step {
        std::uint32_t node;
        std::uint32_t followed = 0;
        std::uint32_t tallest = 0;
    };
    std::vector<step> path;
    // Nodes usually come after older ones, and then the newest first keeps the path short.
    for (auto root = static_cast<std::uint32_t>(heights.size()); root-- > 0;) {
        if (heights[root] == unseen) path.push_back({root});
        while (!path.empty()) {
            step& last = path.back();
            heights[last.node] = on_path;
            const std::span<const std::uint32_t> later = successors.of(last.node);
            if (last.followed == later.size()) {
                heights[last.node] = last.tallest + 1;
                path.pop_back();
            } else if (const std::uint32_t next = later[last.followed]; heights[next] == unseen) {
                path.push_back({next});
            } else if (heights[next] != on_path) {
                last.tallest = std::max(last.tallest, heights[next]);
                ++last.followed;
            } else {
                std::vector<std::uint32_t> cycle;
                for (auto at = std::ranges::find(path, next, &step::node); at != path.end(); ++at) {
                    cycle.push_back(at->node);
                }
                std::ranges::rotate(cycle, std::ranges::min_element(cycle));
                return cycle;
            }
        }
    }
    return {};
}

}  // namespace

graph_plan::graph_plan(std::uint32_t nodes, std::span<const graph_edge> edges) {
    const successor_table by_index(nodes, edges);
    std::vector<std::uint32_t> heights(nodes);
    cycle = measure_heights(by_index, heights);
    if (!cycle.empty() || nodes == 0) return;

    // A counting sort, tallest first.
    const std::uint32_t tallest = std::ranges::max(heights);
    std::vector<std::uint32_t> next_place(tallest);
    for (const std::uint32_t height : heights) ++next_place[tallest - height];
    std::exclusive_scan(next_place.begin(), next_place.end(), next_place.begin(), 0U);
    place_of.resize(nodes);
    index_at.resize(nodes);
    for (std::uint32_t index = 0; index < nodes; ++index) {
        place_of[index] = next_place[tallest - heights[index]]++;
        index_at[place_of[index]] = index;
    }

    successors = by_index.reordered(index_at, place_of);
    predecessors.resize(nodes);
    for (const graph_edge& each : edges) ++predecessors[place_of[each.to]];
}

}  // namespace tollgate::detail
