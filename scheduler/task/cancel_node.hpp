#pragma once

#include <cstdint>
#include <mutex>

#include "platform/atomic.hpp"
#include "platform/thread.hpp"
#include "sync/list.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

/// A group's place in the tree along which cancellation spreads.
///
/// Invariant: the children that the present cancellation has yet to get through come first in the
/// list. So once it has got through a child, no repetition of it looks at that child again.
///
/// Joining and leaving that list take the parent's lock, which a recursion would do at every node.
/// So a node that cannot outlive its parent may be *deferred*: it knows its parent, and is in no
/// list. It shares the *alarm* of its nearest ancestor that never was deferred, and cancelling any
/// node raises that node's alarm for good. A deferred node that finds its alarm raised, or that
/// needs to be told of a cancellation rather than to ask, first joins the tree with all its
/// ancestors.
///
///                   the alarm is seen, or a stop token, a loop or a child needs the tree
///         deferred ----------------------------------------------------------------------> linked
///
/// Asking the ancestors each time was rejected, since nesting is as deep as the user likes.
class cancel_node {
protected:
    /// True if the parent is cancelled, and may have been through its children already. For a
    /// deferred node any number of threads may call this.
    [[nodiscard]] bool link_to(cancel_node& parent) noexcept {
        {
            const std::lock_guard guard(parent.lock());
            parent_.store(&parent, order::relaxed);
            if (!child_list::contains(parent.children_, *this)) {
                child_list::push_front(parent.children_, *this);
            }
            parent.has_children_.store(true, order::relaxed);
        }
        return parent.cancelled_.load(order::relaxed);
    }

    /// For a new node, in place of link_to().
    void defer_link_to(cancel_node& parent) noexcept {
        parent_.store(&parent, order::relaxed);
        alarm_ = parent.alarm_;
        is_deferred_.store(true, order::relaxed);
    }

    /// False only once it and all its ancestors are linked, and have heard what they had missed.
    [[nodiscard]] bool is_deferred() const noexcept {
        return is_deferred_.load(order::acquire);  // pairs with end_deferral()
    }
    void end_deferral() noexcept { is_deferred_.store(false, order::release); }

    /// If false, it has never been cancelled and nor has any ancestor. The alarm carries no data:
    /// whoever sees it goes on to the lock or the flag.
    [[nodiscard]] bool is_alarmed() const noexcept { return alarm_->load(order::relaxed); }
    void raise_alarm() noexcept {
        if (!is_alarmed()) alarm_->store(true, order::relaxed);  // a whole family reads this line
    }

    /// For one that is not deferred. Leaves parent() as it is, for a cancellation that is on its
    /// way back up.
    void unlink() noexcept {
        cancel_node* const parent = parent_.load(order::acquire);  // pairs with orphan_children()
        if (parent == nullptr) return;
        const std::lock_guard guard(parent->lock());
        if (parent_.load(order::relaxed) != parent) return;
        child_list::remove(parent->children_, *this);
        // Release: pairs with has_children(), and is our last touch of the parent.
        parent->has_children_.store(parent->children_.first != nullptr, order::release);
    }

    [[nodiscard]] cancel_node* parent() const noexcept { return parent_.load(order::relaxed); }

    /// Deferred ones do not count.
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

    /// A child that this cancellation has not got through, or null. Several threads may be given
    /// the same one, so that none returns ahead of the news. A thread that is in that child
    /// already, and has come round again by a stop callback, is given the next.
    [[nodiscard]] cancel_node* enter_child() noexcept {
        const void* const self = platform::thread_identity();
        cancel_node* child = children_.first;
        while (child != nullptr && child->entered_by_ == self) child = child_list::next(*child);
        if (child == nullptr || child->passed_in_ == present_mark()) return nullptr;
        child->entered_by_ = self;
        return child;
    }

    /// The cancellation has got through `child`, which may have left the list meanwhile.
    void leave_child(cancel_node& child) noexcept {
        child.entered_by_ = nullptr;
        child.passed_in_ = present_mark();
        if (!child_list::contains(children_, child)) return;
        child_list::remove(children_, child);
        child_list::push_back(children_, child);
    }

    void orphan_children() noexcept {
        while (cancel_node* const child = children_.first) {
            child_list::remove(children_, *child);
            child->parent_.store(nullptr, order::release);  // pairs with unlink()
        }
        has_children_.store(false, order::relaxed);
    }

    atomic<std::uint32_t> resets_;  // each ends a cancellation; written under lock()
    atomic<bool> cancelled_;

private:
    [[nodiscard]] std::uint32_t present_mark() const noexcept {
        return resets_.load(order::relaxed) + 1;
    }

    atomic<bool> own_alarm_;
    atomic<bool> is_deferred_;
    atomic<bool> has_children_;  // written under lock()
    atomic<bool>* alarm_ = &own_alarm_;

    // Under the parent's lock.
    atomic<cancel_node*> parent_;
    links<cancel_node> in_parent_;
    const void* entered_by_ = nullptr;
    std::uint32_t passed_in_ = 0;
    using child_list = list_of<cancel_node, &cancel_node::in_parent_>;

    list_ends<cancel_node> children_;  // under lock()
};

}  // namespace tollgate::detail
