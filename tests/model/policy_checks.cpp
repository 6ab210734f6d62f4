// The serve protocol of limit/policy: a release never waits for the queue's lock, yet no waiter is
// left behind while there is room for it. One that was would show as a deadlock.

#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "fixtures.hpp"
#include "limit/gate.hpp"
#include "limit/strategies/catalogue.hpp"

namespace policy_checks {
namespace {

using model::concurrently;
using model::expect;
using tollgate::refusal;
using tollgate::strategy;
using namespace tollgate::detail;

template <class... Rules>
void set_up(gate& limit, Rules... rules) {
    const model::unexplored guard;
    std::vector<chain_link> links;
    (links.push_back({std::move(rules)}), ...);
    limit.adopt(std::move(links), {});
}

request_handle take(gate& limit, std::string_view key = {}) {
    const model::unexplored guard;
    const request_handle request = limit.open({.key = key}, false);
    expect(limit.try_admit(request) == refusal::none);
    return request;
}

/// Sleeps for a permit, uses it and gives it back.
void visit(gate& limit, model::exclusive& data, std::string_view key = {},
           tollgate::deadline until = {}) {
    const request_handle request = limit.open({.key = key}, false);
    const refusal verdict =
        limit.wait(request, {.until = until}, [] { return refusal::none; }).verdict;
    if (verdict != refusal::none) {
        expect(!until.is_never());
        return limit.discard(request);
    }
    data.enter();
    limit.release(request);
}

void try_once(gate& limit, model::exclusive& data, std::string_view key = {}) {
    const request_handle request = limit.open({.key = key}, false);
    if (limit.try_admit(request) != refusal::none) return limit.discard(request);
    data.enter();
    limit.release(request);
}

/// Admits nobody until it is opened, with no ordering of its own.
class door final : public strategy {
public:
    door() : strategy({.name = "door", .timed = false, .learns = false}) {}

    void open() noexcept {
        is_open_.store(true, order::relaxed);
        wake();
    }
    answer try_take(const claim& /*wanted*/, time_point /*now*/) noexcept override {
        return is_open_.load(order::relaxed) ? answer::yes() : answer::busy();
    }
    void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}
    [[nodiscard]] std::int64_t limit() const noexcept override { return 1; }

private:
    atomic<bool> is_open_;
};

/// Says no until a time that comes only when the search lets a sleeper time out.
class embargo final : public strategy {
public:
    embargo() : strategy({.name = "embargo", .paces = true, .learns = false}) {}

    answer try_take(const claim& /*wanted*/, time_point now) noexcept override {
        return now >= end_ ? answer::yes() : answer::busy(end_);
    }
    void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}
    [[nodiscard]] std::int64_t limit() const noexcept override { return 1; }

private:
    const time_point end_ = model::eventually().when();
};

MODEL_CHECK(policy, a_release_reaches_two_sleepers, .bound = 2, .samples = 2000) {
    gate limit(1);
    set_up(limit, make_fifo(1));
    const request_handle held = take(limit);
    model::exclusive data;
    concurrently([&] { visit(limit, data); }, [&] { visit(limit, data); },
                 [&] {
                     data.enter();
                     limit.release(held);
                 });
    expect(data.entries() == 3);
}

MODEL_CHECK(policy, an_undo_reaches_a_sleeper_that_it_kept_out, .bound = 3, .samples = 2000) {
    gate limit(1);
    set_up(limit, make_fixed(3), make_fixed(2));
    const request_handle held = take(limit);
    model::exclusive data;
    concurrently([&] { visit(limit, data); },
                 [&] {
                     const request_handle heavy = limit.open({.weight = 2}, false);
                     expect(limit.try_admit(heavy) == refusal::full);
                     limit.discard(heavy);
                 });
    limit.release(held);
}

MODEL_CHECK(policy, news_of_a_key_is_never_lost, .bound = 2, .samples = 2000) {
    gate limit(1);
    set_up(limit, make_per_key(1));
    const request_handle held = take(limit, "a");
    model::exclusive of_a;
    model::exclusive of_b;
    concurrently([&] { visit(limit, of_a, "a"); }, [&] { try_once(limit, of_b, "b"); },
                 [&] {
                     of_a.enter();
                     limit.release(held);
                 });
    expect(of_b.entries() == 1);
}

MODEL_CHECK(policy, a_wake_reaches_a_sleeper, .bound = 3, .samples = 2000) {
    gate limit(1);
    auto owned = std::make_unique<door>();
    door& rule = *owned;
    set_up(limit, std::move(owned));
    model::exclusive data;
    concurrently([&] { visit(limit, data); }, [&] { rule.open(); });
}

MODEL_CHECK(policy, the_timer_outlives_its_keeper, .bound = 2, .samples = 2000) {
    gate limit(1);
    set_up(limit, make_fifo(1), std::make_unique<embargo>());
    model::exclusive data;
    concurrently([&] { visit(limit, data); },
                 [&] {
                     const request_handle request = limit.open({}, false);
                     const auto leave = [] { return refusal::cancelled; };
                     const bool is_in = limit.wait(request, {}, leave).verdict == refusal::none;
                     is_in ? limit.release(request) : limit.discard(request);
                 });
    expect(data.entries() == 1);
}

MODEL_CHECK(policy, a_timeout_races_a_release, .bound = 3, .samples = 2000) {
    gate limit(1);
    set_up(limit, make_fifo(1));
    const request_handle held = take(limit);
    model::exclusive data;
    concurrently([&] { visit(limit, data, {}, model::eventually()); },
                 [&] { limit.release(held); });
    limit.release(take(limit));
}

MODEL_CHECK(policy, a_pause_of_a_plain_limit_ends, .bound = 2, .samples = 2000) {
    gate limit(1);
    const request_handle held = take(limit);
    model::exclusive data;
    concurrently([&] { visit(limit, data); }, [&] { limit.pause_until(model::eventually()); },
                 [&] { limit.release(held); });
    expect(data.entries() == 1);
}

}  // namespace
}  // namespace policy_checks
