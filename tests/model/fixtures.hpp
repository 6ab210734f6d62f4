#pragma once

// What the checks pass through the library. Each has plain fields, so that a hand-over with a
// missing acquire or release is a data race.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <tollgate/detail/job.hpp>

#include "limit/queued_request.hpp"
#include "model.hpp"
#include "sync/waiter.hpp"

namespace model {

/// Stands for a critical section. Two that overlap, or are not ordered, race.
class exclusive {
public:
    [[gnu::noinline]] void enter() noexcept { ++entries_; }
    [[nodiscard]] int entries() const noexcept { return entries_; }

private:
    int entries_ = 0;
};

/// Jobs that must each be taken exactly once, by a thread that sees them as they were made.
class job_supply {
public:
    /// For one thread.
    tollgate::detail::job& make() noexcept {
        item& made = items_.at(made_++);
        made.is_pending = true;
        return made;
    }

    /// Says how many were made before it.
    std::ptrdiff_t run(tollgate::detail::job* work) noexcept {
        expect(work != nullptr);
        auto* taken = static_cast<item*>(work);
        expect(std::exchange(taken->is_pending, false));
        return taken - items_.data();
    }

    void expect_all_run() const noexcept {
        for (const item& each : items_) expect(!each.is_pending);
    }

private:
    struct item : tollgate::detail::job {
        bool is_pending = false;
    };

    std::array<item, 16> items_{};
    std::size_t made_ = 0;
};

/// A task's waiter, which calls `on_resume(verdict)` and is gone.
template <class F>
class queued_task final : public tollgate::detail::queued_request, public tollgate::detail::waiter {
public:
    /// `terms` is given this, as a gate must be.
    template <std::invocable<queued_request&> Terms>
    queued_task(const Terms& terms, const F& f) : waiter(terms(*this)), on_resume_(f) {}

    void resume() noexcept override {
        on_resume_(verdict);
        delete this;
    }
    bool remind_at(tollgate::deadline /*when*/) noexcept override { return false; }

private:
    F on_resume_;
};

/// Queues a task for one of a semaphore's permits.
template <class F>
void enqueue_task(tollgate::detail::semaphore_state& state, const F& on_resume) {
    const auto terms = [&](tollgate::detail::queued_request& /*unused*/) {
        return tollgate::detail::wait_terms{.queue = &state, .may_ride = true};
    };
    (new queued_task<F>(terms, on_resume))->join();
}

}  // namespace model
