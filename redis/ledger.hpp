#pragma once

#include <array>
#include <cstdint>
#include <list>
#include <map>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <tuple>
#include <unordered_map>
#include <vector>

#include "terms.hpp"

namespace tollgate::redis {

/// Requests that are equal in these can use one another's grants.
struct demand {
    resource wants = resource::permits;
    std::string key;
    std::int64_t weight = 0;
};

/// What a process has to tell the server about one ticket.
struct entry {
    enum class action : std::uint8_t { ask, drop, declare, refund };

    action does;
    std::uint64_t id;  ///< For a refund, the server's time at the grant.
    demand what{};     ///< Unless it is dropped.
};

/// The server's word that a ticket has a turn, and must ask again.
struct deferral {
    std::uint64_t id;
    std::chrono::microseconds wait;
    bool is_for_key;  ///< It is the key's own rate that has no room, and not one that all share.
};

/// One process's side of the books. It is plain logic for one thread at a time.
///
/// A *ticket* is one request to the server, and then the permit that it was granted. It belongs to
/// a demand and not to a waiter, because the waiter that caused it may have been overtaken in the
/// local queue by the time it is granted. A grant that nobody collects soon goes back.
///
///     unsent -> sent -> queued -> spare <-> held        and from any of them to dropped
///
/// Where rates are taken in turns, the server has no queue for them. A ticket that waits for a
/// shared rate is `queued`, and one that waits for its key's is `deferred`. Either becomes unsent
/// again at its turn. A spare start there is `unused` when it lapses, until it has been refunded.
///
/// Only take() and the members that return a vector allocate, so a permit can always go back.
class ledger {
public:
    /// A request's own word: 0 at first, the time of its first take() while it waits, and the id
    /// of its ticket while it holds one.
    using token = std::uint64_t;

    enum class progress : std::uint8_t { taken, asked, queued };

    explicit ledger(bool takes_turns) noexcept : takes_turns_(takes_turns) {}

    // For requests.

    /// Collects a grant, or sees that one has been asked for. `lease` fires if it is lost.
    ///
    /// It does not ask while this process holds all the `room` that the key has: only a release
    /// here can help, and each ticket that waits for a key slows every call to the server.
    [[nodiscard]] progress take(const demand& wanted, std::optional<std::int64_t> room, token& word,
                                const std::stop_token& lease, clock::time_point now);
    void undo(token& word) noexcept;
    void release(token word, clock::time_point now) noexcept;
    void abandon(resource wants, std::string_view key, std::int64_t weight, token& word) noexcept;
    [[nodiscard]] std::stop_token lease_of(token word) const noexcept;

    /// How a demand for starts stands.
    struct prospect {
        bool is_near = false;  ///< It has a grant, or has asked and has no answer yet.
        bool is_for_key = false;
        clock::time_point turn{};  ///< If it has one.
    };
    [[nodiscard]] prospect prospect_of(std::string_view key, std::int64_t weight) const noexcept;

    /// For a key whose limit has changed: whatever was asked or granted under the old one goes.
    void ask_again(std::string_view key);

    // For the connection. Whatever changes a demand's prospects adds it to `news`.

    /// When outgoing() will next have something to say.
    [[nodiscard]] clock::time_point due() const noexcept;
    [[nodiscard]] std::vector<entry> outgoing(clock::time_point now);

    /// Ignores a ticket that has been dropped meanwhile.
    void grant(std::uint64_t id, clock::time_point now, std::int64_t server_time,
               std::vector<demand>& news);

    /// Has the key, and whoever waits for a shared rate, ask again without waiting for a turn.
    void note_refund(std::string_view key, clock::time_point now, std::vector<demand>& news);

    void defer(const deferral& told, clock::time_point now, std::vector<demand>& news);

    /// The last call was answered, so whatever it asked for and did not get is in the queue.
    void note_answered(std::vector<demand>& news);

    /// For a new connection, which cannot know what came of the last one's calls. Only what is held
    /// survives, and is declared. Ids are never used again, so a late grant finds nothing.
    [[nodiscard]] std::vector<entry> start_afresh();

private:
    enum class stage : std::uint8_t {
        unsent,
        sent,
        queued,
        spare,
        deferred,
        held,
        unused,
        dropped
    };
    static constexpr std::size_t stage_count = static_cast<std::size_t>(stage::dropped) + 1;

    struct ticket;
    using ticket_ref = std::list<ticket>::iterator;

    /// It exists while any of its counts is above zero.
    struct lane {
        std::int64_t waiters = 0;
        std::int64_t tickets = 0;  // other than dropped ones
        std::int64_t spares = 0;
        std::int64_t held = 0;
        std::uint64_t asking = 0;  // the one ticket that is not granted yet, if any
    };
    struct by_demand {
        using is_transparent = void;
        using view = std::tuple<resource, std::string_view, std::int64_t>;

        static view of(const demand& what) noexcept { return {what.wants, what.key, what.weight}; }
        static view of(const view& what) noexcept { return what; }
        bool operator()(const auto& a, const auto& b) const noexcept { return of(a) < of(b); }
    };
    using lane_map = std::map<demand, lane, by_demand>;
    using lane_ref = lane_map::iterator;

    struct ticket {
        std::uint64_t id;
        lane_ref home;
        stage at = stage::unsent;
        bool is_undone = false;  // it is spare because a later link said no
        bool was_sent = false;
        clock::time_point turn{};
        std::int64_t server_time = 0;  // at its grant
        clock::time_point granted{};
        clock::time_point lapses{};
        token waited_since = 0;  // its holder's word, for undo()
        std::stop_token lease{};
    };

    [[nodiscard]] std::list<ticket>& in(stage at) noexcept {
        return stages_[static_cast<std::size_t>(at)];
    }
    [[nodiscard]] const std::list<ticket>& in(stage at) const noexcept {
        return stages_[static_cast<std::size_t>(at)];
    }
    [[nodiscard]] ticket_ref find(std::uint64_t id) const noexcept {
        return by_id_.find(id)->second;
    }

    void ask(lane_ref home);
    void move(ticket_ref which, stage to) noexcept;
    void keep_spare(ticket_ref which, clock::time_point until) noexcept;
    void drop(ticket_ref which) noexcept;
    void stop_waiting(lane_ref home) noexcept;
    void drop_lapsed(clock::time_point now) noexcept;
    void forget(ticket_ref which) noexcept;

    const bool takes_turns_;
    std::array<std::list<ticket>, stage_count> stages_;
    std::unordered_map<std::uint64_t, ticket_ref> by_id_;  // other than dropped ones
    lane_map lanes_;
    std::int64_t starts_on_their_way_ = 0;  // tickets from unsent to spare
    std::uint64_t last_id_ = 0;
    clock::time_point next_lapse_ = clock::time_point::max();  // or earlier
};

}  // namespace tollgate::redis
