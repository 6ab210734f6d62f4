#include "limit/strategies/per_key_rate.hpp"

#include <cmath>
#include <mutex>

namespace tollgate::detail {
namespace {

/// How often a request samples the tables for keys to forget. That takes a few microseconds.
constexpr std::chrono::nanoseconds trim_interval = std::chrono::milliseconds(100);

/// A request that has walked this many keys, in about a millisecond, leaves the rest to the next.
constexpr std::size_t most_keys_walked = 50'000;

}  // namespace

/// One key's part of the state, with its shard locked.
class keyed_rate::locked_key {
public:
    locked_key(const keyed_rate& rule, std::string_view key) noexcept
        : locked_key(rule, key, key_hash()(key)) {}

    [[nodiscard]] const pace& rate() const noexcept {
        return own != nullptr ? own->rate : home.usual;
    }
    [[nodiscard]] bool is_at_zero() const noexcept { return own != nullptr && own->limit == 0; }

    /// Sees that `state` is not null. False if memory has run out.
    [[nodiscard]] bool keep(time_point now) noexcept {
        if (state == nullptr) state = home.buckets.find_or_add(key_, hash_, ticks_of(now));
        return state != nullptr;
    }

    shard& home;
    bucket* state = nullptr;
    const own_rate* own = nullptr;

private:
    locked_key(const keyed_rate& rule, std::string_view key, std::size_t hash) noexcept
        : home(rule.shards_[hash % key_shard_count]),
          key_(key),
          hash_(static_cast<std::uint32_t>(hash / key_shard_count)),
          guard_(home.lock) {
        state = home.buckets.find(key_, hash_);
        own = value_for(home.own, key);
    }

    const std::string_view key_;
    const std::uint32_t hash_;
    const std::lock_guard<spin_lock> guard_;
};

keyed_rate::keyed_rate(double count, std::chrono::nanoseconds period,
                       std::optional<std::int64_t> burst)
    : rate_rule({.name = rate_name("per-key-rate", count, period),
                 .keyed = true,
                 .paces = true,
                 .learns = false,
                 .defers = true,
                 .has_own_limits = true}),
      period_(period),
      chosen_burst_(burst) {
    const pace usual = pace::of(count, period, burst);
    for (shard& each : shards_) each.usual = usual;
    count_.store(static_cast<std::int64_t>(std::ceil(count)), order::relaxed);
}

keyed_rate::keyed_rate(const pace& usual) : keyed_rate(1, std::chrono::seconds(1), std::nullopt) {
    for (shard& each : shards_) each.usual = usual;
}

// Admission

/// A line that was cleared still keeps newcomers behind the starts, until it has formed again.
rate_ticks keyed_rate::line_due_of(const bucket& state) const noexcept {
    return state.line_number == line_number_.load(order::relaxed)
               ? state.line_due
               : std::min(state.line_due, state.start_due);
}

/// The TAT that a newcomer faces.
rate_ticks keyed_rate::behind_line(const bucket* state) const noexcept {
    return state != nullptr ? std::max(state->due, line_due_of(*state)) : long_ago;
}

strategy::answer keyed_rate::judge(const locked_key& key, std::int64_t weight,
                                   time_point now) const noexcept {
    if (key.is_at_zero()) return answer::key_busy().because(why_key_at_zero);
    const rate_ticks earliest = behind_line(key.state) - key.rate().head_start(weight);
    return ticks_of(now) < earliest ? answer::key_busy(time_at(earliest)) : answer::yes();
}

strategy::answer keyed_rate::try_take(const claim& wanted, time_point now) noexcept {
    forget_rested_keys(ticks_of(now));
    locked_key key(*this, wanted.key);
    const answer reply = judge(key, wanted.weight, now);
    if (!reply) return reply;
    if (!key.keep(now))
        return answer::key_busy(now + key_allocation_retry).because("out of memory");

    bucket& state = *key.state;
    state.due = key.rate().charged(behind_line(&state), wanted.weight, ticks_of(now));
    state.last_taken = std::max(state.last_taken, ticks_of(now));
    wanted.token = static_cast<std::uint64_t>(state.due);
    return reply;
}

/// If another has been admitted since, it would have begun to use this request's stretch of time
/// no sooner than it came. So only the part of the stretch after that is given back.
void keyed_rate::undo(const claim& taken) noexcept {
    const locked_key key(*this, taken.key);
    if (key.state == nullptr) return;
    const auto ours = static_cast<rate_ticks>(taken.token);
    const rate_ticks cost = key.rate().cost(taken.weight);
    key.state->due -= key.state->due == ours
                          ? cost
                          : std::clamp<rate_ticks>(ours - key.state->last_taken, 0, cost);
}

strategy::answer keyed_rate::foresee(const claim& wanted, time_point now) const noexcept {
    return judge(locked_key(*this, wanted.key), wanted.weight, now);
}

std::optional<rate_quota> keyed_rate::quota(std::string_view name, time_point now) const noexcept {
    const locked_key key(*this, name);
    rate_quota left = key.rate().quota(behind_line(key.state), ticks_of(now));
    if (key.is_at_zero()) left.remaining = 0;
    return left;
}

void keyed_rate::overwrite(std::string_view name, time_point due, time_point now) noexcept {
    forget_rested_keys(ticks_of(now));
    locked_key key(*this, name);
    if (key.keep(now)) key.state->due = ticks_of(due);
}

// Starts. With no memory to count one in, it goes: it was admitted, and is better early than lost.

bool keyed_rate::try_start(const claim& held, time_point now) noexcept {
    locked_key key(*this, held.key);
    if (!key.keep(now)) return true;
    rate_ticks& due = key.state->start_due;
    if (ticks_of(now + pace::start_tolerance) < due - key.rate().head_start(held.weight)) {
        return false;
    }
    due = std::max(due, ticks_of(now)) + key.rate().cost(held.weight);
    return true;
}

strategy::time_point keyed_rate::take_turn(const claim& held, time_point now) noexcept {
    locked_key key(*this, held.key);
    if (!key.keep(now)) return now;
    bucket& state = *key.state;
    const rate_ticks due = std::clamp(std::max(line_due_of(state), state.start_due), ticks_of(now),
                                      ticks_of(now + longest_span));
    state.line_due = due + key.rate().cost(held.weight);
    state.line_number = line_number_.load(order::relaxed);
    return time_at(due - key.rate().head_start(held.weight));
}

/// To form the line again would wake every key's. So this key's only ends sooner, and those in it
/// keep their turns. A newcomer may then be given one of the same turns, which reserves nothing.
bool keyed_rate::give_up_turn(const claim& held, time_point /*now*/) noexcept {
    const locked_key key(*this, held.key);
    if (key.state != nullptr) {
        key.state->line_due =
            std::max(key.state->line_due - key.rate().cost(held.weight), long_ago);
    }
    return false;
}

bool keyed_rate::has_line(std::string_view name, time_point now) const noexcept {
    const locked_key key(*this, name);
    return key.state != nullptr && key.state->line_due > ticks_of(now);
}

// Limits

pace keyed_rate::present_pace() const noexcept {
    const std::lock_guard guard(shards_.front().lock);
    return shards_.front().usual;
}

pace keyed_rate::pace_of(std::string_view key) const noexcept {
    return locked_key(*this, key).rate();
}

std::string keyed_rate::name_at(std::int64_t limit) const {
    return rate_name("per-key-rate", static_cast<double>(limit), period_);
}

/// What was spent stays spent. A key that is forgotten has the whole of a larger burst at once, so
/// to forgive any under a smaller one would let a cut and a raise refill it. Only a default burst
/// is forgiven, which is slack and no quota: a deep cut would make hours of it.
void keyed_rate::rescale(bucket& state, const pace& before, const pace& after,
                         rate_ticks now) noexcept {
    if (after == before) return;
    const auto cut = static_cast<double>(
        before.is_burst_chosen ? 0 : std::max<std::int64_t>(before.burst - after.burst, 0));
    state.due = after.due_for(before.spent(state.due, now) - cut, now);
    state.start_due =
        after.due_for(before.spent(state.start_due, now, pace::start_tolerance) - cut, now);
}

bool keyed_rate::set_limit_at(std::int64_t limit, time_point now) {
    const pace before = present_pace();
    const pace after = pace::of(static_cast<double>(limit), period_, chosen_burst_);
    count_.store(limit, order::relaxed);
    if (after == before) return false;
    for (shard& each : shards_) {
        const std::lock_guard guard(each.lock);
        each.usual = after;
        each.buckets.for_each([&](std::string_view key, bucket& state) {
            if (value_for(each.own, key) == nullptr) rescale(state, before, after, ticks_of(now));
        });
    }
    return true;
}

void keyed_rate::set_own_limit(std::string_view name, const std::optional<key_limit>& own,
                               time_point now) {
    std::optional<pace> chosen;
    if (own && own->limit > 0) {
        chosen = pace::of(static_cast<double>(own->limit), period_,
                          own->burst ? own->burst : chosen_burst_);
    }
    const locked_key key(*this, name);
    const pace before = key.rate();
    const pace after = own ? chosen.value_or(before) : key.home.usual;
    if (own) {
        key.home.own.insert_or_assign(std::string(name), own_rate{after, own->limit});
    } else {
        erase_key(key.home.own, name);
    }
    if (key.state != nullptr) rescale(*key.state, before, after, ticks_of(now));
}

std::optional<std::int64_t> keyed_rate::own_limit(std::string_view name) const noexcept {
    const locked_key key(*this, name);
    return key.own != nullptr ? std::optional(key.own->limit) : std::nullopt;
}

// Memory

/// A table that fills drops its rested keys by itself. This is for those that no longer fill: any
/// request, whatever its key, now and then looks at them all.
void keyed_rate::forget_rested_keys(rate_ticks now) noexcept {
    rate_ticks due = trim_at_.load(order::relaxed);
    if (now < due || !trim_at_.compare_exchange(due, now + trim_interval.count(), order::relaxed)) {
        return;
    }
    std::size_t walked = 0;
    for (shard& each : shards_) {
        if (walked >= most_keys_walked) return trim_at_.store(now, order::relaxed);
        const std::lock_guard guard(each.lock);
        walked += each.buckets.trim(now);
    }
}

std::size_t keyed_rate::keys_kept() const noexcept {
    std::size_t count = 0;
    for (shard& each : shards_) {
        const std::lock_guard guard(each.lock);
        count += each.buckets.size();
    }
    return count;
}

}  // namespace tollgate::detail
