#pragma once

// A real pool, and jobs for it.

#include <array>
#include <chrono>
#include <memory>

#include "fixtures.hpp"
#include "pool/pool.hpp"

namespace model {

using tollgate::detail::interest;
using tollgate::detail::job;
using tollgate::detail::latch;
using tollgate::detail::worker;

/// A job that is its own scope. All are siblings, to a throttle.
template <class F>
class lambda_job final : public tollgate::detail::scope, public job {
public:
    explicit lambda_job(const F& body) : job{this, nullptr}, body_(body) {}

    void execute(job& /*work*/, worker& self) noexcept override {
        scope* const outer = std::exchange(self.running, this);
        body_();
        self.running = outer;
    }
    [[nodiscard]] bool is_younger(const worker& /*thread*/,
                                  std::uint64_t /*serial*/) const noexcept override {
        return false;
    }

private:
    F body_;
};

/// A pool with either kind of fence, all of whose threads are asleep.
class pool_rig {
    using pool = tollgate::detail::pool;

public:
    pool_rig(int workers, int spares) {
        const unexplored set_up;
        lease_ = pool::start({.workers = workers,
                              .spares = spares,
                              .idle_spin = std::chrono::nanoseconds(0),
                              .membarrier = either()});
        await_quiescence();
    }

    ~pool_rig() {
        const unexplored tear_down;
        lease_.reset();
    }

    /// The job is freed with the rig.
    template <class F>
    job& make(const F& body) {
        auto work = std::make_shared<lambda_job<F>>(body);
        made_.at(static_cast<std::size_t>(count_.add(1) - 1)) = work;
        return *work;
    }

    template <class F>
    job& post(const F& body) {
        job& work = make(body);
        lease_->post(work);
        return work;
    }

    /// Posts the one job whose end await() waits for.
    template <class F>
    void post_awaited(const F& body) {
        post([this, body] {
            body();
            awaited_ended_.set();
        });
    }
    void await() { awaited_ended_.wait(); }

    /// Has one of the pool's threads run `body`, and waits for it with no word to the pool.
    template <class F>
    void run(const F& body) {
        post_awaited(body);
        await();
    }

    pool& operator*() { return *lease_; }
    pool* operator->() { return lease_.get(); }

    /// Once it has nothing to do, every thread is asleep and every seat is vacant.
    void expect_rest() {
        lease_->release_kept_seat();
        await_quiescence();
        const unexplored no_stale_reads;
        const auto seen = lease_->idle().now();
        expect(seen.is_idle() && seen.searching() == 0 && seen.vacant() == lease_->idle().seats());
        expect(!lease_->has_work() && !lease_->has_ready_threads() && lease_->waiters() == 0);
    }

private:
    std::array<std::shared_ptr<void>, 8> made_;
    ghost count_;
    event awaited_ended_;
    std::shared_ptr<pool> lease_;
};

}  // namespace model
