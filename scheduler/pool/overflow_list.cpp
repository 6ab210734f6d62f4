#include "pool/overflow_list.hpp"

#include <algorithm>
#include <bit>
#include <mutex>

#include "pool/scope.hpp"

namespace tollgate::detail {
namespace {

std::size_t lowest_of(std::uint64_t lists) noexcept {
    return static_cast<std::size_t>(std::countr_zero(lists));
}

}  // namespace

void overflow_list::put_awaited(job& work) noexcept {
    // Deeper levels than there are lists share the first. A tree that deep is narrow.
    const auto depth = static_cast<std::size_t>(work.owner->origin().depth);
    put(deferred - 1 - std::min(depth, deferred - 2), work);
}

void overflow_list::put(std::size_t list, job& work) noexcept {
    const std::lock_guard guard(lock_);
    auto& [first, last] = lists_[list];
    work.next = nullptr;
    (first == nullptr ? first : last->next) = &work;
    last = &work;
    if (first == last) publish(stocked_.load(order::relaxed) | bit(list));
}

void overflow_list::close_held(std::size_t list, bool is_closed) noexcept {
    const std::lock_guard guard(lock_);
    closed_ = is_closed ? closed_ | bit(first_held + list) : closed_ & ~bit(first_held + list);
    publish(stocked_.load(order::relaxed));
}

[[gnu::noinline]] job* overflow_list::take_among(set allowed) noexcept {
    const std::lock_guard guard(lock_);
    const set candidates = open_.load(order::relaxed) & allowed;
    return candidates != 0 ? unlink(lowest_of(candidates), nullptr) : nullptr;
}

job* overflow_list::take_in_turn(std::uint32_t turn) noexcept {
    set candidates = open_.load(order::relaxed);
    if (candidates == 0) return nullptr;
    const auto count = static_cast<std::uint32_t>(std::popcount(candidates));
    for (std::uint32_t skipped = count - 1 - (turn % count); skipped > 0; --skipped) {
        candidates &= candidates - 1;
    }
    return take_among(candidates);
}

job* overflow_list::take_of(const scope* owner) noexcept {
    const auto is_owned = [owner](const job& each) { return each.owner == owner; };
    return take_if_among(bit(first_held) - 1, is_owned, 1);
}

job* overflow_list::take_if_among(set allowed, filter wanted, std::size_t reach) noexcept {
    if ((stocked_.load(order::relaxed) & allowed) == 0) return nullptr;
    const std::lock_guard guard(lock_);
    for (set left = stocked_.load(order::relaxed) & allowed; left != 0; left &= left - 1) {
        job* previous = nullptr;
        job* each = lists_[lowest_of(left)].first;
        for (std::size_t seen = 0; each != nullptr && seen < reach; ++seen) {
            if (wanted(*each)) return unlink(lowest_of(left), previous);
            previous = each;
            each = each->next;
        }
    }
    return nullptr;
}

/// Takes the job after `previous`, or the first.
job* overflow_list::unlink(std::size_t list, job* previous) noexcept {
    auto& [first, last] = lists_[list];
    job*& link = previous != nullptr ? previous->next : first;
    job* const taken = link;
    link = taken->next;
    if (taken == last) last = previous;
    if (first == nullptr) publish(stocked_.load(order::relaxed) & ~bit(list));
    return taken;
}

void overflow_list::publish(set stocked) noexcept {
    stocked_.store(stocked, order::relaxed);
    open_.store(stocked & ~closed_, order::relaxed);
}

}  // namespace tollgate::detail
