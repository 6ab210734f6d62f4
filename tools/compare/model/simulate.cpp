// Drives the library's own chain and queue discipline, as a live limiter does, but by a virtual
// clock.

#include <algorithm>
#include <cmath>
#include <deque>
#include <stdexcept>

#include "limit/queue_discipline.hpp"
#include "limit/spec.hpp"
#include "model/backend.hpp"
#include "model/ledger.hpp"
#include "model/run.hpp"

namespace tollgate::compare {
namespace {

/// The clock would overflow after 292.
constexpr nanos end_of_time = std::chrono::years(200);

class simulation {
public:
    explicit simulation(const run_plan& plan)
        : plan_(plan),
          links_(detail::parse_spec(library_spec(plan.spec))),
          queue_(links_),
          backend_(plan.setting.backend),
          ledger_(plan) {}

    run_result run() && {
        auto next = plan_.load.arrivals.begin();
        const auto end = plan_.load.arrivals.end();
        while (next != end || clients_.size() != idle_.size()) {
            const nanos reply_at = backend_.next_event();
            const nanos expiry_at = next_expiry();
            const nanos retry_at = retries_.empty() ? never : retries_.first_due();
            const nanos wake_at = queue_.next_wake().time_since_epoch();
            now_ =
                std::min({reply_at, expiry_at, retry_at, wake_at, next != end ? next->at : never});
            if (now_ > end_of_time) {
                throw std::runtime_error(plan_.spec + " would take over 200 years on this load");
            }
            // At one instant, what frees a permit comes before what asks for one.
            if (now_ == reply_at) {
                if (const auto reply = backend_.poll(now_)) hear(*reply->to, reply->is_refusal);
                if (plan_.is_told) follow_capacity();
            } else if (now_ == expiry_at) {
                expire();
            } else if (now_ == retry_at) {
                apply(*retries_.take());
            } else if (now_ != wake_at) {
                arrive(*next++);
            }
            serve_queue();
        }
        return std::move(ledger_).close();
    }

private:
    /// A request, from its arrival to its end. It is then used for another.
    struct client : detail::request_record {
        const arrival* request = nullptr;
        int retries_made = 0;
    };

    /// Stale once `who` has gone on to another request.
    struct expiry {
        client* who;
        const arrival* request;
    };

    [[nodiscard]] strategy::time_point clock() const noexcept { return strategy::time_point(now_); }

    void follow_capacity() {
        const double scaled_limit = limit_per_capacity_ * static_cast<double>(backend_.capacity());
        const auto limit = std::max<std::int64_t>(1, std::llround(scaled_limit));
        if (limit != links_.limit()) links_.set_limit(limit);
    }

    void arrive(const arrival& request) {
        ledger_.arrived(request);
        if (links_.too_heavy_for(request.weight, plan_.load.keys[request.key]) != nullptr) {
            return ledger_.refused_for_good();
        }
        if (idle_.empty()) idle_.push_back(&clients_.emplace_back());
        client& who = *idle_.back();
        idle_.pop_back();
        who.request = &request;
        who.retries_made = 0;
        if (plan_.setting.client.deadline) expiries_.push_back({&who, &request});
        apply(who);
    }

    void apply(client& who) {
        static_cast<detail::request_record&>(who) = {
            .weight = who.request->weight,
            .key = plan_.load.keys[who.request->key],
            .has_deadline = plan_.setting.client.deadline.has_value()};
        if (queue_.size() == 0 && links_.try_take_unqueued(who, clock())) return start(who);
        queue_.join(who, clock());
    }

    void serve_queue() {
        while (const auto decision = queue_.next(clock())) {
            auto& who = static_cast<client&>(*decision.who);
            if (decision.verdict == refusal::none) {
                start(who);
            } else {
                links_.abandon(who);
                refuse(who, ledger::refuser::limiter);
            }
        }
        ledger_.observe(links_.limit(), queue_.size(), now_);
    }

    void start(client& who) {
        who.admitted = clock();  // the chain notes it only for strategies that learn
        ledger_.admitted(*who.request);
        backend_.call(who, *who.request, plan_.is_unlucky(*who.request, who.retries_made), now_);
    }

    void hear(client& who, bool is_refusal) {
        const nanos admitted = who.admitted.time_since_epoch();
        who.result = ledger_.feedback(is_refusal, now_ - admitted);
        links_.release(who, clock());
        ledger_.released(*who.request);
        if (is_refusal) return refuse(who, ledger::refuser::backend);
        ledger_.answered(*who.request, admitted, now_);
        retire(who);
    }

    void refuse(client& who, ledger::refuser by) {
        const auto retry_at = ledger_.refused(*who.request, by, who.retries_made++, now_);
        if (!retry_at) return retire(who);
        retries_.add(*retry_at, &who);
    }

    nanos next_expiry() {
        for (; !expiries_.empty(); expiries_.pop_front()) {
            const auto [who, request] = expiries_.front();
            if (who->request == request) return ledger_.deadline_of(*request);
        }
        return never;
    }

    void expire() {
        client& who = *expiries_.front().who;
        expiries_.pop_front();
        if (who.queue == nullptr) return;  // the backend has it, and will finish it
        queue_.leave(who);
        links_.abandon(who);
        ledger_.expired();
        retire(who);
    }

    void retire(client& who) {
        who.request = nullptr;
        idle_.push_back(&who);
    }

    const run_plan& plan_;
    std::deque<client> clients_;  // they must not move
    std::vector<client*> idle_;
    detail::chain links_;
    detail::queue_discipline queue_;
    backend<client> backend_;
    const double limit_per_capacity_ =
        static_cast<double>(links_.limit()) / static_cast<double>(backend_.capacity());
    ledger ledger_;
    std::deque<expiry> expiries_;  // all deadlines are equally long, so these are in order
    agenda<nanos, client*> retries_;
    nanos now_{};
};

}  // namespace

bool means_no_limit(std::string_view spec) {
    const std::string name = lower_case(trimmed(spec));
    return name == "none" || name == "unlimited";
}

std::string library_spec(std::string_view spec) {
    if (means_no_limit(spec)) return "fixed:1000000000,unit=request";
    (void)detail::parse_spec(spec);
    return std::string(spec);
}

run_result simulate(const run_plan& plan) {
    return simulation(plan).run();
}

}  // namespace tollgate::compare
