// Small parallel steps, called again and again from a program's main thread.
//
// A Caller is built from the parameters, and has what the workloads that it enters need of:
//   caller.for_each_index(n, f)    calls f(0) ... f(n - 1) in a parallel loop      short_loops
//   caller.group(n, f)             the same, as n tasks of a new group             small_groups
//   caller.join(f, g)              calls the two in parallel                       single_joins
//   caller.stream(n, f, sink)      calls sink(f(0)) ... sink(f(n - 1)): each f in  ordered_stream
//                                  parallel, within the limit, and sink in order
#pragma once

#include <cstdint>

#include "harness/peer.hpp"
#include "workloads/roots.hpp"
#include "workloads/tally.hpp"

namespace tollgate::bench {

/// An operation is a loop, with the interlude before it.
template <class Caller>
void short_loops(const parameters& given, const referee& harness) {
    Caller caller(given);
    roots data(given.size);
    const busy_work interlude(given.interlude);
    harness.serve([&](const round& request) {
        const stopwatch watch;
        for (std::int64_t pass = 0; pass < request.count; ++pass) {
            interlude();
            caller.for_each_index(given.size, data.adder());
        }
        const sample measured = watch.stop(request.count);
        data.settle(request.count);
        return measured;
    });
}

/// Serves rounds of `fork(task)`, which must run task(0) to task(width - 1). Each is an operation.
template <class Fork>
void fork_repeatedly(const parameters& given, const referee& harness, int width, Fork fork) {
    harness.serve([&](const round& request) {
        chore body(given, request);
        const std::int64_t tasks = request.count * width;
        const stopwatch watch;
        for (std::int64_t first = 0; first < tasks; first += width) {
            fork([&body, first](int branch) { body(first + branch); });
        }
        const sample measured = watch.stop(request.count);
        tally::settle(tasks);
        return measured;
    });
}

template <class Caller>
void small_groups(const parameters& given, const referee& harness) {
    Caller caller(given);
    fork_repeatedly(given, harness, given.size, [&](auto task) { caller.group(given.size, task); });
}

template <class Caller>
void single_joins(const parameters& given, const referee& harness) {
    Caller caller(given);
    fork_repeatedly(given, harness, 2,
                    [&](auto task) { caller.join([task] { task(0); }, [task] { task(1); }); });
}

/// An operation is an item. It is in flight from the start of its work until the sink has it.
template <class Caller>
void ordered_stream(const parameters& given, const referee& harness) {
    struct alignas(isolation) arrivals {
        std::int64_t all = 0;
        std::int64_t out_of_order = 0;
    };
    Caller caller(given);
    const busy_work compute(given.work);
    harness.serve([&](const round& request) {
        gauge in_flight;
        arrivals seen;
        const auto stage = [&in_flight, compute, audit = request.audit](std::int64_t item) {
            if (audit) in_flight.enter();
            compute();
            tally::mark(item);
            return item;
        };
        const auto sink = [&in_flight, &seen, audit = request.audit](std::int64_t item) {
            if (item != seen.all++) ++seen.out_of_order;
            if (audit) in_flight.leave();
        };
        const stopwatch watch;
        caller.stream(request.count, stage, sink);
        const sample measured = watch.stop(request.count);
        tally::settle(request.count);
        check_equal("the number of results", seen.all, request.count);
        check_equal("the number of results out of order", seen.out_of_order, std::int64_t{0});
        in_flight.check_within(given.limit);
        return measured;
    });
}

}  // namespace tollgate::bench
