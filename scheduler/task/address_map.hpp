#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>

#include "platform/address_hash.hpp"

namespace tollgate::detail {

/// What a group knows about its ancestors, by their addresses.
///
/// A child's map is its parent's with a few entries more, and nesting may be as deep as the user
/// likes, so a copy or a list would make a chain of groups quadratic. This is an immutable tree
/// that branches on the bits of a hash: adding copies one path, and shares the rest.
template <std::copyable Value>
class address_map {
public:
    [[nodiscard]] bool is_empty() const noexcept { return root_ == nullptr; }

    /// Null if there is none.
    [[nodiscard]] const Value* find(const void* key) const noexcept {
        std::uint64_t path = platform::hash_of(key);
        const node* each = root_.get();
        while (each != nullptr && each->key != key) each = each->below[next_turn(path)].get();
        return each != nullptr ? &each->value : nullptr;
    }

    /// Throws std::bad_alloc.
    void set(const void* key, Value value) {
        std::uint64_t path = platform::hash_of(key);
        for (std::shared_ptr<const node>* link = &root_;;) {
            const auto copy = std::make_shared<node>(*link ? **link : node{key, {}, {}});
            *link = copy;
            if (copy->key == key) {
                copy->value = std::move(value);
                return;
            }
            link = &copy->below[next_turn(path)];
        }
    }

private:
    struct node {
        const void* key = nullptr;
        Value value;
        std::array<std::shared_ptr<const node>, 2> below;
    };

    static std::size_t next_turn(std::uint64_t& path) noexcept {
        path = std::rotl(path, 1);
        return path & 1;
    }

    std::shared_ptr<const node> root_;
};

}  // namespace tollgate::detail
