// A limiter's members that are about one key: its own limit, and what is left of its rate.

#include <tollgate/limiter.hpp>

#include "limit/gate.hpp"

namespace tollgate {
namespace {

void change_own_limit(detail::gate& gate, std::string_view key,
                      const std::optional<key_limit>& own) {
    detail::chain* const links = gate.links();
    if (links == nullptr) detail::chain::reject_own_limit(gate.policy().name());
    // The lock keeps changes apart, and the key's waiters are served as it is let go.
    const detail::locked_queue queue(gate.queue());
    links->set_own_limit(key, own, platform::now());
}

}  // namespace

void limiter::set_limit(std::string_view key, std::int64_t limit) const {
    set_limit(key, key_limit{.limit = limit});
}

void limiter::set_limit(std::string_view key, const key_limit& own) const {
    detail::in_range("a limit", own.limit, 0, detail::semaphore_state::max_count);
    change_own_limit(*gate_, key, own);
}

void limiter::reset_limit(std::string_view key) const {
    change_own_limit(*gate_, key, std::nullopt);
}

std::int64_t limiter::limit(std::string_view key) const noexcept {
    const detail::chain* const links = gate_->links();
    return links != nullptr ? links->limit_for(key) : limit();
}

std::optional<rate_quota> limiter::quota(std::string_view key) const noexcept {
    detail::chain* const links = gate_->links();
    return links != nullptr ? links->quota(key, platform::now()) : std::nullopt;
}

std::optional<std::chrono::nanoseconds> limiter::retry_after(
    const detail::request_view& wanted) const {
    detail::gate::check(wanted);
    const detail::chain* const links = gate_->links();
    if (links == nullptr) {
        return gate_->policy()
            .blame(detail::request_handle(wanted.weight), refusal::full)
            .retry_after;
    }
    const strategy::time_point now = platform::now();
    detail::request_record who{.weight = wanted.weight, .key = wanted.key, .retry = now};
    if (links->is_too_heavy(who)) return std::nullopt;
    const auto wait = links->retry_after(who, now);
    return wait > std::chrono::nanoseconds(0) ? wait : std::nullopt;
}

}  // namespace tollgate
