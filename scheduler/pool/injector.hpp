#pragma once

#include <cstddef>
#include <memory>
#include <span>

#include "pool/lane.hpp"
#include "pool/overflow_list.hpp"
#include "pool/steal_grace.hpp"

namespace tollgate::detail {

/// The injection queue, for work from threads outside the pool.
///
/// Each such thread borrows a lane. What overflows a lane goes to a moodycamel::ConcurrentQueue in
/// bundles: that queue never frees its blocks, and this way a burst leaves few of them behind.
class injector {
public:
    /// What take() needs room for. A bundle must be small enough for task memory.
    static constexpr std::size_t bundle_size = platform::sized(120, 2);

    /// A worker takes this many from a lane at most, and leaves the rest for others.
    static constexpr std::size_t lane_batch = platform::sized(64, 2);

    struct producer;

    /// Where a worker looks next, so that every producer gets its turn.
    using cursor = producer*;

    injector();
    injector(const injector&) = delete;
    injector& operator=(const injector&) = delete;
    ~injector();

    /// A producer is for one thread at a time. Throws std::bad_alloc.
    [[nodiscard]] producer& borrow();
    static void give_back(producer& borrowed) noexcept;

    /// If memory runs out, jobs go to `fallback`.
    void push(producer& borrowed, job& work, overflow_list& fallback) noexcept;

    struct batch {
        const producer* source = nullptr;
        std::size_t count = 0;
    };

    /// Takes some jobs of one producer, oldest first. May take nothing under contention. With a
    /// `grace`, it shares a short lane with a producer who may be about to run those jobs itself.
    [[nodiscard]] batch take(cursor& next, std::span<job*, bundle_size> into, steal_grace* grace,
                             const producer* except) noexcept;

    /// For a producer: its oldest job, if that is still in its lane.
    [[nodiscard]] static job* take_back(producer& mine) noexcept;

    /// For statistics. It takes each bundle to be full, as nearly all are.
    [[nodiscard]] std::int64_t size() const noexcept;

    [[nodiscard]] bool looks_empty() const noexcept;
    [[nodiscard]] static bool looks_empty(const producer& one) noexcept;

private:
    struct bundle;
    struct overflow;

    bool spill(producer& full, overflow_list& fallback) noexcept;
    std::size_t take_spilled(producer& source, std::span<job*, bundle_size> into) noexcept;

    std::unique_ptr<overflow> overflow_;
    atomic<producer*> producers_;  // newest first; never unlinked
};

}  // namespace tollgate::detail
