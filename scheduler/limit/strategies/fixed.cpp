// fixed, fifo, lifo and codel: one budget, and four ways to queue for it.

#include <string>

#include "limit/strategies/bounds.hpp"
#include "limit/strategies/catalogue.hpp"
#include "platform/atomic.hpp"

namespace tollgate::detail {
namespace {

class fixed_budget final : public strategy {
public:
    fixed_budget(const char* name, std::int64_t limit, const queue_rules& rules)
        : strategy({.name = name + std::to_string(checked_limit(limit)),
                    .timed = false,
                    .learns = false,
                    .queue = rules,
                    .defers = true}),
          kind_(name),
          limit_(limit),
          free_(limit) {}

    answer try_take(const claim& wanted, time_point /*now*/) noexcept override {
        std::int64_t free = free_.load(order::relaxed);
        do {
            if (free < wanted.weight) return answer::busy();
            // Acquire: pairs with release().
        } while (!free_.compare_exchange(free, free - wanted.weight, order::acquire));
        return answer::yes();
    }

    void release(const claim& held, const sample& /*use*/) noexcept override {
        free_.fetch_add(held.weight, order::release);  // pairs with try_take()
    }

    [[nodiscard]] std::int64_t limit() const noexcept override {
        return limit_.load(order::relaxed);
    }

    void set_limit(std::int64_t limit) override {
        free_.fetch_add(limit - limit_.exchange(limit, order::relaxed), order::relaxed);
    }

    [[nodiscard]] std::string name_at(std::int64_t limit) const override {
        return kind_ + std::to_string(limit);
    }

private:
    const char* const kind_;
    atomic<std::int64_t> limit_;
    [[maybe_unused]] line_gap gap_;
    atomic<std::int64_t> free_;  // negative after a deep cut
    [[maybe_unused]] line_gap end_gap_;
};

}  // namespace

std::unique_ptr<strategy> make_fixed(std::int64_t limit) {
    return std::make_unique<fixed_budget>("fixed:", limit, queue_rules{});
}

std::unique_ptr<strategy> make_fifo(std::int64_t limit) {
    return std::make_unique<fixed_budget>("fifo:", limit, queue_rules{});
}

std::unique_ptr<strategy> make_lifo(std::int64_t limit) {
    return std::make_unique<fixed_budget>("lifo:", limit,
                                          queue_rules{.serve = queue_rules::order::newest_first});
}

std::unique_ptr<strategy> make_codel(std::int64_t limit, std::chrono::nanoseconds target,
                                     std::chrono::nanoseconds interval) {
    const queue_rules rules{.serve = queue_rules::order::newest_if_standing,
                            .target = checked_span("a target in nanoseconds", target),
                            .interval = checked_span("an interval in nanoseconds", interval),
                            .shed_after = 2 * target};
    return std::make_unique<fixed_budget>("codel:", limit, rules);
}

}  // namespace tollgate::detail
