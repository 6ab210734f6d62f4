#pragma once

#include <cstdint>
#include <forward_list>
#include <new>
#include <string>
#include <string_view>

#include <tollgate/per_thread.hpp>

#include "inspect/histogram.hpp"
#include "limit/gate.hpp"
#include "limit/tracker.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// What a request of that weight counts for, against the limit that the gate reports.
[[nodiscard]] inline std::int64_t share_of_limit(const gate& issuer, std::int64_t weight) noexcept {
    const chain* const rules = issuer.links();
    return rules != nullptr && rules->links().front().options.counts_requests ? 1 : weight;
}

/// A named limiter's name and histograms.
class ledger final : public gate_ledger {
public:
    explicit ledger(std::string_view name);

    /// Unlike its address, it is never another's.
    [[nodiscard]] std::uint64_t serial() const noexcept { return serial_; }

    /// Null unless it is named.
    [[nodiscard]] static ledger* of(const gate& issuer) noexcept {
        return static_cast<ledger*>(issuer.ledger());
    }

    /// A view of an earlier name stays valid.
    void rename(std::string_view name);
    [[nodiscard]] std::string_view name() const noexcept override {
        return *name_.load(order::acquire);  // pairs with rename()
    }

    // In nanoseconds.
    void count_wait(std::int64_t length) noexcept { count(&tally::waits, length); }
    void count_hold(std::int64_t length) noexcept { count(&tally::holds, length); }

    [[nodiscard]] histogram waits() const noexcept { return sum(&tally::waits); }
    [[nodiscard]] histogram holds() const noexcept { return sum(&tally::holds); }

    void fill_in(limiter_stats& figures) const noexcept override;

private:
    struct tally {
        live_histogram waits;
        live_histogram holds;
    };

    void count(live_histogram tally::* which, std::int64_t length) noexcept {
        try {
            (tallies_.local().*which).add(length);
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it goes uncounted
        }
    }
    [[nodiscard]] histogram sum(live_histogram tally::* which) const noexcept;

    std::uint64_t serial_;
    per_thread<tally> tallies_;
    atomic<const std::string*> name_;
    std::forward_list<std::string> names_;  // under lock_for(this)
};

}  // namespace tollgate::detail
