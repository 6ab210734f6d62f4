// The four workloads of the public suite tzcnt/runtime-benchmarks.
//
// A Pool is built from the parameters, and has what the workloads that it enters need of:
//   pool.run(f)               calls f inside the pool and returns when it has
//   Pool::both(f, g)          f() + g(), in parallel                          fib
//   Pool::sum(n, f)           f(0) + ... + f(n - 1), in parallel, for n >= 1  skynet, nqueens
//   Pool::all(f, g, h, i)     calls the four in parallel                      matmul
#pragma once

#include <cstddef>
#include <cstdint>

#include "harness/peer.hpp"
#include "workloads/problems.hpp"

namespace tollgate::bench {
namespace recursion {

inline constexpr int skynet_width = 10;

template <class Pool>
std::int64_t fib(int n) {
    if (n < 2) return n;
    return Pool::both([n] { return fib<Pool>(n - 1); }, [n] { return fib<Pool>(n - 2); });
}

template <class Pool>
std::int64_t skynet(std::int64_t first, std::int64_t leaves) {
    if (leaves == 1) return first;
    return Pool::sum(skynet_width, [first, each = leaves / skynet_width](int child) {
        return skynet<Pool>(first + (child * each), each);
    });
}

template <class Pool>
std::int64_t nqueens(const board& position) {
    if (position.rows == position.size) return 1;
    const placements legal = legal_placements(position);
    if (legal.count == 0) return 0;
    return Pool::sum(legal.count, [&](int choice) {
        board next = position;
        next.queens[static_cast<unsigned char>(next.rows++)] =
            legal.columns[static_cast<std::size_t>(choice)];
        return nqueens<Pool>(next);
    });
}

template <class Pool>
void matmul(const block& whole) {
    if (whole.side == leaf_side) {
        multiply_leaf(whole);
        return;
    }
    for (std::size_t inner = 0; inner < 2; ++inner) {
        Pool::all([&] { matmul<Pool>(whole.quarter(0, 0, inner)); },
                  [&] { matmul<Pool>(whole.quarter(0, 1, inner)); },
                  [&] { matmul<Pool>(whole.quarter(1, 0, inner)); },
                  [&] { matmul<Pool>(whole.quarter(1, 1, inner)); });
    }
}

}  // namespace recursion

struct known_problem {
    std::int64_t answer;
    std::int64_t operations;  ///< In one solution.
};

/// Serves rounds in which `solve` is called `count` times, entering the pool anew each time.
template <class Pool, class Solve>
void solve_repeatedly(Pool& pool, const referee& harness, known_problem problem, Solve solve) {
    harness.serve([&](const round& request) {
        const stopwatch watch;
        for (std::int64_t repeat = 0; repeat < request.count; ++repeat) {
            std::int64_t answer = -1;
            pool.run([&] { answer = solve(); });
            check_equal("the answer", answer, problem.answer);
        }
        return watch.stop(request.count * problem.operations);
    });
}

/// An operation is a fork.
inline known_problem fib_problem(int n) {
    return {.answer = fibonacci(n), .operations = fibonacci(n + 1) - 1};
}

template <class Pool>
void fib(const parameters& given, const referee& harness) {
    Pool pool(given);
    solve_repeatedly(pool, harness, fib_problem(given.size),
                     [&] { return recursion::fib<Pool>(given.size); });
}

/// An operation is a leaf.
template <class Pool>
void skynet(const parameters& given, const referee& harness) {
    Pool pool(given);
    std::int64_t leaves = 1;
    for (int level = 0; level < given.size; ++level) leaves *= recursion::skynet_width;
    solve_repeatedly(pool, harness, {.answer = leaves * (leaves - 1) / 2, .operations = leaves},
                     [&] { return recursion::skynet<Pool>(0, leaves); });
}

/// An operation is the whole search.
template <class Pool>
void nqueens(const parameters& given, const referee& harness) {
    Pool pool(given);
    const board empty{.size = static_cast<std::int8_t>(given.size)};
    solve_repeatedly(pool, harness, {.answer = queens_solutions(given.size), .operations = 1},
                     [&] { return recursion::nqueens<Pool>(empty); });
}

/// An operation is the whole product.
template <class Pool>
void matmul(const parameters& given, const referee& harness) {
    Pool pool(given);
    matrices data(static_cast<std::size_t>(given.size));
    harness.serve([&](const round& request) {
        const stopwatch watch;
        for (std::int64_t repeat = 0; repeat < request.count; ++repeat) {
            pool.run([&] { recursion::matmul<Pool>(data.whole()); });
        }
        const sample measured = watch.stop(request.count);
        data.settle(request.count);
        return measured;
    });
}

}  // namespace tollgate::bench
