#pragma once

#include <algorithm>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <new>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tollgate::detail {

/// A value that is as good as none from some reading of the clock on.
template <class Value>
concept expiring = requires(const Value& value) {
    { value.expiry() } noexcept -> std::signed_integral;
};

/// A hash table from text to values that expire, for one thread at a time.
///
/// Nothing is ever erased singly. The table is built again without its expired entries when it is
/// full, and when a sample shows that half have expired, so either walk is paid for by the
/// insertions before it. It is three arrays, which the allocator can give back to the system. A
/// node for each key with a heap of expiries was rejected: it frees a million keys one by one.
template <expiring Value>
class expiring_table {
public:
    /// It may have expired. Valid until the next call that is not const.
    [[nodiscard]] const Value* find(std::string_view key, std::uint32_t hash) const noexcept {
        if (index_.empty()) return nullptr;
        for (std::size_t at = hash;; ++at) {
            const std::uint32_t number = index_[at & (index_.size() - 1)];
            if (number == vacant) return nullptr;
            const entry& each = entries_[number];
            if (each.hash == hash && key_of(each) == key) return &each.value;
        }
    }
    [[nodiscard]] Value* find(std::string_view key, std::uint32_t hash) noexcept {
        return const_cast<Value*>(std::as_const(*this).find(key, hash));
    }

    /// Adds a default value if the key has none. Null if memory has run out.
    [[nodiscard]] Value* find_or_add(std::string_view key, std::uint32_t hash,
                                     std::int64_t now) noexcept {
        if (Value* const found = find(key, hash)) return found;
        try {
            if (entries_.size() == index_.size() / 2) rebuild(now);
            return &append(key, hash, {});
        } catch (const std::bad_alloc&) {
            return nullptr;
        }
    }

    /// Frees the expired entries if they seem to be half of all. Returns how many it walked.
    std::size_t trim(std::int64_t now) noexcept {
        const std::size_t size = entries_.size();
        const std::size_t stride = size / sample_size + 1;
        std::size_t sampled = 0;
        std::size_t expired = 0;
        // The time moves the sample, so that no entries are always in it.
        for (auto at = static_cast<std::size_t>(now) % stride; at < size; at += stride, ++sampled) {
            if (entries_[at].value.expiry() <= now) ++expired;
        }
        if (size <= least_capacity || 2 * expired < sampled) return 0;
        try {
            rebuild(now);
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it stays as it was
        }
        return size;
    }

    /// Calls `visit` with each key and value, expired or not.
    template <std::invocable<std::string_view, Value&> Visit>
    void for_each(Visit visit) {
        for (entry& each : entries_) visit(key_of(each), each.value);
    }

    /// Entries that take memory, expired or not.
    [[nodiscard]] std::size_t size() const noexcept { return entries_.size(); }

private:
    static constexpr std::uint32_t vacant = std::numeric_limits<std::uint32_t>::max();

    /// Keys that come and go cause a rebuild, and so three allocations, no more often than this.
    static constexpr std::size_t least_capacity = 16;

    /// Enough to tell a half from a quarter, nearly always.
    static constexpr std::size_t sample_size = 32;

    struct entry {
        Value value;
        std::size_t key_at;
        std::size_t key_size;
        std::uint32_t hash;
    };

    [[nodiscard]] std::string_view key_of(const entry& each) const noexcept {
        return {keys_.data() + each.key_at, each.key_size};
    }

    /// There must be room in `entries_`, so only the first step can throw.
    Value& append(std::string_view key, std::uint32_t hash, const Value& value) {
        keys_.append(key);
        std::size_t at = hash;
        while (index_[at & (index_.size() - 1)] != vacant) ++at;
        index_[at & (index_.size() - 1)] = static_cast<std::uint32_t>(entries_.size());
        return entries_.emplace_back(entry{value, keys_.size() - key.size(), key.size(), hash})
            .value;
    }

    /// Leaves room for at least half as many again as are alive.
    void rebuild(std::int64_t now) {
        const auto is_alive = [now](const entry& each) { return each.value.expiry() > now; };
        const auto alive = static_cast<std::size_t>(std::ranges::count_if(entries_, is_alive));
        const std::size_t capacity = std::bit_ceil(std::max(alive + alive / 2, least_capacity));
        if (capacity > vacant / 2) throw std::bad_alloc();

        expiring_table next;
        next.entries_.reserve(capacity);
        next.index_.assign(2 * capacity, vacant);
        for (const entry& each : entries_) {
            if (is_alive(each)) next.append(key_of(each), each.hash, each.value);
        }
        // Swapped, since a string that is assigned a short one keeps its own buffer.
        entries_.swap(next.entries_);
        index_.swap(next.index_);
        keys_.swap(next.keys_);
    }

    std::vector<entry> entries_;
    std::vector<std::uint32_t> index_;  // into `entries_`, by linear probing; at most half full
    std::string keys_;                  // end to end
};

}  // namespace tollgate::detail
