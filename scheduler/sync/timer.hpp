#pragma once

#include <cstdint>

namespace tollgate::detail {

/// Something for a pool to do at a given time. See pool/timers.hpp.
class timer {
public:
    virtual void expire() noexcept = 0;

protected:
    timer() = default;
    ~timer() = default;

private:
    friend class timer_heap;

    static constexpr std::uint32_t unarmed = UINT32_MAX;

    std::uint32_t place_ = unarmed;  // in the heap
    std::uint32_t expiring_ = 0;     // calls of expire() that are under way
};

}  // namespace tollgate::detail
