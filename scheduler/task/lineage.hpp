#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <utility>

#include "sync/drop_link.hpp"

namespace tollgate::detail {

/// The scopes, gates and futures that a group descends from by way of a coroutine. Only a pool with
/// no spares needs to know, since there the thread that waits for one of those must run its tasks.
/// Each group adds one generation, and shares the earlier ones with its parent.
class lineage {
public:
    /// Identities only. Any may be null.
    using generation = std::array<const void*, 4>;

    lineage(const generation& parents, std::shared_ptr<const lineage> earlier) noexcept
        : parents_(parents),
          earlier_(std::move(earlier)),
          first_(earlier_ ? earlier_->first_ : this) {}
    lineage(const lineage&) = delete;
    lineage& operator=(const lineage&) = delete;
    ~lineage() { drop_link(std::move(earlier_)); }

    [[nodiscard]] bool contains(const void* target) const noexcept {
        if (target == nullptr) return false;
        // Coroutines wait on no thread, so the thread that asks is most often above them all.
        if (first_->has_parent(target)) return true;
        const lineage* each = this;
        while (each != nullptr && !each->has_parent(target)) each = each->earlier_.get();
        return each != nullptr;
    }

private:
    [[nodiscard]] bool has_parent(const void* target) const noexcept {
        return std::ranges::find(parents_, target) != parents_.end();
    }

    const generation parents_;
    std::shared_ptr<const lineage> earlier_;
    const lineage* const first_;
};

}  // namespace tollgate::detail
