#include "pool/throttle.hpp"

#include <algorithm>
#include <mutex>

namespace tollgate::detail {

throttle::convoy* throttle::join(const void* resource, const void* needed,
                                 ancestry origin) noexcept {
    const std::lock_guard guard(lock_);
    const auto is_ours = [&](const convoy& each) {
        return each.resource_ == resource && each.like_.root == origin.root;
    };
    auto* found = std::ranges::find_if(convoys_, is_ours);
    if (found == convoys_.end()) {
        // A list that still has an earlier convoy's jobs would hide them again.
        found = std::ranges::find_if(convoys_, [&](const convoy& each) {
            return each.members_ == 0 &&
                   (each.like_.root == origin.root || !jobs_.has_held(list_of(each)));
        });
        if (found == convoys_.end()) return nullptr;
        found->resource_ = resource;
        found->last_move_.store(0, order::relaxed);
    }
    if (found->members_++ == 0) {
        found->like_ = origin;
        found->needed_ = needed;
        jobs_.close_held(list_of(*found), true);
        active_.fetch_add(1, order::relaxed);
    }
    found->like_.depth = std::max(found->like_.depth, origin.depth);
    return found;
}

bool throttle::leave(convoy& joined) noexcept {
    const std::lock_guard guard(lock_);
    if (--joined.members_ > 0) return false;
    active_.fetch_sub(1, order::relaxed);
    jobs_.close_held(list_of(joined), false);
    return !jobs_.looks_empty();
}

void throttle::note_move(const void* resource) noexcept {
    if (!is_active()) return;
    const deadline::clock::rep now = platform::now().time_since_epoch().count();
    const std::lock_guard guard(lock_);
    for (convoy& each : convoys_) {
        if (each.resource_ == resource) each.last_move_.store(now, order::relaxed);
    }
}

/// Under the lock, so the list is still closed, and whoever opens it will find the job.
bool throttle::hold(job& work) noexcept {
    if (work.owner->is_under_way(work)) return false;
    const ancestry origin = work.owner->origin();
    const std::lock_guard guard(lock_);
    const auto is_needed = [tag = work.owner->held_resource()](const convoy& each) {
        return each.members_ > 0 && tag != nullptr && each.needed_ == tag;
    };
    if (std::ranges::any_of(convoys_, is_needed)) return false;
    const auto* found = std::ranges::find_if(convoys_, [&](const convoy& each) {
        return each.members_ > 0 && each.like_.root == origin.root &&
               origin.depth <= each.like_.depth;
    });
    if (found == convoys_.end()) return false;
    jobs_.put_held(list_of(*found), work);
    return true;
}

}  // namespace tollgate::detail
