#include "workloads/roots.hpp"

#include <cstddef>
#include <utility>

#include "harness/referee.hpp"

namespace tollgate::bench {
namespace {

// A float holds the square of every whole number up to this exactly.
constexpr std::size_t greatest_root = 4096;

std::uint32_t root_of(std::size_t item) {
    return static_cast<std::uint32_t>((item % greatest_root) + 1);
}

}  // namespace

roots::roots(int items) : squares_(static_cast<std::size_t>(items)), sums_(squares_.size()) {
    for (std::size_t item = 0; item < squares_.size(); ++item) {
        squares_[item] = static_cast<float>(root_of(item) * root_of(item));
    }
}

void roots::settle(std::int64_t passes) {
    for (std::size_t item = 0; item < sums_.size(); ++item) {
        check_equal("an item's sum", std::exchange(sums_[item], 0U),
                    root_of(item) * static_cast<std::uint32_t>(passes));
    }
}

}  // namespace tollgate::bench
