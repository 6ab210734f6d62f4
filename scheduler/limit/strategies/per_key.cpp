// per-key: a budget for each key. A key is in the table only while it holds a permit, and
// the keys that have limits of their own are in another.

#include <array>
#include <mutex>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "limit/strategies/bounds.hpp"
#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/keys.hpp"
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
                    .defers = true,
                    .has_own_limits = true}),
          limit_(limit) {}

    answer try_take(const claim& wanted, time_point now) noexcept override {
        shard& home = shard_of(wanted.key);
        const std::lock_guard guard(home.lock);
        const own_budget* const own = home.own_of(wanted.key);
        if (own != nullptr && own->limit == 0) return answer::key_busy().because(why_key_at_zero);
        std::int64_t* const held = home.find(wanted.key);
        const std::int64_t most = own != nullptr ? own->limit : limit();
        if ((held != nullptr ? *held : 0) + wanted.weight > most) return answer::key_busy();
        if (held != nullptr) {
            *held += wanted.weight;
        } else if (wanted.weight > 0 && !home.add(wanted.key, wanted.weight)) {
            // The queue's server always has the time, and nobody else acts on it.
            return answer::key_busy(now + key_allocation_retry).because("out of memory");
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

    void set_own_limit(std::string_view key, const std::optional<key_limit>& own,
                       time_point /*now*/) override {
        if (own && own->burst) {
            throw std::invalid_argument("tollgate: " + about().name +
                                        " is no rate, and has no burst");
        }
        const std::int64_t heaviest = own && own->limit > 0 ? own->limit : heaviest_for(key);
        shard& home = shard_of(key);
        const std::lock_guard guard(home.lock);
        if (own) {
            home.own.insert_or_assign(std::string(key), own_budget{own->limit, heaviest});
        } else {
            erase_key(home.own, key);
        }
        home.has_own = !home.own.empty();
    }

    [[nodiscard]] std::optional<std::int64_t> own_limit(
        std::string_view key) const noexcept override {
        const std::optional<own_budget> own = budget_of(key);
        return own ? std::optional(own->limit) : std::nullopt;
    }
    [[nodiscard]] std::int64_t heaviest_for(std::string_view key) const noexcept override {
        const std::optional<own_budget> own = budget_of(key);
        return own ? own->heaviest : limit();
    }

private:
    static std::string name_for(std::int64_t limit) { return "per-key:" + std::to_string(limit); }

    struct own_budget {
        std::int64_t limit;
        std::int64_t heaviest;  // at a limit of 0, the one that it had before
    };

    using table = key_map<std::int64_t>;

    /// One key lives beside the lock, so that a busy key moves one cache line and not four.
    struct alignas(cache_line) shard {
        [[nodiscard]] bool is_first(std::string_view key) const noexcept {
            return first_held > 0 && first_key == key;
        }

        [[nodiscard]] const own_budget* own_of(std::string_view key) const noexcept {
            return has_own ? value_for(own, key) : nullptr;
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
        bool has_own = false;
        std::int64_t first_held = 0;  // 0 while there is no first key
        std::string first_key;
        table others;
        table::node_type spare;  // the last of those to go, so that a stream allocates nothing
        key_map<own_budget> own;
    };

    shard& shard_of(std::string_view key) const noexcept {
        return shards_[key_hash()(key) % key_shard_count];
    }

    [[nodiscard]] std::optional<own_budget> budget_of(std::string_view key) const noexcept {
        shard& home = shard_of(key);
        const std::lock_guard guard(home.lock);
        const own_budget* const own = home.own_of(key);
        return own != nullptr ? std::optional(*own) : std::nullopt;
    }

    atomic<std::int64_t> limit_;
    mutable std::array<shard, key_shard_count> shards_;
};

}  // namespace

std::unique_ptr<strategy> make_per_key(std::int64_t limit) {
    return std::make_unique<per_key_budget>(limit);
}

}  // namespace tollgate::detail
