#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <ranges>
#include <utility>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// The threads of a pool, for whoever looks for a job, a sleeper or a total.
///
/// Every search for work walks this list, so an entry is hidden while it has no thread, and a burst
/// of spares costs a few empty words once it has retired. Unlinking was rejected: a walker that
/// stood on an entry as it was unlinked and linked again would skip others, and lose a wake-up.
/// Here an entry never moves, and one bit says whether it is live.
template <class Entry>
class thread_list {
    static constexpr std::size_t segment_size = platform::sized(64, 2);

    struct segment {
        atomic<std::uint64_t> added;
        atomic<std::uint64_t> live;
        atomic<segment*> next;
        std::size_t first_index = 0;
        std::array<Entry*, segment_size> entries{};
    };
    using bitmap = atomic<std::uint64_t> segment::*;

public:
    /// Names an entry's bit.
    class place {
    public:
        /// Seq_cst: pairs with the walk, for a waker that must find a thread that has gone to
        /// sleep.
        void show() const noexcept { segment_->live.fetch_or(bit_, order::seq_cst); }
        void hide() const noexcept { segment_->live.fetch_and(~bit_, order::relaxed); }

    private:
        friend class thread_list;
        segment* segment_ = nullptr;
        std::uint64_t bit_ = 0;
    };

    /// Visits entries in the order that they were added, each as the `Derived` that it is.
    template <std::derived_from<Entry> Derived>
    class iterator {
    public:
        using value_type = Derived;
        using difference_type = std::ptrdiff_t;

        /// Starts at the `skipped`th entry to have been added, or the next that is in `which`.
        iterator(const segment& first, bitmap which, std::size_t skipped = 0) noexcept
            : which_(which) {
            const segment* start = &first;
            for (; start != nullptr && skipped >= segment_size; skipped -= segment_size) {
                start = after(*start);
            }
            enter(start, ~std::uint64_t{0} << (skipped % segment_size));
        }

        /// How many entries were added before this one.
        [[nodiscard]] std::size_t index() const noexcept {
            return segment_->first_index + static_cast<std::size_t>(std::countr_zero(left_));
        }

        Derived& operator*() const noexcept {
            const auto index = static_cast<std::size_t>(std::countr_zero(left_));
            return static_cast<Derived&>(*segment_->entries[index]);
        }
        iterator& operator++() noexcept {
            left_ &= left_ - 1;
            if (left_ == 0) enter(after(*segment_));
            return *this;
        }
        void operator++(int) noexcept { ++*this; }
        bool operator==(std::default_sentinel_t /*end*/) const noexcept { return left_ == 0; }

    private:
        // Seq_cst, both: they pair with add() and show().
        static const segment* after(const segment& one) noexcept {
            return one.next.load(order::seq_cst);
        }
        void enter(const segment* next, std::uint64_t wanted = ~std::uint64_t{0}) noexcept {
            for (segment_ = next; segment_ != nullptr; segment_ = after(*segment_)) {
                left_ = (segment_->*which_).load(order::seq_cst) &
                        std::exchange(wanted, ~std::uint64_t{0});
                if (left_ != 0) return;
            }
        }

        const segment* segment_ = nullptr;
        bitmap which_;
        std::uint64_t left_ = 0;
    };

    template <class Derived>
    using walk = std::ranges::subrange<iterator<Derived>, std::default_sentinel_t>;

    thread_list() = default;
    thread_list(const thread_list&) = delete;
    thread_list& operator=(const thread_list&) = delete;
    ~thread_list() {
        for (segment* each = first_.next.load(order::relaxed); each != nullptr;) {
            delete std::exchange(each, each->next.load(order::relaxed));
        }
    }

    /// For one thread at a time. The entry starts hidden. Throws std::bad_alloc.
    [[nodiscard]] place add(Entry& entry) {
        if (used_ == segment_size) {
            auto* grown = new segment;
            grown->first_index = last_->first_index + segment_size;
            std::exchange(last_, grown)->next.store(grown, order::seq_cst);  // pairs with the walk
            used_ = 0;
        }
        place given;
        given.segment_ = last_;
        given.bit_ = std::uint64_t{1} << used_;
        last_->entries[used_++] = &entry;
        last_->added.fetch_or(given.bit_, order::release);  // pairs with the walk
        return given;
    }

    template <class Derived = Entry>
    [[nodiscard]] walk<Derived> live() const noexcept {
        return {iterator<Derived>(first_, &segment::live), {}};
    }
    template <class Derived = Entry>
    [[nodiscard]] walk<Derived> all() const noexcept {
        return {iterator<Derived>(first_, &segment::added), {}};
    }

    /// Goes round the live entries from `cursor` on, until `visit` returns true, or it has seen
    /// `most` or all of them. Leaves `cursor` after the last, so that the next tour sees others.
    template <class Derived, std::predicate<Derived&> Visit>
    void tour(std::size_t& cursor, std::size_t most, Visit visit) const noexcept {
        const std::size_t start = cursor;
        for (const auto& [first, last] :
             {std::pair{start, SIZE_MAX}, std::pair{std::size_t{0}, start}}) {
            for (iterator<Derived> each(first_, &segment::live, first);
                 each != std::default_sentinel && each.index() < last; ++each) {
                cursor = each.index() + 1;
                if (visit(*each) || --most == 0) return;
            }
        }
    }

private:
    segment first_;
    segment* last_ = &first_;
    std::size_t used_ = 0;
};

}  // namespace tollgate::detail
