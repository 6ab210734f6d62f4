#include "model/ledger.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

namespace tollgate::compare {
namespace {

/// The arrivals span this many slices. A run that goes on much longer gets wider ones.
constexpr std::int64_t usual_slices = 120;
constexpr std::size_t most_slices = 400;

/// A limiter has recovered once a slice completes this share of what it could have.
constexpr double recovered_share = 0.9;

/// `jitter` is from 0 to 1.
nanos delay_before_retry(const client_model& client, int retries_made, double jitter) {
    return scaled(client.backoff, std::ldexp(0.5 + jitter, retries_made));
}

/// How many a request that is refused each time can count on making, whatever its jitter.
int tries_in_time(const client_model& client) {
    constexpr int plenty = 20;
    nanos waited{};
    int retries = 0;
    for (; retries < std::min(client.retries, plenty); ++retries) {
        waited += delay_before_retry(client, retries, 1);
        if (waited >= client.deadline.value_or(never)) break;
    }
    return 1 + retries;
}

}  // namespace

ledger::ledger(const run_plan& plan)
    : plan_(plan), client_(plan.setting.client), jitter_(~plan.seed), keys_(plan.load.keys.size()) {
    result_.slice_length = std::max<nanos>(plan.load.length / usual_slices, nanos(1000));
}

void ledger::arrived(const arrival& request) {
    ++keys_[request.key].offered;
    ++slice_at(request.at).arrived;
}

void ledger::admitted(const arrival& request) noexcept {
    in_flight_ += request.weight;
    result_.peak_in_flight = std::max(result_.peak_in_flight, in_flight_);
}

void ledger::answered(const arrival& request, nanos admitted, nanos now) {
    waits_.add(admitted - request.at);
    latencies_.add(now - request.at);
    slice& present = slice_at(now);
    ++present.answered;
    present.total_latency_s += in_seconds(now - request.at);
    if (now > deadline_of(request)) {
        ++result_.counts.late;
        return;
    }
    ++result_.counts.completed;
    ++present.completed;
    ++keys_[request.key].completed;
    last_completion_ = std::max(last_completion_, now);
}

std::optional<nanos> ledger::refused(const arrival& request, refuser by, int retries_made,
                                     nanos now) {
    if (by == refuser::backend) ++result_.counts.backend_refusals;
    if (retries_made < client_.retries) {
        const nanos at = now + delay_before_retry(client_, retries_made, jitter_.uniform());
        if (at < deadline_of(request)) {
            ++result_.counts.retries;
            return at;
        }
    }
    refused_for_good();
    return std::nullopt;
}

void ledger::observe(std::int64_t limit, std::int64_t queue, nanos now) {
    slice& present = slice_at(now);
    present.limit = limit;
    present.longest_queue = std::max(present.longest_queue, queue);
    queue_ = queue;
    result_.has_queued |= queue > 0;
}

slice& ledger::slice_at(nanos time) {
    std::vector<slice>& timeline = result_.timeline;
    for (;;) {
        const auto index = static_cast<std::size_t>(time / result_.slice_length);
        if (index < timeline.size()) return timeline[index];
        if (timeline.size() == most_slices) halve_timeline();
        timeline.push_back(
            {.limit = timeline.empty() ? 0 : timeline.back().limit, .longest_queue = queue_});
    }
}

void ledger::halve_timeline() {
    std::vector<slice>& timeline = result_.timeline;
    for (std::size_t index = 0; index < most_slices / 2; ++index) {
        const slice first = timeline[2 * index];
        const slice second = timeline[(2 * index) + 1];
        timeline[index] = {.arrived = first.arrived + second.arrived,
                           .completed = first.completed + second.completed,
                           .answered = first.answered + second.answered,
                           .total_latency_s = first.total_latency_s + second.total_latency_s,
                           .limit = second.limit,
                           .longest_queue = std::max(first.longest_queue, second.longest_queue)};
    }
    timeline.resize(most_slices / 2);
    result_.slice_length *= 2;
}

/// Jain's index of what each key got, over its max-min fair share of all that was completed. An
/// index of plain counts would call it unfair that a key got less because it asked for less.
void ledger::judge_fairness() {
    std::vector<std::size_t> order;
    for (std::size_t key = 0; key < keys_.size(); ++key) {
        if (keys_[key].offered > 0) order.push_back(key);
    }
    if (order.size() < 2 || result_.counts.completed == 0) return;
    std::ranges::sort(order, {}, [&](std::size_t key) {
        return std::pair<double, std::string_view>(keys_[key].offered, plan_.load.keys[key]);
    });

    double unshared = result_.counts.completed;
    auto keys_left = static_cast<double>(order.size());
    double sum = 0;
    double sum_of_squares = 0;
    double worst = std::numeric_limits<double>::infinity();
    for (const std::size_t key : order) {
        const auto [offered, completed] = keys_[key];
        const double due = std::min(offered, unshared / keys_left--);
        unshared -= due;
        const double ratio = completed / due;
        sum += ratio;
        sum_of_squares += ratio * ratio;
        if (ratio < worst) {
            worst = ratio;
            result_.worst_key = {plan_.load.keys[key], completed / offered};
        }
    }
    result_.fairness = sum * sum / (static_cast<double>(order.size()) * sum_of_squares);
}

double ledger::recovery_after(nanos upset) const {
    const backend_model& model = plan_.setting.backend;
    const nanos length = result_.slice_length;
    const double lucky_share = 1 - std::pow(model.flaky, tries_in_time(client_));
    double most = std::numeric_limits<double>::infinity();
    if (model.capacity && plan_.load.mean_work > nanos(0)) {
        const auto last = model.changes.empty() ? *model.capacity : model.changes.back().capacity;
        most = static_cast<double>(last) * in_seconds(length) / in_seconds(plan_.load.mean_work);
    }
    for (std::int64_t index = (upset + length - nanos(1)) / length;
         index < std::ssize(result_.timeline); ++index) {
        const slice& each = result_.timeline[static_cast<std::size_t>(index)];
        const double wanted =
            plan_.setting.is_batch() ? most : static_cast<double>(each.arrived) * lucky_share;
        if (wanted > 0 &&
            static_cast<double>(each.completed) >= recovered_share * std::min(wanted, most)) {
            return in_seconds((index * length) - upset);
        }
    }
    return std::numeric_limits<double>::infinity();
}

run_result ledger::close() && {
    const nanos elapsed = std::max(plan_.load.length, last_completion_);
    result_.elapsed_s = in_seconds(elapsed);
    if (elapsed > nanos(0)) result_.goodput = result_.counts.completed / result_.elapsed_s;
    result_.wait = waits_.spread();
    result_.latency = latencies_.spread();
    for (const objective& term : plan_.setting.slo) {
        const request_counts& counts = result_.counts;
        double figure = counts.offered() > 0 ? 100 * counts.completed / counts.offered() : 100;
        if (term.is_latency()) {
            figure =
                term.percentile ? latencies_.percentile(*term.percentile) : result_.latency.mean;
        }
        result_.slo_figures.push_back(figure);
    }
    judge_fairness();
    if (const auto upset = plan_.setting.last_upset(); upset && *upset < elapsed) {
        result_.recovery_s = recovery_after(*upset);
    }
    return std::move(result_);
}

}  // namespace tollgate::compare
