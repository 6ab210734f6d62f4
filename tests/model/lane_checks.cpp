// The lane, which has 2 slots under the checker.

#include <array>
#include <cstddef>
#include <span>

#include "fixtures.hpp"
#include "pool/lane.hpp"

namespace lane_checks {
namespace {

using model::concurrently;
using model::expect;
using tollgate::detail::job;
using tollgate::detail::lane;

class rig {
public:
    /// Whatever is left is still there.
    ~rig() {
        const model::unexplored tear_down;
        while (!jobs_.looks_empty()) take(1);
        supply_.expect_all_run();
    }

    /// Gives up if the lane is full.
    void push(int count) {
        for (int i = 0; i < count; ++i) {
            job& work = supply_.make();
            if (!jobs_.push(work)) return void(supply_.run(&work));
        }
    }

    /// Expects jobs that are newer than `previous`, and gives the newest.
    std::ptrdiff_t take(std::size_t most, std::ptrdiff_t previous = -1) {
        std::array<job*, lane::capacity + 1> taken{};
        for (job* each : std::span(taken).first(jobs_.take(std::span(taken).first(most)))) {
            const std::ptrdiff_t number = supply_.run(each);
            expect(number > std::exchange(previous, number));
        }
        return previous;
    }

    void take_one() {
        if (job* work = jobs_.take_one()) supply_.run(work);
    }

private:
    lane jobs_;
    model::job_supply supply_;
};

MODEL_CHECK(lane, jobs_arrive_whole_and_in_order) {
    rig jobs;
    concurrently([&] { jobs.push(3); }, [&] { jobs.take(lane::capacity + 1, jobs.take(1)); });
}

MODEL_CHECK(lane, two_takers_over_three_laps, .bound = 3, .samples = 20000) {
    rig jobs;
    jobs.push(2);
    const auto take = [&] { jobs.take(2, jobs.take(1 + static_cast<std::size_t>(model::any(2)))); };
    concurrently([&] { jobs.push(4); }, take, take);
}

MODEL_CHECK(lane, single_takers_race_a_batch, .bound = 3, .samples = 10000) {
    rig jobs;
    jobs.push(model::any(3));
    concurrently([&] { jobs.push(3); },
                 [&] {
                     jobs.take_one();
                     jobs.take_one();
                 },
                 [&] { model::either() ? jobs.take_one() : void(jobs.take(2)); });
}

/// The slot that is next still shows, to a thread that has not looked, the job of two laps ago.
MODEL_CHECK(lane, a_late_taker_gets_no_old_job, .bound = 3, .samples = 5000) {
    rig jobs;
    jobs.push(1);
    concurrently(
        [&] {
            for (int i = 0; i < 4; ++i) {
                jobs.take_one();
                jobs.push(1);
            }
        },
        [&] { jobs.take_one(); });
}

}  // namespace
}  // namespace lane_checks
