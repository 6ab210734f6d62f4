#include "polite_fetcher.hpp"

#include <algorithm>
#include <chrono>
#include <exception>
#include <memory>
#include <utility>

namespace fetch {
namespace {

using namespace std::chrono_literals;
using tollgate::outcome;

// Without a Retry-After, the pause doubles with each refusal of one URL. It starts short, because
// an adaptive limiter finds a limit by being refused now and then.
constexpr std::chrono::milliseconds first_backoff = 10ms;
constexpr int most_doublings = 8;

// A server that wants longer than this is down, and its URLs fail until then.
constexpr std::chrono::seconds longest_retry_after = 5min;

bool is_refusal(const response& result) {
    return result.status == 429 || result.status == 503;
}

// A redirect, or any other failure, may be quick however busy the server is.
outcome outcome_of(const response& result) {
    if (is_refusal(result) || result.timed_out) return outcome::overloaded;
    return result.error.empty() && !result.redirect ? outcome::success : outcome::ignored;
}

}  // namespace

polite_fetcher::polite_fetcher(tollgate::scheduler& pool, tollgate::limiter&& gate,
                               http_client& client, int retries,
                               std::function<void(const response&)> sink, std::stop_token stop)
    : client_(client),
      retries_(retries),
      sink_(std::move(sink)),
      stop_(std::move(stop)),
      group_(pool, with_host_pauses(std::move(gate)), {.backlog = window, .stop = stop_}) {}

tollgate::limiter polite_fetcher::with_host_pauses(tollgate::limiter&& gate) {
    auto pauses = std::make_unique<host_pauses>();
    pauses_ = pauses.get();
    return std::move(gate) + tollgate::limiter::custom(std::move(pauses));
}

void polite_fetcher::add(const std::string& url) {
    if (room_.acquire(stop_)) send({.number = added_++, .step = {url}});
}

// The URL that has been refused most goes first, so that it is the one that finds room. A redirect
// goes before new URLs, whose results could not be reported until it is done.
void polite_fetcher::send(const job& next) {
    auto dropped = [this, next](tollgate::refusal why) {
        if (why != tollgate::refusal::cancelled) deliver(next.number, result_of_drop(next, why));
    };
    int priority =
        std::min(next.refusals + std::min(next.step.redirects, 1), tollgate::request::max_priority);
    std::string host = host_of(next.step.url);
    group_.spawn({.key = host, .priority = priority}, [this, next] { attempt(next); }, dropped);
}

void polite_fetcher::attempt(job next) {
    response result;
    try {
        result = tollgate::blocking([&] { return client_.request(next.step); });
        tollgate::this_task::report(outcome_of(result));
        if (result.redirect) {
            next.step = *result.redirect;
            return send(next);
        }
        if (is_refusal(result) && back_off(next, result.retry_after)) {
            ++next.refusals;
            return send(next);
        }
    } catch (const std::exception& error) {  // Every URL needs a result, or the window would stall.
        result = {.url = next.step.listed_url, .error = error.what()};
        tollgate::this_task::report(outcome::ignored);
    }
    deliver(next.number, std::move(result));
}

// Leaves the host alone for a while, and says whether to try the URL again after that.
bool polite_fetcher::back_off(const job& refused, std::chrono::seconds retry_after) {
    std::string host = host_of(refused.step.url);
    if (retry_after > longest_retry_after) {
        pauses_->close(host, tollgate::deadline::after(retry_after).when());
        return false;
    }
    auto backoff = first_backoff * (1 << std::min(refused.refusals, most_doublings));
    auto pause = std::max<std::chrono::milliseconds>(retry_after, backoff);
    pauses_->pause(host, std::chrono::steady_clock::now() + pause);
    return refused.refusals < retries_;
}

response polite_fetcher::result_of_drop(const job& dropped, tollgate::refusal why) {
    std::string host = host_of(dropped.step.url);
    return {.url = dropped.step.listed_url,
            .error = why == tollgate::refusal::closed && pauses_->has_closed(host)
                         ? "not requested: " + host + " sent a Retry-After of over five minutes"
                         : tollgate::admission_error(why).what()};
}

void polite_fetcher::deliver(std::int64_t number, response result) {
    std::scoped_lock lock(mutex_);
    early_.emplace(number, std::move(result));
    while (auto due = early_.extract(delivered_)) {
        sink_(due.mapped());
        ++delivered_;
        room_.release();
    }
}

}  // namespace fetch
