#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <ranges>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <tollgate/detail/flow_limit.hpp>
#include <tollgate/detail/function_ref.hpp>
#include <tollgate/detail/options_view.hpp>
#include <tollgate/task_group.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

class graph_core;

/// What the compiled library needs to know of a node's function.
struct node_type {
    std::size_t size;
    std::size_t alignment;
    void (*call)(void* f);
    task<> (*start)(void* f);  ///< In place of `call`.
    void (*destroy)(void* f) noexcept;
};

template <class F>
inline constexpr node_type node_type_of = [] {
    node_type type{sizeof(F), alignof(F), nullptr, nullptr,
                   [](void* f) noexcept { static_cast<F*>(f)->~F(); }};
    const auto invoke = [](void* f) { return detail::invoke_task(*static_cast<F*>(f)); };
    if constexpr (is_task<task_result_t<F&>>) {
        type.start = invoke;
    } else {
        type.call = invoke;
    }
    return type;
}();

}  // namespace detail

/// What became of a node in its graph's last run.
enum class node_state : std::uint8_t {
    not_run,  ///< The graph has not been run since it was changed.
    done,
    failed,   ///< It threw, or the limiter refused it.
    skipped,  ///< A node that it comes after was not done, or it was cancelled.
};

/// Functions that run in the order of their dependencies, under a limit. Of the nodes that are
/// ready, the one with the longest chain of dependants starts first.
///
/// It may be run again and again, and changed between runs. Changing it, running it or asking for
/// its results during a run throws std::logic_error.
class TOLLGATE_API graph {
public:
    /// A handle, which stays valid if its graph is moved. An empty one, or one of another graph,
    /// throws std::invalid_argument.
    class TOLLGATE_API node {
    public:
        node() noexcept = default;

        /// It is to start only once those are done. Each argument is a node or a range of them.
        template <class... Nodes>
            requires((std::convertible_to<const Nodes&, node> || std::ranges::range<const Nodes>) &&
                     ...)
        node after(const Nodes&... earlier) const {
            (follow(earlier), ...);
            return *this;
        }

        /// What errors and to_dot() call it: its request's label, or else "#" and its index.
        [[nodiscard]] std::string name() const;

        /// How many nodes were added before it.
        [[nodiscard]] std::size_t index() const noexcept { return index_; }
        [[nodiscard]] node_state state() const;

        friend bool operator==(const node&, const node&) = default;

    private:
        friend class graph;

        node(detail::graph_core& owner, std::uint32_t index) noexcept
            : owner_(&owner), index_(index) {}

        void follow(node earlier) const;
        template <std::ranges::range Nodes>
        void follow(const Nodes& earlier) const {
            for (const node each : earlier) follow(each);
        }

        detail::graph_core* owner_ = nullptr;
        std::uint32_t index_ = 0;
    };

    graph() noexcept;
    graph(graph&& other) noexcept;
    graph& operator=(graph&& other) noexcept;
    ~graph();

    /// The graph keeps `f` for as long as it lasts, and calls it once in each run.
    template <task_function F>
    node add(F&& f) {
        return add({}, std::forward<F>(f));
    }
    template <task_function F>
    node add(const detail::request_view& wanted, F&& f) {
        using stored = std::decay_t<F>;
        return insert(wanted, detail::node_type_of<stored>,
                      [&](void* room) { ::new (room) stored(std::forward<F>(f)); });
    }

    /// Runs every node, and returns when all have ended. If there is a cycle it runs none, and
    /// throws std::invalid_argument.
    ///
    /// Throws as task_group::wait() does, and throws admission_error if it was cancelled. With
    /// `keep_going` or `on_error`, only the dependants of a failed node are skipped.
    void run(const detail::flow_limit& limit = {}, const group_options& options = {});

    /// The same for a coroutine.
    template <loop_options Options = detail::options_view>
    task<> async_run(const detail::flow_limit& limit = {}, Options&& options = {}) {
        return run_later(core(), limit, options);
    }

    /// Those of the last run, in the order they were added.
    [[nodiscard]] std::vector<node> failed() const { return nodes_that(node_state::failed); }
    [[nodiscard]] std::vector<node> skipped() const { return nodes_that(node_state::skipped); }

    [[nodiscard]] std::size_t size() const noexcept;

    /// In Graphviz's language, with an arrow from each node to those that come after it.
    [[nodiscard]] std::string to_dot() const;

    // Common mistakes.

    template <detail::valued_function F>
    TOLLGATE_REFUSED("the result would be thrown away: return nothing", add(F&&));
    template <detail::valued_function F>
    TOLLGATE_REFUSED("the result would be thrown away: return nothing",
                     add(const detail::request_view&, F&&));

private:
    node insert(const detail::request_view& wanted, const detail::node_type& type,
                detail::function_ref<void(void*)> construct);
    [[nodiscard]] std::vector<node> nodes_that(node_state state) const;
    static task<> run_later(detail::graph_core& nodes, detail::flow_limit limit,
                            group_options options);
    detail::graph_core& core();

    std::unique_ptr<detail::graph_core> core_;  // null until it is needed
};

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
