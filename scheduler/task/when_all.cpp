// What a when_all() does when a child is stolen, is waiting or has thrown.

#include "task/when_all.hpp"

#include <cstddef>
#include <exception>
#include <span>
#include <type_traits>
#include <utility>

#include "pool/pool.hpp"
#include "sync/errors.hpp"

namespace tollgate::detail {

/// The driver of a child that was not taken back. It lives in its branch, and is never destroyed.
class sibling final : public driver {
public:
    sibling(const driver& parent, branch& child) noexcept
        : driver(parent.home(), *child.root, parent.context(), parent.outermost()),
          family_(*child.family) {}

private:
    void finish() noexcept override { family_.finish(1); }

    all_of& family_;
};
static_assert(std::is_trivially_destructible_v<sibling>);

driver& driver::split_off(branch& child) const noexcept {
    return *new (child.own_driver.room()) sibling(*this, child);
}

resumable all_of::await_the_rest(driver& parent) noexcept {
    if (next_ == first_) offer(parent, first_, [&](job& work) { parent.home().post(work); });
    const auto ran_here = static_cast<std::size_t>(std::exchange(next_, end_) - first_);
    parent.suspend(whole_.self);
    finish(1 + ran_here);
    return whole_.self;  // this is still here, since the driver has not let go
}

/// A child that ends on a driver of its own is one part. The parent, once it has suspended, is one
/// more than the children that it ran.
void all_of::finish(std::size_t parts) noexcept {
    driver& parent = driver::of(whole_);
    const std::size_t others = static_cast<std::size_t>(end_ - first_) + 1 - parts;
    // Acq_rel, both: they pair with each other, so the last sees every child's effects. There are
    // two, since the parent must not go on while another is still leaving its permit.
    if (ended_.fetch_add(parts, order::acq_rel) != others) parent.context().leave();
    if (left_.fetch_add(parts, order::acq_rel) == others) parent.wake_as_last_child();
}

/// The first that is not a cancellation, or else the first.
void all_of::choose_error() noexcept {
    for (const branch& each : std::span(first_, end_)) {
        const std::exception_ptr& error = each.root->error;
        const bool is_real = error && !is_cancellation(error);
        if (is_real || !whole_.error) whole_.error = error;
        if (is_real) return;
    }
}

}  // namespace tollgate::detail
