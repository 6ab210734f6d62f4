#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <unordered_map>
#include <vector>

#include "inspect/survey.hpp"

namespace tollgate::detail {

/// What a dump calls the things in a survey, so that its lists and its diagnosis agree. Every
/// user's text in what it gives is safe on a terminal, and of bounded length.
class narrator {
public:
    explicit narrator(const survey& now);

    /// Such as `limiter "db"`, or `limiter #2` for one with no name.
    [[nodiscard]] std::string name(const pool_survey& one) const;
    [[nodiscard]] std::string name(const limiter_survey& one) const;
    [[nodiscard]] std::string name(const group_survey& one) const;

    /// Null if it has been destroyed.
    [[nodiscard]] const limiter_survey* limiter_at(const void* issuer) const noexcept;

    /// The limiter that a request is for, or the group that a wait is for.
    [[nodiscard]] std::string object_of(const sighting& request) const;

    /// Such as `task 12 "resize"`.
    [[nodiscard]] std::string name(const party& who) const;

    /// Such as `"resize" at main.cpp:12`. It may be empty.
    [[nodiscard]] static std::string origin_of(const sighting& request);

    /// The newest wait of `who`, or null.
    [[nodiscard]] const sighting* wait_of(const party& who) const;

    /// Whether it was a tracked task, and is one no longer.
    [[nodiscard]] bool has_ended(const party& who) const {
        return who.kind == requester::task && !tasks_.contains(who.number);
    }

private:
    const survey& now_;
    std::unordered_map<const void*, const limiter_survey*> limiters_;
    std::unordered_map<const void*, const group_survey*> groups_;
    std::unordered_map<std::uint64_t, const sighting*> tasks_;
    std::map<party, const sighting*> waits_;
};

/// What looks wrong, the gravest first. Each is a paragraph, and there are only so many.
[[nodiscard]] std::vector<std::string> diagnose(const survey& now, const narrator& words);

}  // namespace tollgate::detail
