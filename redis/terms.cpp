#include "terms.hpp"

#include <algorithm>
#include <set>
#include <stdexcept>
#include <utility>

#include "limit/spec.hpp"

namespace tollgate::redis {
namespace {

using namespace std::chrono_literals;
using std::chrono::milliseconds;

constexpr milliseconds shortest_lease = 100ms;
constexpr milliseconds longest_time = 24h;

/// A renewal can time out, and so can the next attempt to connect, before trust runs out.
constexpr int beats_per_lease = 5;

/// However long the lease, a dead connection is noticed soon.
constexpr milliseconds longest_beat = 2s;

/// However short the lease, a server that is merely busy is not given up on.
constexpr milliseconds shortest_timeout = 1s;

/// The rest of the lease is the holders' time to stop, and covers any drift between the clocks.
constexpr int trusted_percent = 70;

milliseconds checked(std::string_view what, milliseconds value, milliseconds least) {
    if (value >= least && value <= longest_time) return value;
    throw std::invalid_argument(std::string("tollgate: ").append(what) + " must be from " +
                                std::to_string(least.count()) + " ms to a day, not " +
                                std::to_string(value.count()) + " ms");
}

/// A rule's name is stored, so it must stay as every released version spells it.
rule rule_from(detail::chain_link& link) {
    rule made{.name = link.rule->about().name,
              .is_keyed = link.rule->about().keyed,
              .counts_requests = link.options.counts_requests,
              .exempts_keyless = link.options.exempts_keyless,
              .limit = link.rule->limit()};
    if (const detail::rate_rule* rate = link.rule.as_rate()) {
        made.limits = resource::starts;
        made.name += ",burst=" + std::to_string(rate->present_pace().burst);
        if (!made.is_keyed) made.local = std::make_shared<detail::keyed_rate>(rate->present_pace());
    } else if (!made.name.starts_with("fixed:") && !made.name.starts_with("per-key:")) {
        throw std::invalid_argument("tollgate: " + made.name +
                                    " cannot be shared; fixed, per-key, rate and per-key-rate can");
    }
    if (!made.local) made.local.reset(link.rule.release());
    if (made.counts_requests) made.name += ",unit=request";
    if (made.exempts_keyless) made.name += ",keyless=exempt";
    return made;
}

}  // namespace

terms::terms(std::string_view shared_name, std::string_view spec, const redis_options& options)
    : name(shared_name),
      lease(checked("a lease", options.lease, shortest_lease)),
      try_wait(checked("try_wait", options.try_wait, 0ms)),
      restart_wait(checked("restart_wait", options.restart_wait.value_or(lease), 0ms)) {
    if (name.empty()) throw std::invalid_argument("tollgate: a shared limit needs a name");
    for (detail::chain_link& link : detail::parse_spec(spec)) {
        rule next = rule_from(link);
        // A repeated rule would be charged twice to one count.
        if (const auto same = std::ranges::find(rules, next.name, &rule::name);
            same == rules.end()) {
            rules.push_back(std::move(next));
        } else if (next.limits == resource::starts && next.rate().present_pace().is_burst_chosen) {
            *same = std::move(next);  // it chose the burst that the other has by default
        }
        if (const auto bound = link.options.queue) {
            queue_bound = std::min(*bound, queue_bound.value_or(*bound));
        }
    }
}

std::string terms::agreement() const {
    std::set<std::string_view> sorted;
    for (const rule& each : rules) sorted.insert(each.name);
    std::string text;
    for (const std::string_view each : sorted) text.append(text.empty() ? "" : "+").append(each);
    return text + " (lease " + std::to_string(lease.count()) + " ms)";
}

std::optional<std::int64_t> terms::room_of_key(resource wants, std::string_view key,
                                               std::int64_t weight) const noexcept {
    std::optional<std::int64_t> room;
    if (wants != resource::permits) return room;
    for (const rule& each : rules) {
        if (!each.applies_to(wants, key) || !each.is_keyed || each.cost_of(weight) == 0) continue;
        room = std::min(room.value_or(INT64_MAX), each.limit_for(key) / each.cost_of(weight));
    }
    return room;
}

strategy::answer terms::foresee(const strategy::claim& wanted,
                                clock::time_point now) const noexcept {
    clock::time_point when = now;
    bool is_key_busy = false;
    for (const rule& each : rules) {
        if (!each.applies_to(resource::starts, wanted.key)) continue;
        const strategy::answer reply = each.rate().foresee(
            {each.cost_of(wanted.weight), each.key_for(wanted.key), wanted.token}, now);
        if (reply) continue;
        when = std::max(when, reply.retry);
        is_key_busy |= each.is_keyed;
    }
    if (when == now) return strategy::answer::yes();
    return is_key_busy ? strategy::answer::key_busy(when) : strategy::answer::busy(when);
}

void terms::note_due(std::string_view field, clock::time_point due,
                     clock::time_point now) const noexcept {
    for (const rule& each : rules) {
        if (each.limits != resource::starts || !field.starts_with(each.name)) continue;
        const std::string_view rest = field.substr(each.name.size());
        if (each.is_keyed ? rest.starts_with('=') : rest.empty()) {
            each.rate().overwrite(each.is_keyed ? rest.substr(1) : rest, due, now);
        }
    }
}

void terms::forget_due(std::string_view key, clock::time_point now) const noexcept {
    for (const rule& each : rules) {
        if (each.limits == resource::starts && each.is_keyed) each.rate().overwrite(key, {}, now);
    }
}

bool terms::takes_turns() const noexcept {
    return std::ranges::any_of(
        rules, [](const rule& each) { return each.limits == resource::starts && each.is_keyed; });
}

milliseconds terms::beat() const noexcept {
    return std::min(lease / beats_per_lease, longest_beat);
}

milliseconds terms::timeout() const noexcept {
    return std::max(beat(), shortest_timeout);
}

milliseconds terms::trust() const noexcept {
    return lease * trusted_percent / 100;
}

}  // namespace tollgate::redis
