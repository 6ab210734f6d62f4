#include <fmt/format.h>

#include <algorithm>
#include <concepts>

#include "output/document.hpp"
#include "output/prose.hpp"

namespace tollgate::compare {
namespace {

using report::tone;

/// What a study asks of its limiter, as a share of the best fixed limit's goodput.
constexpr double study_target = 0.9;

/// A change of capacity is worth following if a limit that is told of it gains this much.
constexpr double worth_following = 1.05;

double share_of_fixed(const study_case& one) {
    return one.goodput / one.best_fixed_goodput;
}

double told_share(const study_case& one) {
    return one.told_goodput / one.best_fixed_goodput;
}

std::string share_text(double share) {
    return fmt::format("{:.1f}%", 100 * share);
}

table each_case(const std::vector<study_case>& cases, const std::string& spec) {
    table all{.columns = {{"case"},
                          {"load"},
                          {"service"},
                          {"backend"},
                          {"clients"},
                          {"best fixed"},
                          {spec, true},
                          {"told", true},
                          {"best published rule"}}};
    for (const study_case& one : cases) {
        const double share = share_of_fixed(one);
        all.rows.push_back(
            {{one.setting.name},
             {describe_load(one.setting)},
             {describe_service(one.setting.load)},
             {describe_backend(one.setting.backend)},
             {describe_clients(one.setting.client)},
             {one.best_fixed},
             {share_text(share), share < study_target ? tone::bad : tone::neutral},
             {one.setting.backend.changes.empty() ? "" : share_text(told_share(one))},
             {one.best_rival + " " + share_text(one.best_rival_goodput / one.best_fixed_goodput)}});
    }
    return all;
}

/// Adds nothing if no case belongs.
void add_summary(table& summary, const std::string& title, const std::vector<study_case>& cases,
                 const std::predicate<const study_case&> auto& belongs) {
    std::vector<double> shares;
    std::vector<double> told;
    int behind_rival = 0;
    for (const study_case& one : cases) {
        if (!belongs(one)) continue;
        shares.push_back(share_of_fixed(one));
        told.push_back(told_share(one));
        if (one.best_rival_goodput > 1.01 * one.goodput) ++behind_rival;
    }
    if (shares.empty()) return;
    std::ranges::sort(shares);
    std::ranges::sort(told);
    const auto below = std::ranges::lower_bound(shares, study_target) - shares.begin();
    const auto above = shares.end() - std::ranges::upper_bound(shares, 1.0);
    summary.rows.push_back({{title},
                            {std::to_string(shares.size())},
                            {share_text(shares.front())},
                            {share_text(shares[shares.size() / 2])},
                            {share_text(shares.back())},
                            {share_text(told[told.size() / 2])},
                            {std::to_string(below)},
                            {std::to_string(above)},
                            {std::to_string(behind_rival)}});
}

table summary_of(const std::vector<study_case>& cases) {
    table summary{.columns = {{"family"}}};
    for (const char* title : {"cases", "worst", "median", "best", "told, median", "under 90%",
                              "over 100%", "a published rule leads by 1%"}) {
        summary.columns.push_back({title, true});
    }
    for (const std::string family : {"scenario", "steady", "falling", "rising"}) {
        for (const overload beyond : {overload::slow, overload::refuse}) {
            add_summary(summary, family + (beyond == overload::slow ? ", slows" : ", refuses"),
                        cases, [&](const study_case& one) {
                            return one.family == family && one.setting.backend.beyond == beyond;
                        });
        }
    }
    add_summary(summary, "told over " + share_text(worth_following), cases,
                [](const study_case& one) { return told_share(one) > worth_following; });
    return summary;
}

}  // namespace

document lay_out(const std::vector<study_case>& cases, const std::string& spec) {
    return {.opening = {{"Study", "Goodput as a share of the best fixed limit's, in hindsight"},
                        {"Told",
                         "The best limit that may move in proportion to the capacity, at once"}},
            .tables = {each_case(cases, spec), summary_of(cases)}};
}

}  // namespace tollgate::compare
