#pragma once

// A graph laid out for running. It is made once after each change, in linear time.
//
// A node's *height* is the number of nodes on the longest path that starts with it. Its *place* is
// its position when the nodes are sorted by falling height, and then by age. From here on a node is
// known by its place, so "longest remaining path first" is "lowest place first", and a run reads
// these arrays roughly from front to back.

#include <cstdint>
#include <span>
#include <vector>

namespace tollgate::detail {

struct graph_edge {
    std::uint32_t from;
    std::uint32_t to;
};

/// For each node, those that come after it.
class successor_table {
public:
    successor_table() = default;
    successor_table(std::uint32_t nodes, std::span<const graph_edge> edges);

    [[nodiscard]] std::span<const std::uint32_t> of(std::uint32_t node) const noexcept {
        return {targets_.data() + starts_[node], targets_.data() + starts_[node + 1]};
    }

    /// The same edges, with node `order[i]` called i. `renamed` is the inverse of `order`.
    [[nodiscard]] successor_table reordered(std::span<const std::uint32_t> order,
                                            std::span<const std::uint32_t> renamed) const;

private:
    std::vector<std::uint32_t> starts_;
    std::vector<std::uint32_t> targets_;
};

struct graph_plan {
    graph_plan(std::uint32_t nodes, std::span<const graph_edge> edges);

    /// If not empty, the indices of a cycle, each before the next, and there is nothing else.
    std::vector<std::uint32_t> cycle;

    std::vector<std::uint32_t> place_of;  ///< By index. The rest are by place.
    std::vector<std::uint32_t> index_at;
    std::vector<std::uint32_t> predecessors;  ///< How many.
    successor_table successors;
};

}  // namespace tollgate::detail
