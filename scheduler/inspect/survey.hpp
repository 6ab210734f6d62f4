#pragma once

// Everything that dump() and metrics() say, as plain data. It is copied out one object at a time,
// so whatever then reasons about it or prints it holds no lock and keeps nothing alive.

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

#include <tollgate/limiter.hpp>
#include <tollgate/scheduler.hpp>

#include "inspect/entry.hpp"
#include "inspect/histogram.hpp"

namespace tollgate::detail {

/// How long a survey waits for a limiter's queue to be unlocked.
inline constexpr std::chrono::milliseconds longest_lock{200};

struct pool_survey {
    std::uint64_t serial = 0;
    std::string name;
    int workers = 0;
    int spares = 0;  ///< The cap.
    bool was_refused_a_thread = false;
    scheduler_stats figures;
};

struct limiter_survey {
    const gate* identity = nullptr;
    std::uint64_t serial = 0;  ///< If it is named.
    std::string name;
    std::vector<link_snapshot> links;
    limiter_stats figures;
    bool is_closed = false;
    bool is_jammed = false;        ///< Its queue stayed locked, so `figures` has only the limit.
    std::vector<histogram> times;  ///< If it is named, its waits and then its holds.

    std::vector<const sighting*> holders;  ///< The oldest first, as are these.
    std::vector<const sighting*> waiters;
};

/// A group that is named, or has tracked tasks.
struct group_survey {
    const scope* identity = nullptr;
    std::string name;
    const void* issuer = nullptr;
    group_stats figures;

    std::vector<const sighting*> tasks;
    std::vector<const sighting*> waiters;
};

struct survey {
    enum class reach : std::uint8_t { named, everything };

    explicit survey(reach wanted);
    survey(const survey&) = delete;
    survey& operator=(const survey&) = delete;

    std::vector<pool_survey> pools;
    std::vector<limiter_survey> limiters;
    std::vector<group_survey> groups;
    std::vector<sighting> requests;  ///< The oldest first.
};

}  // namespace tollgate::detail
