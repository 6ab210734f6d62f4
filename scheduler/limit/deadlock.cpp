// Finding waits that can never end, at one gate or across several.
//
// A gate is *frozen* when every permit in flight is stalled, with no timeout, and every wait there
// has an obstacle. Only progress at another gate can thaw it. So a set of frozen gates whose
// holders wait nowhere else is deadlocked, unless a request can be let in by bending the order.

#include <algorithm>
#include <memory>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "limit/gate.hpp"
#include "limit/loans.hpp"

namespace tollgate::detail {
namespace {

/// A message names no more limiters than this.
constexpr std::size_t most_names = 8;

/// The request whose refusal would end this wait, or null. It is never a producer's request other
/// than the waiter's own, since refusing that would tell a bystander and free nothing.
waiter* awaited_request(const wait_edge& awaited) noexcept {
    if (!awaited.is_for_all()) return awaited.target->queued;
    if (awaited.list->queued_tasks == 0) return nullptr;
    waiter* each = awaited.list->first;
    while (!request_of(*each).is_task) each = wait_list_links::next(*each);
    return each;
}

/// Whether a wait for a place must last until a task leaves the gate's queue. With fewer tasks
/// there than places, one is free or on its way.
bool lacks_place(const wait_edge& awaited) noexcept {
    if (awaited.list->queued_tasks < awaited.place->backlog) return false;
    const locked_queue queue(*awaited.place->places);
    return awaited.place->queued != nullptr;
}

/// Does nothing if the wait has ended meanwhile, which breaks the deadlock just as well.
void refuse_place(const place_wait& awaited) noexcept {
    locked_queue queue(*awaited.places);
    if (awaited.queued != nullptr) queue.dismiss(*awaited.queued, refusal::would_deadlock);
}

}  // namespace

/// Follows holders' waits from gate to gate, and breaks the first closed cycle that it finds.
///
/// It holds one gate's lock at a time, so it needs no order among them. It notes each gate's
/// version, and acts only after finding them all unchanged: there was then a moment, between the
/// last first look and the first second look, at which all were frozen together.
///
/// It is a waiter only so as to be resumed once the lock under which it was made has been let go.
class deadlock_search final : public waiter {
public:
    explicit deadlock_search(std::shared_ptr<gate> start) noexcept
        : waiter({.queue = &start->queue()}), start_(std::move(start)) {}

    void resume() noexcept override {
        const std::unique_ptr<deadlock_search> self(this);
        start_->count_.flush();
        try {
            do {
                is_stale_ = false;
                if (find_cycle()) break_cycle();
            } while (is_stale_);
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
            // The next change at any of these gates starts another search.
        }
    }

    bool remind_at(deadline /*when*/) noexcept override { return false; }

private:
    struct node {
        std::shared_ptr<gate> at;
        std::uint64_t version;
        const wait_edge* departure;  // the next to follow; valid while the version stands
        std::size_t from;
        std::size_t earliest;  // the first node that it is known to lead back to
    };

    /// False if it is not frozen. Its next review must then search, though it may see no change.
    static bool is_still_frozen(loans& books) noexcept {
        if (books.is_frozen()) return true;
        books.forget_search();
        return false;
    }

    bool visit(const std::shared_ptr<gate>& next, std::size_t from) {
        const locked_queue queue(next->queue());
        loans& books = next->lending();
        if (!is_still_frozen(books)) return false;
        places_.emplace(next.get(), nodes_.size());
        nodes_.push_back({next, books.version_, books.departures_.first, from, nodes_.size()});
        return true;
    }

    /// Calls `step` under the gate's lock. False if that says so, or if the gate has changed.
    bool revisit(const node& seen, function_ref<bool(loans&, locked_queue&)> step) {
        locked_queue queue(seen.at->queue());
        loans& books = seen.at->lending();
        if (!is_still_frozen(books)) return false;
        is_stale_ = books.version_ != seen.version;
        return !is_stale_ && step(books, queue);
    }

    /// Tarjan's search, up to the first strongly connected component that it completes. No wait
    /// leads out of that one, and each of its gates is on a cycle. It alone is left in `nodes_`.
    bool find_cycle() {
        nodes_.clear();
        places_.clear();
        if (!visit(start_, 0)) return false;
        std::size_t here = 0;
        while (nodes_[here].departure != nullptr || nodes_[here].earliest != here) {
            node& current = nodes_[here];
            if (current.departure == nullptr) {
                here = current.from;
                nodes_[here].earliest = std::min(nodes_[here].earliest, current.earliest);
                continue;
            }
            std::shared_ptr<gate> next;
            const auto follow = [&](loans& /*books*/, locked_queue& /*queue*/) {
                next = *current.departure->issuer;
                current.departure = loans::departure_list::next(*current.departure);
                return true;
            };
            if (!revisit(current, follow)) return false;
            if (const auto known = places_.find(next.get()); known != places_.end()) {
                current.earliest = std::min(current.earliest, known->second);
            } else if (visit(next, here)) {
                here = nodes_.size() - 1;
            } else {
                return false;
            }
        }
        for (std::size_t i = 0; i < here; ++i) places_.erase(nodes_[i].at.get());
        nodes_.erase(nodes_.begin(), nodes_.begin() + static_cast<std::ptrdiff_t>(here));
        return nodes_.size() > 1;  // a gate breaks a deadlock of its own by itself
    }

    void break_cycle() {
        // Two searches that find one cycle then choose the same gate, where the second sees that
        // the first has been. So only one request is refused.
        std::ranges::sort(nodes_, {}, [](const node& each) { return each.at.get(); });
        const auto is_involved = [this](const wait_edge& each) {
            return (each.local != nullptr && each.local->is_idle()) ||
                   (each.foreign != nullptr && places_.contains(each.foreign->issuer()));
        };
        std::string names;
        std::size_t named = 0;
        const auto confirm = [&](loans& books, locked_queue& queue) {
            if (named < most_names)
                names.append(named == 0 ? "" : ", ")
                    .append(books.gate_.title(books.gate_.policy().name()));
            if (named++ == most_names) names.append(" and others");
            if (!books.find_way_out(queue, is_involved)) return true;
            if (books.may_admit_later()) books.gate_.policy().put_off_search();
            return false;
        };
        const auto has_no_victim = [&](loans& books, locked_queue& queue) {
            return !books.refuse_one(queue, is_involved, [&] { return names; });
        };
        for (const node& each : nodes_) {
            if (!revisit(each, confirm)) return;
        }
        for (const node& each : nodes_) {
            if (!revisit(each, has_no_victim)) return;
        }
    }

    const std::shared_ptr<gate> start_;
    std::vector<node> nodes_;
    std::unordered_map<const gate*, std::size_t> places_;
    bool is_stale_ = false;
};

/// A wait with no obstacle, at a gate where nothing runs, is over and has yet to hear of it. It is
/// then withdrawn, which brings another review.
bool loans::is_frozen() const noexcept {
    if (idle_.permits + away_.permits == 0 || timed_ > 0 || loose_ > 0) return false;
    if (gate_.policy().is_paused() || gate_.limit() == 0) return false;
    const std::int64_t running = load_in_use() - gate_.policy().load_of(away_);
    if (running > parked_.load(order::seq_cst)) return false;  // pairs with park()
    for (const wait_edge* each = place_waits_.first; each != nullptr;
         each = place_wait_list::next(*each)) {
        if (!lacks_place(*each)) return false;
    }
    return true;
}

void loans::break_deadlock(locked_queue& queue) noexcept {
    if (away_.permits == 0 && is_frozen()) {
        const auto is_involved = [](const wait_edge& each) {
            return each.local != nullptr && each.local->is_idle();
        };
        if (find_way_out(queue, is_involved) ||
            refuse_one(queue, is_involved, [this] { return gate_.title(gate_.policy().name()); })) {
            return;
        }
    }
    suspect_cycle(queue);
}

/// The last gate of a cycle to freeze finds the others frozen, so each searches as it freezes.
void loans::suspect_cycle(locked_queue& queue) noexcept {
    if (!may_be_on_cycle_.load(order::relaxed)) return;
    // While permits are cached there is no telling, so the search begins by flushing them.
    if (!gate_.count_.is_caching() && (searched_version_ == version_ || !is_frozen())) return;
    auto* search = new (std::nothrow) deadlock_search(departures_.first->foreign->from_.issuer);
    if (search == nullptr) return;
    searched_version_ = version_;
    queue.resume_after_unlock(*search);
}

/// For a frozen gate. True if it has admitted a request, or if time alone may admit one.
bool loans::find_way_out(locked_queue& queue, edge_filter is_involved) noexcept {
    if (delayed_.first != nullptr && may_admit_later()) return true;
    if (admit_out_of_turn(queue, is_involved) || may_admit_later()) return true;
    // Releasing and parking take no lock, so what ruled out a loan a moment ago may have ended.
    // Nothing is running now, so no cut stands in the way.
    return make_loans(queue, cut::ignored) || may_admit_later();
}

bool loans::may_admit_later() const noexcept {
    return gate_.policy().may_admit_later();
}

bool loans::admit_out_of_turn(locked_queue& queue, edge_filter is_involved) noexcept {
    std::int64_t lightest = INT64_MAX;
    for (const wait_edge* each = edges_.first; each != nullptr; each = edge_list::next(*each)) {
        waiter* const child = each->list->first;
        if (child == nullptr) continue;
        const std::int64_t weight = child->weight;
        lightest = std::min(lightest, weight);
        if (!is_involved(*each) || (!each->is_for_all() && each->target->queued == nullptr)) {
            continue;
        }
        if (gate_.policy().admit_out_of_turn(queue, *child)) return true;
        // Keys aside, where the lightest does not fit nothing does.
        if (weight <= lightest_ && !gate_.is_keyed()) return false;
    }
    lightest_ = lightest;
    return false;
}

/// Refuses what the last holder to arrive waits for. False if none waits for a queued request.
bool loans::refuse_one(locked_queue& queue, edge_filter is_involved,
                       function_ref<std::string()> limiters) const noexcept {
    for (const wait_edge* each = edges_.first; each != nullptr; each = edge_list::next(*each)) {
        if (each->is_timed || !is_involved(*each)) continue;
        // One that wants a place is refused itself: the tasks that fill the backlog may be
        // anyone's.
        waiter* const victim = each->place == nullptr ? awaited_request(*each) : nullptr;
        if (victim == nullptr && each->place == nullptr) continue;
        try {
            each->list->cycle = std::make_unique<const std::string>(limiters());
        } catch (const std::bad_alloc&) {
            each->list->cycle.reset();
        }
        victim != nullptr ? queue.dismiss(*victim, refusal::would_deadlock)
                          : refuse_place(*each->place);
        return true;
    }
    return false;
}

}  // namespace tollgate::detail
