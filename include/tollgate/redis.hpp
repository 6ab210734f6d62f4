#pragma once

// One limit across processes and machines. Link tollgate::redis; docs/redis.md is the manual.

#include <chrono>
#include <optional>
#include <stdexcept>
#include <string_view>

#include <tollgate/detail/export.hpp>
#include <tollgate/limiter.hpp>

namespace tollgate {

struct redis_options {
    /// How long a process's permits outlive its last word to Redis: from 100 ms to a day. Every
    /// process that uses the name must give the same.
    std::chrono::milliseconds lease = std::chrono::seconds(5);

    /// How long try_acquire and try_spawn may sleep for Redis's answer.
    std::chrono::milliseconds try_wait{100};

    /// How long a Redis that has just started, or has lost the data, admits nobody, so that holders
    /// can register again. By default one lease; with less, a restart can exceed the limit.
    std::optional<std::chrono::milliseconds> restart_wait{};
};

/// Redis was reached, and turned this process away.
class TOLLGATE_API redis_error : public std::runtime_error {
public:
    using std::runtime_error::runtime_error;
};

/// A limiter whose budget is shared by everyone who gives the same Redis and `name`.
///
/// `url` is `redis://[[user]:password@]host[:port][/database]`. `spec` joins `fixed`, `per-key`,
/// `rate` and `per-key-rate` links, as in limiter::parse.
///
/// It waits for one attempt to connect. If Redis cannot be reached, the limiter admits nobody until
/// it can. Throws std::invalid_argument for a bad argument, and redis_error if Redis rejects the
/// password or the database, or if `name` is in use with another spec or lease.
[[nodiscard]] TOLLGATE_API limiter redis_limiter(std::string_view url, std::string_view name,
                                                 std::string_view spec,
                                                 const redis_options& options = {});

}  // namespace tollgate
