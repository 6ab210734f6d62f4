#pragma once

// The built-in strategies, one to a file in this folder. Each function throws std::invalid_argument
// for a value out of range. The two rates have more to say than a strategy can, and have headers.

#include <chrono>
#include <cstdint>
#include <memory>

#include <tollgate/limiter.hpp>

namespace tollgate::detail {

[[nodiscard]] std::unique_ptr<strategy> make_fixed(std::int64_t limit);
[[nodiscard]] std::unique_ptr<strategy> make_fifo(std::int64_t limit);
[[nodiscard]] std::unique_ptr<strategy> make_lifo(std::int64_t limit);
[[nodiscard]] std::unique_ptr<strategy> make_codel(std::int64_t limit,
                                                   std::chrono::nanoseconds target,
                                                   std::chrono::nanoseconds interval);
[[nodiscard]] std::unique_ptr<strategy> make_per_key(std::int64_t limit);

[[nodiscard]] std::unique_ptr<strategy> make_aimd(const adaptive_options& range,
                                                  std::chrono::nanoseconds timeout);
[[nodiscard]] std::unique_ptr<strategy> make_vegas(const adaptive_options& range);
[[nodiscard]] std::unique_ptr<strategy> make_gradient2(const adaptive_options& range);
[[nodiscard]] std::unique_ptr<strategy> make_adaptive(const adaptive_options& range);

}  // namespace tollgate::detail
