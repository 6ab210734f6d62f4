#pragma once

#include <utility>

#include "limit/gate.hpp"

namespace tollgate::detail {

/// Owns a request's share until it is admitted or queued, and discards it otherwise.
class application {
public:
    /// Throws std::invalid_argument for a bad weight or priority, and std::bad_alloc.
    application(gate& issuer, const request_view& wanted, bool has_deadline)
        : issuer_(issuer), portion_(issuer.open(wanted, has_deadline)) {}
    application(const application&) = delete;
    application& operator=(const application&) = delete;
    ~application() { issuer_.discard(portion_); }

    [[nodiscard]] share get() const noexcept { return portion_; }
    [[nodiscard]] share take() noexcept { return std::exchange(portion_, {}); }

private:
    gate& issuer_;
    share portion_;
};

}  // namespace tollgate::detail
