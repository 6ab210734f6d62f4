// Tollgate's channel, pipeline and graph, from the main thread on the default pool.
#include <cstddef>
#include <cstdint>
#include <ranges>
#include <tollgate/channel.hpp>
#include <tollgate/graph.hpp>
#include <tollgate/pipeline.hpp>
#include <vector>

#include "workloads/flow.hpp"

namespace tollgate::bench {
namespace {

struct tollgate_channel : channel<std::int64_t> {
    using channel::channel;

    struct sender {
        explicit sender(tollgate_channel& shared) : items(shared) {}
        void send(std::int64_t item) const { items.send(item); }
        [[nodiscard]] std::int64_t receive() const { return *items.receive(); }
        tollgate_channel& items;
    };
    using receiver = sender;
};

struct tollgate_line {
    static void run(std::int64_t count, int window, auto parse, auto store, auto print) {
        pipeline(window, std::views::iota(std::int64_t{0}, count), stage(window, parse),
                 stage(window, store), in_order(print));
    }
};

class tollgate_graph {
public:
    explicit tollgate_graph(int cpus) : cpus_(cpus) {}

    void add(auto f) { nodes_.push_back(graph_.add(f)); }
    void connect(std::size_t from, std::size_t to) { nodes_[to].after(nodes_[from]); }
    void run() { graph_.run(cpus_); }

private:
    int cpus_;
    graph graph_;
    std::vector<graph::node> nodes_;
};

const enrolment tollgate_flow(
    subject, TOLLGATE_BENCH_VERSION,
    {
        {workload::channel, "channel", channel_items<tollgate_channel>},
        {workload::pipeline, "pipeline", pipeline_items<tollgate_line>},
        {workload::wavefront, "graph", graph_nodes<tollgate_graph, graph_shape::wavefront>},
        {workload::chain, "graph", graph_nodes<tollgate_graph, graph_shape::chain>},
        {workload::fresh_wavefront, "graph",
         graph_nodes<tollgate_graph, graph_shape::fresh_wavefront>},
    });

}  // namespace
}  // namespace tollgate::bench
