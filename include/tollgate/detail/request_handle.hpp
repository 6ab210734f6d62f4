#pragma once

#include <cstdint>

namespace tollgate::detail {

class live_request;

/// What a request asks of a gate and then holds, in one word. At a gate that only counts, that is a
/// *plain* weight. One with a chain keeps a record of the request, which this points to.
class request_handle {
public:
    /// `weight` is 0 or more.
    constexpr request_handle(std::int64_t weight = 0) noexcept : bits_(weight) {}

    // A record is aligned, so its address can make room for the sign.
    explicit request_handle(live_request& record) noexcept
        : bits_(~static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(&record) >> 1)) {}

    [[nodiscard]] constexpr bool is_plain() const noexcept { return bits_ >= 0; }

    /// Only if it is plain.
    [[nodiscard]] constexpr std::int64_t plain_weight() const noexcept { return bits_; }

    /// Only if it is not.
    [[nodiscard]] live_request& record() const noexcept {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return *reinterpret_cast<live_request*>(static_cast<std::uintptr_t>(~bits_) << 1);
    }

private:
    std::int64_t bits_;
};

/// A task's permit, apart from the task. One that is not `held` may still have a record to discard.
struct raw_permit {
    request_handle request{};
    std::uint32_t loan = 0;
    bool held = false;
};

}  // namespace tollgate::detail
