#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "limit/strategies/expiring_table.hpp"
#include "limit/strategies/keys.hpp"
#include "limit/strategies/pace.hpp"
#include "platform/atomic.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// per-key-rate: the generic cell rate algorithm of pace.hpp, once for each key.
///
/// A key that has earned its burst back is the same as one that was never seen, so it is
/// forgotten. A limiter has no thread to do that, and so requests do: see forget_rested_keys().
class TOLLGATE_API keyed_rate final : public rate_rule {
public:
    /// Throws std::invalid_argument for a value out of range.
    keyed_rate(double count, std::chrono::nanoseconds period, std::optional<std::int64_t> burst);

    /// For a copy of a rate that is kept elsewhere, whose name and limit are never asked for.
    explicit keyed_rate(const pace& usual);

    answer try_take(const claim& wanted, time_point now) noexcept override;
    void undo(const claim& taken) noexcept override;

    [[nodiscard]] answer foresee(const claim& wanted, time_point now) const noexcept override;
    [[nodiscard]] std::optional<rate_quota> quota(std::string_view name,
                                                  time_point now) const noexcept override;

    [[nodiscard]] std::int64_t limit() const noexcept override {
        return count_.load(order::relaxed);
    }
    [[nodiscard]] std::string name_at(std::int64_t limit) const override;

    void set_own_limit(std::string_view name, const std::optional<key_limit>& own,
                       time_point now) override;
    [[nodiscard]] std::optional<std::int64_t> own_limit(
        std::string_view name) const noexcept override;
    [[nodiscard]] std::int64_t heaviest_for(std::string_view key) const noexcept override {
        return pace_of(key).heaviest();
    }

    [[nodiscard]] bool try_start(const claim& held, time_point now) noexcept override;
    [[nodiscard]] time_point take_turn(const claim& held, time_point now) noexcept override;
    [[nodiscard]] bool give_up_turn(const claim& held, time_point now) noexcept override;
    void clear_line() noexcept override { line_number_.fetch_add(1, order::relaxed); }
    bool set_limit_at(std::int64_t limit, time_point now) override;

    [[nodiscard]] pace present_pace() const noexcept override;
    [[nodiscard]] pace pace_of(std::string_view key) const noexcept;

    /// Whether some of the key's admitted work may be waiting to start.
    [[nodiscard]] bool has_line(std::string_view name, time_point now) const noexcept;

    /// For such a copy: replaces the key's TAT.
    void overwrite(std::string_view name, time_point due, time_point now) noexcept;

    /// How many keys take memory.
    [[nodiscard]] std::size_t keys_kept() const noexcept;

private:
    /// Before any reading of the clock, and far from overflow.
    static constexpr rate_ticks long_ago = -4 * longest_span.count();

    struct bucket {
        [[nodiscard]] rate_ticks expiry() const noexcept {
            return std::max({due + pace::usual_lateness.count(), start_due, line_due});
        }

        rate_ticks due = long_ago;         // TAT
        rate_ticks last_taken = long_ago;  // for undo()
        rate_ticks start_due = long_ago;   // the TAT of starts
        rate_ticks line_due = long_ago;    // what that will be once the key's line has started
        std::uint64_t line_number = 0;     // `line_due` counts only while this is the present one
    };

    struct own_rate {
        pace rate;  // at a limit of 0, the one that it had before
        std::int64_t limit;
    };

    struct alignas(cache_line) shard {
        spin_lock lock;
        pace usual{};  // a copy in each, so that it changes together with the TATs
        expiring_table<bucket> buckets;
        key_map<own_rate> own;
    };

    class locked_key;

    [[nodiscard]] rate_ticks line_due_of(const bucket& state) const noexcept;
    [[nodiscard]] rate_ticks behind_line(const bucket* state) const noexcept;
    [[nodiscard]] answer judge(const locked_key& key, std::int64_t weight,
                               time_point now) const noexcept;
    static void rescale(bucket& state, const pace& before, const pace& after,
                        rate_ticks now) noexcept;
    void forget_rested_keys(rate_ticks now) noexcept;

    const std::chrono::nanoseconds period_;
    const std::optional<std::int64_t> chosen_burst_;
    atomic<std::int64_t> count_;
    atomic<std::uint64_t> line_number_;  // so that clear_line() visits no key
    atomic<rate_ticks> trim_at_;
    mutable std::array<shard, key_shard_count> shards_;
};

}  // namespace tollgate::detail
