#pragma once

#include <algorithm>
#include <chrono>
#include <deque>
#include <string_view>
#include <utility>
#include <vector>

#include "limit/queue_discipline.hpp"
#include "limit/spec.hpp"

namespace tollgate::test {

/// A limiter's logic in virtual time. Requests are numbered from 0 as they arrive.
class virtual_limiter {
public:
    using numbers = std::vector<int>;

    explicit virtual_limiter(std::string_view spec) : virtual_limiter(detail::parse_spec(spec)) {}
    explicit virtual_limiter(std::vector<detail::chain_link> rules) : links(std::move(rules)) {}

    int arrive(const detail::request_view& wanted = {}, bool has_deadline = false) {
        numbered& added = requests_.emplace_back();
        added.number = static_cast<int>(requests_.size()) - 1;
        added.weight = wanted.weight;
        added.key = wanted.key;
        added.priority = static_cast<std::uint8_t>(wanted.priority);
        added.has_deadline = has_deadline;
        queue.join(added, now);
        serve();
        return added.number;
    }

    void finish(int number, outcome result = outcome::success) {
        at(number).result = result;
        links.release(at(number), now);
        serve();
    }

    void give_up(int number) {
        queue.leave(at(number));
        links.abandon(at(number));
        serve();
    }

    void set_limit(std::int64_t limit) {
        links.set_limit(limit, now);
        serve();
    }

    /// Serves the queue only when it asked to be, as a gate's timer would.
    void pass(std::chrono::nanoseconds time) {
        const strategy::time_point end = now + time;
        for (; queue.next_wake() <= end; ++wake_ups) {
            now = queue.next_wake();
            serve();
        }
        now = end;
    }

    /// Finishes each request as soon as it is admitted, from the `first` admitted on.
    void drain(std::size_t first = 0) {
        for (std::size_t i = first; i < admitted.size(); ++i) finish(admitted[i]);
    }

    void serve() {
        while (const detail::queue_discipline::decision made = queue.next(now)) {
            const int number = static_cast<numbered*>(made.who)->number;
            (made.verdict == refusal::none ? admitted : refused).push_back(number);
        }
    }

    detail::request_record& at(int number) {
        return requests_.at(static_cast<std::size_t>(number));
    }

    std::chrono::nanoseconds wait_of(int number) {
        return at(number).admitted - at(number).arrived;
    }

    detail::chain links;
    detail::queue_discipline queue{links};
    strategy::time_point now = strategy::time_point() + std::chrono::hours(1);
    numbers admitted;
    numbers refused;
    int wake_ups = 0;

private:
    struct numbered : detail::request_record {
        int number = 0;
    };

    std::deque<numbered> requests_;
};

}  // namespace tollgate::test
