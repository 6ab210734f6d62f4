#include "inspect/survey.hpp"

#include <algorithm>
#include <functional>
#include <unordered_map>
#include <unordered_set>

#include "inspect/ledger.hpp"
#include "task/group.hpp"
#include "task/task_tracker.hpp"

namespace tollgate {
namespace detail {
namespace {

/// Only a thread knows that it is asleep, and no hook tells the tasks on its stack.
void find_blocked_tasks(std::vector<sighting>& requests) {
    std::unordered_set<const void*> asleep;
    listing<pool>::for_each([&](const pool& home) {
        for (const worker& each : home.threads()) {
            if (each.is_blocked()) asleep.insert(&each);
        }
    });
    std::unordered_map<const void*, std::uint64_t> on_top;
    for (const sighting& each : requests) {
        if (each.now == stage::running)
            on_top[each.runner] = std::max(on_top[each.runner], each.turn);
    }
    for (sighting& each : requests) {
        if (each.now == stage::running &&
            (asleep.contains(each.runner) || each.turn < on_top[each.runner])) {
            each.request.state = request_state::blocked;
        }
    }
}

/// Those that are `wanted`, the oldest first, with their states and their groups' names.
std::vector<sighting> sight_requests(function_ref<bool(const gate*, const scope*)> wanted) {
    std::vector<sighting> found = entry_table::sight([&](const entry& each) {
        return each.now.get() == stage::running || wanted(each.issuer.get(), each.owner.get());
    });
    find_blocked_tasks(found);
    std::erase_if(found, [&](const sighting& each) { return !wanted(each.issuer, each.owner); });
    std::ranges::sort(found, std::greater(), [](const sighting& each) { return each.request.age; });

    std::unordered_map<const scope*, std::string> names;
    listing<named_group>::for_each(
        [&](const named_group& each) { names[each.identity] = each.name.view(); });
    for (sighting& each : found) {
        if (const auto name = names.find(each.owner); name != names.end())
            each.request.group = name->second;
    }
    return found;
}

void count_task(const sighting& task, group_stats& figures) noexcept {
    switch (task.request.state) {
        case request_state::held:
            return;
        case request_state::waiting:
            ++figures.waiting;
            break;
        case request_state::queued:
            ++figures.queued;
            break;
        case request_state::running:
            ++figures.running;
            break;
        case request_state::blocked:
            ++figures.blocked;
            break;
        case request_state::suspended:
            ++figures.suspended;
            break;
    }
    ++figures.unfinished;
}

/// Each link's `in_flight` is left to count_in_flight().
std::vector<link_snapshot> links_of(gate& issuer) {
    const chain* const rules = issuer.links();
    if (rules == nullptr) return {{.spec = issuer.policy().name(), .limit = issuer.limit()}};
    std::vector<link_snapshot> links;
    for (const auto& [rule, options] : rules->links()) {
        const std::int64_t new_limit = rules->new_limit(*rule);
        links.push_back({.spec = new_limit != 0 ? rule->name_at(new_limit) : rule->about().name,
                         .limit = links.empty() ? issuer.limit() : rule->limit(),
                         .is_keyed = rule->about().keyed,
                         .paces = rule->about().paces,
                         .counts_requests = options.counts_requests});
    }
    return links;
}

/// The queue's lock is the last touch of the gate, as a visitor's must be.
limiter_stats count_in_flight(gate& issuer, std::vector<link_snapshot>& links) noexcept {
    usage held;
    issuer.settle();
    const limiter_stats figures = issuer.recent_stats(held);
    for (link_snapshot& each : links) {
        const bool is_as_first = each.counts_requests == links.front().counts_requests;
        const std::int64_t own = each.counts_requests ? held.permits : held.weight;
        each.in_flight = is_as_first ? figures.in_flight : own;
    }
    return figures;
}

/// A queue is locked for moments, unless a strategy is stuck under the lock, a debugger has stopped
/// its holder, or that was left behind by fork(). A survey must get past it then.
bool stays_locked(gate& issuer) noexcept {
    const counter queue(issuer.queue());
    if (!queue.is_locked()) return false;
    const deadline until = deadline::after(longest_lock);
    for (backoff spinning; queue.is_locked(); spinning.wait()) {
        if (has_passed(until)) return true;
    }
    return false;
}

limiter_survey look_at(gate& issuer) {
    limiter_survey seen;
    seen.identity = &issuer;
    seen.links = links_of(issuer);
    seen.is_closed = issuer.is_closed();
    if (const ledger* const books = ledger::of(issuer)) {
        seen.serial = books->serial();
        seen.name = books->name();
        seen.times = {books->waits(), books->holds()};
    }
    seen.figures.limit = issuer.limit();
    seen.is_jammed = stays_locked(issuer);
    if (!seen.is_jammed) seen.figures = count_in_flight(issuer, seen.links);
    return seen;
}

}  // namespace

survey::survey(reach wanted) {
    const bool wants_all = wanted == reach::everything;
    listing<pool>::for_each([&](const pool& each) {
        if (each.is_inherited()) return;
        const scheduler_options& options = each.options();
        pools.push_back({each.tag(), std::string(options.name.view()), options.workers,
                         options.spares, each.has_monitor() && !each.can_add_threads(),
                         each.stats()});
    });
    listing<gate>::for_each([&](gate& each) {
        if (wants_all || each.ledger() != nullptr) limiters.push_back(look_at(each));
    });
    std::unordered_map<const scope*, std::size_t> group_at;
    const auto group_for = [&](const scope* identity) -> group_survey& {
        const auto [place, is_new] = group_at.try_emplace(identity, groups.size());
        if (is_new) groups.emplace_back().identity = identity;
        return groups[place->second];
    };
    listing<named_group>::for_each([&](const named_group& each) {
        group_survey& seen = group_for(each.identity);
        seen.name = each.name.view();
        seen.issuer = each.issuer;
    });
    if (!wants_all && groups.empty()) return;

    requests = sight_requests([&](const gate* /*issuer*/, const scope* owner) {
        return wants_all || group_at.contains(owner);
    });
    std::unordered_map<const gate*, limiter_survey*> limiter_at;
    for (limiter_survey& each : limiters) limiter_at[each.identity] = &each;
    for (const sighting& each : requests) {
        if (const auto at = limiter_at.find(each.issuer); at != limiter_at.end()) {
            if (each.holds()) at->second->holders.push_back(&each);
            if (each.waits()) at->second->waiters.push_back(&each);
        }
        if (each.made_for == purpose::await_group) group_for(each.owner).waiters.push_back(&each);
        if (each.is_task()) {
            group_survey& home = group_for(each.owner);
            home.issuer = each.issuer;
            home.tasks.push_back(&each);
            count_task(each, home.figures);
        }
    }
}

}  // namespace detail

limiter_snapshot limiter::snapshot() const {
    limiter_snapshot now{.name = std::string(name()),
                         .links = detail::links_of(*gate_),
                         .holders = {},
                         .waiters = {}};
    detail::count_in_flight(*gate_, now.links);
    const auto is_ours = [&](const detail::gate* issuer, const detail::scope* /*owner*/) {
        return issuer == gate_.get();
    };
    for (detail::sighting& each : detail::sight_requests(is_ours)) {
        if (!each.holds() && !each.waits()) continue;
        (each.holds() ? now.holders : now.waiters).push_back(std::move(each.request));
    }
    return now;
}

group_stats task_group::stats() const {
    const auto is_ours = [&](const detail::gate* /*issuer*/, const detail::scope* owner) {
        return owner == &*group_;
    };
    group_stats figures;
    for (const detail::sighting& each : detail::sight_requests(is_ours)) {
        if (each.is_task()) detail::count_task(each, figures);
    }
    if (group_->name().empty())
        figures.unfinished = std::max(figures.unfinished, group_->unfinished());
    return figures;
}

}  // namespace tollgate
