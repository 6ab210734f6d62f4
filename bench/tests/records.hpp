// Records for the tests, played or made up.
#pragma once

#include <chrono>
#include <string>
#include <string_view>
#include <vector>

#include "harness/contest.hpp"

namespace tollgate::bench {

/// Two rounds of eight operations, after an audit.
inline record play(program contender, const parameters& given = {.limit = 1},
                   std::chrono::milliseconds patience = std::chrono::minutes(1)) {
    using namespace std::chrono_literals;
    const row played{.name = "test", .given = given, .count = 8};
    const std::vector<peer> field{{"peer", "", {{played.workload, "", contender}}}};
    contest game(played, {.round_time = 1ms, .allowance = 1h, .patience = patience}, field);
    game.play_round();
    game.play_round();
    return game.records().at(0);
}

inline record timed(std::string_view peer, const std::vector<double>& times,
                    const char* idiom = "") {
    record made{std::string(peer), idiom};
    for (const double time : times) made.rounds.emplace_back()[metric::time_per_operation] = time;
    return made;
}

}  // namespace tollgate::bench
