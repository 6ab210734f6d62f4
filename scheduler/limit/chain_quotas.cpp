// What a chain can tell of the future, and the limits of single keys.

#include <algorithm>
#include <stdexcept>
#include <string>

#include "limit/chain.hpp"
#include "limit/spec.hpp"
#include "limit/strategies/per_key_rate.hpp"

namespace tollgate::detail {

std::optional<std::chrono::nanoseconds> chain::retry_after(request_record& who,
                                                           time_point now) const noexcept {
    if (is_at_zero_.load(order::relaxed)) return std::nullopt;
    bool is_known = who.retry != time_point::max();
    time_point when = std::max(is_known ? who.retry : now, now);
    if (const rate_ticks pause = paused_until_.load(order::relaxed); pause != 0) {
        when = std::max(when, time_at(pause));
    }
    // The links after the one that refused were never asked, and may want longer.
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (!has(needed_by(who), i)) continue;
        const answer reply = links_[i].rule->foresee(claim_of(who, i), now);
        if (reply) continue;
        when = std::max(when, reply.retry);
        is_known |= links_[i].rule.get() == who.refused_by;
    }
    if (!is_known || when == time_point::max()) return std::nullopt;
    return when - now;
}

std::optional<rate_quota> chain::quota(std::string_view key, time_point now) noexcept {
    std::optional<rate_quota> tightest;
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (has(links_for(key), i)) keep_tightest(tightest, links_[i].rule->quota(key, now));
    }
    if (tightest && !check_pause(now)) tightest->remaining = 0;
    return tightest;
}

void chain::reject_own_limit(std::string_view name) {
    throw std::invalid_argument(
        std::string("tollgate: a key can have its own limit under per-key or per-key-rate, not ")
            .append(name));
}

void chain::set_own_limit(std::string_view key, const std::optional<key_limit>& own,
                          time_point now) {
    const std::string_view wanted = own ? own->link : std::string_view();
    const auto chosen = std::ranges::find_if(links_, [&](const chain_link& each) {
        return each.rule->about().has_own_limits && is_meant(each.rule->about().name, wanted);
    });
    if (chosen == links_.end()) {
        if (wanted.empty()) reject_own_limit(links_.front().rule->about().name);
        throw std::invalid_argument(
            std::string("tollgate: the limiter has no per-key link named ").append(wanted));
    }
    if (own && key.empty() && chosen->options.exempts_keyless) {
        throw std::invalid_argument("tollgate: the key \"\" is exempt from " +
                                    chosen->rule->about().name + ", and so can have no limit");
    }

    bool moves_turns = has_rate() && is_at_zero(key);
    for (const chain_link& each : links_) {
        if (own ? &each != &*chosen : !each.rule->about().has_own_limits) continue;
        each.rule->set_own_limit(key, own, now);
        if (const rate_rule* rate = each.rule.as_rate()) {  // only one kind has own limits
            moves_turns |= static_cast<const keyed_rate*>(rate)->has_line(key, now);
        }
    }
    if (moves_turns) reform_line();
    news_.post(digest_of(key));
}

bool chain::is_at_zero(std::string_view key) const noexcept {
    return std::ranges::any_of(
        links_, [key](const chain_link& each) { return each.rule->own_limit(key) == 0; });
}

std::int64_t chain::limit_for(std::string_view key) const noexcept {
    for (const auto& [rule, options] : links_) {
        if (rule->about().has_own_limits) return rule->own_limit(key).value_or(rule->limit());
    }
    return limit();
}

std::string chain::name_of(const strategy& link, std::string_view key) const {
    if (const auto own = link.own_limit(key)) return link.name_at(*own);
    const std::int64_t limit = new_limit(link);
    return limit != 0 ? link.name_at(limit) : link.about().name;
}

}  // namespace tollgate::detail
