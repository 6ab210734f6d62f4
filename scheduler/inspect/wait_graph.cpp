#include "inspect/wait_graph.hpp"

#include <algorithm>
#include <cstdint>
#include <map>
#include <string_view>

#include "limit/gate_policy.hpp"

namespace tollgate::detail {
namespace {

class wait_graph {
public:
    explicit wait_graph(const survey& now) {
        for (const limiter_survey& each : now.limiters) add_limiter(each);
        for (const group_survey& each : now.groups) add_group(each);
        free_what_can_go_on();
    }

    /// Follows the first stuck edge from each stuck party, until that meets an earlier path or its
    /// own.
    std::vector<std::vector<cycle_step>> cycles() {
        std::vector<std::vector<cycle_step>> found;
        for (const auto& [who, start] : parties_) {
            std::vector<std::size_t> path;
            std::size_t at = start;
            for (; nodes_[at].missing > 0 && !nodes_[at].is_visited; at = stuck_edge(at).to) {
                nodes_[at].is_visited = true;
                path.push_back(at);
            }
            path.erase(path.begin(), std::ranges::find(path, at));
            if (path.empty()) continue;
            if (!nodes_[at].is_party) std::ranges::rotate(path, path.begin() + 1);

            std::vector<cycle_step> steps;
            for (std::size_t i = 0; i < path.size(); i += 2) {
                const std::size_t before = path[(i + path.size() - 1) % path.size()];
                steps.push_back({stuck_edge(before).because, stuck_edge(path[i]).because});
            }
            if (std::ranges::any_of(steps, is_explicit)) found.push_back(std::move(steps));
        }
        return found;
    }

private:
    struct edge {
        std::size_t to;
        const sighting* because;
    };
    struct node {
        bool is_party = false;
        bool needs_all = false;
        bool is_visited = false;
        std::size_t missing = 0;  // how many more of its needs must go on before it can
        std::vector<edge> needs{};
        std::vector<std::size_t> needed_by{};
    };

    static bool is_explicit(const cycle_step& step) noexcept {
        return step.has->made_for == purpose::acquire || step.awaits->made_for == purpose::acquire;
    }

    static bool is_firm(const sighting& wait) noexcept { return wait.is_settled && !wait.may_end; }

    std::size_t add(node made) {
        nodes_.push_back(std::move(made));
        return nodes_.size() - 1;
    }
    std::size_t node_of(const sighting& request) {
        const auto [place, is_new] = parties_.try_emplace(request.who(), nodes_.size());
        return is_new ? add({.is_party = true}) : place->second;
    }
    void join(std::size_t from, std::size_t to, const sighting& because) {
        nodes_[from].needs.push_back({to, &because});
        nodes_[from].missing = nodes_[from].needs_all ? nodes_[from].needs.size() : 1;
        nodes_[to].needed_by.push_back(from);
    }

    /// Permits of one limiter that fill the same budget.
    struct budget {
        std::size_t node = 0;
        usage held{};

        [[nodiscard]] bool keeps_out(const sighting& waiter,
                                     const link_snapshot& link) const noexcept {
            const std::int64_t room =
                link.limit - (link.counts_requests ? held.permits : held.weight);
            return !link.paces && link.limit > 0 &&
                   (link.counts_requests ? 1 : waiter.request.weight) > room;
        }
    };

    /// Only tracked holders count, so a limiter that others fill is taken to have room.
    void add_limiter(const limiter_survey& one) {
        if (one.waiters.empty()) return;
        const bool is_keyed = std::ranges::any_of(one.links, &link_snapshot::is_keyed);
        budget shared{add({})};
        std::map<std::string_view, budget> by_key;
        const auto fill = [&](budget& part, const sighting& holder) {
            join(part.node, node_of(holder), holder);
            if (holder.request.is_borrowed) return;
            part.held.permits += 1;
            part.held.weight += std::min(holder.request.weight, INT64_MAX - part.held.weight);
        };
        for (const sighting* holder : one.holders) {
            if (!holder->is_settled) continue;
            fill(shared, *holder);
            if (!is_keyed) continue;
            const auto [place, is_new] = by_key.try_emplace(holder->request.key);
            if (is_new) place->second.node = add({});
            fill(place->second, *holder);
        }
        for (const sighting* waiter : one.waiters) {
            if (!is_firm(*waiter)) continue;
            const auto own_key = by_key.find(waiter->request.key);
            for (const link_snapshot& link : one.links) {
                if (link.is_keyed && own_key == by_key.end()) continue;
                const budget& part = link.is_keyed ? own_key->second : shared;
                if (!part.keeps_out(*waiter, link)) continue;
                join(node_of(*waiter), part.node, *waiter);
                break;
            }
        }
    }

    void add_group(const group_survey& one) {
        if (one.waiters.empty()) return;
        const std::size_t whole = add({.needs_all = true});
        std::map<const job*, const sighting*> futures;
        for (const sighting* task : one.tasks) {
            join(whole, node_of(*task), *task);
            if (task->future != nullptr) futures[task->future] = task;
        }
        for (const sighting* waiter : one.waiters) {
            if (!is_firm(*waiter)) continue;
            const std::size_t awaited = waiter->future == nullptr ? whole : add({});
            if (const auto task = futures.find(waiter->future); task != futures.end()) {
                join(awaited, node_of(*task->second), *task->second);
            }
            join(node_of(*waiter), awaited, *waiter);
        }
    }

    void free_what_can_go_on() {
        std::vector<std::size_t> freed;
        for (std::size_t each = 0; each < nodes_.size(); ++each) {
            // A thread that runs what it waits for has several waits, and all must end.
            if (nodes_[each].is_party) nodes_[each].missing = nodes_[each].needs.size();
            if (nodes_[each].missing == 0) freed.push_back(each);
        }
        while (!freed.empty()) {
            const std::size_t next = freed.back();
            freed.pop_back();
            for (const std::size_t each : nodes_[next].needed_by) {
                if (nodes_[each].missing > 0 && --nodes_[each].missing == 0) freed.push_back(each);
            }
        }
    }

    /// A stuck node has one, or it would have been freed. It is kept in front.
    const edge& stuck_edge(std::size_t from) {
        std::vector<edge>& needs = nodes_[from].needs;
        std::iter_swap(needs.begin(), std::ranges::find_if(needs, [&](const edge& each) {
                           return nodes_[each.to].missing > 0;
                       }));
        return needs.front();
    }

    std::vector<node> nodes_;
    std::map<party, std::size_t> parties_;
};

}  // namespace

std::vector<std::vector<cycle_step>> find_cycles(const survey& now) {
    return wait_graph(now).cycles();
}

}  // namespace tollgate::detail
