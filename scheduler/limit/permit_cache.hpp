#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

#include "platform/address_hash.hpp"
#include "platform/atomic.hpp"
#include "platform/thread.hpp"

namespace tollgate::detail {

/// Keeps a stream of small tasks off the semaphore's cache line. While the cache is on, a producer
/// takes *credit* in bulk and a worker leaves *returns* on a line of its own, both with plain
/// stores.
///
/// Anyone may collect returns at any time. Anyone who has to wait turns the cache off with one
/// process fence and flushes everything, so no permit is ever stranded.
///
/// The functions that say how many permits they freed leave it to the caller to add them to the
/// semaphore.
class permit_cache {
public:
    /// One thread's part of it, for as long as the cache exists. Every count only grows, except as
    /// return_credit() says. Those of weights wrap around, so only their difference means anything.
    class slot {
        friend class permit_cache;

        atomic<std::uint64_t> returned_;  // its holder
        [[maybe_unused]] line_gap gap_;
        atomic<std::uint64_t> collected_;  // anyone, up to `returned_`
        atomic<std::int64_t> spent_;       // its holder
        atomic<std::int64_t> granted_;     // its holder raises it; a flush lowers it to `spent_`
        atomic<std::int64_t> ceiling_;     // its holder's: what it raised `granted_` to
        atomic<std::uint64_t> mode_;       // its holder's: under which it did so
        [[maybe_unused]] line_gap middle_gap_;
        const void* holder_ = nullptr;
        slot* next_ = nullptr;
        [[maybe_unused]] line_gap end_gap_;
    };

    permit_cache() = default;
    permit_cache(const permit_cache&) = delete;
    permit_cache& operator=(const permit_cache&) = delete;
    ~permit_cache();

    [[nodiscard]] bool is_on() const noexcept { return phase(mode_.load(order::relaxed)) == on; }
    [[nodiscard]] bool is_flushing() const noexcept {
        return phase(mode_.load(order::acquire)) == flushing;  // pairs with end_flush()
    }

    /// False if it is not off, or memory ran out. The caller must then flush if the semaphore has
    /// waiters.
    [[nodiscard]] bool turn_on() noexcept;

    /// If true, the caller must free what sweep() finds and then call end_flush().
    [[nodiscard]] bool begin_flush() noexcept;
    [[nodiscard]] std::int64_t sweep() noexcept;
    void end_flush() noexcept;

    /// Frees every slot's returns.
    [[nodiscard]] std::int64_t collect() noexcept;

    /// The calling thread's. Null if the cache is off, or there are too many, or memory ran out.
    ///
    /// A slot is never given up, since anyone can empty it. A thread that is given the identity of
    /// one that has ended carries on with that one's slot.
    [[nodiscard]] slot* own_slot() noexcept {
        if (mode_if_on() == 0) return nullptr;
        const void* const self = platform::thread_identity();
        slot* const found = (*table_.load(order::relaxed))[place_of(self, 0)].load(
            order::acquire);  // pairs with find_slot()
        return found != nullptr && found->holder_ == self ? found : find_slot(self);
    }

    // For a slot's holder.

    /// Frees everything on it.
    [[nodiscard]] static std::int64_t empty(slot& mine) noexcept {
        return collect(mine) + return_credit(mine).freed;
    }

    /// Frees nothing while the cache is on, unless the weight is enormous.
    [[nodiscard]] std::int64_t put_back(slot& mine, std::int64_t weight) noexcept {
        if (weight > heaviest_return) return weight;
        // Release: pairs with collect(), and carries the task's effects to the next holder.
        mine.returned_.store(
            mine.returned_.load(order::relaxed) + static_cast<std::uint64_t>(weight),
            order::release);
        platform::compiler_fence();  // pairs with the process fence in begin_flush()
        return phase(mode_.load(order::relaxed)) == on ? 0 : collect(mine);
    }

    struct spending {
        bool admitted = false;
        std::int64_t freed = 0;
    };

    /// Spends one permit of credit.
    [[nodiscard]] spending spend(slot& mine) noexcept {
        const std::int64_t spent = mine.spent_.load(order::relaxed);
        if (spent == mine.ceiling_.load(order::relaxed)) return {};
        mine.spent_.store(spent + 1, order::relaxed);
        platform::compiler_fence();  // pairs with the process fence in begin_flush()
        if (mode_.load(order::relaxed) == mine.mode_.load(order::relaxed)) [[likely]] {
            return {.admitted = true};
        }
        return return_credit(mine);
    }

    /// Turns permits from the semaphore into credit, once the last is spent. `mode` must have been
    /// read before they were taken, and spend() must follow.
    static void grant(slot& mine, std::int64_t permits, std::uint64_t mode) noexcept;

    /// Zero unless the cache is on.
    [[nodiscard]] std::uint64_t mode_if_on() const noexcept {
        const std::uint64_t mode = mode_.load(order::acquire);  // pairs with turn_on()
        return phase(mode) == on ? mode : 0;
    }

    struct totals {
        std::int64_t uncollected = 0;
        std::int64_t unspent = 0;
        std::int64_t spent = 0;
    };
    [[nodiscard]] totals sum() const noexcept;

private:
    /// It takes billions of these to go half way round a count, which cannot happen while a
    /// collector is between two of its steps.
    static constexpr std::int64_t heaviest_return = std::int64_t{1} << 32;

    // The mode counts up through these, so that each spell of caching has its own value.
    static constexpr std::uint64_t off = 0;
    static constexpr std::uint64_t on = 1;
    static constexpr std::uint64_t flushing = 2;
    static constexpr std::uint64_t phases = 4;
    static std::uint64_t phase(std::uint64_t mode) noexcept { return mode % phases; }

    [[nodiscard]] slot* first() const noexcept {
        return slots_.load(order::acquire);  // pairs with find_slot()
    }
    /// Collecting reads every slot, so threads beyond about this many use the count directly.
    static constexpr std::size_t table_size = platform::sized(256, 4);
    using table = std::array<atomic<slot*>, table_size>;

    [[nodiscard]] static std::size_t place_of(const void* holder, std::size_t attempt) noexcept {
        return (platform::hash_of(holder, 8) + attempt) % table_size;
    }
    slot* find_slot(const void* self) noexcept;
    static std::int64_t collect(slot& from) noexcept;
    static spending return_credit(slot& mine) noexcept;

    atomic<std::uint64_t> mode_;
    atomic<table*> table_;  // by holder, with linear probing; made before the cache is first on
    atomic<slot*> slots_;   // newest first; never unlinked
};

}  // namespace tollgate::detail
