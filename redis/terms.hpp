#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <tollgate/redis.hpp>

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
    std::int64_t limit = 0;
    std::int64_t heaviest = 0;

    // Of a rate, as in the local one.
    std::int64_t burst = 0;
    std::chrono::duration<double, std::micro> interval{};  ///< What a weight of 1 costs.
    std::chrono::microseconds catch_up{};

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
    [[nodiscard]] std::optional<std::int64_t> room_of_key(resource wants,
                                                          std::int64_t weight) const noexcept;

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
