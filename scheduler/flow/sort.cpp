// parallel_sort: a quicksort that forks on both sides of a pivot, and partitions long runs in
// parallel too. It sees only positions, and leaves the elements to sort_steps.
//
// Three things keep it from a quicksort's bad cases:
//
// - The pivot is a median of medians, of samples whose places follow no simple pattern.
// - If the pivot equals the element before its run, which is no greater than anything in the run,
//   then all its equals are put first and are done. So k distinct values take O(n log k) steps.
//   This is from Orson Peters's pattern-defeating quicksort.
// - A run that is too many partitions deep is given to a heapsort, as in Musser's introsort.

#include <tollgate/sort.hpp>

#include <algorithm>
#include <bit>
#include <cstddef>

#include <tollgate/this_task.hpp>

#include "flow/scramble.hpp"
#include "flow/with_workers.hpp"
#include "platform/atomic.hpp"

namespace tollgate::detail {
namespace {

/// Up to here, insertion is faster than another partition.
constexpr std::size_t longest_insertion = 16;

/// A run this long takes some microseconds to sort, which is worth offering to another thread.
constexpr std::size_t shortest_forked_run = 512;

/// The same for one pass over a run.
constexpr std::size_t longest_pass = 1 << 15;

/// Each level of medians triples the samples, and is added when a run is this many times as long.
constexpr std::size_t growth_per_median = 8;

class quicksort {
public:
    quicksort(sort_steps& steps, std::size_t size, std::size_t workers) noexcept
        : steps_(steps), size_(size), longest_partition_(std::max(longest_pass, size / workers)) {}

    void run() {
        if (is_sorted(sort_steps::direction::ascending)) return;
        if (is_sorted(sort_steps::direction::descending)) {
            return pass(0, size_ / 2, [&](std::size_t first, std::size_t count) {
                steps_.swap_mirrored(first, size_ - first, count);
            });
        }
        sort(0, size_, 2 * static_cast<int>(std::bit_width(size_)));
    }

private:
    /// Thrown by one branch because another has failed. That one's exception is what is rethrown.
    struct abandoned {};

    void check() const {
        if (failed_.load(order::relaxed)) throw abandoned();
        if (this_task::stop_requested()) throw admission_error(refusal::cancelled);
    }

    /// join(), after which the caller may rely on both having run to their ends.
    void both(function_ref<void()> left, function_ref<void()> right) {
        const auto branch = [this](function_ref<void()> work) {
            try {
                check();
                work();
            } catch (const abandoned&) {  // NOLINT(bugprone-empty-catch)
            } catch (...) {
                failed_.store(true, order::relaxed);
                throw;
            }
        };
        join([&] { branch(left); }, [&] { branch(right); });
        if (failed_.load(order::relaxed)) throw abandoned();
    }

    /// Calls `step` on parts of the `count` offsets from `first`, in parallel.
    void pass(std::size_t first, std::size_t count,
              function_ref<void(std::size_t, std::size_t)> step) {
        if (count <= longest_pass) return step(first, count);
        const std::size_t half = count / 2;
        both([&] { pass(first, half, step); }, [&] { pass(first + half, count - half, step); });
    }

    bool is_sorted(sort_steps::direction way) {
        // A first look at a few spares nearly every unsorted range the full pass.
        if (!steps_.is_sorted(0, std::min(size_, longest_insertion), way)) return false;
        atomic<bool> has_fault;
        pass(0, size_ - 1, [&](std::size_t first, std::size_t pairs) {
            if (has_fault.load(order::relaxed) || steps_.is_sorted(first, first + pairs + 1, way))
                return;
            has_fault.store(true, order::relaxed);
        });
        return !has_fault.load(order::relaxed);
    }

    void sort(std::size_t first, std::size_t last, int depth_left) {
        while (last - first > longest_insertion) {
            if (depth_left-- == 0) return heap_sort(first, last - first);
            const std::size_t pivot = choose_pivot(first, last - first);
            if (pivot != first) steps_.swap(first, pivot, 1);

            // What is before a run is in its final place, so no other thread is writing it.
            if (first > 0 && !steps_.less(first - 1, first)) {
                first = partition(first + 1, last, first, sort_steps::bound::up_to_pivot);
                continue;
            }
            const std::size_t middle =
                partition(first + 1, last, first, sort_steps::bound::below_pivot) - 1;
            if (middle != first) steps_.swap(first, middle, 1);
            if (last - first >= shortest_forked_run) {
                return both([&] { sort(first, middle, depth_left); },
                            [&] { sort(middle + 1, last, depth_left); });
            }
            sort(first, middle, depth_left);
            first = middle + 1;
        }
        if (last - first > 1) steps_.insertion_sort(first, last);
    }

    std::size_t choose_pivot(std::size_t first, std::size_t length) {
        const std::size_t part = length / growth_per_median;
        const std::size_t third = length / 3;
        // The samples start up to `part` into each third, and take up no more than another `part`.
        const std::size_t start = first + (scramble(first + length) & (std::bit_floor(part) - 1));
        const auto sample = [&](std::size_t at) {
            return part < growth_per_median ? at : choose_pivot(at, part);
        };
        const std::size_t low = sample(start);
        const std::size_t middle = sample(start + third);
        return steps_.median(low, middle, sample(start + (2 * third)));
    }

    /// Partitions each half, and then swaps the two parts that are on the wrong sides.
    std::size_t partition(std::size_t first, std::size_t last, std::size_t pivot,
                          sort_steps::bound front) {
        if (last - first <= longest_partition_) return steps_.partition(first, last, pivot, front);
        const std::size_t middle = first + ((last - first) / 2);
        std::size_t left = 0;
        std::size_t right = 0;
        both([&] { left = partition(first, middle, pivot, front); },
             [&] { right = partition(middle, last, pivot, front); });
        const std::size_t misplaced = std::min(middle - left, right - middle);
        pass(0, misplaced, [&](std::size_t offset, std::size_t count) {
            steps_.swap(left + offset, right - misplaced + offset, count);
        });
        return left + (right - middle);
    }

    void heap_sort(std::size_t first, std::size_t length) {
        for (std::size_t node = length / 2; node-- > 0;) sift_down(first, node, length);
        while (--length > 0) {
            steps_.swap(first, first + length, 1);
            sift_down(first, 0, length);
        }
    }

    void sift_down(std::size_t heap, std::size_t node, std::size_t length) {
        check();
        for (std::size_t child = (2 * node) + 1; child < length; child = (2 * node) + 1) {
            if (child + 1 < length && steps_.less(heap + child, heap + child + 1)) ++child;
            if (!steps_.less(heap + node, heap + child)) return;
            steps_.swap(heap + node, heap + child, 1);
            node = child;
        }
    }

    sort_steps& steps_;
    const std::size_t size_;
    // Sharing a partition takes extra swaps, which pay only until each worker has a run of its own.
    const std::size_t longest_partition_;
    atomic<bool> failed_;
};

}  // namespace

void run_sort(sort_steps& steps, std::size_t size) {
    if (size < 2) return;
    const auto sort = [&](std::uint64_t workers) { quicksort(steps, size, workers).run(); };
    size < shortest_forked_run ? sort(1) : with_workers(sort);
}

}  // namespace tollgate::detail
