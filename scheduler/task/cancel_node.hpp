#pragma once

#include <cstdint>
#include <mutex>

#include "platform/atomic.hpp"
#include "sync/list.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// A group's place in the tree along which cancellation spreads.
///
/// Invariant: the children that the present cancellation has yet to reach come first in the list.
/// So a cancellation visits each child once, however often and by however many it is repeated.
class cancel_node {
protected:
    /// True if the parent is cancelled, and may have been through its children already.
    [[nodiscard]] bool link_to(cancel_node& parent) noexcept {
        {
            const std::lock_guard guard(parent.lock());
            parent_.store(&parent, order::relaxed);
            child_list::push_front(parent.children_, *this);
            parent.has_children_.store(true, order::relaxed);
        }
        return parent.cancelled_.load(order::relaxed);
    }

    /// Leaves parent() as it is, for a cancellation that is on its way back up.
    [[gnu::flatten]] void unlink() noexcept {
        cancel_node* const parent = parent_.load(order::acquire);  // pairs with orphan_children()
        if (parent == nullptr) return;
        const std::lock_guard guard(parent->lock());
        if (parent_.load(order::relaxed) != parent) return;
        child_list::remove(parent->children_, *this);
        // Release: pairs with has_children(), and is our last touch of the parent.
        parent->has_children_.store(parent->children_.first != nullptr, order::release);
    }

    [[nodiscard]] cancel_node* parent() const noexcept { return parent_.load(order::relaxed); }
    [[nodiscard]] bool has_children() const noexcept {
        return has_children_.load(order::acquire);  // pairs with unlink()
    }
    [[nodiscard]] bool is_parent_cancelled() const noexcept {
        const cancel_node* const above = parent();
        if (above == nullptr) return false;
        const std::lock_guard guard(above->lock());
        return parent() == above && above->cancelled_.load(order::relaxed);
    }

    /// It outlives the node, so a child may take it without knowing that its parent is alive.
    [[nodiscard]] spin_lock& lock() const noexcept { return lock_for(this); }

    // Under lock().

    /// A child that this cancellation has not reached, and now has. Null if there is none.
    [[nodiscard]] cancel_node* reach_child() noexcept {
        cancel_node* const child = children_.first;
        const std::uint32_t mark = resets_.load(order::relaxed) + 1;
        if (child == nullptr || child->reached_in_ == mark) return nullptr;
        child->reached_in_ = mark;
        child_list::remove(children_, *child);
        child_list::push_back(children_, *child);
        return child;
    }

    void orphan_children() noexcept {
        while (cancel_node* const child = children_.first) {
            child_list::remove(children_, *child);
            child->parent_.store(nullptr, order::release);  // pairs with unlink()
        }
        has_children_.store(false, order::relaxed);
    }

    atomic<bool> cancelled_;
    atomic<std::uint32_t> resets_;  // each ends a cancellation; written under lock()

private:
    // Under the parent's lock.
    atomic<cancel_node*> parent_;
    links<cancel_node> in_parent_;
    std::uint32_t reached_in_ = 0;
    using child_list = list_of<cancel_node, &cancel_node::in_parent_>;

    // Under lock().
    atomic<bool> has_children_;
    list_ends<cancel_node> children_;
};

}  // namespace tollgate::detail
