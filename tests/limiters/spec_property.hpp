#pragma once

#include <algorithm>
#include <cctype>
#include <stdexcept>
#include <string>
#include <string_view>

#include "virtual_limiter.hpp"

namespace tollgate::test {

enum class spec_verdict : std::uint8_t { accepted, rejected, property_broken };

/// The links' names and options, or nothing if the spec is rejected with a place to look.
inline std::string meaning_of(const std::string& spec) {
    std::string meaning;
    try {
        for (const auto& [rule, options] : detail::parse_spec(spec)) {
            const detail::rate_rule* rate = rule.as_rate();
            meaning +=
                rule->about().name + ' ' + std::to_string(rule->limit()) + ' ' +
                std::to_string(rate != nullptr ? rate->present_pace().burst : rule->heaviest()) +
                ' ' + std::to_string(options.queue.value_or(-1)) +
                (options.exempts_keyless ? " exempt" : "") +
                (options.counts_requests ? " requests;" : ";");
        }
    } catch (const std::invalid_argument& error) {
        if (std::string_view(error.what()).find("(column ") == std::string_view::npos) throw;
    }
    return meaning;
}

/// What holds of any text: it is rejected, or it makes a limiter that admits a first request and
/// can serve a second; and letter case and spaces around the punctuation change nothing.
inline spec_verdict judge_spec(const std::string& spec) {
    std::string respelled = " ";
    for (const char c : spec) {
        const bool is_punctuation = std::string_view("+:,=/").find(c) != std::string_view::npos;
        const auto upper = static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
        respelled += is_punctuation ? std::string{' ', c, '\t'} : std::string{upper};
    }
    const std::string meaning = meaning_of(spec);
    if (meaning != meaning_of(respelled)) return spec_verdict::property_broken;
    if (meaning.empty()) return spec_verdict::rejected;

    virtual_limiter gate(spec);
    gate.arrive();
    if (gate.admitted.size() != 1) return spec_verdict::property_broken;
    gate.arrive();
    gate.finish(0);
    gate.pass(std::chrono::years(100));
    return gate.queue.size() == 0 ? spec_verdict::accepted : spec_verdict::property_broken;
}

}  // namespace tollgate::test
