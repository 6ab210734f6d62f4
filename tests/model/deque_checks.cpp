// The work-stealing deque. Under the checker a batch is 2 jobs and there are 4 inline slots.

#include <array>
#include <cstdint>
#include <span>

#include "fixtures.hpp"
#include "pool/deque.hpp"

namespace deque_checks {
namespace {

using model::concurrently;
using model::expect;
using tollgate::detail::deque;
using tollgate::detail::fence_pair;
using tollgate::detail::job;

/// A deque that starts in each of its modes, and runs whatever is taken from it.
class rig {
public:
    explicit rig(int jobs) {
        const model::unexplored set_up;
        if (start_ == mode::quiet) {
            push(1);
            expect(pop());
        }
        push(jobs);
    }

    /// Whatever is left is still there for the owner.
    ~rig() {
        const model::unexplored tear_down;
        while (pop()) {
        }
        supply_.expect_all_run();
    }

    void push(int count) {
        for (int i = 0; i < count; ++i) expect(jobs_.push(supply_.make()));
    }

    bool pop() { return run(jobs_.pop()); }
    void peek() {
        if (jobs_.pop() != nullptr) jobs_.unpop();
    }
    /// As a join does.
    void fork_and_reclaim() {
        job& branch = supply_.make();
        expect(jobs_.push(branch));
        jobs_.take_back_if_quiet(branch) ? run(&branch) : pop();
    }
    bool pop_oldest() { return run(jobs_.pop_oldest()); }

    bool steal(std::size_t most = deque::batch) {
        std::array<job*, deque::batch> taken{};
        const std::size_t count = jobs_.steal(std::span(taken).first(most)).count;
        for (job* each : std::span(taken).first(count)) supply_.run(each);
        return count > 0;
    }

    deque* operator->() { return &jobs_; }

private:
    enum class mode : std::uint8_t { symmetric, open, quiet };

    bool run(job* work) {
        if (work != nullptr) supply_.run(work);
        return work != nullptr;
    }

    mode start_ = static_cast<mode>(model::any(3));
    deque jobs_{fence_pair(start_ != mode::symmetric)};
    model::job_supply supply_;
};

MODEL_CHECK(deque, the_last_job_goes_to_one_side, .bound = 5, .samples = 5000) {
    rig jobs(1);
    model::ghost taken;
    concurrently([&] { taken.add(jobs.pop() ? 1 : 0); }, [&] { taken.add(jobs.steal() ? 1 : 0); });
    expect(taken.get() == 1);
}

MODEL_CHECK(deque, a_thief_needs_no_help_from_the_owner) {
    rig jobs(1);
    concurrently([&] {
        while (!jobs.steal()) tollgate::platform::yield();
    });
}

MODEL_CHECK(deque, a_stolen_job_is_whole, .bound = 3, .samples = 10000) {
    rig jobs(0);
    concurrently(
        [&] {
            jobs.push(2);
            jobs.pop();
            jobs.pop();
            jobs.push(1);
        },
        [&] {
            jobs.steal();
            jobs.steal();
        });
}

MODEL_CHECK(deque, an_inline_join_races_a_thief, .bound = 3, .samples = 5000) {
    rig jobs(model::any(2));
    concurrently([&] { jobs.fork_and_reclaim(); },
                 [&] {
                     if (model::either()) jobs->ask();
                     jobs.steal();
                 });
}

MODEL_CHECK(deque, a_pop_is_undone, .bound = 3, .samples = 5000) {
    rig jobs(0);
    concurrently(
        [&] {
            jobs.push(1 + model::any(2));
            jobs.peek();
        },
        [&] { jobs.steal(); });
}

MODEL_CHECK(deque, a_batch_races_the_owner, .bound = 3, .samples = 10000) {
    rig jobs(2 + model::any(3));
    concurrently(
        [&] {
            for (int i = 0; i < 3; ++i) jobs.pop();
        },
        [&] {
            jobs.steal();
            jobs.steal();
        });
}

MODEL_CHECK(deque, two_thieves_race_the_owner, .bound = 2, .samples = 30000) {
    rig jobs(2 + model::any(2));
    concurrently(
        [&] {
            jobs.pop();
            model::either() ? jobs->open_up() : void(jobs.pop());
        },
        [&] { jobs.steal(); }, [&] { jobs.steal(1); });
}

MODEL_CHECK(deque, the_owner_takes_the_oldest, .bound = 3, .samples = 10000) {
    rig jobs(2 + model::any(2));
    concurrently(
        [&] {
            jobs.pop();
            jobs.pop_oldest();
            jobs.push(1);
        },
        [&] { jobs.steal(); });
}

MODEL_CHECK(deque, slots_are_reused, .bound = 2, .samples = 10000) {
    rig jobs(4);
    concurrently([&] { jobs.push(2); },
                 [&] {
                     jobs.steal();
                     jobs.steal();
                 });
}

MODEL_CHECK(deque, it_grows_under_a_thief, .bound = 2, .samples = 10000) {
    rig jobs(model::either() ? 4 : 8);
    concurrently(
        [&] {
            jobs.push(2);
            jobs.pop();
        },
        [&] {
            jobs.steal();
            jobs.steal(1);
        });
}

MODEL_CHECK(deque, it_shrinks_under_a_thief, .bound = 3, .samples = 5000) {
    rig jobs(5);
    {
        const model::unexplored set_up;
        for (int i = 0; i < 4; ++i) jobs.pop();
    }
    concurrently(
        [&] {
            jobs.pop();
            jobs->shrink();
            jobs.push(model::either() ? 1 : 5);
        },
        [&] { jobs.steal(); });
}

}  // namespace
}  // namespace deque_checks
