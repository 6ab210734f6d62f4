#pragma once

#include <string>
#include <string_view>
#include <tollgate/diagnostics.hpp>

#include "support/test.hpp"

namespace tollgate::test {

inline bool has(std::string_view text, std::string_view part) {
    return text.find(part) != std::string_view::npos;
}

inline bool dump_comes_to_say(std::string_view part) {
    if (eventually([&] { return has(dump(), part); })) return true;
    MESSAGE(dump());
    return false;
}

/// A coroutine that waits for a permit, and gives it back at once.
inline task<> pass_through(limiter gate, std::string label) {
    const permit held = co_await gate.async_acquire({.label = label});
}

/// For a group whose tasks are stuck, and throw when they are cancelled.
inline void abandon(task_group& group) {
    group.cancel();
    CHECK_FALSE(group.wait());
}

}  // namespace tollgate::test
