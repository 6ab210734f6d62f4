// The ways to make a limiter.

#include <array>
#include <stdexcept>
#include <utility>

#include <tollgate/limiter.hpp>

#include "limit/gate.hpp"
#include "limit/spec.hpp"
#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/per_key_rate.hpp"
#include "limit/strategies/rate.hpp"

namespace tollgate {

using detail::chain_link;

namespace {

/// Whether a count can do without a chain.
bool is_plain(const link_options& options) noexcept {
    return !options.queue && !options.counts_requests && !options.exempts_keyless;
}

std::shared_ptr<detail::gate> gate_with(
    std::vector<chain_link> links, std::vector<std::shared_ptr<detail::gate>> donors = {},
    std::shared_ptr<detail::gate> fresh = std::make_shared<detail::gate>(1)) {
    fresh->adopt(std::move(links), std::move(donors));
    return fresh;
}

std::shared_ptr<detail::gate> gate_with(chain_link only) {
    detail::chain::check({&only});
    std::vector<chain_link> links;
    links.push_back(std::move(only));
    return gate_with(std::move(links));
}

}  // namespace

limiter::limiter(std::shared_ptr<detail::gate> gate) noexcept : gate_(std::move(gate)) {
    gate_->listed().begin(*gate_);
}

limiter limiter::fixed(std::int64_t limit) {
    return limiter(std::make_shared<detail::gate>(limit));
}

limiter limiter::fixed(std::int64_t limit, const link_options& options) {
    if (is_plain(options)) return fixed(limit);
    return custom(detail::make_fixed(limit), options);
}

limiter limiter::fifo(std::int64_t limit, const link_options& options) {
    if (!is_plain(options)) return custom(detail::make_fifo(limit), options);
    auto made = std::make_shared<detail::gate>(limit);
    made->make_fair();
    return limiter(std::move(made));
}

limiter limiter::lifo(std::int64_t limit, const link_options& options) {
    return custom(detail::make_lifo(limit), options);
}

limiter limiter::per_key(std::int64_t limit, const link_options& options) {
    return custom(detail::make_per_key(limit), options);
}

limiter limiter::rate(double count, std::chrono::nanoseconds period, const rate_options& options) {
    return limiter(gate_with(chain_link{
        std::make_unique<detail::cell_rate>(count, period, options.burst), options.link}));
}

limiter limiter::per_key_rate(double count, std::chrono::nanoseconds period,
                              const rate_options& options) {
    return limiter(gate_with(
        {std::make_unique<detail::keyed_rate>(count, period, options.burst), options.link}));
}

limiter limiter::codel(std::int64_t limit, const codel_options& options) {
    return custom(detail::make_codel(limit, options.target, options.interval), options.link);
}

limiter limiter::aimd(const adaptive_options& options, std::chrono::nanoseconds timeout) {
    return custom(detail::make_aimd(options, timeout), options.link);
}

limiter limiter::vegas(const adaptive_options& options) {
    return custom(detail::make_vegas(options), options.link);
}

limiter limiter::gradient2(const adaptive_options& options) {
    return custom(detail::make_gradient2(options), options.link);
}

limiter limiter::adaptive(const adaptive_options& options) {
    return custom(detail::make_adaptive(options), options.link);
}

limiter limiter::custom(std::unique_ptr<strategy> rule, const link_options& options) {
    return limiter(gate_with(chain_link{std::move(rule), options}));
}

limiter limiter::parse(std::string_view spec) {
    std::vector<chain_link> links = detail::parse_spec(spec);
    const auto& [rule, options] = links.front();
    if (links.size() == 1 && rule->about().name.starts_with("fixed:")) {
        return fixed(rule->limit(), options);
    }
    if (links.size() == 1 && rule->about().name.starts_with("fifo:")) {
        return fifo(rule->limit(), options);
    }
    return limiter(gate_with(std::move(links)));
}

limiter limiter::chain(limiter& first, limiter& second) {
    std::vector<chain_link*> parts;
    std::array<std::vector<chain_link>, 2> room;
    for (const limiter* each : {&first, &second}) {
        detail::gate& part = *each->gate_;
        if (each->gate_.use_count() != 1 || first == second || part.is_closed() ||
            part.limit() == 0) {
            throw std::invalid_argument(
                "tollgate: a limiter cannot be chained while it is closed, at limit 0, or has "
                "another handle, a group or a permit");
        }
        for (chain_link& link : part.give_up_links(room[each == &first ? 0 : 1]))
            parts.push_back(&link);
    }
    detail::chain::check({parts.begin(), parts.end()});

    std::vector<chain_link> links;
    links.reserve(parts.size());
    std::vector donors{first.gate_, second.gate_};
    auto joined = std::make_shared<detail::gate>(1);
    detail::gate& namesake = *donors[first.name().empty() ? 1 : 0];
    first = second = limiter::fixed(1);  // a handle is never empty
    first.close();
    for (const std::shared_ptr<detail::gate>& each : donors) each->listed().end();
    for (chain_link* each : parts) links.push_back(std::move(*each));
    joined->adopt(namesake.give_up_ledger());
    return limiter(gate_with(std::move(links), std::move(donors), std::move(joined)));
}

}  // namespace tollgate
