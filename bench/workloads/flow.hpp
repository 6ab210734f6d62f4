// Items through a channel or a pipeline, and the nodes of a graph. Each is an operation.
//
//   Queue(capacity)                with a `sender` and a `receiver` that are        channel_items
//                                  built from it, one for each thread
//   Line::run(n, window, f, g, h)  calls h(g(f(i))) for i below n: f and g in       pipeline_items
//                                  parallel, and h in order
//   Graph(cpus)                    with add(f), connect(from, to) and run(). Nodes  graph_nodes
//                                  are numbered as they are added
#pragma once

#include <cstddef>
#include <cstdint>
#include <latch>
#include <optional>
#include <thread>
#include <vector>

#include "harness/peer.hpp"
#include "workloads/tally.hpp"

namespace tollgate::bench {

/// There are `given.threads` senders and as many receivers.
template <class Queue>
void channel_items(const parameters& given, const referee& harness) {
    harness.serve([&](const round& request) {
        Queue queue(given.limit);
        std::latch ready((2 * std::ptrdiff_t{given.threads}) + 1);
        std::latch go(1);
        std::vector<std::jthread> threads;
        const auto on_thread = [&](int first, auto end_of, auto step) {
            threads.emplace_back([&, first, end_of, step] {
                auto end = end_of();
                ready.count_down();
                go.wait();
                const std::int64_t count = request.count;
                const int stride = given.threads;
                for (std::int64_t item = first; item < count; item += stride) step(end, item);
            });
        };
        for (int first = 0; first < given.threads; ++first) {
            on_thread(
                first, [&] { return typename Queue::sender(queue); },
                [](auto& end, std::int64_t item) { end.send(item); });
            on_thread(
                first, [&] { return typename Queue::receiver(queue); },
                [](auto& end, std::int64_t /*item*/) { tally::mark(end.receive()); });
        }
        ready.arrive_and_wait();
        const stopwatch watch;
        go.count_down();
        threads.clear();
        const sample measured = watch.stop(request.count);
        tally::settle(request.count);
        return measured;
    });
}

/// Half of an item's work is in each parallel stage.
template <class Line>
void pipeline_items(const parameters& given, const referee& harness) {
    struct alignas(isolation) printer {
        std::int64_t next = 0;
        std::int64_t misplaced = 0;
    };
    const busy_work half(given.work / 2);
    harness.serve([&](const round& request) {
        printer last;
        const auto parse = [half](std::int64_t item) { return half(), -item; };
        const auto store = [half](std::int64_t item) { return half(), -item; };
        const auto print = [&last](std::int64_t item) { last.misplaced += item != last.next++; };
        const stopwatch watch;
        Line::run(request.count, given.limit, parse, store, print);
        const sample measured = watch.stop(request.count);
        check_equal("the number of items", last.next, request.count);
        check_equal("the number of items out of order", last.misplaced, std::int64_t{0});
        return measured;
    });
}

/// A grid in which each cell is a hash of the one above and the one to its left.
class grid {
public:
    grid(std::size_t rows, std::size_t columns, std::chrono::nanoseconds work)
        : rows_(rows), columns_(columns), work_(work), cells_((rows + 1) * (columns + 1)) {}

    [[nodiscard]] std::int64_t size() const { return static_cast<std::int64_t>(rows_ * columns_); }

    template <class Graph>
    void describe_to(Graph& graph) {
        for (std::size_t node = 0; node < rows_ * columns_; ++node) {
            graph.add([this, cell = cell_of(node)]() noexcept {
                work_();
                compute(cell);
            });
            if (node % columns_ > 0) graph.connect(node - 1, node);
            if (node >= columns_) graph.connect(node - columns_, node);
        }
    }

    /// Every cell then has another value than in the last run.
    void reseed() { ++cells_[1]; }

    void check() {
        const std::uint64_t got = cells_.back();
        for (std::size_t node = 0; node < rows_ * columns_; ++node) compute(cell_of(node));
        check_equal("the last cell", got, cells_.back());
    }

private:
    [[nodiscard]] std::size_t cell_of(std::size_t node) const {
        return (((node / columns_) + 1) * (columns_ + 1)) + (node % columns_) + 1;
    }
    void compute(std::size_t cell) {
        cells_[cell] = scramble(cells_[cell - 1] + (3 * cells_[cell - columns_ - 1]));
    }

    std::size_t rows_;
    std::size_t columns_;
    busy_work work_;
    std::vector<std::uint64_t> cells_;  // with a border above and to the left
};

enum class graph_shape : std::uint8_t { wavefront, chain, fresh_wavefront };

/// A graph of `given.size` squared nodes. Only a fresh one is built, and destroyed, on the clock.
template <class Graph, graph_shape Shape>
void graph_nodes(const parameters& given, const referee& harness) {
    const auto side = static_cast<std::size_t>(given.size);
    const std::size_t rows = Shape == graph_shape::chain ? 1 : side;
    grid cells(rows, side * side / rows, given.work);
    std::optional<Graph> graph(std::in_place, given.cpus);
    cells.describe_to(*graph);
    graph->run();
    harness.serve([&](const round& request) {
        const stopwatch watch;
        for (std::int64_t run = 0; run < request.count; ++run) {
            if (Shape == graph_shape::fresh_wavefront) cells.describe_to(graph.emplace(given.cpus));
            cells.reseed();
            graph->run();
        }
        const sample measured = watch.stop(request.count * cells.size());
        cells.check();
        return measured;
    });
}

}  // namespace tollgate::bench
