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
                    .timed = false,
                    .learns = false,
                    .defers = true}),
          limit_(limit) {}

    answer try_take(const claim& wanted, time_point now) noexcept override {
        shard& home = shard_of(wanted.key);
        const std::lock_guard guard(home.lock);
        std::int64_t* const held = home.find(wanted.key);
        if ((held != nullptr ? *held : 0) + wanted.weight > limit()) return answer::key_busy();
        if (held != nullptr) {
            *held += wanted.weight;
        } else if (wanted.weight > 0 && !home.add(wanted.key, wanted.weight)) {
            // The queue's server always has the time, and nobody else acts on it.
            return answer::key_busy(now + allocation_retry).because("out of memory");
        }
        return answer::yes();
    }

    void release(const claim& held, const sample& /*use*/) noexcept override {
        if (held.weight == 0) return;
        shard& home = shard_of(held.key);
        const std::lock_guard guard(home.lock);
        home.subtract(held.key, held.weight);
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

    /// One key lives beside the lock, so that a busy key moves one cache line and not four.
    struct alignas(cache_line) shard {
        [[nodiscard]] bool is_first(std::string_view key) const noexcept {
            return first_held > 0 && first_key == key;
        }

        std::int64_t* find(std::string_view key) noexcept {
            if (is_first(key)) return &first_held;
            const auto found = has_others ? others.find(key) : table::iterator();
            return has_others && found != others.end() ? &found->second : nullptr;
        }

        bool add(std::string_view key, std::int64_t weight) noexcept {
            try {
                if (first_held == 0) {
                    first_key = key;
                    first_held = weight;
                    return true;
                }
                if (spare.empty()) {
                    others.emplace(key, weight);
                } else {
                    spare.key() = key;
                    spare.mapped() = weight;
                    others.insert(std::move(spare));
                }
                has_others = true;
                return true;
            } catch (const std::bad_alloc&) {
                return false;
            }
        }

        void subtract(std::string_view key, std::int64_t weight) noexcept {
            if (is_first(key)) {
                first_held -= weight;
                return;
            }
            const auto found = others.find(key);
            found->second -= weight;
            if (found->second == 0) spare = others.extract(found);
            has_others = !others.empty();
        }

        spin_lock lock;
        bool has_others = false;
        std::int64_t first_held = 0;  // 0 while there is no first key
        std::string first_key;
        table others;
        table::node_type spare;  // the last of those to go, so that a stream allocates nothing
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
