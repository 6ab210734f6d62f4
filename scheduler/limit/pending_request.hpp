#pragma once

#include <utility>

#include "limit/gate.hpp"

namespace tollgate::detail {

/// Owns a request's share until it is admitted or queued, and discards it otherwise.
class pending_request {
public:
    /// Throws std::invalid_argument for a bad weight or priority, and std::bad_alloc.
    pending_request(gate& issuer, const request_view& wanted, bool has_deadline)
        : issuer_(issuer), request_(issuer.open(wanted, has_deadline)) {}
    pending_request(const pending_request&) = delete;
    pending_request& operator=(const pending_request&) = delete;
    ~pending_request() { issuer_.discard(request_); }

    [[nodiscard]] request_handle get() const noexcept { return request_; }
    [[nodiscard]] request_handle take() noexcept { return std::exchange(request_, {}); }

private:
    gate& issuer_;
    request_handle request_;
};

}  // namespace tollgate::detail
