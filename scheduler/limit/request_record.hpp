#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include <tollgate/strategy.hpp>

#include "sync/list.hpp"

namespace tollgate::detail {

/// A set of a chain's links has one bit for each, in the order they were written.
using link_set = std::uint8_t;
inline constexpr std::size_t most_links = 8;
inline constexpr link_set every_link = 0xff;

struct key_queue;

/// One request, from its first try until it is released or abandoned. It must not move meanwhile.
struct request_record {
    // What its owner fills in.
    std::int64_t weight = 1;
    std::string_view key{};
    std::uint8_t priority = 0;
    bool has_deadline = false;
    bool is_impatient = false;  ///< It waits only for an answer that is pending.
    outcome result = outcome::success;
    link_set needs = every_link;

    // The chain's.
    const strategy* refused_by = nullptr;  ///< The last link to say no, if any has.
    std::string_view why{};
    strategy::time_point retry = strategy::time_point::max();  ///< The time that came with that no.
    bool is_turned_away = false;                               ///< That link said never.
    bool is_pending = false;  ///< That link has yet to make up its mind.
    link_set started = 0;     ///< The rates that have counted its start.
    strategy::time_point admitted{};
    std::array<std::uint64_t, most_links> tokens{};

    // The queue discipline's.
    strategy::time_point arrived{};
    key_queue* queue = nullptr;
    links<request_record> in_arrivals{};
    links<request_record> in_priority{};
    links<request_record> in_impatient{};
    links<request_record> in_queue{};
    links<request_record> in_urgent{};
};

}  // namespace tollgate::detail
