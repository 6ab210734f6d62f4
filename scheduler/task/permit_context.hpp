#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "limit/shared_permit.hpp"

namespace tollgate::detail {

/// For each limiter, the innermost of its permits among a group's ancestors.
///
/// A child's map is its parent's with one entry more, and nesting may be as deep as the user likes,
/// so a copy or a list would make a chain of groups quadratic. This is an immutable tree that
/// branches on the bits of a hash: adding copies one path, and shares the rest.
class permit_map {
public:
    [[nodiscard]] bool is_empty() const noexcept { return root_ == nullptr; }

    /// Null if there is none, or if its task has ended.
    [[nodiscard]] shared_permit* find(const gate& issuer) const noexcept;

    /// A null `permit` hides any earlier one. Throws std::bad_alloc.
    void set(const gate& issuer, std::shared_ptr<shared_permit> permit);

private:
    struct node {
        const gate* issuer = nullptr;
        std::shared_ptr<shared_permit> permit;
        std::array<std::shared_ptr<const node>, 2> below;
    };

    std::shared_ptr<const node> root_;
};

/// The permits that were held where a group was made. It is empty, and costs no allocation, unless
/// some ancestor runs under a limit.
class permit_context {
public:
    /// If the group has no gate, the permit that its tasks run under, if any.
    [[nodiscard]] shared_permit* enclosing_permit() const noexcept { return enclosing_permit_; }

    /// For any gate but the group's own. As permit_map::find().
    [[nodiscard]] shared_permit* inherited_permit(const gate& issuer) const noexcept {
        return ancestors_.find(issuer);
    }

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
    permit_map ancestors_;
};

}  // namespace tollgate::detail
