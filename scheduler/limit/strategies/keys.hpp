#pragma once

// What the two keyed strategies have in common.

#include <chrono>
#include <cstddef>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

namespace tollgate::detail {

/// Keys are spread over this many locks: enough that threads with different keys seldom meet.
inline constexpr std::size_t key_shard_count = 16;

/// Long enough not to spin, and short enough to go unnoticed.
inline constexpr std::chrono::milliseconds key_allocation_retry{1};

/// What a link says to a key whose own limit is 0.
inline constexpr std::string_view why_key_at_zero = "the key's limit is 0";

struct key_hash : std::hash<std::string_view> {
    using is_transparent = void;
};

/// It can be searched with a view.
template <class Value>
using key_map = std::unordered_map<std::string, Value, key_hash, std::equal_to<>>;

/// Null if there is none. An empty map costs no hash.
template <class Map>
[[nodiscard]] auto* value_for(Map& map, std::string_view key) noexcept {
    const auto found = map.empty() ? map.end() : map.find(key);
    return found != map.end() ? &found->second : nullptr;
}

template <class Value>
void erase_key(key_map<Value>& map, std::string_view key) noexcept {
    if (const auto found = map.find(key); found != map.end()) map.erase(found);
}

}  // namespace tollgate::detail
