// when_all() forks as join() does. The parent offers all but its first child to the pool, and runs
// the first on its own driver. It then takes back the others, one by one, for as long as nobody has
// started them, so children that are not stolen cost no read-modify-write and no trip to the pool.

#include <memory>
#include <span>

#include "sync/errors.hpp"
#include "task/driver.hpp"

namespace tollgate::detail {

/// The children that a parent has offered, each on a driver of its own, in one block of memory.
///
/// The parent and each child count as running under the parent's permits until they have done their
/// part, except the last, whose count the parent goes on with. So the permits can be lent whenever
/// every child waits, and the parent never has to wait for them to come back.
class family {
public:
    /// Throws std::bad_alloc.
    [[nodiscard]] static family& offer(driver& parent, std::span<promise_core* const> roots) {
        return *new (allocate(bytes_for(roots.size()), alignof(family))) family(parent, roots);
    }

    /// Withdraws the next child, for the parent to run. False if it has started or is out of reach.
    [[nodiscard]] bool take_back(worker& self) noexcept {
        if (!children()[taken_].take_back(self)) return false;
        parent_.context().leave();
        if (++taken_ == size_) destroy();
        return true;
    }

    /// For the parent, once it has suspended. It is woken when the last child ends.
    void await_the_rest() noexcept { finish(1 + taken_); }

private:
    class child final : public driver {
    public:
        child(family& home, promise_core& root) noexcept
            : driver(home.parent_.home(), root, home.parent_.context(), home.parent_.outermost()),
              family_(home) {}

        [[nodiscard]] bool take_back(worker& self) noexcept {
            if (!self.take_back(as_job())) return false;
            if (has_suspended_) self.offer_again();  // it is here because its wait has ended
            return !has_suspended_;
        }

    private:
        void anchor() noexcept override { has_suspended_ = true; }
        void finish() noexcept override { family_.finish(1); }

        family& family_;
        bool has_suspended_ = false;
    };
    static_assert(std::is_trivially_destructible_v<child>);

    family(driver& parent, std::span<promise_core* const> roots) noexcept
        : parent_(parent), size_(roots.size()), unfinished_(size_ + 1), in_use_(size_ + 1) {
        for (std::size_t i = 0; i < size_; ++i) parent.context().enter();
        // Last first, so that this thread pops them in order.
        for (std::size_t i = size_; i-- > 0;)
            (new (children() + i) child(*this, *roots[i]))->post();
    }

    static std::size_t bytes_for(std::size_t size) noexcept {
        static_assert(alignof(child) <= alignof(family));
        return sizeof(family) + (size * sizeof(child));
    }
    child* children() noexcept { return reinterpret_cast<child*>(this + 1); }
    void destroy() noexcept {
        const std::size_t bytes = bytes_for(size_);
        this->~family();
        deallocate(this, bytes, alignof(family));
    }

    void finish(std::size_t parts) noexcept {
        // Acq_rel, both: they pair with each other, so the last sees every child's effects. There
        // are two, since the parent must not go on while another is still leaving its permit.
        if (unfinished_.fetch_sub(parts, order::acq_rel) > parts) parent_.context().leave();
        if (in_use_.fetch_sub(parts, order::acq_rel) > parts) return;
        driver& parent = parent_;
        destroy();
        parent.wake_as_last_child();
    }

    driver& parent_;
    const std::size_t size_;
    std::size_t taken_ = 0;           // the parent's
    atomic<std::size_t> unfinished_;  // children, and the parent
    atomic<std::size_t> in_use_;      // those that have not left yet
};

void all_of::rethrow_error() const {
    for (const promise_core* each : roots_) {
        if (each->error && !is_cancellation(each->error)) std::rethrow_exception(each->error);
    }
}

void all_of::await_suspend(promise_core& waiting) {
    driver& parent = driver::of(waiting);
    worker* const self = worker::current();
    // A tree that stayed on one driver to its end would keep overdue work from this thread.
    const bool may_stay =
        self != nullptr && &self->home() == &parent.home() && !self->is_wanted_elsewhere();
    const bool is_first = started_ == 0;
    if (const auto offered = roots_.subspan(may_stay ? 1 : 0); is_first && !offered.empty()) {
        parent.anchor();
        offered_ = &family::offer(parent, offered);
    }
    if (may_stay && (is_first || offered_->take_back(*self))) {
        return roots_[started_++]->start_under(waiting);
    }
    started_ = roots_.size();
    parent.suspend(waiting.self);
    offered_->await_the_rest();
}

}  // namespace tollgate::detail
