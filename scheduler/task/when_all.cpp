#include <memory>
#include <vector>

#include "sync/errors.hpp"
#include "task/fiber.hpp"

namespace tollgate::detail {
namespace {

/// The children of a when_all(). Each counts as running under the parent's permits until it ends,
/// except the last, which hands its count to the parent. So the permits can be lent whenever every
/// child waits, and the parent never has to wait for them to come back.
class family {
public:
    family(fiber& parent, std::size_t size) : parent_(parent), unfinished_(size), children_(size) {}

    /// It destroys itself when the last child ends.
    void start(std::span<promise_core* const> roots) noexcept {
        for (std::size_t i = 1; i < roots.size(); ++i) parent_.context().enter();
        // Last first, so that this thread pops them in order. The family may be gone after the
        // last.
        const std::span children(children_);
        for (std::size_t i = roots.size(); i-- > 0;) children[i].emplace(*this, *roots[i]).post();
    }

private:
    class child final : public fiber {
    public:
        child(family& home, promise_core& root) noexcept
            : fiber(home.parent_.home(), root, home.parent_.context(), home.parent_.outermost()),
              family_(home) {}

    private:
        void finish() noexcept override { family_.finish_one(); }

        family& family_;
    };

    void finish_one() noexcept {
        // Acq_rel, both: they pair with each other, so the last sees every child's effects.
        if (unfinished_.fetch_sub(1, order::acq_rel) > 1) parent_.context().leave();
        if (in_use_.fetch_sub(1, order::acq_rel) > 1) return;
        fiber& parent = parent_;
        delete this;
        parent.wake_as_last_child();
    }

    fiber& parent_;
    atomic<std::size_t> unfinished_;
    atomic<std::size_t> in_use_{unfinished_.load(order::relaxed)};  // those that have not left yet
    std::vector<std::optional<child>> children_;
};

}  // namespace

void all_of::await_resume() const {
    for (const promise_core* each : roots_) {
        if (each->error && !is_cancellation(each->error)) std::rethrow_exception(each->error);
    }
}

void all_of::await_suspend(promise_core& waiting) {
    fiber& parent = fiber::of(waiting);
    auto* children = new family(parent, roots_.size());
    parent.suspend(waiting.self);
    children->start(roots_);
}

}  // namespace tollgate::detail
