#pragma once

// The inside of a graph. graph.cpp builds it and reports on it. A run is one of two kinds:
//
// | File              | When                                           | A task is  |
// | graph_runners.cpp | The limit is a number, and nodes are all alike | Many nodes |
// | graph_tickets.cpp | Each node needs a permit of its own            | One node   |

#include <cstdint>
#include <exception>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string>
#include <vector>

#include <tollgate/graph.hpp>

#include "flow/graph_plan.hpp"
#include "platform/atomic.hpp"

namespace tollgate::detail {

class graph_core {
public:
    struct node_record {
        const node_type* type;
        void* function;
        const request* wanted;  ///< Never null.
    };

    graph_core() = default;
    graph_core(const graph_core&) = delete;
    graph_core& operator=(const graph_core&) = delete;
    ~graph_core();

    // Between runs.

    std::uint32_t add(const request_view& wanted, const node_type& type,
                      function_ref<void(void*)> construct);
    void connect(graph_edge added);

    [[nodiscard]] std::uint32_t size() const noexcept {
        return static_cast<std::uint32_t>(nodes_.size());
    }
    [[nodiscard]] std::string name_of(std::uint32_t index) const;
    [[nodiscard]] node_state state_of(std::uint32_t index) const;
    [[nodiscard]] std::string to_dot() const;

    /// Whether every node is a plain function with a weight of 1 and nothing else to its request.
    [[nodiscard]] bool is_uniform() const noexcept { return is_uniform_; }

    /// Plans a run and resets the counts, and keeps anyone else from doing so while it exists.
    class session {
    public:
        explicit session(graph_core& nodes);

    private:
        struct end_session {
            void operator()(graph_core* nodes) const noexcept;
        };
        std::unique_ptr<graph_core, end_session> nodes_;
    };

    // During a run, by place. The run's lock guards the counts.

    [[nodiscard]] const node_record& at(std::uint32_t place) const noexcept {
        return nodes_[plan_->index_at[place]];
    }

    template <std::invocable<std::uint32_t> Ready>
    void for_each_root(Ready ready) const {
        for (std::uint32_t place = 0; place < size(); ++place) {
            if (awaited_[place] == 0) ready(place);
        }
    }

    /// Calls `ready` for each node that waited only for this one.
    template <std::invocable<std::uint32_t> Ready>
    void mark_done(std::uint32_t place, Ready ready) noexcept {
        awaited_[place] = done;
        for (const std::uint32_t next : plan_->successors.of(place)) {
            if (--awaited_[next] == 0) ready(next);
        }
    }

    /// Its dependants are skipped just by never becoming ready.
    void mark_failed(std::uint32_t place) noexcept { awaited_[place] = failed; }

private:
    // In place of a count.
    static constexpr std::uint32_t done = UINT32_MAX;
    static constexpr std::uint32_t failed = UINT32_MAX - 1;
    static constexpr std::uint32_t most = UINT32_MAX - 2;  // nodes, and edges

    void require_idle() const;
    void prepare_to_grow(std::size_t count);
    [[noreturn]] void reject_cycle(const std::vector<std::uint32_t>& cycle) const;

    std::pmr::monotonic_buffer_resource functions_{std::pmr::new_delete_resource()};
    std::vector<node_record> nodes_;
    std::vector<graph_edge> edges_;
    const request usual_request_{};
    std::vector<std::unique_ptr<const request>> requests_;
    bool is_uniform_ = true;

    atomic<bool> is_running_;
    std::optional<graph_plan> plan_;
    std::vector<std::uint32_t> awaited_;  // predecessors that are not done; empty before a run
};

/// One run of a graph, on a group of its own.
class graph_run {
public:
    graph_run(const graph_run&) = delete;
    graph_run& operator=(const graph_run&) = delete;
    virtual ~graph_run() = default;

    /// Gives the group to wait for.
    [[nodiscard]] virtual task_group& start() = 0;

    /// After that wait: whether a cancellation kept some node from being done.
    [[nodiscard]] virtual bool was_cut_short() const noexcept = 0;

protected:
    graph_run() = default;
};

/// In a handler: gives a node's exception to its group, and says what became of the node.
[[nodiscard]] node_state fail_node(group& tasks) noexcept;

[[nodiscard]] std::unique_ptr<graph_run> run_with_runners(graph_core& nodes, std::int64_t limit,
                                                          const group_options& options);
[[nodiscard]] std::unique_ptr<graph_run> run_with_tickets(graph_core& nodes, const limiter& gate,
                                                          const group_options& options);

}  // namespace tollgate::detail
