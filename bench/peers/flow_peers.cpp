// oneTBB's bounded queue, pipeline and flow graph, and moodycamel's blocking queue.
#include <blockingconcurrentqueue.h>
#include <oneapi/tbb/concurrent_queue.h>
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_pipeline.h>

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "peers/moodycamel.hpp"
#include "workloads/flow.hpp"

namespace tollgate::bench {
namespace {

struct tbb_queue {
    explicit tbb_queue(int capacity) { items.set_capacity(capacity); }

    struct sender {
        explicit sender(tbb_queue& shared) : queue(shared) {}
        void send(std::int64_t item) const { queue.items.push(item); }
        [[nodiscard]] std::int64_t receive() const {
            std::int64_t item = 0;
            queue.items.pop(item);
            return item;
        }
        tbb_queue& queue;
    };
    using receiver = sender;

    tbb::concurrent_bounded_queue<std::int64_t> items;
};

/// It has no bound of its own, so its semaphore counts the room. Each thread has a token.
template <bool IsBounded>
struct moodycamel_queue {
    explicit moodycamel_queue(int capacity) : room(capacity) {}

    struct sender {
        explicit sender(moodycamel_queue& shared) : queue(shared), token(shared.items) {}
        void send(std::int64_t item) {
            if (IsBounded) queue.room.acquire();
            queue.items.enqueue(token, item);
        }
        moodycamel_queue& queue;
        moodycamel::ProducerToken token;
    };
    struct receiver {
        explicit receiver(moodycamel_queue& shared) : queue(shared), token(shared.items) {}
        std::int64_t receive() {
            std::int64_t item = 0;
            queue.items.wait_dequeue(token, item);
            if (IsBounded) queue.room.release();
            return item;
        }
        moodycamel_queue& queue;
        moodycamel::ConsumerToken token;
    };

    lightweight_semaphore room;
    moodycamel::BlockingConcurrentQueue<std::int64_t> items;
};

struct tbb_line {
    static void run(std::int64_t count, int window, auto parse, auto store, auto print) {
        using item = std::int64_t;
        using mode = tbb::filter_mode;
        alignas(isolation) item next = 0;
        const auto read = [&next, count](tbb::flow_control& control) {
            if (next == count) control.stop();
            return next++;
        };
        tbb::parallel_pipeline(static_cast<std::size_t>(window),
                               tbb::make_filter<void, item>(mode::serial_in_order, read) &
                                   tbb::make_filter<item, item>(mode::parallel, parse) &
                                   tbb::make_filter<item, item>(mode::parallel, store) &
                                   tbb::make_filter<item, void>(mode::serial_in_order, print));
    }
};

/// A lightweight node is no task: it runs on its predecessor's stack. So one node in `TaskPeriod`
/// is an ordinary one, or a long chain would overflow that stack.
template <std::size_t TaskPeriod>
class tbb_graph {
public:
    explicit tbb_graph(int /*cpus*/) {}

    void add(auto f) {
        const auto body = [f](message) noexcept { return f(), message(); };
        if (inputs_.size() % TaskPeriod == 0) {
            note(tasks_.emplace_back(graph_, body));
        } else {
            note(light_.emplace_back(graph_, body));
        }
    }
    void connect(std::size_t from, std::size_t to) {
        tbb::flow::make_edge(*outputs_[from], *inputs_[to]);
    }
    void run() {
        inputs_.front()->try_put(message());
        graph_.wait_for_all();
    }

private:
    using message = tbb::flow::continue_msg;

    void note(auto& node) {
        inputs_.push_back(&node);
        outputs_.push_back(&node);
    }

    tbb::flow::graph graph_;
    std::deque<tbb::flow::continue_node<message>> tasks_;
    std::deque<tbb::flow::continue_node<message, tbb::flow::lightweight>> light_;
    std::vector<tbb::flow::receiver<message>*> inputs_;
    std::vector<tbb::flow::sender<message>*> outputs_;
};

using tbb_tasks = tbb_graph<1>;
using tbb_light = tbb_graph<61>;

const enrolment tbb_flow(
    "oneTBB", "",
    {
        {workload::channel, "concurrent_bounded_queue", channel_items<tbb_queue>},
        {workload::pipeline, "parallel_pipeline", pipeline_items<tbb_line>},
        {workload::wavefront, "flow::graph", graph_nodes<tbb_tasks, graph_shape::wavefront>},
        {workload::wavefront, "lightweight", graph_nodes<tbb_light, graph_shape::wavefront>},
        {workload::chain, "flow::graph", graph_nodes<tbb_tasks, graph_shape::chain>},
        {workload::chain, "lightweight", graph_nodes<tbb_light, graph_shape::chain>},
        {workload::fresh_wavefront, "flow::graph",
         graph_nodes<tbb_tasks, graph_shape::fresh_wavefront>},
        {workload::fresh_wavefront, "lightweight",
         graph_nodes<tbb_light, graph_shape::fresh_wavefront>},
    });

const enrolment moodycamel_bounded("moodycamel", "",
                                   {{workload::channel, "blocking queue + semaphore",
                                     channel_items<moodycamel_queue<true>>}});

const enrolment moodycamel_unbounded("moodycamel unbounded", "",
                                     {{workload::channel, "blocking queue",
                                       channel_items<moodycamel_queue<false>>}});

}  // namespace
}  // namespace tollgate::bench
