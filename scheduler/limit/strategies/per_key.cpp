// per-key: a budget for each key. A key is in the table only while it holds a permit.

#include <array>
#include <functional>
#include <mutex>
#include <new>
#include <string>
#include <unordered_map>
#include <utility>

#include "limit/strategies/bounds.hpp"
#include "limit/strategies/catalogue.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {
namespace {

class per_key_budget final : public strategy {
public:
    explicit per_key_budget(std::int64_t limit)
        : strategy({.name = name_for(checked_limit(limit)),
                    .keyed = true,
                    .timed = true,
                    .learns = false}),
          limit_(limit) {}

    answer try_take(const claim& wanted, time_point now) noexcept override {
        shard& home = shard_of(wanted.key);
        const std::lock_guard guard(home.lock);
        const auto found = home.held.find(wanted.key);
        const std::int64_t held = found != home.held.end() ? found->second : 0;
        if (held + wanted.weight > limit()) return answer::key_busy();
        if (found != home.held.end()) {
            found->second += wanted.weight;
        } else if (wanted.weight > 0 && !home.add(wanted.key, wanted.weight)) {
            return answer::key_busy(now + allocation_retry).because("out of memory");
        }
        return answer::yes();
    }

    void release(const claim& held, const sample& /*use*/) noexcept override {
        if (held.weight == 0) return;
        shard& home = shard_of(held.key);
        const std::lock_guard guard(home.lock);
        const auto found = home.held.find(held.key);
        found->second -= held.weight;
        if (found->second == 0) home.spare = home.held.extract(found);
    }

    [[nodiscard]] std::int64_t limit() const noexcept override {
        return limit_.load(order::relaxed);
    }
    void set_limit(std::int64_t limit) override { limit_.store(limit, order::relaxed); }
    [[nodiscard]] std::string name_at(std::int64_t limit) const override { return name_for(limit); }

private:
    static std::string name_for(std::int64_t limit) { return "per-key:" + std::to_string(limit); }

    /// Long enough not to spin, and short enough to go unnoticed.
    static constexpr std::chrono::milliseconds allocation_retry{1};

    /// Enough that threads with different keys seldom meet.
    static constexpr std::size_t shard_count = 16;

    struct key_hash : std::hash<std::string_view> {
        using is_transparent = void;
    };
    using table = std::unordered_map<std::string, std::int64_t, key_hash, std::equal_to<>>;

    struct shard {
        bool add(std::string_view key, std::int64_t weight) noexcept {
            try {
                if (spare.empty()) return held.emplace(key, weight).second;
                spare.key() = key;
                spare.mapped() = weight;
                return held.insert(std::move(spare)).inserted;
            } catch (const std::bad_alloc&) {
                return false;
            }
        }

        spin_lock lock;
        table held;
        table::node_type spare;  // the last entry to go, so that a steady stream allocates nothing
        [[maybe_unused]] line_gap gap;
    };

    shard& shard_of(std::string_view key) noexcept {
        return shards_[key_hash()(key) % shard_count];
    }

    atomic<std::int64_t> limit_;
    std::array<shard, shard_count> shards_;
};

}  // namespace

std::unique_ptr<strategy> make_per_key(std::int64_t limit) {
    return std::make_unique<per_key_budget>(limit);
}

}  // namespace tollgate::detail
