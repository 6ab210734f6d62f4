#pragma once

#include <cstdint>
#include <optional>

#include <tollgate/algorithm.hpp>
#include <tollgate/limiter.hpp>

namespace tollgate::detail {

/// A number or a limiter, which unlike limit_or_limiter remembers which. Nobody else can draw on a
/// number, so a pipeline or a graph keeps that count under a lock that it takes anyway.
class TOLLGATE_API flow_limit {
public:
    flow_limit() noexcept = default;

    /// Throws std::invalid_argument.
    flow_limit(std::int64_t number, call_site where = call_site::current());
    flow_limit(const limiter& gate, call_site where = call_site::current()) noexcept
        : gate_(gate), where_(where) {}
    flow_limit(const limit_or_limiter& limit, call_site where = call_site::current()) noexcept
        : flow_limit(limit.get(), where) {}

    /// INT64_MAX if it is not a number.
    [[nodiscard]] std::int64_t number() const noexcept { return number_; }
    [[nodiscard]] const std::optional<limiter>& gate() const noexcept { return gate_; }

    /// Where it was written, for a variadic call, which can have no default argument to say that.
    [[nodiscard]] call_site where() const noexcept { return where_; }

    /// The same limit as a limiter, for requests that differ.
    [[nodiscard]] limiter to_limiter() const;

private:
    std::int64_t number_ = INT64_MAX;
    std::optional<limiter> gate_;
    call_site where_;
};

}  // namespace tollgate::detail
