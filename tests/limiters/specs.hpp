#pragma once

#include <array>
#include <string>

namespace tollgate::test {

/// Every strategy, set up to let exactly two through at once for one key and to shed nobody.
inline const std::array<std::string, 12> limits_of_two{
    "fixed:2",
    "fixed:2,queue=100000",
    "fifo:2",
    "lifo:2",
    "per-key:2",
    "codel:2,interval=1h",
    "aimd:min=2,max=2",
    "vegas:min=2,max=2",
    "gradient2:min=2,max=2",
    "adaptive:min=2,max=2",
    "fixed:2+per-key:2+rate:50000/s",
    "fifo:2+per-key-rate:50000/s",
};

}  // namespace tollgate::test
