#pragma once

#include <memory>
#include <utility>
#include <vector>

#include "coroutines/helpers.hpp"

namespace tollgate::test {

inline task<std::unique_ptr<int>> boxed_after_nap(int value) {
    co_await nap();
    co_return std::make_unique<int>(value);
}

/// Cancels the task that awaits `work` once `started` is set, and checks that `work` says so.
template <class T>
void check_cancellation_ends(scheduler& pool, event& started, task<T> work) {
    task_group group(pool);
    group.spawn([&] { return expect_refusal(refusal::cancelled, std::move(work)); });
    started.wait();
    group.cancel();
    CHECK_FALSE(group.wait());
}

/// A limiter, for one request at a time, that keeps what it is told about each permit.
class feedback_log {
public:
    [[nodiscard]] const limiter& gate() const { return gate_; }
    [[nodiscard]] const std::vector<outcome>& outcomes() const { return outcomes_; }

private:
    class listener final : public strategy {
    public:
        explicit listener(std::vector<outcome>& heard) : strategy({.name = "log"}), heard_(heard) {}

        answer try_take(const claim& /*wanted*/, time_point /*now*/) noexcept override {
            return answer::yes();
        }
        void release(const claim& /*held*/, const sample& use) noexcept override {
            heard_.push_back(use.result);
        }
        [[nodiscard]] std::int64_t limit() const noexcept override { return 1; }

    private:
        std::vector<outcome>& heard_;
    };

    std::vector<outcome> outcomes_;
    limiter gate_ = limiter::custom(std::make_unique<listener>(outcomes_));
};

}  // namespace tollgate::test
