#pragma once

#include <array>
#include <bit>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <new>
#include <string_view>
#include <utility>

#include "platform/atomic.hpp"

namespace tollgate::detail {

/// Stands for a key in the queue, and is never 0. Two keys that collide only share a place in the
/// order, never a budget.
inline std::uint64_t digest_of(std::string_view key) noexcept {
    return std::hash<std::string_view>()(key) | 1;
}

/// Tells the queue's server which keys may have room again, with no lock.
///
/// A key goes into one of a few slots, or onto a stack on the heap when those are full, so the
/// server looks only at keys that were named. News of "all keys" is never wrong, and costs a look
/// at each key that waits. It therefore takes the stack's place while none does, when nobody would
/// empty the stack, and also if memory runs out.
class key_news {
public:
    key_news() = default;
    key_news(const key_news&) = delete;
    key_news& operator=(const key_news&) = delete;
    ~key_news() {
        read_overflow([](std::uint64_t /*digest*/) {});
    }

    void post(std::uint64_t digest) noexcept {
        if ((posted_.load(order::relaxed) & all) != 0) return post_all();
        for (std::size_t i = 0; i < slots_.size(); ++i) {
            std::uint64_t empty = 0;
            if (slots_[i].load(order::relaxed) == 0 &&
                slots_[i].compare_exchange(empty, digest, order::relaxed)) {
                posted_.fetch_or(std::uint64_t{1} << i, order::release);  // pairs with read()
                return;
            }
        }
        if (!is_awaited_.load(order::relaxed) || !post_overflow(digest)) post_all();
    }

    void post_all() noexcept { posted_.fetch_or(all, order::release); }  // pairs with read()

    /// Whether any key waits. A poster that sees a stale value is slower, and no less right.
    void set_awaited(bool is_awaited) noexcept { is_awaited_.store(is_awaited, order::relaxed); }

    /// One reader at a time. Calls `each` with the digests, and says whether all keys are news.
    template <std::invocable<std::uint64_t> F>
    [[nodiscard]] bool read(F each) noexcept {
        if (posted_.load(order::relaxed) == 0) return false;
        const std::uint64_t posted = posted_.exchange(0, order::acquire);  // pairs with post()
        for (std::uint64_t rest = posted & ~(all | overflowed); rest != 0; rest &= rest - 1) {
            const auto slot = static_cast<std::size_t>(std::countr_zero(rest));
            each(slots_[slot].exchange(0, order::relaxed));
        }
        if ((posted & overflowed) != 0) read_overflow(each);
        return (posted & all) != 0;
    }

private:
    static constexpr std::uint64_t all = std::uint64_t{1} << 63;
    static constexpr std::uint64_t overflowed = std::uint64_t{1} << 62;

    struct item {
        std::uint64_t digest;
        item* next;
    };

    /// The reader takes the whole stack at once, so a push cannot be fooled by a reused address.
    bool post_overflow(std::uint64_t digest) noexcept {
        item* const added = new (std::nothrow) item{digest, overflow_.load(order::relaxed)};
        if (added == nullptr) return false;
        // Release: pairs with read_overflow(), which may take it before the bit below is set.
        while (!overflow_.compare_exchange(added->next, added, order::release)) {
        }
        posted_.fetch_or(overflowed, order::release);  // pairs with read()
        return true;
    }

    /// Oldest first, so that keys take their turns in the order of their news.
    template <std::invocable<std::uint64_t> F>
    void read_overflow(F each) noexcept {
        item* oldest = nullptr;
        // Acquire: pairs with post_overflow().
        for (item* newest = overflow_.exchange(nullptr, order::acquire); newest != nullptr;) {
            item* const older = std::exchange(newest->next, oldest);
            oldest = std::exchange(newest, older);
        }
        while (oldest != nullptr) {
            each(oldest->digest);
            delete std::exchange(oldest, oldest->next);
        }
    }

    atomic<std::uint64_t> posted_;  // a bit for each slot, `overflowed` and `all`

    // Usually enough for the releases that come while one thread serves the queue.
    std::array<atomic<std::uint64_t>, platform::sized<std::size_t>(32, 1)> slots_;
    atomic<item*> overflow_;  // newest first
    atomic<bool> is_awaited_;
};

}  // namespace tollgate::detail
