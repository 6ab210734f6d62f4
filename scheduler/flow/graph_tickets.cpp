// A run of a graph in which each node is a task, with its own request of the limiter.
//
// A limiter serves its queue by age, and a node that becomes ready late may be the most urgent. So
// ready nodes wait here, best first, and only the best has a *ticket*: a task in the limiter's
// queue. When that task starts it asks for the next. At a keyed limiter each key is such a *lane*,
// so that a full key holds up no other.
//
//            a node is ready                     admitted
//     empty -----------------> has a ticket ------------------> its node runs, and the
//                               |        ^                      lane asks again
//          a better node wants  |        | its node is put
//          something else       v        | back
//                               withdrawing
//
// A better node that wants the same as the ticket needs no withdrawal: the task simply takes it.
// A node makes its dependants ready before its permit is released, so they are in time for that.
//
// Invariant: a lane with a ready node has a ticket, or is on some thread's list of lanes to ask
// for.

#include <algorithm>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include "flow/graph_core.hpp"
#include "sync/either_stop.hpp"
#include "sync/spin_lock.hpp"
#include "task/access.hpp"
#include "task/group.hpp"

namespace tollgate::detail {
namespace {

class graph_tickets final : public graph_run {
public:
    graph_tickets(graph_core& nodes, const limiter& gate, const group_options& options)
        : nodes_(nodes), tasks_(gate, options), home_(access::group_of(tasks_)) {
        home_.adopt_float_modes();
        make_lanes(access::gate_of(gate)->is_keyed());
    }

    task_group& start() override {
        to_do work;
        nodes_.for_each_root([&](std::uint32_t place) { make_ready(place, work); });
        see_to(work);
        return tasks_;
    }

    [[nodiscard]] bool was_cut_short() const noexcept override { return has_stopped_a_node_; }

private:
    /// A node's priority, inverted, above its place. The least goes first.
    using rank = std::uint64_t;

    struct withdrawal {
        explicit withdrawal(const std::stop_token& own) : either(own, source.get_token()) {}

        std::stop_source source;
        either_stop either;                // with the node's own token
        std::shared_ptr<withdrawal> next;  // in a to_do
    };

    struct lane {
        std::vector<rank> ready;  // a heap, with room for all of the lane's nodes
        std::optional<std::uint32_t> asked_for;
        bool is_mixed = false;  // its nodes do not all want the same
        bool is_busy = false;   // it has a ticket, or is on a list
        bool is_withdrawing = false;
        std::shared_ptr<withdrawal> way_out{};  // of its ticket, if it is mixed
        lane* next_to_ask = nullptr;
        const request* sample = nullptr;
    };

    /// What a thread has found to do, once the lock is free.
    struct to_do {
        lane* to_ask = nullptr;  // in the order they were listed, which at the start is best first
        lane* last_to_ask = nullptr;
        std::shared_ptr<withdrawal> to_withdraw{};
    };

    /// Unlike a drop handler, a plain task's step is told of a refusal after the group has reported
    /// it, with the limiter's explanation.
    struct ticket final : task_record {
        ticket(graph_tickets& run, lane& own) noexcept
            : task_record(end_wait, kind::plain), run(run), own(own) {}

        static void end_wait(task_record& record, refusal reason) {
            const std::unique_ptr<ticket, recycle> self(static_cast<ticket*>(&record));
            if (reason == refusal::none) return self->run.use_ticket(self->own);
            to_do work;
            self->run.lose_ticket(self->own, std::nullopt, reason, work);
            self->run.see_to(work);
        }

        graph_tickets& run;
        lane& own;
    };

    static bool are_alike(const request& one, const request& other) noexcept {
        return one.weight == other.weight && one.priority == other.priority &&
               one.stop == other.stop && one.label == other.label;
    }

    [[nodiscard]] const request& request_at(std::uint32_t place) const noexcept {
        return *nodes_.at(place).wanted;
    }

    void make_lanes(bool is_keyed) {
        std::unordered_map<std::string_view, std::uint32_t> by_key;
        std::vector<std::size_t> sizes;
        lane_of_.reserve(nodes_.size());
        for (std::uint32_t place = 0; place < nodes_.size(); ++place) {
            const request& wanted = request_at(place);
            const std::string_view key = is_keyed ? std::string_view(wanted.key) : "";
            const std::uint32_t number =
                by_key.try_emplace(key, static_cast<std::uint32_t>(lanes_.size())).first->second;
            if (number == lanes_.size()) {
                lanes_.emplace_back().sample = &wanted;
                sizes.push_back(0);
            }
            lane& own = lanes_[number];
            own.is_mixed = own.is_mixed || !are_alike(wanted, *own.sample);
            ++sizes[number];
            lane_of_.push_back(number);
        }
        for (std::size_t at = 0; at < lanes_.size(); ++at) lanes_[at].ready.reserve(sizes[at]);
    }

    // Under the lock.

    [[nodiscard]] rank rank_of(std::uint32_t place) const noexcept {
        return (static_cast<rank>(request::max_priority - request_at(place).priority) << 32U) +
               place;
    }
    void push(lane& own, std::uint32_t place) noexcept {
        own.ready.push_back(rank_of(place));
        std::ranges::push_heap(own.ready, std::greater());
    }
    static std::uint32_t pop(lane& own) noexcept {
        std::ranges::pop_heap(own.ready, std::greater());
        const auto place = static_cast<std::uint32_t>(own.ready.back());
        own.ready.pop_back();
        return place;
    }
    static void list(lane& own, to_do& work) noexcept {
        own.is_busy = !own.ready.empty();
        if (!own.is_busy) return;
        own.next_to_ask = nullptr;
        (work.to_ask != nullptr ? work.last_to_ask->next_to_ask : work.to_ask) = &own;
        work.last_to_ask = &own;
    }

    void make_ready(std::uint32_t place, to_do& work) noexcept {
        lane& own = lanes_[lane_of_[place]];
        push(own, place);
        if (!own.is_busy) return list(own, work);
        if (!own.asked_for || own.is_withdrawing || rank_of(*own.asked_for) < rank_of(place) ||
            are_alike(request_at(*own.asked_for), request_at(place))) {
            return;
        }
        own.is_withdrawing = true;
        own.way_out->next = std::exchange(work.to_withdraw, own.way_out);
    }

    // With the lock free.

    void see_to(to_do& work) noexcept {
        while (const std::shared_ptr<withdrawal> stale = std::move(work.to_withdraw)) {
            work.to_withdraw = std::move(stale->next);
            stale->source.request_stop();
        }
        while (work.to_ask != nullptr)
            ask(*std::exchange(work.to_ask, work.to_ask->next_to_ask), work);
    }

    void ask(lane& own, to_do& work) noexcept {
        std::unique_lock guard(lock_);
        const std::uint32_t place = pop(own);
        guard.unlock();
        try {
            request_view wanted = request_at(place);
            std::shared_ptr<withdrawal> way_out;
            if (own.is_mixed) {
                way_out = std::make_shared<withdrawal>(request_at(place).stop);
                wanted.stop = way_out->either.view();
            }
            if (!begin_ticket(own, place, way_out, work)) return;
            const auto make = [&]() -> task_record* { return make_recycled<ticket>(*this, own); };
            const refusal verdict = home_.spawn(wanted, {}, make);
            if (verdict != refusal::none) lose_ticket(own, place, verdict, work);
        } catch (...) {
            home_.fail(std::current_exception());
            lose_ticket(own, place, refusal::shed, work);
        }
    }

    /// False, with the lane listed again, if a better node has come since `place` was chosen.
    bool begin_ticket(lane& own, std::uint32_t place, const std::shared_ptr<withdrawal>& way_out,
                      to_do& work) noexcept {
        const std::lock_guard guard(lock_);
        if (own.is_mixed && !own.ready.empty() && own.ready.front() < rank_of(place)) {
            push(own, place);
            list(own, work);
            return false;
        }
        own.asked_for = place;
        own.is_withdrawing = false;
        own.way_out = way_out;
        return true;
    }

    /// The ticket will not be admitted. Unless `reason` is `cancelled`, the group has the error.
    /// `known` is its node, for one that the lane may not have heard of.
    void lose_ticket(lane& own, std::optional<std::uint32_t> known, refusal reason,
                     to_do& work) noexcept {
        const bool is_cancelled = home_.check_cancelled();
        std::shared_ptr<withdrawal> spent;
        const std::lock_guard guard(lock_);
        spent = std::move(own.way_out);
        const std::uint32_t place = known ? *known : *own.asked_for;
        own.asked_for.reset();
        const bool is_stopped = is_cancelled || request_at(place).stop.stop_requested();
        has_stopped_a_node_ = has_stopped_a_node_ || is_stopped;
        if (reason != refusal::cancelled) {
            nodes_.mark_failed(place);
        } else if (!is_stopped) {
            push(own, place);  // it was withdrawn
        }
        if (!is_cancelled) list(own, work);
    }

    /// The body of a ticket's task.
    void use_ticket(lane& own) noexcept {
        to_do work;
        std::shared_ptr<withdrawal> spent;
        std::unique_lock guard(lock_);
        spent = std::move(own.way_out);
        std::uint32_t place = *std::exchange(own.asked_for, std::nullopt);
        if (!own.ready.empty() &&
            are_alike(request_at(place),
                      request_at(static_cast<std::uint32_t>(own.ready.front())))) {
            push(own, place);
            place = pop(own);
        }
        list(own, work);
        guard.unlock();
        see_to(work);

        const graph_core::node_record& node = nodes_.at(place);
        try {
            if (node.type->call == nullptr) {
                return continue_as(task_access::release(run_coroutine(place)), {});
            }
            node.type->call(node.function);
        } catch (...) {
            return end_node(place, fail_own_node());
        }
        end_node(place, node_state::done);
    }

    task<> run_coroutine(std::uint32_t place) {
        node_state result = node_state::done;
        try {
            const task<> work = nodes_.at(place).type->start(nodes_.at(place).function);
            co_await work;
        } catch (...) {
            result = fail_own_node();
        }
        end_node(place, result);
    }

    [[nodiscard]] node_state fail_own_node() noexcept {
        frame::current()->discount();
        return fail_node(home_);
    }

    void end_node(std::uint32_t place, node_state result) noexcept {
        to_do work;
        std::unique_lock guard(lock_);
        if (result == node_state::done) {
            nodes_.mark_done(place, [&](std::uint32_t next) { make_ready(next, work); });
        } else if (result == node_state::failed) {
            nodes_.mark_failed(place);
        } else {
            has_stopped_a_node_ = true;
        }
        guard.unlock();
        see_to(work);
    }

    graph_core& nodes_;
    std::vector<std::uint32_t> lane_of_;  // by place
    spin_lock lock_;
    std::vector<lane> lanes_;
    bool has_stopped_a_node_ = false;
    task_group tasks_;  // last, so that it is waited for before the rest goes
    group& home_;
};

}  // namespace

std::unique_ptr<graph_run> run_with_tickets(graph_core& nodes, const limiter& gate,
                                            const group_options& options) {
    return std::make_unique<graph_tickets>(nodes, gate, options);
}

}  // namespace tollgate::detail
