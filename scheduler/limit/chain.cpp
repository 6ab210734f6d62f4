#include "limit/chain.hpp"

#include <algorithm>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>

#include "sync/errors.hpp"

namespace tollgate {

strategy::~strategy() = default;

void strategy::set_limit(std::int64_t /*limit*/) {
    throw std::invalid_argument("tollgate: the limit of " + traits_.name + " cannot be changed");
}

void strategy::wake() noexcept {
    detail::chain* owner = chain_.load(platform::order::acquire);  // pairs with chain::chain()
    if (owner == nullptr) return;
    owner->news_.post_all();
    if (owner->listener_ != nullptr) owner->listener_->wake();
}

void strategy::wake(std::string_view key) noexcept {
    detail::chain* owner = chain_.load(platform::order::acquire);  // pairs with chain::chain()
    if (owner == nullptr) return;
    owner->news_.post(detail::digest_of(key));
    if (owner->listener_ != nullptr) owner->listener_->wake();
}

namespace detail {
namespace {

/// Keys come first, so that a request whose key is busy never stands at the head of the queue for a
/// shared budget. What is dear or impossible to give back comes last.
int asking_rank(const strategy::traits& about) noexcept {
    return (about.paces ? 4 : 0) + (about.remote ? 2 : 0) + (about.keyed ? 0 : 1);
}

bool orders_queue(const strategy& rule) noexcept {
    const queue_rules& rules = rule.about().queue;
    return rules.serve != queue_rules::order::oldest_first || rules.shed_after.has_value();
}

/// Newest first for timed requests is a preference, which gives way to a rule.
bool insists_on_order(const strategy& rule) noexcept {
    return orders_queue(rule) &&
           rule.about().queue.serve != queue_rules::order::newest_if_standing_and_timed;
}

}  // namespace

void chain::check(const std::vector<const chain_link*>& links) {
    in_range("the number of links", std::ssize(links), 1, most_links);
    const strategy* ordering = nullptr;
    for (const chain_link* each : links) {
        if (!each->rule) throw std::invalid_argument("tollgate: a strategy must not be null");
        in_range("a queue bound", each->options.queue.value_or(0), 0, INT64_MAX);
        if (each->options.exempts_keyless && !each->rule->about().keyed) {
            throw std::invalid_argument("tollgate: " + each->rule->about().name +
                                        " has no keys, so it cannot exempt requests with none");
        }
        if (!insists_on_order(*each->rule)) continue;
        if (ordering == nullptr) ordering = each->rule.get();
        if (ordering->about().queue.serve != each->rule->about().queue.serve) {
            throw std::invalid_argument("tollgate: " + ordering->about().name + " and " +
                                        each->rule->about().name +
                                        " would serve one queue in different orders");
        }
    }
}

chain::chain(std::vector<chain_link> links, listener* woken)
    : links_(std::move(links)), listener_(woken) {
    for (std::size_t i = 0; i < links_.size(); ++i) {
        const auto& [rule, options] = links_[i];
        const strategy::traits& about = rule->about();
        is_keyed_ |= about.keyed;
        is_timed_ |= about.timed;
        learns_ |= about.learns;
        // Deferred permits would pass for load, with a link that learns or one that sheds.
        defers_ &= about.defers && !about.learns && !options.queue;
        answer_time_ += about.answer_time;
        const auto bit = static_cast<link_set>(1U << i);
        if (about.paces) pacing_ |= bit;
        if (about.paces && about.keyed && links_.size() > 1) keyed_rates_ |= bit;
        if (rule.as_rate() != nullptr) rates_ |= bit;
        if (options.exempts_keyless) exempting_ |= bit;
        if (options.queue.value_or(INT64_MAX) < queue_bound_) {
            queue_bound_ = *options.queue;
            bounded_by_ = rule.get();
        }
        if (orders_queue(*rule) && (ordered_by_ == nullptr || !insists_on_order(*ordered_by_))) {
            rules_ = about.queue;
            ordered_by_ = rule.get();
        }
        std::size_t at = i;
        for (; at > 0 &&
               asking_rank(links_[asking_order_[at - 1]].rule->about()) > asking_rank(about);
             --at) {
            asking_order_[at] = asking_order_[at - 1];
        }
        asking_order_[at] = static_cast<std::uint8_t>(i);
    }
    for (const chain_link& each : links_)
        each.rule->chain_.store(this, order::release);  // see wake()
}

// A strategy's thread may wake us until its destructor returns.
chain::~chain() {
    links_.clear();
}

const strategy* chain::too_heavy_for(std::int64_t weight, std::string_view key) const noexcept {
    if (weight <= 1) return nullptr;
    for (std::size_t i = 0; i < links_.size(); ++i) {
        const auto& [rule, options] = links_[i];
        if (options.counts_requests || !has(links_for(key), i)) continue;
        if (weight > rule->heaviest_for(key)) return rule.get();
    }
    return nullptr;
}

bool chain::is_too_heavy(request_record& who) const noexcept {
    const strategy* link = too_heavy_for(who.weight, who.key);
    if (link == nullptr) return false;
    who.refused_by = link;
    who.why = {};
    return true;
}

chain::answer chain::check_pause(time_point now) noexcept {
    if (is_at_zero_.load(order::relaxed)) return answer::busy().because(why_at_zero);
    time_point::rep ticks = paused_until_.load(order::relaxed);
    while (ticks != 0) {
        const time_point until{time_point::duration(ticks)};
        if (now < until) return answer::busy(until).because(why_paused);
        if (paused_until_.compare_exchange(ticks, 0, order::relaxed)) break;
    }
    return answer::yes();
}

/// A key's rate is charged last, like any rate. But a request that must wait for it should neither
/// stand at the head of the queue for a shared budget nor take a remote permit, so it looks first.
chain::answer chain::check_key(request_record& who, time_point now,
                               const strategy*& asked) const noexcept {
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (!has(keyed_rates_ & needed_by(who), i)) continue;
        const answer reply = links_[i].rule->foresee(claim_of(who, i), now);
        if (reply.is != answer::kind::key_busy) continue;
        asked = links_[i].rule.get();
        return reply;
    }
    return answer::yes();
}

chain::answer chain::try_take(request_record& who, time_point now) noexcept {
    answer reply = check_pause(now);
    const strategy* asked = nullptr;
    if (reply && keyed_rates_ != 0) reply = check_key(who, now, asked);
    std::size_t taken = 0;
    while (reply && taken < links_.size()) {
        const std::size_t index = asking_order_[taken];
        if (has(needed_by(who), index)) {
            asked = links_[index].rule.get();
            reply = links_[index].rule->try_take(claim_of(who, index), now);
        }
        if (reply) ++taken;
    }
    if (reply) {
        who.admitted = now;
        return reply;
    }
    while (taken > 0) {
        const std::size_t index = asking_order_[--taken];
        if (has(needed_by(who), index)) links_[index].rule->undo(claim_of(who, index));
    }
    who.refused_by = asked;
    who.why = reply.why;
    who.retry = reply.retry;
    who.is_turned_away = reply.is == answer::kind::never;
    who.is_pending = reply.is_pending;
    return reply;
}

chain::answer chain::try_take_unqueued(request_record& who, time_point now) noexcept {
    const answer reply = try_take(who, now);
    if (!reply && is_keyed_ && links_.size() > 1) news_.post(digest_of(who.key));
    return reply;
}

void chain::release(request_record& who, time_point now) noexcept {
    const strategy::sample use{who.admitted, now, who.result};
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (has(needed_by(who), i)) links_[i].rule->release(claim_of(who, i), use);
    }
    if (is_keyed_) news_.post(digest_of(who.key));
}

void chain::abandon(request_record& who, link_set which) noexcept {
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (has(needed_by(who) & which, i)) links_[i].rule->abandon(claim_of(who, i));
    }
}

std::vector<std::stop_token> chain::stop_tokens(request_record& who) const {
    std::vector<std::stop_token> tokens;
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (!has(needed_by(who), i)) continue;
        std::stop_token token = links_[i].rule->stop_token(claim_of(who, i));
        if (token.stop_possible()) tokens.push_back(std::move(token));
    }
    return tokens;
}

bool chain::is_revoked(request_record& who) const noexcept {
    for (std::size_t i = 0; i < links_.size(); ++i) {
        if (has(needed_by(who), i) &&
            links_[i].rule->stop_token(claim_of(who, i)).stop_requested()) {
            return true;
        }
    }
    return false;
}

void chain::pause_until(time_point until) noexcept {
    const time_point::rep ticks = until.time_since_epoch().count();
    time_point::rep seen = paused_until_.load(order::relaxed);
    while (seen < ticks && !paused_until_.compare_exchange(seen, ticks, order::relaxed)) {
    }
}

void chain::set_limit(std::int64_t limit, time_point now) {
    bool moves_turns = false;
    if (limit > 0) {
        const link_rule& first = links_.front().rule;
        if (rate_rule* rate = first.as_rate()) {
            moves_turns = rate->set_limit_at(limit, now);
        } else {
            first->set_limit(limit);
        }
        set_to_.store(limit, order::relaxed);
        moves_turns |= is_at_zero_.load(order::relaxed);
    }
    is_at_zero_.store(limit == 0, order::relaxed);
    if (moves_turns) reform_line();
    news_.post_all();
}

chain::answer chain::check_pause_of_starts(std::string_view key, time_point now) noexcept {
    if (is_draining_.load(order::relaxed)) return answer::yes();
    return is_at_zero(key) ? answer::key_busy() : check_pause(now);
}

/// The first that has yet to count its start. Past the last link if there is none.
std::size_t chain::rate_awaited_by(const request_record& who) const noexcept {
    const auto awaited = static_cast<link_set>(rates_ & links_for(who.key) & ~who.started);
    return static_cast<std::size_t>(std::countr_zero(awaited));
}

bool chain::count_start(request_record& who, time_point now) noexcept {
    for (std::size_t i = rate_awaited_by(who); i < links_.size(); i = rate_awaited_by(who)) {
        if (!links_[i].rule.as_rate()->try_start(claim_of(who, i), now)) return false;
        who.started |= static_cast<link_set>(1U << i);
    }
    return true;
}

std::optional<chain::turn> chain::try_start(request_record& who, time_point now, bool had_turn) {
    if ((!had_turn || check_pause_of_starts(who.key, now)) && count_start(who, now))
        return std::nullopt;

    // A change that we do not see under the lock will fire this token.
    const std::lock_guard guard(line_lock_);
    if (!turns_moved_.stop_possible()) turns_moved_ = std::stop_source();
    const answer pause = check_pause_of_starts(who.key, now);
    const std::size_t i = rate_awaited_by(who);
    return turn{
        .when = pause ? links_[i].rule.as_rate()->take_turn(claim_of(who, i), now) : pause.retry,
        .moved = turns_moved_.get_token()};
}

void chain::give_up_turn(request_record& who, time_point now) noexcept {
    const std::size_t i = rate_awaited_by(who);
    std::unique_lock lock(line_lock_);
    const bool has_many_gaps = links_[i].rule.as_rate()->give_up_turn(claim_of(who, i), now);
    lock.unlock();
    if (has_many_gaps) reform_line();
    // Whoever waits for a shared rate is at the head of the queue, and needs no news.
    if (is_keyed_) news_.post(digest_of(who.key));
}

void chain::let_line_drain() noexcept {
    is_draining_.store(true, order::relaxed);
    reform_line();
}

/// Has everyone who waits to start ask again.
void chain::reform_line() noexcept {
    std::stop_source moved(std::nostopstate);
    {
        const std::lock_guard guard(line_lock_);
        for (const chain_link& each : links_) {
            if (rate_rule* rate = each.rule.as_rate()) rate->clear_line();
        }
        moved.swap(turns_moved_);
    }
    moved.request_stop();
}

std::int64_t chain::limit() const noexcept {
    return is_at_zero_.load(order::relaxed) ? 0 : links_.front().rule->limit();
}

}  // namespace detail
}  // namespace tollgate
