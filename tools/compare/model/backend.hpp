#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <limits>
#include <optional>
#include <span>

#include "model/agenda.hpp"
#include "model/scenario.hpp"

namespace tollgate::compare {

/// The service behind the limiter. It is handed the time, so simulated and live runs share it.
///
/// Everything in flight moves at one speed. So one odometer serves for all: a request is done when
/// the odometer has gone its service time further, and a change of speed touches no request.
template <class Caller>
class backend {
public:
    struct reply {
        Caller* to;
        bool is_refusal;
    };

    explicit backend(const backend_model& model) noexcept
        : capacity_(model.capacity.value_or(std::numeric_limits<std::int64_t>::max())),
          refuses_(model.beyond == overload::refuse),
          changes_(model.changes) {}

    /// `is_unlucky` if it is to be refused whatever the load.
    void call(Caller& from, const arrival& wanted, bool is_unlucky, nanos now) {
        advance(now);
        const auto weight = static_cast<double>(wanted.weight);
        const bool fits = serving_.empty() || load_ + weight <= static_cast<double>(capacity_);
        if (is_unlucky || (refuses_ && !fits)) {
            refusing_.add(now + (wanted.service / refusal_speed), &from);
            return;
        }
        load_ += weight;
        serving_.add(odometer_ + static_cast<double>(wanted.service.count()), {&from, weight});
        plan();
    }

    [[nodiscard]] std::int64_t capacity() const noexcept { return capacity_; }

    [[nodiscard]] nanos next_event() const noexcept {
        const nanos refusal = refusing_.empty() ? never : refusing_.first_due();
        return std::min({next_done_, refusal, changes_.empty() ? never : changes_.front().at});
    }

    /// One reply that is due, if any is.
    std::optional<reply> poll(nanos now) {
        advance(now);
        if (!refusing_.empty() && refusing_.first_due() <= now) return {{refusing_.take(), true}};
        if (next_done_ > now) return std::nullopt;
        const job done = serving_.take();
        load_ -= done.weight;
        if (serving_.empty()) odometer_ = load_ = 0;  // so that rounding errors do not add up
        plan();
        return {{done.from, false}};
    }

private:
    /// A refusal comes this many times sooner than the answer would have, and takes no capacity.
    static constexpr int refusal_speed = 20;

    struct job {
        Caller* from;
        double weight;
    };

    void advance(nanos now) noexcept {
        const auto run_until = [this](nanos until) {
            odometer_ += static_cast<double>((until - read_at_).count()) / slowdown_;
            read_at_ = until;
        };
        for (; !changes_.empty() && changes_.front().at <= now; changes_ = changes_.subspan(1)) {
            run_until(changes_.front().at);
            capacity_ = changes_.front().capacity;
            plan();
        }
        run_until(now);
    }

    void plan() noexcept {
        slowdown_ = refuses_ ? 1 : std::max(1.0, load_ / static_cast<double>(capacity_));
        next_done_ = never;
        if (serving_.empty()) return;
        const double left = std::max(0.0, serving_.first_due() - odometer_);
        next_done_ = read_at_ + scaled(nanos(1), left * slowdown_);
    }

    std::int64_t capacity_;
    const bool refuses_;
    std::span<const capacity_change> changes_;  // still to come

    agenda<double, job> serving_;  // by the odometer's reading
    agenda<nanos, Caller*> refusing_;
    double load_ = 0;
    double slowdown_ = 1;
    double odometer_ = 0;  // in nanoseconds of service
    nanos read_at_{};
    nanos next_done_ = never;
};

}  // namespace tollgate::compare
