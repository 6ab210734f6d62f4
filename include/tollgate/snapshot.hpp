#pragma once

// What limiter::snapshot() and the stats() of a limiter and a group say. docs/debugging.md
// explains.

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace tollgate {

/// Of some spans of time. They are read from a histogram, and so may be out by a seventh.
/// A microsecond or less counts as 0.
struct percentiles {
    std::int64_t count = 0;
    std::chrono::nanoseconds p50{};
    std::chrono::nanoseconds p90{};
    std::chrono::nanoseconds p99{};
    std::chrono::nanoseconds max{};  ///< This one is exact.
};

/// The library's own copy of a call_site, which points into its caller's code and so cannot be read
/// once a plugin has been unloaded. Its text is never freed.
class recorded_site {
public:
    constexpr recorded_site() noexcept = default;
    constexpr recorded_site(const char* file, const char* function, std::uint32_t line) noexcept
        : file_(file), function_(function), line_(line) {}

    [[nodiscard]] constexpr const char* file_name() const noexcept { return file_; }
    [[nodiscard]] constexpr const char* function_name() const noexcept { return function_; }
    [[nodiscard]] constexpr std::uint32_t line() const noexcept {
        return line_;
    }  ///< 0 if unknown.

private:
    const char* file_ = "";
    const char* function_ = "";
    std::uint32_t line_ = 0;
};

/// What a tracked request is doing.
enum class request_state : std::uint8_t {
    waiting,  ///< It has no permit yet.
    held,     ///< It has an explicit permit, or its task has ended and the result awaits its turn.
    queued,   ///< Its task has been admitted, and waits for a thread.
    running,  ///< Its task is on a thread.
    blocked,  ///< That thread is asleep, or is running what the task waits for.
    suspended,  ///< Its task is a coroutine that waits on no thread.
};

/// Who waits for a permit or holds one.
enum class requester : std::uint8_t { thread, coroutine, task };

/// A holder or a waiter.
struct request_snapshot {
    std::string label;
    std::string key;
    std::int64_t weight = 0;
    int priority = 0;
    std::chrono::nanoseconds age{};  ///< How long it has held its permit, or has waited for one.
    recorded_site where;             ///< Of the spawn or the acquire.
    requester kind = requester::thread;
    request_state state = request_state::waiting;
    std::string group;        ///< The name of the group that it was spawned into, if any.
    std::int64_t thread = 0;  ///< The one that asked. On Linux, the number that gdb calls its LWP.
    bool is_borrowed =
        false;  ///< It runs on an ancestor's permit, and adds nothing to `in_flight`.
};

/// One link of a limiter.
struct link_snapshot {
    std::string spec;            ///< Such as "per-key:2".
    std::int64_t limit = 0;      ///< For each key, if it is keyed.
    std::int64_t in_flight = 0;  ///< For all keys together, in the unit of `limit`.
    bool is_keyed = false;
    bool paces = false;  ///< It limits starts, as a rate does, so `in_flight` may pass `limit`.
    bool counts_requests = false;
};

/// Exact while the limiter is at rest. While it is not, each part is of a slightly different
/// moment.
struct limiter_snapshot {
    std::string name;
    std::vector<link_snapshot> links;

    /// The oldest first. They have only what is tracked: every request at a named limiter.
    std::vector<request_snapshot> holders;
    std::vector<request_snapshot> waiters;
};

struct group_stats {
    /// Tasks accepted and not finished. A busy worker may be slow to report its own.
    std::int64_t unfinished = 0;

    /// Those of them that are tracked, by request_state: all of them, if the group or its limiter
    /// has a name.
    std::int64_t waiting = 0;
    std::int64_t queued = 0;
    std::int64_t running = 0;
    std::int64_t blocked = 0;
    std::int64_t suspended = 0;
};

}  // namespace tollgate
