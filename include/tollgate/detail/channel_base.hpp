#pragma once

#include <concepts>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <optional>
#include <type_traits>
#include <utility>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/export.hpp>
#include <tollgate/detail/stop_view.hpp>
#include <tollgate/detail/task_fwd.hpp>
#include <tollgate/errors.hpp>

TOLLGATE_TEMPLATES_BEGIN

namespace tollgate::detail {

enum class channel_side : std::uint8_t { sending, receiving };

/// What the compiled library needs to know of a channel's items.
struct cargo_type {
    std::size_t size;
    std::size_t alignment;
    void (*put)(void* slot, void* value) noexcept;     ///< Moves a value into an empty slot.
    void (*take)(void* slot, void* arrival) noexcept;  ///< Empties a slot into a std::optional.
};

/// How a `T` travels. A slot that has been claimed must be filled, so the move must not throw.
template <class T, bool = std::is_nothrow_move_constructible_v<T>>
struct cargo {
    using arrival = std::optional<T>;

    /// A value on its way in.
    class parcel {
    public:
        explicit parcel(T& value) noexcept : value_(value) {}
        [[nodiscard]] T* get() const noexcept { return std::addressof(value_); }
        static bool settle(bool is_sent) noexcept { return is_sent; }

    private:
        T& value_;
    };

    static arrival unpack(arrival& got) noexcept { return std::move(got); }

    static void put(void* slot, void* value) noexcept {
        ::new (slot) T(std::move(*static_cast<T*>(value)));
    }
    static void take(void* slot, void* got) noexcept {
        T* const item = std::launder(static_cast<T*>(slot));
        static_cast<arrival*>(got)->emplace(std::move(*item));
        item->~T();
    }
    static constexpr cargo_type type{sizeof(T), alignof(T), put, take};
};

/// One whose move may throw, as that of a std::deque may, travels in a box.
template <class T>
struct cargo<T, false> : cargo<std::unique_ptr<T>> {
    class parcel {
    public:
        explicit parcel(T& value)
            : value_(value), box_(std::make_unique<T>(static_cast<source>(value))) {}
        parcel(const parcel&) = delete;
        parcel& operator=(const parcel&) = delete;
        ~parcel() { settle(false); }  // for a wait that throws

        [[nodiscard]] std::unique_ptr<T>* get() noexcept { return &box_; }
        bool settle(bool is_sent) noexcept {
            if constexpr (can_go_back) {
                if (const std::unique_ptr<T> unsent = std::move(box_)) value_ = std::move(*unsent);
            }
            return is_sent;
        }

    private:
        static constexpr bool can_go_back = std::is_nothrow_move_assignable_v<T>;
        using source = std::conditional_t<can_go_back, T&&, const T&>;

        T& value_;
        std::unique_ptr<T> box_;
    };

    static std::optional<T> unpack(std::optional<std::unique_ptr<T>>& got) {
        return got ? std::optional<T>(std::in_place, std::move(**got)) : std::nullopt;
    }
};

class channel_core;

/// The part of a channel that does not depend on its type. To *pass* is to send or to receive:
/// `item` is a sender's value, or a receiver's empty std::optional.
class TOLLGATE_API channel_base {
public:
    /// Fails every send from now on, those that wait included. What it holds can still be received.
    void close() noexcept;
    [[nodiscard]] bool closed() const noexcept;

    /// Whether it is closed and empty, which is for good.
    [[nodiscard]] bool drained() const noexcept;

    /// How many items it held a moment ago.
    [[nodiscard]] std::int64_t queued() const noexcept;
    [[nodiscard]] std::int64_t capacity() const noexcept;

protected:
    static constexpr channel_side sending = channel_side::sending;
    static constexpr channel_side receiving = channel_side::receiving;

    struct wait_limits {
        deadline until{};
        stop_view stop{};
        bool may_fail = false;  ///< If not, the cancellation of the calling task throws.
    };

    channel_base(std::int64_t capacity, const cargo_type& type);
    ~channel_base();

    /// `none`, `closed`, or `full` if it would have to wait.
    refusal try_pass(channel_side side, void* item) noexcept;
    bool pass(channel_side side, void* item, const wait_limits& limits);

    /// For a coroutine that try_pass() has told to wait.
    task<bool> async_wait(channel_side side, void* item, wait_limits limits);

private:
    std::shared_ptr<channel_core> core_;
};

}  // namespace tollgate::detail

TOLLGATE_TEMPLATES_END
