#include "limit/chain_policy.hpp"

#include <algorithm>
#include <utility>

#include <tollgate/detail/task_memory.hpp>

#include "platform/spin.hpp"
#include "sync/errors.hpp"
#include "sync/sleeper.hpp"

namespace tollgate::detail {
namespace {

refusal verdict_of(const strategy::answer& reply) noexcept {
    if (reply) return refusal::none;
    return reply.is == strategy::answer::kind::never ? refusal::closed : refusal::full;
}

/// Null if memory ran out. The strategy's own words then stand.
[[gnu::cold, gnu::noinline]] std::unique_ptr<const cause> put_in_words(
    const live_request& who, refusal verdict, std::int64_t new_limit) noexcept {
    const strategy& link = *who.refused_by;
    try {
        return std::make_unique<const cause>(cause{
            .link = new_limit != 0 ? link.name_at(new_limit) : link.about().name,
            .why = verdict == refusal::too_heavy ? describe_excess(who.weight, link.heaviest())
                                                 : std::string(who.why)});
    } catch (const std::bad_alloc&) {
        return nullptr;
    }
}

}  // namespace

chain_policy::chain_policy(semaphore_state& state, loans& lending, std::vector<chain_link> links,
                           std::vector<std::shared_ptr<gate>> donors)
    : state_(state),
      lending_(lending),
      donors_(std::move(donors)),
      chain_(std::move(links), this),
      lends_(!chain_.only_paces()),
      counts_requests_(chain_.links().front().options.counts_requests) {}

live_request& chain_policy::open(const request_view& wanted, bool has_deadline) {
    return *make_recycled<live_request>(wanted, chain_.is_keyed(), has_deadline);
}

/// Says busy, with no link to blame, if the queue is in use.
strategy::answer chain_policy::try_unqueued(live_request& who) noexcept {
    counter queue(state_);
    strategy::answer reply = strategy::answer::busy();
    // Seq_cst: with permits_held(), either a review counts this attempt or we see its lock.
    if (lends_) permits_.fetch_add(1, order::seq_cst);
    if (queue.is_deserted()) {
        reply = chain_.try_take_unqueued(who,
                                         chain_.take_needs_time() ? platform::now() : time_point());
    }
    if (reply) {
        count_held(who, 1);
    } else {
        if (lends_) permits_.fetch_sub(1, order::release);  // pairs with permits_held()
        queue.notify();
    }
    return reply;
}

bool chain_policy::poll(live_request& who) noexcept {
    // Each attempt writes lines that the holders need, so they thin out quickly.
    constexpr int most_pauses = platform::sized(64, 1);
    spin polling(spin_before_sleep, most_pauses);
    while (counter(state_).is_deserted()) {
        const strategy::answer reply = try_unqueued(who);
        if (reply) return true;
        if (reply.retry != time_point::max() || !polling.again()) break;
    }
    return false;
}

refusal chain_policy::try_admit(live_request& who) noexcept {
    if (counter(state_).is_deserted()) {
        const strategy::answer reply = try_unqueued(who);
        if (reply || who.refused_by != nullptr || !who.why.empty()) return verdict_of(reply);
    }
    locked_queue queue(state_);
    if (counter(state_).is_closed()) return refusal::closed;
    serve(queue);
    const strategy::answer reply = discipline_.try_beside(who, platform::now());
    if (reply) count_holder(who);
    return verdict_of(reply);
}

void chain_policy::count_holder(const live_request& who) noexcept {
    if (lends_) permits_.fetch_add(1, order::relaxed);
    count_held(who, 1);
}

void chain_policy::count_held(const live_request& who, std::int64_t sign) noexcept {
    weight_.fetch_add(sign * who.weight, order::relaxed);
    if (counts_requests_) requests_.fetch_add(sign, order::relaxed);
}

std::int64_t chain_policy::permits_held() const noexcept {
    platform::full_fence();  // after taking the lock; pairs with try_unqueued()
    return permits_.load(order::seq_cst);
}

void chain_policy::finish_work(live_request& who) noexcept {
    if (chain_.release_needs_time()) who.finished_ = platform::now();
}

void chain_policy::release(live_request& who) noexcept {
    if (who.finished_ == time_point()) finish_work(who);
    // Before the links have it back, so that the statistics never show more than the limit.
    if (!who.is_borrowed_) count_held(who, -1);
    chain_.release(who, who.finished_);
    if (lends_ && !who.is_borrowed_) permits_.fetch_sub(1, order::release);  // see permits_held()

    live_request* const replacement = who.replacement_;
    if (replacement != nullptr) replacement->result = who.result;
    recycle()(&who);
    if (replacement != nullptr) return release(*replacement);
    counter(state_).notify();
}

void chain_policy::abandon(live_request& who, refusal verdict) noexcept {
    chain_.abandon(who);
    who.needs = 0;
    explain(who, verdict);
}

void chain_policy::explain(live_request& who, refusal verdict) const noexcept {
    if (verdict == refusal::cancelled || (verdict == refusal::closed && !who.is_turned_away)) {
        who.refused_by = nullptr;
        who.why = {};
    }
    if (who.refused_by == nullptr) return;
    const std::int64_t new_limit = chain_.new_limit(*who.refused_by);
    if (new_limit != 0 || verdict == refusal::too_heavy) [[unlikely]] {
        who.worded_ = put_in_words(who, verdict, new_limit);
    }
}

void chain_policy::discard(live_request& who) noexcept {
    chain_.abandon(who);
    recycle()(&who);
}

const std::stop_token& chain_policy::stop_token(live_request& who, const std::stop_token& outer) {
    live_request::merged_stop* made =
        who.stop_.load(order::acquire);  // pairs with the exchange below
    if (made != nullptr) return made->token;
    std::vector<std::stop_token> causes = chain_.stop_tokens(who);
    causes.insert(causes.end(), who.lenders_stop_.begin(), who.lenders_stop_.end());
    // NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): a copy would cost every task
    if (causes.empty()) return outer;

    causes.push_back(outer);
    auto merged = std::make_unique<live_request::merged_stop>();
    for (const std::stop_token& cause : causes) {
        merged->relays.emplace_front(cause, stop_relay{merged->source});
    }
    // Acq_rel: pairs with itself and the load above.
    if (who.stop_.compare_exchange(made, merged.get(), order::acq_rel)) made = merged.release();
    return made->token;
}

bool chain_policy::is_revoked(live_request& who) const noexcept {
    return chain_.is_revoked(who) ||
           std::ranges::any_of(who.lenders_stop_, &std::stop_token::stop_requested);
}

void chain_policy::set_limit(locked_queue& queue, std::int64_t limit) {
    chain_.set_limit(limit);
    const auto& [rule, options] = chain_.links().front();
    if (!rule->about().keyed && !rule->about().paces) imposed_ = {limit, options.counts_requests};
    for (waiter* next = queue.oldest(); next != nullptr;) {
        waiter& each = *std::exchange(next, waiter_queue::next(*next));
        if (chain_.is_too_heavy(each.request.record())) queue.dismiss(each, refusal::too_heavy);
    }
}

void chain_policy::joined(waiter& who) noexcept {
    has_changed_ = true;
    who.request.record().waiter_ = &who;
    discipline_.join(who.request.record(), platform::now());
}

void chain_policy::left(waiter& who) noexcept {
    live_request& record = who.request.record();
    if (record.queue == nullptr) return;  // the queue discipline's own decision
    has_changed_ = true;
    waited_ += platform::now() - record.arrived;
    discipline_.explain_wait(record);
    discipline_.leave(record);
}

void chain_policy::serve(locked_queue& queue) noexcept {
    while (discipline_.size() > 0) {
        now_ = platform::now();
        while (const queue_discipline::decision made = discipline_.next(now_)) {
            auto& who = static_cast<live_request&>(*made.who);
            waited_ += now_ - who.arrived;
            if (made.verdict == refusal::none) count_holder(who);
            queue.dismiss(*who.waiter_, made.verdict);
        }
        has_changed_ = false;
        may_admit_later_ = false;
        review_at_ = time_point::max();
        if (now_ >= search_at_) resume_search();
        if (lends_) lending_.review_now(queue);
        if (!has_changed_) keep_time(queue);
        if (!has_changed_) return;
    }
    // With nobody waiting, time can admit nobody.
    may_admit_later_ = false;
    if (search_at_ != time_point::max()) resume_search();
    if (lends_) lending_.review(queue);
}

void chain_policy::put_off_search() noexcept {
    // Never at once, or the unlock that ends one search would start the next.
    constexpr std::chrono::milliseconds least_delay{1};
    search_at_ = std::max(review_at_, platform::now() + least_delay);
}

void chain_policy::resume_search() noexcept {
    search_at_ = time_point::max();
    lending_.forget_search();
}

/// The head of the queue is the best timekeeper, since a thread there wakes only itself.
void chain_policy::keep_time(locked_queue& queue) noexcept {
    const time_point due = std::min({discipline_.next_wake(), review_at_, search_at_});
    if (due == time_point::max() || queue.oldest() == nullptr) return;
    const auto* head = static_cast<const live_request*>(discipline_.blocked());
    waiter& keeper = head != nullptr ? *head->waiter_ : *queue.oldest();
    if (!serve_again_at(due, now_, keeper)) queue.dismiss(keeper, refusal::shed);
}

void chain_policy::note_delay(const live_request& who, const strategy::answer& reply) noexcept {
    review_at_ = std::min(review_at_, std::max(reply.retry, now_ + std::chrono::nanoseconds(1)));
    const strategy* link = who.refused_by;
    may_admit_later_ |= reply.retry != time_point::max() || link == nullptr ||
                        link->about().paces || link->about().remote;
}

bool chain_policy::admit_on_loan(live_request& child, live_request& lender) noexcept {
    try {
        child.lenders_stop_ = chain_.stop_tokens(lender);
        std::ranges::copy(lender.lenders_stop_, std::back_inserter(child.lenders_stop_));
    } catch (const std::bad_alloc&) {
        return false;
    }
    const link_set needed = std::exchange(child.needs, child.needs & chain_.pacing_links());
    const strategy::answer reply = chain_.try_take(child, now_);
    child.needs = needed;
    if (!reply) {
        child.lenders_stop_.clear();
        note_delay(child, reply);
        return false;
    }
    chain_.abandon(child, static_cast<link_set>(~chain_.pacing_links()));
    child.needs &= chain_.pacing_links();
    child.is_borrowed_ = true;
    return true;
}

bool chain_policy::admit_out_of_turn(locked_queue& queue, waiter& child) noexcept {
    live_request& record = child.request.record();
    const strategy::answer reply = chain_.try_take(record, now_);
    if (!reply) {
        note_delay(record, reply);
        return false;
    }
    count_holder(record);
    queue.dismiss(child, refusal::none);
    return true;
}

live_request& chain_policy::open_replacement(const live_request& borrower) {
    live_request& made = open(
        {.weight = borrower.weight, .key = borrower.key, .priority = borrower.priority}, false);
    made.needs = static_cast<link_set>(~chain_.pacing_links());
    made.result = outcome::ignored;  // unless it is used
    return made;
}

}  // namespace tollgate::detail
