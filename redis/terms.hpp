#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tollgate/redis.hpp>

#include "limit/strategies/per_key_rate.hpp"

namespace tollgate::redis {

using clock = std::chrono::steady_clock;

/// The two things that a rule can limit. A holder may lend the first to its children, but never the
/// second, so each is a link of its own.
enum class resource : std::uint8_t { starts, permits };

/// One link of a spec.
struct rule {
    std::string name;  ///< Equal rules have equal names.
    resource limits = resource::permits;
    bool is_keyed = false;
    bool counts_requests = false;
    bool exempts_keyless = false;
    std::int64_t limit = 0;

    /// The same rule in this process. It admits nobody, but knows the keys' own limits. For a rate
    /// it is a keyed_rate, which also remembers what the server last said was spent.
    std::shared_ptr<strategy> local{};

    [[nodiscard]] detail::keyed_rate& rate() const noexcept {
        return static_cast<detail::keyed_rate&>(*local);
    }

    [[nodiscard]] bool applies_to(resource wants, std::string_view key) const noexcept {
        return limits == wants && !(exempts_keyless && key.empty());
    }

    /// What it files a request with this key under.
    [[nodiscard]] std::string_view key_for(std::string_view key) const noexcept {
        return is_keyed ? key : std::string_view();
    }

    /// Of a rule that limits permits: the most that the key may hold, once it is not paused.
    [[nodiscard]] std::int64_t limit_for(std::string_view key) const noexcept {
        return local->heaviest_for(key);
    }

    [[nodiscard]] std::int64_t cost_of(std::int64_t weight) const noexcept {
        return counts_requests ? 1 : weight;
    }
};

/// What a shared limiter was made with, checked.
struct terms {
    /// Throws std::invalid_argument.
    terms(std::string_view shared_name, std::string_view spec, const redis_options& options);

    /// What every process that uses the name must agree on, whatever order its spec was in.
    [[nodiscard]] std::string agreement() const;

    /// How many requests of this weight one key has room for, if that is limited.
    [[nodiscard]] std::optional<std::int64_t> room_of_key(resource wants, std::string_view key,
                                                          std::int64_t weight) const noexcept;

    /// As strategy::foresee(), for the rates, by what the server last said of them.
    [[nodiscard]] strategy::answer foresee(const strategy::claim& wanted,
                                           clock::time_point now) const noexcept;

    /// Remembers what the server says of the rate that it keeps in `field`.
    void note_due(std::string_view field, clock::time_point due,
                  clock::time_point now) const noexcept;

    /// Forgets what the server has said of the key's rates, so that its next request asks.
    void forget_due(std::string_view key, clock::time_point now) const noexcept;

    /// Whether it has a rate for each key. Its rates are then taken in turns, under layout 2.
    [[nodiscard]] bool takes_turns() const noexcept;

    /// The time between renewals.
    [[nodiscard]] std::chrono::milliseconds beat() const noexcept;

    /// How long connecting, or one reply, may take.
    [[nodiscard]] std::chrono::milliseconds timeout() const noexcept;

    /// How long after it sent a renewal a process trusts its permits.
    [[nodiscard]] std::chrono::milliseconds trust() const noexcept;

    std::string name;
    std::vector<rule> rules;  ///< In the spec's order.
    std::optional<std::int64_t> queue_bound;
    std::chrono::milliseconds lease;
    std::chrono::milliseconds try_wait;
    std::chrono::milliseconds restart_wait;
};

}  // namespace tollgate::redis
