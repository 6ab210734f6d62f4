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

rule rule_from(const detail::chain_link& link) {
    const strategy& local = *link.rule;
    rule made{.name = local.about().name,
              .is_keyed = local.about().keyed,
              .counts_requests = link.options.counts_requests,
              .limit = local.limit(),
              .heaviest = local.heaviest()};
    if (const detail::cell_rate* rate = link.rule.as_rate()) {
        const auto [unit, burst] = rate->present_pace();
        made.limits = resource::starts;
        made.burst = burst;
        made.interval = unit;
        made.catch_up = floor<std::chrono::microseconds>(rate->catch_up());
        made.name += ",burst=" + std::to_string(burst);
    } else if (!made.name.starts_with("fixed:") && !made.name.starts_with("per-key:")) {
        throw std::invalid_argument("tollgate: " + made.name +
                                    " cannot be shared; fixed, per-key and rate can");
    }
    if (made.counts_requests) made.name += ",unit=request";
    return made;
}

}  // namespace

terms::terms(std::string_view shared_name, std::string_view spec, const redis_options& options)
    : name(shared_name),
      lease(checked("a lease", options.lease, shortest_lease)),
      try_wait(checked("try_wait", options.try_wait, 0ms)),
      restart_wait(checked("restart_wait", options.restart_wait.value_or(lease), 0ms)) {
    if (name.empty()) throw std::invalid_argument("tollgate: a shared limit needs a name");
    for (const detail::chain_link& link : detail::parse_spec(spec)) {
        rule next = rule_from(link);
        // A repeated rule would be charged twice to one count.
        if (const auto same = std::ranges::find(rules, next.name, &rule::name);
            same == rules.end()) {
            rules.push_back(std::move(next));
        } else if (next.catch_up < same->catch_up) {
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

std::optional<std::int64_t> terms::room_of_key(resource wants, std::int64_t weight) const noexcept {
    std::optional<std::int64_t> room;
    for (const rule& each : rules) {
        if (each.limits != wants || !each.is_keyed || each.cost_of(weight) == 0) continue;
        room = std::min(room.value_or(each.limit), each.limit / each.cost_of(weight));
    }
    return room;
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
