#include <tollgate/graph.hpp>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>

#include "flow/endless_backlog.hpp"
#include "flow/graph_core.hpp"
#include "limit/gate.hpp"

namespace tollgate {
namespace detail {
namespace {

[[noreturn]] void reject_busy_graph() {
    throw std::logic_error("tollgate: this graph is running");
}

std::string quoted_for_dot(std::string_view text) {
    std::string quoted = "\"";
    for (const char each : text) {
        if (each == '"' || each == '\\') quoted += '\\';
        if (each == '\n') {
            quoted += "\\n";
        } else if (each == '&') {  // Graphviz reads entities even here
            quoted += "&amp;";
        } else {
            quoted += each == '\0' ? ' ' : each;
        }
    }
    return quoted + '"';
}

}  // namespace

graph_core::~graph_core() {
    for (const node_record& each : nodes_) each.type->destroy(each.function);
}

void graph_core::require_idle() const {
    if (is_running_.load(order::acquire)) reject_busy_graph();  // pairs with end_session
}

void graph_core::prepare_to_grow(std::size_t count) {
    require_idle();
    in_range("a graph's count of nodes or edges", static_cast<std::int64_t>(count) + 1, 0, most);
    plan_.reset();
    awaited_.clear();
}

std::uint32_t graph_core::add(const request_view& wanted, const node_type& type,
                              function_ref<void(void*)> construct) {
    gate::check(wanted);
    prepare_to_grow(nodes_.size());
    const bool is_usual =
        wanted.weight == 1 && wanted.priority == 0 && !wanted.stop.stop_possible();
    const request* kept = &usual_request_;
    if (!is_usual || !wanted.key.empty() || !wanted.label.empty()) {
        kept = requests_.emplace_back(std::make_unique<request>(copy_of(wanted))).get();
    }
    nodes_.push_back({&type, functions_.allocate(type.size, type.alignment), kept});
    try {
        construct(nodes_.back().function);
    } catch (...) {
        nodes_.pop_back();
        throw;
    }
    is_uniform_ = is_uniform_ && is_usual && type.call != nullptr;
    return size() - 1;
}

void graph_core::connect(graph_edge added) {
    prepare_to_grow(edges_.size());
    edges_.push_back(added);
}

std::string graph_core::name_of(std::uint32_t index) const {
    const request& wanted = *nodes_[index].wanted;
    if (!wanted.label.empty()) return wanted.label;
    const std::string number = '#' + std::to_string(index);
    return wanted.key.empty() ? number : number + " (" + wanted.key + ')';
}

node_state graph_core::state_of(std::uint32_t index) const {
    require_idle();
    if (awaited_.empty()) return node_state::not_run;
    const std::uint32_t count = awaited_[plan_->place_of[index]];
    if (count == done) return node_state::done;
    return count == failed ? node_state::failed : node_state::skipped;
}

std::string graph_core::to_dot() const {
    std::string text = "digraph {\n";
    for (std::uint32_t index = 0; index < size(); ++index) {
        text +=
            "  n" + std::to_string(index) + " [label=" + quoted_for_dot(name_of(index)) + "];\n";
    }
    for (const auto [from, to] : edges_) {
        text += "  n" + std::to_string(from) + " -> n" + std::to_string(to) + ";\n";
    }
    return text + "}\n";
}

void graph_core::reject_cycle(const std::vector<std::uint32_t>& cycle) const {
    constexpr std::size_t most_named = 32;
    std::string message = "tollgate: the graph has a cycle: ";
    for (std::size_t at = 0; at < std::min(cycle.size(), most_named); ++at) {
        message += name_of(cycle[at]) + " -> ";
    }
    if (cycle.size() > most_named) {
        message += '(' + std::to_string(cycle.size() - most_named) + " more) -> ";
    }
    throw std::invalid_argument(message + name_of(cycle.front()));
}

graph_core::session::session(graph_core& nodes) {
    if (nodes.is_running_.exchange(true, order::acquire)) reject_busy_graph();  // as above
    nodes_.reset(&nodes);
    if (!nodes.plan_) nodes.plan_.emplace(nodes.size(), nodes.edges_);
    if (!nodes.plan_->cycle.empty()) nodes.reject_cycle(nodes.plan_->cycle);
    nodes.awaited_ = nodes.plan_->predecessors;
}

void graph_core::session::end_session::operator()(graph_core* nodes) const noexcept {
    nodes->is_running_.store(false, order::release);  // pairs with the next use
}

namespace {

std::unique_ptr<graph_run> make_graph_run(graph_core& nodes, const flow_limit& limit,
                                          group_options options) {
    if (options.backlog >= 0) options.backlog = endless_backlog;  // a negative one is an error
    return nodes.is_uniform() && !limit.gate()
               ? run_with_runners(nodes, limit.number(), options)
               : run_with_tickets(nodes, limit.to_limiter(), options);
}

graph_core& owner_of_node(graph_core* owner) {
    if (owner == nullptr) throw std::invalid_argument("tollgate: this graph::node is empty");
    return *owner;
}

}  // namespace
}  // namespace detail

void graph::node::follow(node earlier) const {
    if (&detail::owner_of_node(owner_) != &detail::owner_of_node(earlier.owner_)) {
        throw std::invalid_argument("tollgate: node " + name() + " cannot come after " +
                                    earlier.name() + ", which is of another graph");
    }
    owner_->connect({earlier.index_, index_});
}

std::string graph::node::name() const {
    return detail::owner_of_node(owner_).name_of(index_);
}

node_state graph::node::state() const {
    return detail::owner_of_node(owner_).state_of(index_);
}

graph::graph() noexcept = default;
graph::graph(graph&& other) noexcept = default;
graph& graph::operator=(graph&& other) noexcept = default;
graph::~graph() = default;

detail::graph_core& graph::core() {
    if (!core_) core_ = std::make_unique<detail::graph_core>();
    return *core_;
}

graph::node graph::insert(const detail::request_view& wanted, const detail::node_type& type,
                          detail::function_ref<void(void*)> construct) {
    return {core(), core().add(wanted, type, construct)};
}

void graph::run(const detail::flow_limit& limit, const group_options& options) {
    const detail::graph_core::session busy(core());
    const std::unique_ptr<detail::graph_run> run = detail::make_graph_run(*core_, limit, options);
    run->start().wait();
    if (run->was_cut_short()) throw admission_error(refusal::cancelled);
}

task<> graph::run_later(detail::graph_core& nodes, detail::flow_limit limit,
                        group_options options) {
    const detail::graph_core::session busy(nodes);
    const auto run = detail::make_graph_run(nodes, limit, std::move(options));
    co_await run->start().async_wait();
    if (run->was_cut_short()) throw admission_error(refusal::cancelled);
}

std::vector<graph::node> graph::nodes_that(node_state state) const {
    std::vector<node> found;
    for (std::uint32_t index = 0; index < size(); ++index) {
        if (core_->state_of(index) == state) found.push_back({*core_, index});
    }
    return found;
}

std::size_t graph::size() const noexcept {
    return core_ ? core_->size() : 0;
}

std::string graph::to_dot() const {
    return core_ ? core_->to_dot() : detail::graph_core().to_dot();
}

}  // namespace tollgate
