#pragma once

#include <algorithm>
#include <cstddef>
#include <functional>
#include <iterator>
#include <ranges>
#include <type_traits>
#include <utility>

#include <tollgate/numeric.hpp>

namespace tollgate {

namespace detail {

/// The inner loops of a sort, over positions. scheduler/flow/sort.cpp has the algorithm.
///
/// They move elements only by swapping two, and each checks its own bounds. So whatever the
/// comparison throws or answers, the range holds the same elements afterwards.
class TOLLGATE_API sort_steps {
public:
    /// What a partition puts first.
    enum class bound : bool { below_pivot, up_to_pivot };
    enum class direction : bool { ascending, descending };

    [[nodiscard]] virtual bool less(std::size_t a, std::size_t b) = 0;
    [[nodiscard]] virtual std::size_t median(std::size_t a, std::size_t b, std::size_t c) = 0;
    [[nodiscard]] virtual bool is_sorted(std::size_t first, std::size_t last, direction way) = 0;

    /// Swaps two runs that do not overlap.
    virtual void swap(std::size_t a, std::size_t b, std::size_t count) = 0;

    /// Swaps a run with the one that ends at `end`, back to front.
    virtual void swap_mirrored(std::size_t a, std::size_t end, std::size_t count) = 0;

    /// Returns where the second part starts. The pivot lies outside these positions.
    [[nodiscard]] virtual std::size_t partition(std::size_t first, std::size_t last,
                                                std::size_t pivot, bound front) = 0;

    virtual void insertion_sort(std::size_t first, std::size_t last) = 0;

protected:
    ~sort_steps() = default;
};

TOLLGATE_API void run_sort(sort_steps& steps, std::size_t size);

template <class Iterator, class Less>
class sort_of final : public sort_steps {
public:
    sort_of(const Iterator& start, Less less) : start_(start), less_(less) {}

private:
    using element = std::iter_value_t<Iterator>;

    bool less(std::size_t a, std::size_t b) override { return less_(*at(a), *at(b)); }

    std::size_t median(std::size_t a, std::size_t b, std::size_t c) override {
        const bool a_below_b = less(a, b);
        const std::size_t b_or_c = less(b, c) == a_below_b ? b : c;
        return less(a, c) == a_below_b ? b_or_c : a;
    }

    bool is_sorted(std::size_t first, std::size_t last, direction way) override {
        Iterator low = at(way == direction::ascending ? first : first + 1);
        Iterator high = at(way == direction::ascending ? first + 1 : first);
        // With no early exit the loop can be vectorized. The library asks about short runs.
        unsigned faults = 0;
        for (std::size_t pairs = last - first - 1; pairs > 0; --pairs, ++low, ++high) {
            faults |= less_(*high, *low) ? 1U : 0U;
        }
        return faults == 0;
    }

    void swap(std::size_t a, std::size_t b, std::size_t count) override {
        std::ranges::swap_ranges(at(a), at(a + count), at(b), at(b + count));
    }

    void swap_mirrored(std::size_t a, std::size_t end, std::size_t count) override {
        for (Iterator low = at(a), high = at(end); count > 0; --count) {
            std::ranges::iter_swap(low++, --high);
        }
    }

    std::size_t partition(std::size_t first, std::size_t last, std::size_t pivot,
                          bound front) override {
        std::conditional_t<register_sized<element>, element, element&> value = *at(pivot);
        const Iterator middle =
            front == bound::below_pivot
                ? partition_by(at(first), at(last), [&](element& e) { return less_(e, value); })
                : partition_by(at(first), at(last), [&](element& e) { return !less_(value, e); });
        return static_cast<std::size_t>(middle - start_);
    }

    /// Lomuto's scheme, swapping every element whatever the answer. On small elements that costs
    /// less than the branch would, which goes the wrong way half the time.
    template <class GoesFirst>
        requires register_sized<element>
    static Iterator partition_by(const Iterator& first, const Iterator& last,
                                 GoesFirst goes_first) {
        Iterator middle = first;
        for (Iterator each = first, end = last; each != end; ++each) {
            const bool is_first = goes_first(*each);
            std::ranges::iter_swap(middle, each);
            middle += is_first ? 1 : 0;
        }
        return middle;
    }
    template <class GoesFirst>
    static Iterator partition_by(const Iterator& first, const Iterator& last,
                                 GoesFirst goes_first) {
        return std::ranges::partition(first, last, goes_first).begin();
    }

    void insertion_sort(std::size_t first, std::size_t last) override {
        const Iterator front = at(first);
        for (Iterator next = front + 1, end = at(last); next < end; ++next) {
            for (Iterator each = next; each != front && less_(*each, each[-1]); --each) {
                std::ranges::iter_swap(each, each - 1);
            }
        }
    }

    [[nodiscard]] Iterator at(std::size_t position) const {
        return start_ + static_cast<std::iter_difference_t<Iterator>>(position);
    }

    const Iterator start_;
    const Less less_;
};

}  // namespace detail

/// Sorts in place, in parallel, as std::ranges::sort does: equal elements end in no set order.
/// `less` and `project` are called from several threads at once. It takes O(n log n) steps for any
/// input, and allocates nothing.
///
/// If `less` throws, or the enclosing group is cancelled, it rethrows or throws admission_error,
/// and the range has all its elements in some order.
template <std::ranges::random_access_range Range, class Less = std::ranges::less,
          class Project = std::identity>
    requires detail::separate_elements<std::ranges::iterator_t<Range>> &&
             std::sortable<std::ranges::iterator_t<Range>, Less, Project>
void parallel_sort(Range&& range, Less less = {}, Project project = {}) {
    detail::sort_of steps(std::ranges::begin(range), [&](auto& a, auto& b) -> bool {
        return std::invoke(less, std::invoke(project, a), std::invoke(project, b));
    });
    detail::run_sort(steps, static_cast<std::size_t>(std::ranges::distance(range)));
}

template <detail::separate_elements Iterator, class Less = std::ranges::less,
          class Project = std::identity>
    requires std::sortable<Iterator, Less, Project>
// NOLINTNEXTLINE(performance-unnecessary-value-param): by value, so that an array decays
void parallel_sort(Iterator first, Iterator last, Less less = {}, Project project = {}) {
    tollgate::parallel_sort(std::ranges::subrange(first, last), std::move(less),
                            std::move(project));
}

}  // namespace tollgate
