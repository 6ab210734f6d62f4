// The data of a loop of cheap items: each adds a square root to a sum of its own.
#pragma once

#include <cmath>
#include <cstdint>
#include <vector>

namespace tollgate::bench {

class roots {
public:
    explicit roots(int items);

    /// The loop's body, to be inlined.
    [[nodiscard]] auto adder() {
        return [square = squares_.data(), sum = sums_.data()](int item) {
            sum[item] += static_cast<std::uint32_t>(std::sqrt(square[item]));
        };
    }

    /// Throws unless every item was added `passes` times. Starts the sums again.
    void settle(std::int64_t passes);

private:
    std::vector<float> squares_;
    std::vector<std::uint32_t> sums_;
};

}  // namespace tollgate::bench
