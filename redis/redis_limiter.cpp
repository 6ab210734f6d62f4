// Puts a session behind the strategy interface.

#include <tollgate/redis.hpp>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "limit/spec.hpp"
#include "session.hpp"

namespace tollgate {
namespace redis {
namespace {

strategy::traits traits_of(const terms& agreed, resource limits) {
    strategy::traits about{.name = "shared",
                           .paces = limits == resource::starts,
                           .remote = true,
                           .timed = limits == resource::starts && agreed.takes_turns(),
                           .learns = false,
                           .answer_time = agreed.try_wait};
    char separator = ' ';
    for (const rule& each : agreed.rules) {
        if (each.limits != limits) continue;
        about.name.append(1, std::exchange(separator, '+')).append(each.name);
        about.keyed |= each.is_keyed;
    }
    about.has_own_limits = about.keyed;
    return about;
}

/// All the rules that limit one resource, which the server takes together or not at all.
class shared_link final : public strategy, private session::listener {
public:
    shared_link(std::shared_ptr<session> member, resource limits)
        : strategy(traits_of(member->agreed(), limits)),
          session_(std::move(member)),
          limits_(limits) {
        for (const rule& each : session_->agreed().rules) {
            if (each.limits != limits) continue;
            if (limit_ == 0) limit_ = each.limit;
            if (each.is_keyed && first_keyed_ == nullptr) first_keyed_ = &each;
            is_weighed_ |= !each.counts_requests;
        }
        session_->listen(limits_, this);
    }
    ~shared_link() override { session_->listen(limits_, nullptr); }

    answer try_take(const claim& wanted, time_point /*now*/) noexcept override {
        if (is_paused(wanted.key)) return answer::key_busy().because(detail::why_key_at_zero);
        answer reply = session_->try_take(limits_, relevant(wanted));
        // Only the server knows whether it is the key that is busy, so every key gets to ask.
        if (reply.is == answer::kind::busy && about().keyed) reply.is = answer::kind::key_busy;
        return reply;
    }

    void release(const claim& held, const sample& /*use*/) noexcept override {
        session_->release(held);
    }
    void undo(const claim& taken) noexcept override { session_->undo(taken); }
    void abandon(const claim& wanted) noexcept override {
        session_->abandon(limits_, relevant(wanted));
    }

    /// A start that has been made cannot be lost.
    [[nodiscard]] std::stop_token stop_token(const claim& held) noexcept override {
        return limits_ == resource::permits ? session_->stop_token(held) : std::stop_token();
    }

    [[nodiscard]] std::int64_t limit() const noexcept override { return limit_; }

    [[nodiscard]] std::int64_t heaviest() const noexcept override { return heaviest_for({}); }
    [[nodiscard]] std::int64_t heaviest_for(std::string_view key) const noexcept override {
        std::int64_t most = INT64_MAX;
        for (const rule& each : rules()) {
            if (!each.applies_to(limits_, key) || each.counts_requests) continue;
            most = std::min(most, each.local->heaviest_for(each.key_for(key)));
        }
        return most;
    }

    [[nodiscard]] answer foresee(const claim& wanted, time_point now) const noexcept override {
        if (is_paused(wanted.key)) return answer::key_busy().because(detail::why_key_at_zero);
        return limits_ == resource::starts ? session_->foresee(relevant(wanted), now)
                                           : answer::yes();
    }

    [[nodiscard]] std::optional<rate_quota> quota(std::string_view key,
                                                  time_point now) const noexcept override {
        std::optional<rate_quota> tightest;
        for (const rule& each : rules()) {
            if (!each.applies_to(limits_, key)) continue;
            detail::keep_tightest(tightest, each.local->quota(each.key_for(key), now));
        }
        return tightest;
    }

    /// Each ticket carries its bound, so the server holds this process's requests to it.
    void set_own_limit(std::string_view key, const std::optional<key_limit>& own,
                       time_point now) override {
        for (const rule& each : rules()) {
            if (!each.applies_to(limits_, key) || !each.is_keyed) continue;
            if (own && !detail::is_meant(each.name, own->link)) continue;
            each.local->set_own_limit(key, own, now);
            if (own) return session_->ask_again(key);
        }
        if (own) detail::chain::reject_own_limit(own->link.empty() ? "an exempt link" : own->link);
        session_->ask_again(key);
    }
    [[nodiscard]] std::optional<std::int64_t> own_limit(
        std::string_view key) const noexcept override {
        if (first_keyed_ == nullptr) return std::nullopt;
        return first_keyed_->local->own_limit(key).value_or(first_keyed_->limit);
    }

    /// The processes must agree, so this can only end a pause.
    void set_limit(std::int64_t limit) override {
        if (limit != limit_) strategy::set_limit(limit);
    }

private:
    void reconsider(std::optional<std::string_view> key) noexcept override {
        // Even on a link with no keys, since wake() has every key in the chain's queue looked at.
        if (key) return wake(*key);
        wake();
    }

    [[nodiscard]] const std::vector<rule>& rules() const noexcept {
        return session_->agreed().rules;
    }

    [[nodiscard]] bool is_paused(std::string_view key) const noexcept {
        return std::ranges::any_of(rules(), [&](const rule& each) {
            return each.limits == limits_ && each.is_keyed && each.local->own_limit(key) == 0;
        });
    }

    /// Without what makes no difference here, so that more requests can use one another's grants.
    [[nodiscard]] claim relevant(const claim& wanted) const noexcept {
        return {is_weighed_ ? wanted.weight : 1, about().keyed ? wanted.key : std::string_view(),
                wanted.token};
    }

    const std::shared_ptr<session> session_;
    const resource limits_;
    std::int64_t limit_ = 0;
    const rule* first_keyed_ = nullptr;
    bool is_weighed_ = false;
};

}  // namespace
}  // namespace redis

limiter redis_limiter(std::string_view url, std::string_view name, std::string_view spec,
                      const redis_options& options) {
    using namespace redis;
    const auto member = session::open(address::parse(url), terms(name, spec, options));
    const terms& agreed = member->agreed();
    const auto link = [&](resource limits) {
        const bool has_rule_for_keyless = std::ranges::any_of(
            agreed.rules, [&](const rule& each) { return each.applies_to(limits, {}); });
        return limiter::custom(
            std::make_unique<shared_link>(member, limits),
            {.queue = agreed.queue_bound, .exempts_keyless = !has_rule_for_keyless});
    };
    const resource first = agreed.rules.front().limits;
    const auto other =
        std::ranges::find_if(agreed.rules, [&](const rule& each) { return each.limits != first; });
    return other == agreed.rules.end() ? link(first) : link(first) + link(other->limits);
}

}  // namespace tollgate
