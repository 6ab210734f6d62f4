#include "harness/standings.hpp"

#include <algorithm>
#include <cstddef>

namespace tollgate::bench {
namespace {

bool at_least_as_good(double value, double other, metric which) {
    return traits(which).higher_is_better ? value >= other : value <= other;
}

double summarize(const record& contender, const criterion& asked) {
    const double worst = traits(asked.metric).higher_is_better ? 0 : 1;
    return quantile(contender.values(asked.metric), asked.basis == basis::worst ? worst : 0.5);
}

/// Divides within each round, since the machine's speed may change from one round to the next.
std::optional<spread> paired_ratio(const record& peer, const record& own, metric which) {
    if (own.fault != fault::none) return std::nullopt;
    std::vector<double> ratios;
    for (std::size_t round = 0; round < std::min(peer.rounds.size(), own.rounds.size()); ++round) {
        if (peer.rounds[round].has(which) && own.rounds[round][which] > 0) {
            ratios.push_back(peer.rounds[round][which] / own.rounds[round][which]);
        }
    }
    if (ratios.empty()) return std::nullopt;
    return spread_of(ratios);
}

/// For basis::excess: puts the difference in place of the subject's own value.
void subtract_rival(standing& line, std::span<const record> records) {
    const auto rival = std::ranges::find(records, line.criterion.rival, &record::peer);
    std::vector<double> differences;
    if (line.own && rival != records.end()) {
        const std::vector<double> own = records.front().values(line.criterion.metric);
        const std::vector<double> other = rival->values(line.criterion.metric);
        for (std::size_t round = 0; round < std::min(own.size(), other.size()); ++round) {
            differences.push_back(own[round] - other[round]);
        }
    }
    if (differences.empty()) return line.criterion.target.reset();
    line.own = std::max(quantile(differences, 0.5), 0.0);
}

std::string describe_fault(const record& contender) {
    const std::string name = full_name(contender.peer, contender.idiom);
    if (contender.fault == fault::hung) return name + " hung: " + contender.why;
    if (contender.fault == fault::crashed) return name + " crashed: " + contender.why;
    return name + " went wrong: " + contender.why;
}

void choose_rival(standing& line) {
    const criterion& asked = line.criterion;
    auto chosen = line.others.end();
    for (auto each = line.others.begin(); each != line.others.end(); ++each) {
        const bool best_yet = chosen == line.others.end() ||
                              !at_least_as_good(chosen->value, each->value, asked.metric);
        if (asked.rival.empty() ? best_yet : each->peer == asked.rival) chosen = each;
    }
    if (chosen == line.others.end()) return;
    line.rival = *chosen;
    line.ratio = chosen->ratio;
    line.others.erase(chosen);
}

bool meets_alternative(const standing& line) {
    const std::optional<alternative_target>& other_way = line.criterion.alternative;
    return other_way && std::ranges::any_of(line.others, [&](const comparison& each) {
               return each.peer == other_way->rival && each.ratio &&
                      each.ratio->median >= other_way->ratio;
           });
}

verdict decide(const standing& line) {
    const criterion& asked = line.criterion;
    if (!line.own) return verdict::failed;
    if (!asked.target) return verdict::none;
    if (asked.basis != basis::ratio) {
        return at_least_as_good(*line.own, *asked.target, asked.metric) ? verdict::met
                                                                        : verdict::missed;
    }
    if (meets_alternative(line)) return verdict::met;
    if (!line.ratio) return verdict::none;
    return line.ratio->median >= *asked.target ? verdict::met : verdict::missed;
}

finding conclude(const standing& line) {
    if (line.verdict == verdict::failed) return finding::failed;
    if (line.criterion.is_promise()) {
        return line.verdict == verdict::met ? finding::kept : finding::broken;
    }
    return line.ratio && !line.criterion.yardstick ? place(*line.ratio) : finding::none;
}

std::optional<standing> judge_mean(const section& part, const results& measured) {
    std::vector<spread> ratios;
    for (const row& each : part.rows) {
        const auto found = measured.find(each.name);
        if (found == measured.end()) return std::nullopt;
        const standing line = judge(each.criteria.front(), found->second);
        if (!line.ratio) return std::nullopt;
        ratios.push_back(*line.ratio);
    }
    const auto mean_of = [&ratios](double spread::* statistic) {
        std::vector<double> values(ratios.size());
        std::ranges::transform(ratios, values.begin(), statistic);
        return geometric_mean(values);
    };
    const spread mean{mean_of(&spread::median), mean_of(&spread::low), mean_of(&spread::high)};
    return standing{.criterion = {.title = part.mean->title, .target = part.mean->ratio},
                    .ratio = mean,
                    .finding = place(mean),
                    .verdict = mean.median >= part.mean->ratio ? verdict::met : verdict::missed};
}

}  // namespace

finding place(const spread& ratio) {
    if (ratio.low > 1 && ratio.median > 1 + level_margin) return finding::ahead;
    if (ratio.high < 1 && ratio.median < 1 - level_margin) return finding::behind;
    return finding::level;
}

std::string full_name(const std::string& peer, const std::string& idiom) {
    return idiom.empty() ? peer : peer + " " + idiom;
}

std::vector<const record*> best_idioms(std::span<const record> records, metric which) {
    const auto median = [which](const record& each) { return quantile(each.values(which), 0.5); };
    std::vector<const record*> best;
    for (const record& each : records) {
        if (each.values(which).empty()) continue;
        if (best.empty() || best.back()->peer != each.peer) {
            best.push_back(&each);
        } else if (!at_least_as_good(median(*best.back()), median(each), which)) {
            best.back() = &each;
        }
    }
    return best;
}

standing judge(const criterion& asked, std::span<const record> records) {
    standing line{.criterion = asked};
    const bool has_ratio =
        asked.basis == basis::ratio || traits(asked.metric).unit == unit::seconds;
    for (const record* best : best_idioms(records, asked.metric)) {
        if (best->peer == subject) {
            line.own = summarize(*best, asked);
            continue;
        }
        line.others.push_back({best->peer, best->idiom, summarize(*best, asked)});
        if (has_ratio)
            line.others.back().ratio = paired_ratio(*best, records.front(), asked.metric);
    }
    for (const record& each : records) {
        if (each.fault != fault::none) line.faults.push_back(describe_fault(each));
    }
    choose_rival(line);
    if (asked.basis == basis::excess) subtract_rival(line, records);
    line.verdict = decide(line);
    line.finding = conclude(line);
    return line;
}

std::vector<standing> standings(const section& part, const results& measured) {
    std::vector<standing> lines;
    for (const row& each : part.rows) {
        const auto found = measured.find(each.name);
        if (found == measured.end()) continue;
        for (const criterion& asked : each.criteria) lines.push_back(judge(asked, found->second));
    }
    if (part.mean) {
        if (const auto mean = judge_mean(part, measured)) lines.push_back(*mean);
    }
    return lines;
}

}  // namespace tollgate::bench
