#include "task/permit_context.hpp"

#include <utility>

namespace tollgate::detail {

shared_permit* permit_context::inherited_permit(const gate& issuer) const noexcept {
    const std::shared_ptr<shared_permit>* const found = ancestors_.find(&issuer);
    return found != nullptr && *found && !(*found)->has_ended() ? found->get() : nullptr;
}

void permit_context::inherit(const permit_context& outer, const gate* outer_gate,
                             std::shared_ptr<shared_permit> permit, const gate* own_gate) {
    ancestors_ = outer.ancestors_;
    if (own_gate != nullptr && own_gate == outer_gate) {
        lender_ = std::move(permit);
        return;
    }
    shared_permit* const nearest = outer_gate != nullptr ? permit.get() : outer.enclosing_permit_;
    if (outer_gate != nullptr) ancestors_.set(outer_gate, std::move(permit));
    if (own_gate == nullptr) {
        if (nearest != nullptr && !nearest->has_ended()) enclosing_permit_ = nearest;
    } else if (shared_permit* const lender = inherited_permit(*own_gate)) {
        lender_ = lender->shared_from_this();
    }
}

}  // namespace tollgate::detail
