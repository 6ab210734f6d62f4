#include "limit/queue_discipline.hpp"

#include <algorithm>
#include <chrono>
#include <new>

namespace tollgate::detail {
namespace {

using serving = queue_rules::order;
using inquiry = key_queue::inquiry;

constexpr std::chrono::nanoseconds one_tick{1};

/// Enough to share a round trip, and few enough that a fast rate takes their grants in time.
constexpr int most_pending_keys = 8;

void share_blame(request_record& who, const request_record& ahead) noexcept {
    who.refused_by = ahead.refused_by;
    who.why = ahead.why;
    who.retry = ahead.retry;
    who.is_pending = ahead.is_pending;
}

}  // namespace

void queue_discipline::join(request_record& who, time_point now) noexcept {
    if (size_++ == 0) calm_until_ = now + chain_.rules().target;
    if (who.is_impatient) impatient_list::push_front(impatient_, who);
    who.arrived = now;
    arrival_list::push_back(arrivals_, who);
    priority_list::push_back(by_priority_[who.priority], who);

    key_queue& queue = queue_for(who);
    who.queue = &queue;
    waiting_list::push_back(queue.waiting, who);
    queue.urgent.add(who, who.priority);
    make_ready(queue);
}

void queue_discipline::leave(request_record& who) noexcept {
    if (who.queue == nullptr) return;
    key_queue& queue = *who.queue;
    who.queue = nullptr;
    --size_;
    if (who.is_impatient) impatient_list::remove(impatient_, who);
    if (blocked_ == &who) blocked_ = nullptr;
    arrival_list::remove(arrivals_, who);
    priority_list::remove(by_priority_[who.priority], who);
    waiting_list::remove(queue.waiting, who);
    queue.urgent.remove(who, who.priority);

    if (queue.waiting.first != nullptr) return make_ready(queue);  // the next may be lighter
    set_aside(queue);
    set_inquiry(queue, inquiry::none);
    forget_retry(queue);
    if (&queue == &common_) return;
    by_key_.erase(std::uint64_t{queue.digest});
    if (by_key_.empty()) chain_.news().set_awaited(false);
}

strategy::answer queue_discipline::try_beside(request_record& who, time_point now) noexcept {
    const request_record* ahead = blocked_ != nullptr ? blocked_ : common_.waiting.first;
    if (const auto same_key = by_key_.find(digest_of(who.key)); same_key != by_key_.end()) {
        if (!same_key->second.is_ready) ahead = &head_of(same_key->second, false);
    }
    if (ahead == nullptr) return chain_.try_take(who, now);
    share_blame(who, *ahead);
    return strategy::answer::busy();
}

/// The waiter that was last refused on behalf of `who`, who may be that one itself.
const request_record* queue_discipline::holding_up(const request_record& who) const noexcept {
    return who.queue->is_ready ? blocked_ : &head_of(*who.queue, false);
}

void queue_discipline::explain_wait(request_record& who) const noexcept {
    const request_record* ahead = holding_up(who);
    if (ahead != nullptr && (ahead->refused_by != nullptr || !ahead->why.empty())) {
        share_blame(who, *ahead);
    }
}

key_queue& queue_discipline::queue_for(const request_record& who) noexcept {
    // While anyone is in the common queue the rest follow, or they might pass their own key there.
    if (!chain_.is_keyed() || common_.waiting.first != nullptr) return common_;
    try {
        const std::uint64_t digest = digest_of(who.key);
        key_queue& queue = by_key_[digest];
        queue.digest = digest;
        if (by_key_.size() == 1) chain_.news().set_awaited(true);
        return queue;
    } catch (const std::bad_alloc&) {
        return common_;
    }
}

/// Also files a ready queue under its present priority.
void queue_discipline::make_ready(key_queue& queue) noexcept {
    forget_retry(queue);
    if (queue.asked == inquiry::pending) set_inquiry(queue, inquiry::answered);
    const int priority = queue.urgent.top_priority();
    if (queue.is_ready) {
        if (queue.priority == priority) return;
        urgent_turns_.remove(queue, queue.priority);
    } else {
        turn_list::push_back(turns_, queue);
    }
    queue.is_ready = true;
    queue.priority = priority;
    urgent_turns_.add(queue, priority);
}

void queue_discipline::set_aside(key_queue& queue) noexcept {
    if (!queue.is_ready) return;
    queue.is_ready = false;
    turn_list::remove(turns_, queue);
    urgent_turns_.remove(queue, queue.priority);
}

/// For a key that has just been set aside. Each has its own time, or one key's would wake them all.
void queue_discipline::retry_at(key_queue& queue, time_point when) noexcept {
    if (when == time_point::max()) return;
    try {
        queue.retry = retries_.emplace(when, &queue);
    } catch (const std::bad_alloc&) {
        retry_keys_at_ = std::min(retry_keys_at_, when);
    }
}

void queue_discipline::forget_retry(key_queue& queue) noexcept {
    if (queue.retry) retries_.erase(*queue.retry);
    queue.retry.reset();
}

void queue_discipline::set_inquiry(key_queue& queue, inquiry next) noexcept {
    const auto list_for = [this](inquiry at) -> list_ends<key_queue>& {
        return at == inquiry::pending ? pending_ : answered_;
    };
    if (queue.asked != inquiry::none) inquiry_list::remove(list_for(queue.asked), queue);
    if (next != inquiry::none) inquiry_list::push_back(list_for(next), queue);
    pending_count_ +=
        (next == inquiry::pending ? 1 : 0) - (queue.asked == inquiry::pending ? 1 : 0);
    queue.asked = next;
}

/// Some key must be ready. One that has its answer gives way only to a higher priority.
key_queue& queue_discipline::next_in_turn() const noexcept {
    const list_ends<key_queue>* urgent = urgent_turns_.due();
    for (key_queue* each = answered_.first; each != nullptr; each = inquiry_list::next(*each)) {
        if (urgent == nullptr || each->priority >= urgent->first->priority) return *each;
    }
    return urgent != nullptr ? *urgent->first : *turns_.first;
}

void queue_discipline::read_news(time_point now) noexcept {
    bool has_news = false;
    const bool is_for_all = chain_.news().read([&](std::uint64_t digest) {
        has_news = true;
        if (const auto found = by_key_.find(digest); found != by_key_.end()) {
            make_ready(found->second);
        }
    });
    while (!retries_.empty() && retries_.begin()->first <= now) {
        has_news = true;
        make_ready(*retries_.begin()->second);
    }
    if (is_for_all || now >= retry_keys_at_) {
        has_news = true;
        retry_keys_at_ = time_point::max();
        for (auto& [digest, queue] : by_key_) make_ready(queue);
    }
    if (has_news && common_.waiting.first != nullptr) make_ready(common_);
}

bool queue_discipline::is_standing(time_point now) noexcept {
    const time_point oldest_is_late = arrivals_.first->arrived + chain_.rules().target;
    if (now <= oldest_is_late) calm_until_ = oldest_is_late;
    return now >= calm_until_ + chain_.rules().interval;
}

request_record& queue_discipline::head_of(const key_queue& queue, bool is_standing) const noexcept {
    const list_ends<request_record>* urgent = queue.urgent.due();
    const auto& [oldest, newest] = urgent != nullptr ? *urgent : queue.waiting;
    switch (chain_.rules().serve) {
        case serving::oldest_first:
            break;
        case serving::newest_first:
            return *newest;
        case serving::newest_if_standing:
            return is_standing ? *newest : *oldest;
        case serving::newest_if_standing_and_timed:
            // One with no deadline is served once those before it have expired.
            return is_standing && oldest->has_deadline && newest->has_deadline ? *newest : *oldest;
    }
    return *oldest;
}

queue_discipline::decision queue_discipline::next(time_point now) noexcept {
    blocked_ = nullptr;
    next_wake_ = time_point::max();
    if (size_ == 0) return {};

    const queue_rules& rules = chain_.rules();
    const bool stands = is_standing(now);
    request_record& oldest = *arrivals_.first;
    if (stands && rules.shed_after && now - oldest.arrived > *rules.shed_after) {
        return shed(oldest, chain_.ordered_by(), "the queue is standing");
    }
    read_news(now);
    if (const decision made = admit_next(now, stands)) return made;
    if (const decision made = dismiss_impatient()) return made;
    if (size_ > chain_.queue_bound()) {
        return shed(least_wanted(stands), chain_.bounded_by(), "the queue is full");
    }

    next_wake_ = std::min(next_wake_, retry_keys_at_);
    if (!retries_.empty()) next_wake_ = std::min(next_wake_, retries_.begin()->first);
    if (rules.shed_after) {
        next_wake_ = std::min(next_wake_, std::max(calm_until_ + rules.interval,
                                                   oldest.arrived + *rules.shed_after + one_tick));
    }
    next_wake_ = std::max(next_wake_, now + one_tick);
    return {};
}

queue_discipline::decision queue_discipline::admit_next(time_point now, bool is_standing) noexcept {
    using kind = strategy::answer::kind;
    while (turns_.first != nullptr) {
        key_queue& queue = next_in_turn();
        if (queue.asked == inquiry::none && pending_count_ >= most_pending_keys) {
            blocked_ = &head_of(*pending_.first, is_standing);
            return {};
        }
        request_record& who = head_of(queue, is_standing);
        if (chain_.is_too_heavy(who)) {  // the limit was cut as it arrived
            leave(who);
            return {&who, refusal::too_heavy};
        }
        const strategy::answer reply = chain_.try_take(who, now);
        if (reply.is == kind::key_busy && chain_.is_keyed()) {
            set_aside(queue);
            retry_at(queue, std::max(reply.retry, now + one_tick));
            const bool keeps_turn = reply.keeps_turn && chain_.pacing_links() != 0;
            set_inquiry(queue, keeps_turn ? inquiry::pending : inquiry::none);
            continue;
        }
        if (!reply && reply.is != kind::never) {
            // Nobody passes it, or light requests would starve a heavy one.
            blocked_ = &who;
            next_wake_ = reply.retry;
            return {};
        }
        urgent_turns_.count_turn();
        queue.urgent.count_turn();
        set_aside(queue);  // leave() puts it at the back
        set_inquiry(queue, inquiry::none);
        leave(who);
        return {&who, reply ? refusal::none : refusal::closed};
    }
    return {};
}

/// One for whom the answer has come, and was no.
queue_discipline::decision queue_discipline::dismiss_impatient() noexcept {
    for (request_record* each = impatient_.first; each != nullptr;
         each = impatient_list::next(*each)) {
        const request_record* ahead = holding_up(*each);
        if (ahead == nullptr || ahead->is_pending) continue;
        share_blame(*each, *ahead);
        leave(*each);
        return {each, refusal::timed_out};
    }
    return {};
}

/// Whoever would be served last, among those of the lowest priority.
request_record& queue_discipline::least_wanted(bool is_standing) const noexcept {
    const serving serve = chain_.rules().serve;
    const bool from_oldest =
        serve == serving::newest_first || (serve == serving::newest_if_standing && is_standing);
    const list_ends<request_record>& lowest = *std::ranges::find_if(
        by_priority_, [](const list_ends<request_record>& each) { return each.first != nullptr; });
    return from_oldest ? *lowest.first : *lowest.last;
}

queue_discipline::decision queue_discipline::shed(request_record& who, const strategy* by,
                                                  std::string_view why) noexcept {
    explain_wait(who);  // for the time at which there may be room
    leave(who);
    who.refused_by = by;
    who.why = why;
    return {&who, refusal::shed};
}

}  // namespace tollgate::detail
