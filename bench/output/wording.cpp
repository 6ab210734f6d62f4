#include "output/wording.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <cstddef>
#include <map>

#include "output/format.hpp"

namespace tollgate::bench {
namespace {

std::string ratio_text(const spread& ratio) {
    if (ratio.low == ratio.high) return format_ratio(ratio.median);
    return fmt::format("{} ({}–{})", format_ratio(ratio.median),
                       format_value(ratio.low, unit::number),
                       format_value(ratio.high, unit::number));
}

std::string target_text(const criterion& asked) {
    if (!asked.target) return "";
    if (asked.basis == basis::ratio) {
        return "≥ " + format_ratio(*asked.target) + (asked.alternative ? " *" : "");
    }
    const metric_traits& measure = traits(asked.metric);
    return (measure.higher_is_better ? "≥ " : "≤ ") + format_value(*asked.target, measure.unit);
}

std::string result_text(const standing& line) {
    if (line.finding != finding::broken) return to_text(line.finding);
    return fmt::format("{} ({})", to_text(line.finding), target_text(line.criterion));
}

std::string verdict_text(const standing& line) {
    if (!line.criterion.target || line.verdict == verdict::none) return "";
    return line.verdict == verdict::met ? "met" : "missed";
}

std::string others_text(const standing& line, targets wanted) {
    std::vector<std::string> parts = line.faults;
    for (const comparison& each : line.others) {
        parts.push_back(each.peer + " " +
                        (each.ratio
                             ? format_ratio(each.ratio->median)
                             : format_value(each.value, traits(line.criterion.metric).unit)));
    }
    if (const auto& other_way = line.criterion.alternative; other_way && wanted == targets::shown) {
        parts.push_back(fmt::format("* or {}: {} {}", other_way->wording, other_way->rival,
                                    "≥ " + format_ratio(other_way->ratio)));
    }
    return fmt::format("{}", fmt::join(parts, "; "));
}

}  // namespace

std::vector<table_column> table_columns(targets wanted) {
    std::vector<table_column> all{{"Work", &table_line::work},
                                  {subject, &table_line::own, true},
                                  {"Peer", &table_line::rival_value, true},
                                  {"Ratio", &table_line::ratio, true},
                                  {"Result", &table_line::result}};
    if (wanted == targets::shown) {
        all.push_back({"Target", &table_line::target, true});
        all.push_back({"Verdict", &table_line::verdict});
    }
    all.push_back({"Which peer", &table_line::rival});
    all.push_back({"Others", &table_line::others});
    return all;
}

std::string to_text(finding found) {
    constexpr std::array words{"", "ahead", "level", "behind", "kept", "BROKEN", "FAILED"};
    return words.at(static_cast<std::size_t>(found));
}

table_line to_text(const standing& line, targets wanted) {
    const unit measure = traits(line.criterion.metric).unit;
    return {.work = line.criterion.title,
            .own = line.own ? format_value(*line.own, measure) : "",
            .rival_value = line.rival ? format_value(line.rival->value, measure) : "",
            .ratio = line.ratio ? ratio_text(*line.ratio) : "",
            .result = result_text(line),
            .target = target_text(line.criterion),
            .verdict = verdict_text(line),
            .rival = line.rival ? full_name(line.rival->peer, line.rival->idiom) : "",
            .others = others_text(line, wanted)};
}

std::string how_to_read() {
    return fmt::format(
        "A ratio is the peer's cost ÷ Tollgate's: the median of alternating rounds, with its "
        "quartiles.\nThe two are level if the quartiles enclose 1× or the median is within {} of "
        "it.",
        format_value(level_margin, unit::share));
}

std::string score(const findings& run) {
    std::map<finding, int> count;
    int aims = 0;
    int met = 0;
    for (const section& part : run.sections) {
        for (const standing& line : standings(part, run.measured)) {
            ++count[line.finding];
            aims += line.criterion.target ? 1 : 0;
            met += line.verdict == verdict::met ? 1 : 0;
        }
    }
    std::vector<std::string> sentences;
    if (count[finding::ahead] + count[finding::level] + count[finding::behind] > 0) {
        sentences.push_back(fmt::format("Tollgate is ahead in {}, level in {} and behind in {}.",
                                        count[finding::ahead], count[finding::level],
                                        count[finding::behind]));
    }
    if (const int promises = count[finding::kept] + count[finding::broken]; promises > 0) {
        sentences.push_back(fmt::format("{} of {} promises kept.", count[finding::kept], promises));
    }
    if (count[finding::failed] > 0) {
        sentences.push_back(fmt::format("{} FAILED.", count[finding::failed]));
    }
    if (run.targets == targets::shown) {
        sentences.push_back(aims == 0 ? "These rows have no targets."
                                      : fmt::format("{} of {} targets met.", met, aims));
    }
    return fmt::format("{}", fmt::join(sentences, " "));
}

}  // namespace tollgate::bench
