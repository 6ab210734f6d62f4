#pragma once

// Loops that work on runs of indices. The library decides how to cut and schedule them
// (scheduler/flow/numeric.cpp), and only the inner loops are compiled into the program.

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <iterator>
#include <memory>
#include <optional>
#include <ranges>
#include <type_traits>
#include <utility>
#include <vector>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/parallel.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate {

namespace detail {

/// A loop's indices, as the library sees them: offsets from 0 up to size().
template <std::integral Index>
class index_span {
public:
    template <class First, class Last>
    index_span(First first, Last last) : first_(static_cast<std::uint64_t>(first)) {
        // The comparisons take no character types, so those are promoted.
        if (std::cmp_greater_equal(+first, +last)) return;
        if (std::is_unsigned_v<Index> && std::cmp_less(+first, 0))
            reject_negative_index(static_cast<std::int64_t>(first));
        size_ = static_cast<std::uint64_t>(last) - first_;
    }

    [[nodiscard]] std::uint64_t size() const noexcept { return size_; }
    Index operator[](std::uint64_t offset) const noexcept {
        return static_cast<Index>(first_ + offset);
    }

private:
    std::uint64_t first_;
    std::uint64_t size_ = 0;
};

/// With no `chunk_size`, it chooses one.
TOLLGATE_API void for_each_chunk(std::uint64_t size, std::optional<std::int64_t> chunk_size,
                                 function_ref<void(std::uint64_t, std::uint64_t)> f);

/// One thread's total in a parallel_accumulate(). It has its cache lines to itself.
class TOLLGATE_API alignas(128) accumulator {
public:
    accumulator() = default;
    accumulator(const accumulator&) = delete;
    accumulator& operator=(const accumulator&) = delete;
    virtual ~accumulator() = default;

    /// A new one of the same kind, with nothing in it. Another thread may be adding to this one.
    [[nodiscard]] virtual std::unique_ptr<accumulator> split() const = 0;
    virtual void add(std::uint64_t first, std::uint64_t last) = 0;
    virtual void merge(accumulator& later) = 0;
};

TOLLGATE_API void accumulate_into(accumulator& total, std::uint64_t size);

/// Whether a copy of it can live in registers, and costs no more than a move.
template <class T>
concept register_sized =
    std::is_trivially_copyable_v<T> && std::copyable<T> && sizeof(T) <= 4 * sizeof(void*);

template <class Index, class Make, class Add, class Merge>
class accumulator_of final : public accumulator {
public:
    using value_type = std::invoke_result_t<Make&>;

    accumulator_of(index_span<Index> indices, Make& make, Add& add, Merge& merge)
        : indices_(indices), make_(make), add_(add), merge_(merge), value_(std::invoke(make)) {}

    value_type run() && {
        detail::accumulate_into(*this, indices_.size());
        return std::move(value_);
    }

private:
    [[nodiscard]] std::unique_ptr<accumulator> split() const override {
        return std::make_unique<accumulator_of>(indices_, make_, add_, merge_);
    }

    void add(std::uint64_t first, std::uint64_t last) override {
        // A local copy cannot be the same memory as the input, so a compiler can vectorize.
        std::conditional_t<register_sized<value_type>, value_type, value_type&> total = value_;
        const Index end = indices_[last];
        for (Index index = indices_[first]; index < end; ++index) {
            std::invoke(add_, total, Index{index});
        }
        if constexpr (register_sized<value_type>) value_ = total;
    }

    void merge(accumulator& later) override {
        value_type& other = static_cast<accumulator_of&>(later).value_;
        if constexpr (std::invocable<Merge&, value_type&, value_type>) {
            std::invoke(merge_, value_, std::move(other));
        } else {
            std::invoke(merge_, value_, other);
        }
    }

    const index_span<Index> indices_;
    Make& make_;
    Add& add_;
    Merge& merge_;
    value_type value_;
};

/// The inner loops of a scan. They keep totals in numbered slots, and slot 0 starts with `init`.
class TOLLGATE_API scan_steps {
public:
    virtual void make_slots(std::size_t count) = 0;

    /// Puts the total of these items in `slot`.
    virtual void sum(std::size_t first, std::size_t last, std::size_t slot) = 0;

    /// Writes the output for these items, starting from the total in `slot`. If it `carries`, it
    /// leaves the last of them in the next slot.
    virtual void scan(std::size_t first, std::size_t last, std::size_t slot, bool carries) = 0;

    /// Combines `slot` into the next one, from the left.
    virtual void carry(std::size_t slot) = 0;

protected:
    ~scan_steps() = default;
};

TOLLGATE_API void run_scan(scan_steps& steps, std::size_t size);

/// A scan may read an item twice, so it must not move from one.
template <class In, class Item = std::iter_reference_t<In>>
using scanned_t = std::conditional_t<std::is_rvalue_reference_v<Item>,
                                     const std::remove_reference_t<Item>&, Item>;

template <class In, class Out, class T, class Combine>
class scan_of final : public scan_steps {
public:
    scan_of(In in, Out out, T init, Combine& combine) : in_(in), out_(out), combine_(combine) {
        slots_.emplace_back(std::move(init));
    }

private:
    void make_slots(std::size_t count) override { slots_.resize(count); }

    void sum(std::size_t first, std::size_t last, std::size_t slot) override {
        In in = at(in_, first);
        T total = static_cast<T>(read(in));
        for (std::size_t left = last - first - 1; left > 0; --left) {
            total = std::invoke(combine_, std::move(total), read(++in));
        }
        slots_[slot] = std::move(total);
    }

    void scan(std::size_t first, std::size_t last, std::size_t slot, bool carries) override {
        T total = *slots_[slot];
        Out out = at(out_, first);
        for (In in = at(in_, first), end = at(in_, last); in != end; ++in, ++out) {
            total = std::invoke(combine_, std::move(total), read(in));
            *out = std::as_const(total);
        }
        if (carries) slots_[slot + 1] = std::move(total);
    }

    void carry(std::size_t slot) override {
        slots_[slot + 1] = std::invoke(combine_, T(*slots_[slot]), std::move(*slots_[slot + 1]));
    }

    static scanned_t<In> read(const In& in) { return *in; }

    template <class Iterator>
    static Iterator at(const Iterator& start, std::size_t offset) {
        return start + static_cast<std::iter_difference_t<Iterator>>(offset);
    }

    const In in_;
    const Out out_;
    Combine& combine_;
    std::vector<std::optional<T>> slots_;
};

/// Whether threads can write its elements at once. Those of a std::vector<bool> share words.
template <class Iterator>
concept separate_elements = std::random_access_iterator<Iterator> &&
                            std::is_lvalue_reference_v<std::iter_reference_t<Iterator>>;

/// As in std::ranges::fold_left, so that an `init` of 0 does not cut doubles down to ints.
template <class Range, class T, class Combine>
using scan_total_t =
    std::decay_t<std::invoke_result_t<Combine&, T, scanned_t<std::ranges::iterator_t<Range>>>>;

/// A function that does its work on its arguments. A result would be thrown away.
template <class F, class... Args>
concept in_place_function =
    std::invocable<F, Args...> && std::is_void_v<std::invoke_result_t<F, Args...>>;

template <class Merge, class T>
concept merge_function = in_place_function<Merge&, T&, T> || in_place_function<Merge&, T&, T&>;

}  // namespace detail

/// Cuts the indices from `first` up to `last` into chunks, and calls `f(start, end)` for each, in
/// parallel. There are a few dozen for each worker, and none is empty. With a `chunk_size`, every
/// chunk but the last has exactly that many indices. Stops as parallel_for does.
template <std::integral First, std::integral Last,
          plain_function<detail::index_t<First, Last>, detail::index_t<First, Last>> F>
void parallel_for_chunks(First first, Last last, F&& f,
                         std::optional<std::int64_t> chunk_size = std::nullopt) {
    const detail::index_span<detail::index_t<First, Last>> indices(first, last);
    detail::for_each_chunk(indices.size(), chunk_size, [&](std::uint64_t start, std::uint64_t end) {
        std::invoke(f, indices[start], indices[end]);
    });
}

/// A reduction for totals that are costly to make or to copy. It calls `add(total, i)` for each `i`
/// from `first` up to `last`, where each total starts as `make()`, and then `merge(total, later)`
/// until one is left. Order is kept, and a total is made only when a thread joins in.
///
/// Stops as parallel_reduce does.
template <std::integral First, std::integral Last, plain_function Make, class Add, class Merge,
          class T = std::invoke_result_t<Make&>>
    requires std::is_object_v<T> && std::move_constructible<T> &&
             detail::in_place_function<Add&, T&, detail::index_t<First, Last>> &&
             detail::merge_function<Merge, T>
[[nodiscard]] T parallel_accumulate(First first, Last last, Make&& make, Add&& add, Merge&& merge) {
    return detail::accumulator_of<detail::index_t<First, Last>, Make, Add, Merge>({first, last},
                                                                                  make, add, merge)
        .run();
}

/// The same, where each total starts as a copy of `empty`.
template <std::integral First, std::integral Last, std::copy_constructible T,
          std::invocable<T&, detail::index_t<First, Last>> Add, detail::merge_function<T> Merge>
    requires(!std::invocable<const T&> &&
             detail::in_place_function<Add&, T&, detail::index_t<First, Last>>)
[[nodiscard]] T parallel_accumulate(First first, Last last, const T& empty, Add&& add,
                                    Merge&& merge) {
    return tollgate::parallel_accumulate(first, last, [&] { return empty; }, add, merge);
}

/// An inclusive scan: `out[i]` becomes `init` combined with the items up to and including the
/// `i`th. `combine` must be associative, and order is kept. `out` may be the start of the range
/// itself. Returns the end of the output.
///
/// An item may be read twice. Stops as parallel_reduce does, with only some of the output written.
template <std::ranges::random_access_range Range, detail::separate_elements Out, class T,
          class Combine = std::plus<>,
          std::copyable Total = detail::scan_total_t<Range, T, Combine>>
    requires std::ranges::sized_range<Range> && std::convertible_to<T, Total> &&
             std::convertible_to<detail::scanned_t<std::ranges::iterator_t<Range>>, Total> &&
             std::is_invocable_r_v<Total, Combine&, Total, Total> &&
             std::indirectly_writable<Out, const Total&>
Out parallel_scan(Range&& range, Out out, T init, Combine combine = {}) {
    const auto size = static_cast<std::size_t>(std::ranges::size(range));
    detail::scan_of<std::ranges::iterator_t<Range>, Out, Total, Combine> steps(
        std::ranges::begin(range), out, static_cast<Total>(std::move(init)), combine);
    detail::run_scan(steps, size);
    return out + static_cast<std::iter_difference_t<Out>>(size);
}

}  // namespace tollgate

TOLLGATE_TEMPLATES_END
