#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "limit/chain.hpp"
#include "limit/priority_queue.hpp"
#include "limit/request_record.hpp"

namespace tollgate::detail {

/// The waiters of one key. It is *ready* unless its key was busy when it was last tried.
struct key_queue {
    /// How far its turn has got, if a link answered it with pending() in a chain that paces.
    enum class inquiry : std::uint8_t { none, pending, answered };

    using timetable = std::multimap<strategy::time_point, key_queue*>;

    std::uint64_t digest = 0;
    std::optional<timetable::iterator> retry;  // if it was set aside until a time
    list_ends<request_record> waiting;         // oldest first
    priority_queue<request_record, &request_record::in_urgent> urgent;
    bool is_ready = false;
    inquiry asked = inquiry::none;
    int priority = 0;  // under which it is filed while it is ready
    links<key_queue> in_turns;
    links<key_queue> in_urgent;
    links<key_queue> in_inquiries;
};

/// Decides who waits, who is next and who is shed. It is plain logic for one thread at a time, and
/// is handed the time: a gate runs it under its queue's lock, a simulation in virtual time.
///
/// Keys take turns, and a busy key is set aside until the chain has news of it. Within a key the
/// order is by priority, then as the chain's rules say. Each step is O(1), except that
/// setting a key aside until a given time is logarithmic in the number of such keys.
///
/// What a remote link grants a key goes back if it is not soon taken, and a rate lets keys through
/// one at a time. So in a chain that paces only a few keys ask at once, and they keep their turns.
class TOLLGATE_API queue_discipline {
public:
    using time_point = strategy::time_point;

    struct decision {
        request_record* who = nullptr;
        refusal verdict = refusal::none;  ///< If it is refused, it must be abandoned.

        explicit operator bool() const noexcept { return who != nullptr; }
    };

    explicit queue_discipline(chain& links) noexcept : chain_(links) {}
    queue_discipline(const queue_discipline&) = delete;
    queue_discipline& operator=(const queue_discipline&) = delete;

    void join(request_record& who, time_point now) noexcept;

    /// Does nothing for one that is not waiting.
    void leave(request_record& who) noexcept;

    /// The next waiter to be admitted or refused, who has then left. After a join, a leave or a
    /// release, and at next_wake(), call it until it returns nobody.
    [[nodiscard]] decision next(time_point now) noexcept;

    /// For one that will not wait, just after next() returned nobody: admits it unless a waiter is
    /// in its way.
    [[nodiscard]] strategy::answer try_beside(request_record& who, time_point now) noexcept;

    /// Has a waiter that was never tried blame whatever held up those ahead of it.
    void explain_wait(request_record& who) const noexcept;

    /// As of the last next() that returned nobody: later than its `now`, or time_point::max().
    [[nodiscard]] time_point next_wake() const noexcept { return next_wake_; }

    /// As of the same moment, the waiter at the head of the queue, if it is for a shared link.
    [[nodiscard]] request_record* blocked() const noexcept { return blocked_; }

    /// Everyone who waits, oldest first. Each ends in null.
    [[nodiscard]] request_record* oldest() const noexcept { return arrivals_.first; }
    [[nodiscard]] static request_record* after(const request_record& who) noexcept {
        return arrival_list::next(who);
    }

    [[nodiscard]] std::int64_t size() const noexcept { return size_; }

private:
    using arrival_list = list_of<request_record, &request_record::in_arrivals>;
    using priority_list = list_of<request_record, &request_record::in_priority>;
    using impatient_list = list_of<request_record, &request_record::in_impatient>;
    using waiting_list = list_of<request_record, &request_record::in_queue>;
    using turn_list = list_of<key_queue, &key_queue::in_turns>;
    using inquiry_list = list_of<key_queue, &key_queue::in_inquiries>;

    [[nodiscard]] key_queue& queue_for(const request_record& who) noexcept;
    void make_ready(key_queue& queue) noexcept;
    void set_aside(key_queue& queue) noexcept;
    void retry_at(key_queue& queue, time_point when) noexcept;
    void forget_retry(key_queue& queue) noexcept;
    void set_inquiry(key_queue& queue, key_queue::inquiry next) noexcept;
    [[nodiscard]] key_queue& next_in_turn() const noexcept;
    void read_news(time_point now) noexcept;

    [[nodiscard]] bool is_standing(time_point now) noexcept;
    [[nodiscard]] request_record& head_of(const key_queue& queue, bool is_standing) const noexcept;
    [[nodiscard]] decision admit_next(time_point now, bool is_standing) noexcept;
    [[nodiscard]] const request_record* holding_up(const request_record& who) const noexcept;
    [[nodiscard]] decision dismiss_impatient() noexcept;
    [[nodiscard]] request_record& least_wanted(bool is_standing) const noexcept;
    [[nodiscard]] decision shed(request_record& who, const strategy* by,
                                std::string_view why) noexcept;

    chain& chain_;
    list_ends<request_record> arrivals_;  // everyone, oldest first
    std::int64_t size_ = 0;
    std::array<list_ends<request_record>, request::max_priority + 1> by_priority_{};  // the same
    list_ends<request_record> impatient_;  // newest first

    key_queue common_;  // for a chain with no keys, and for when memory runs out
    std::unordered_map<std::uint64_t, key_queue> by_key_;
    list_ends<key_queue> turns_;  // the ready ones
    priority_queue<key_queue, &key_queue::in_urgent> urgent_turns_;
    list_ends<key_queue> pending_;   // set aside until a link answers
    list_ends<key_queue> answered_;  // ready again, and ahead of the rest
    int pending_count_ = 0;
    key_queue::timetable retries_;

    time_point calm_until_;  // the last moment at which the oldest is within the target
    time_point retry_keys_at_ = time_point::max();  // all of them, for when memory runs out
    time_point next_wake_ = time_point::max();
    request_record* blocked_ = nullptr;
};

}  // namespace tollgate::detail
