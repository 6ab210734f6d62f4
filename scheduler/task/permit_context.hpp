#pragma once

#include <memory>

#include "limit/shared_permit.hpp"
#include "task/address_map.hpp"

namespace tollgate::detail {

/// The permits that were held where a group was made. It is empty, and costs no allocation, unless
/// some ancestor runs under a limit.
class permit_context {
public:
    /// If the group has no gate, the permit that its tasks run under, if any.
    [[nodiscard]] shared_permit* enclosing_permit() const noexcept { return enclosing_permit_; }

    /// For any gate but the group's own: the innermost of its permits among the group's ancestors.
    /// Null if there is none, or if its task has ended.
    [[nodiscard]] shared_permit* inherited_permit(const gate& issuer) const noexcept;

protected:
    [[nodiscard]] bool has_inherited_permits() const noexcept { return !ancestors_.is_empty(); }

    /// For a group at `own_gate`, made by a task that holds `permit` of `outer_gate` in the group
    /// of `outer`. Each of the three may be null. Throws std::bad_alloc.
    void inherit(const permit_context& outer, const gate* outer_gate,
                 std::shared_ptr<shared_permit> permit, const gate* own_gate);

    shared_permit* enclosing_permit_ = nullptr;  // one of `ancestors_`
    std::shared_ptr<shared_permit>
        lender_;  // the permit of the group's own gate that it was made under

private:
    address_map<std::shared_ptr<shared_permit>> ancestors_;  // by gate; a null hides any earlier
};

}  // namespace tollgate::detail
