#pragma once

#include <cstdint>

namespace tollgate::detail {

class live_request;
struct tracked_request;

/// What a request asks of a gate and then holds, in one word. At a gate that only counts it is
/// *plain*: a bare weight or, if it is tracked, the address of its entry. A gate with a chain keeps
/// a record of the request, which this points to.
///
/// The top bits tell which: 0 for a weight, 11 for an entry and 10 for a record. Both of those are
/// aligned, so an address can make room for them.
class request_handle {
public:
    /// `weight` is 0 or more.
    constexpr request_handle(std::int64_t weight = 0) noexcept : bits_(weight) {}

    explicit request_handle(live_request& record) noexcept : bits_(pack(0b10, &record)) {}
    explicit request_handle(tracked_request& entry) noexcept : bits_(pack(0b11, &entry)) {}

    [[nodiscard]] constexpr bool is_weight() const noexcept { return bits_ >= 0; }
    [[nodiscard]] constexpr bool is_plain() const noexcept {
        return static_cast<std::uint64_t>(bits_) >> 62U != 0b10;
    }

    // Each only if that is what it is.

    [[nodiscard]] constexpr std::int64_t plain_weight() const noexcept { return bits_; }
    [[nodiscard]] live_request& record() const noexcept { return unpack<live_request>(); }
    [[nodiscard]] tracked_request& tracked() const noexcept { return unpack<tracked_request>(); }

private:
    static std::int64_t pack(std::uint64_t tag, const void* address) noexcept {
        return static_cast<std::int64_t>((tag << 62U) |
                                         (reinterpret_cast<std::uintptr_t>(address) >> 2U));
    }
    template <class T>
    [[nodiscard]] T& unpack() const noexcept {
        // NOLINTNEXTLINE(performance-no-int-to-ptr)
        return *reinterpret_cast<T*>(static_cast<std::uintptr_t>(bits_) << 2U);
    }

    std::int64_t bits_;
};

/// A task's permit, apart from the task. One that is not `held` may still have a record to discard.
struct raw_permit {
    request_handle request{};
    std::uint32_t loan = 0;
    bool held = false;
};

}  // namespace tollgate::detail
