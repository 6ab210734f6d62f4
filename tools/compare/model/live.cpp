// Runs a workload in real time: each request is a task on a real pool, and waits at a real limiter.

#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <stdexcept>

#include <tollgate/tollgate.hpp>

#include "fetch/http_client.hpp"
#include "model/backend.hpp"
#include "model/ledger.hpp"
#include "model/run.hpp"

namespace tollgate::compare {
namespace {

/// Each call to a server takes a thread. Any more wait for one, whatever the limiter says.
constexpr int most_threads = 2000;

constexpr std::chrono::seconds http_timeout{30};

/// The calling thread keeps time: it starts each request when it is due, whatever became of those
/// before it, and plays the backend.
class live_run {
public:
    live_run(const run_plan& plan, const std::string& url)
        : plan_(plan),
          url_(url),
          limiter_(limiter::parse(library_spec(plan.spec))),
          backend_(plan.setting.backend),
          ledger_(plan) {
        if (!url.empty()) http_.emplace(http_timeout);
    }

    run_result run() && {
        scheduler pool({.spares = most_threads});
        task_group clients(pool);
        began_ = std::chrono::steady_clock::now();
        keep_time(clients);
        clients.wait();
        if (!fault_.empty()) throw std::runtime_error(url_ + ": " + fault_);
        return std::move(ledger_).close();
    }

private:
    struct call {
        semaphore replied{0};
        bool is_refusal = false;
        std::string error{};  ///< From a server, other than overload.
    };

    [[nodiscard]] nanos elapsed() const { return std::chrono::steady_clock::now() - began_; }

    void keep_time(task_group& clients) {
        auto next = plan_.load.arrivals.begin();
        std::unique_lock lock(mutex_);
        for (;;) {
            const nanos now = elapsed();
            const bool has_more = next != plan_.load.arrivals.end() && fault_.empty();
            if (const auto reply = backend_.poll(now)) {
                reply->to->is_refusal = reply->is_refusal;
                reply->to->replied.release();
            } else if (has_more && next->at <= now) {
                ledger_.arrived(*next);
                ++unsettled_;
                lock.unlock();
                clients.spawn([this, &wanted = *next++] { return client(wanted); });
                lock.lock();
            } else if (has_more || unsettled_ > 0) {
                ledger_.observe(limiter_.limit(), limiter_.stats().waiting, now);
                const nanos due =
                    std::min(has_more ? next->at : now + longest_time, backend_.next_event());
                news_.wait_until(lock, began_ + due);
            } else {
                return;
            }
        }
    }

    task<void> client(const arrival& wanted) {
        const request terms{.weight = wanted.weight, .key = plan_.load.keys[wanted.key]};
        const nanos due = ledger_.deadline_of(wanted);
        const deadline until = due == never ? deadline() : deadline(began_ + due);
        for (int retries_made = 0;; ++retries_made) {
            permit held = co_await limiter_.async_try_acquire_until(until, terms);
            std::optional<nanos> retry_at;
            if (held) {
                call attempt;
                const nanos admitted = start(attempt, wanted, retries_made);
                co_await attempt.replied.async_acquire();
                retry_at = hear(attempt, held, wanted, admitted, retries_made);
                held.release();
            } else {
                retry_at = turn_away(held.refusal(), wanted, retries_made);
            }
            if (!retry_at) break;
            co_await sleep_for(*retry_at - elapsed());
        }
        const std::scoped_lock lock(mutex_);
        --unsettled_;
        news_.notify_one();
    }

    /// Returns when it began.
    nanos start(call& attempt, const arrival& wanted, int retries_made) {
        std::unique_lock lock(mutex_);
        const nanos now = elapsed();
        ledger_.admitted(wanted);
        if (!http_) {
            backend_.call(attempt, wanted, plan_.is_unlucky(wanted, retries_made), now);
            news_.notify_one();
            return now;
        }
        attempt.error = fault_;
        lock.unlock();
        if (attempt.error.empty()) {
            const fetch::response reply = blocking([this] { return http_->get(url_); });
            attempt.is_refusal = reply.status == 429 || reply.status == 503;
            if (!attempt.is_refusal) attempt.error = reply.error;
        }
        attempt.replied.release();
        return now;
    }

    /// This and turn_away() return when to try again, if at all.
    std::optional<nanos> hear(const call& attempt, permit& held, const arrival& wanted,
                              nanos admitted, int retries_made) {
        const std::scoped_lock lock(mutex_);
        const nanos now = elapsed();
        ledger_.released(wanted);
        if (!attempt.error.empty()) {
            // A server that has never answered properly is a wrong address, not a result.
            if (!has_been_answered_) fault_ = attempt.error;
            held.report(outcome::ignored);
            ledger_.refused_for_good();
            return std::nullopt;
        }
        has_been_answered_ = true;
        held.report(ledger_.feedback(attempt.is_refusal, now - admitted));
        if (attempt.is_refusal) {
            return ledger_.refused(wanted, ledger::refuser::backend, retries_made, now);
        }
        ledger_.answered(wanted, admitted, now);
        return std::nullopt;
    }

    std::optional<nanos> turn_away(refusal why, const arrival& wanted, int retries_made) {
        const std::scoped_lock lock(mutex_);
        if (why == refusal::shed) {
            return ledger_.refused(wanted, ledger::refuser::limiter, retries_made, elapsed());
        }
        why == refusal::timed_out ? ledger_.expired() : ledger_.refused_for_good();
        return std::nullopt;
    }

    const run_plan& plan_;
    const std::string& url_;
    std::optional<fetch::http_client> http_;
    const limiter limiter_;
    std::chrono::steady_clock::time_point began_;

    std::mutex mutex_;  // for all below
    std::condition_variable news_;
    backend<call> backend_;
    ledger ledger_;
    std::int64_t unsettled_ = 0;
    bool has_been_answered_ = false;
    std::string fault_;
};

}  // namespace

run_result run_live(const run_plan& plan, const std::string& url) {
    return live_run(plan, url).run();
}

}  // namespace tollgate::compare
