#pragma once

#include <memory>

#include <tollgate/scheduler.hpp>

namespace tollgate::detail {

struct default_lease {
    std::shared_ptr<pool> threads;
    bool is_built_in;
};

/// Keeps the default scheduler's threads running, even if it is replaced or destroyed meanwhile.
[[nodiscard]] default_lease lease_default_pool();

/// For a scheduler that is being destroyed.
void forget_as_default(const scheduler& ending) noexcept;

}  // namespace tollgate::detail
