#include "task/permit_context.hpp"

#include <bit>
#include <utility>

#include "platform/address_hash.hpp"

namespace tollgate::detail {
namespace {

/// The turns on the way to a gate's node are the bits of its hash, from the top down.
std::size_t next_turn(std::uint64_t& path) noexcept {
    path = std::rotl(path, 1);
    return path & 1;
}

}  // namespace

shared_permit* permit_map::find(const gate& issuer) const noexcept {
    std::uint64_t path = platform::hash_of(&issuer);
    const node* each = root_.get();
    while (each != nullptr && each->issuer != &issuer) each = each->below[next_turn(path)].get();
    shared_permit* const found = each != nullptr ? each->permit.get() : nullptr;
    return found != nullptr && !found->has_ended() ? found : nullptr;
}

void permit_map::set(const gate& issuer, std::shared_ptr<shared_permit> permit) {
    std::uint64_t path = platform::hash_of(&issuer);
    for (std::shared_ptr<const node>* link = &root_;;) {
        const auto copy = std::make_shared<node>(*link ? **link : node{&issuer, {}, {}});
        *link = copy;
        if (copy->issuer == &issuer) {
            copy->permit = std::move(permit);
            return;
        }
        link = &copy->below[next_turn(path)];
    }
}

void permit_context::inherit(const permit_context& outer, const gate* outer_gate,
                             std::shared_ptr<shared_permit> permit, const gate* own_gate) {
    ancestors_ = outer.ancestors_;
    if (own_gate != nullptr && own_gate == outer_gate) {
        lender_ = std::move(permit);
        return;
    }
    shared_permit* const nearest = outer_gate != nullptr ? permit.get() : outer.enclosing_permit_;
    if (outer_gate != nullptr) ancestors_.set(*outer_gate, std::move(permit));
    if (own_gate == nullptr) {
        if (nearest != nullptr && !nearest->has_ended()) enclosing_permit_ = nearest;
    } else if (shared_permit* const lender = ancestors_.find(*own_gate)) {
        lender_ = lender->shared_from_this();
    }
}

}  // namespace tollgate::detail
