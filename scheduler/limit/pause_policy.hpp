#pragma once

#include "limit/loans.hpp"
#include "sync/admission_policy.hpp"

namespace tollgate::detail {

/// The policy of a plain fixed limit. It takes over the queue only for the length of a pause.
class pause_policy final : public admission_policy {
public:
    explicit pause_policy(loans& lending) noexcept : lending_(lending) {}

    /// Never shortens a pause.
    void extend(locked_queue& queue, deadline until) noexcept {
        if (until > end()) end_.store(until.when().time_since_epoch().count(), order::relaxed);
        queue.delegate();
    }

    /// If so, locking the queue ends it.
    [[nodiscard]] bool has_run_out() const noexcept { return has_passed(end()); }

    void serve(locked_queue& queue) noexcept override {
        const deadline now = platform::now();
        if (now >= end()) {
            queue.end_delegation();
            return lending_.review(queue);
        }
        while (queue.oldest() != nullptr && !serve_again_at(end(), now, *queue.oldest())) {
            queue.dismiss(*queue.oldest(), refusal::shed);
        }
        if (queue.oldest() == nullptr) lending_.review(queue);
    }

private:
    [[nodiscard]] deadline end() const noexcept {
        return deadline::clock::time_point(deadline::clock::duration(end_.load(order::relaxed)));
    }

    loans& lending_;
    atomic<deadline::clock::rep> end_;  // written under the queue's lock
};

}  // namespace tollgate::detail
