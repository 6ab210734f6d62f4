#pragma once

// An entry is what is known of one tracked request, or of one wait for a group.
//
//            open            wait           enqueue
//     free --------> asking ------> waiting -------> backlogged ---> dropped
//       ^              |               |                 |
//       |              +---------------+-----------------+ admit
//       |              v               v
//       | close      held <-------- queued ---> running <---> suspended
//       +------ (from any)   finish
//
// Each thread opens entries in a table of its own, and whoever has the request by then changes or
// closes one with plain stores. So tracking adds no read-modify-write to a task, and no lock
// unless its label or key is not that of the entry's last request. A reader walks every table, and
// takes `id` as a sequence lock: an id is never used twice, so if it is the same after the other
// fields have been read, they are all of one request.

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <forward_list>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tollgate/detail/function_ref.hpp>
#include <tollgate/per_thread.hpp>
#include <tollgate/snapshot.hpp>

#include "limit/tracker.hpp"
#include "sync/spin_lock.hpp"

namespace tollgate::detail {

class ledger;

/// Nanoseconds on the monotonic clock. 0 stands for something that has not happened.
using moment = std::int64_t;

[[nodiscard]] inline moment this_moment() noexcept {
    return std::chrono::nanoseconds(platform::now().time_since_epoch()).count();
}

enum class purpose : std::uint8_t { acquire, spawn, await_group };

enum class stage : std::uint8_t {
    asking,      ///< Its first try, which readers pass over.
    waiting,     ///< Its caller waits.
    backlogged,  ///< Its task waits.
    dropped,     ///< Its task is on its way to be told so.
    held,
    queued,
    running,
    suspended,
};

/// A strand of the program that can hold one thing while it waits for another: a tracked task, or
/// else a coroutine, or else a thread.
struct party {
    requester kind = requester::thread;
    std::uint64_t number = 0;  ///< What a person is told.
    std::uint64_t detail = 0;  ///< Tells apart those that had the same number at different times.

    friend auto operator<=>(const party&, const party&) = default;
};

/// A field of an entry. The orderings are the sequence lock's: whoever reads a later request's
/// value then sees that `id` has changed.
template <class T>
class shown {
public:
    [[nodiscard]] T get() const noexcept { return value_.load(order::acquire); }
    void set(T value) noexcept { value_.store(value, order::release); }

    /// For what is usually as it was for the last request, and need not leave other cores' caches.
    void update(T value) noexcept {
        if (get() != value) set(value);
    }

private:
    std::atomic<T> value_{};
};

struct alignas(cache_line) entry : tracked_request {
    // Written for every request.
    atomic<std::uint64_t> id;  ///< 0 while it is free.
    shown<moment> asked;       ///< Only if it had to wait.
    shown<moment> admitted;
    shown<const void*> runner;  ///< The worker that last ran its task.
    shown<std::uint64_t> turn;  ///< Among that worker's tasks, the highest is on top of its stack.
    shown<stage> now;
    shown<bool> may_end;  ///< Its wait may end though nothing is released.
    shown<bool> was_lent;
    shown<bool> is_redeemed;
    shown<requester> caller;

    // Often the same as for the last.
    alignas(cache_line) shown<const gate*> issuer;
    shown<ledger*> books;
    shown<const scope*> owner;
    shown<const job*>
        future;  ///< The task that it is, or waits for, if that can be waited for alone.
    shown<const recorded_site*> where;
    shown<std::uint64_t> party_number;  ///< These three are of its caller.
    shown<std::uint64_t> party_detail;
    shown<requester> party_kind;
    shown<purpose> made_for;
    shown<std::uint8_t> priority;
    shown<std::int32_t> thread;

    // Under the table's lock, and constant while it is open.
    alignas(cache_line) std::string label;
    std::string key;

    [[nodiscard]] bool is_borrowed() const noexcept { return was_lent.get() && !is_redeemed.get(); }

    /// In a stream of tasks each entry's line goes from the producer to a worker and back. Both use
    /// entries in order, and so can ask early. A prefetch past the end of a block does no harm.
    void prefetch_later(std::uintptr_t places) const noexcept {
        const std::uintptr_t later =
            reinterpret_cast<std::uintptr_t>(this) + (places * sizeof(entry));
        platform::prefetch_for_write(
            reinterpret_cast<void*>(later));  // NOLINT(performance-no-int-to-ptr)
    }
};

/// A copy of an entry.
struct sighting {
    std::uint64_t id;
    purpose made_for;
    stage now;
    const gate* issuer;  ///< It may be gone, as may `owner` and `runner`.
    const scope* owner;
    const job* future;
    const void* runner;
    std::uint64_t turn;
    party caller;
    bool may_end;
    moment asked;
    moment admitted;
    const recorded_site* where;
    request_snapshot request;

    /// Whether it was already so when the walk began. All that were, were so at one moment.
    bool is_settled = false;

    [[nodiscard]] bool waits() const noexcept {
        return now == stage::waiting || now == stage::backlogged;
    }
    [[nodiscard]] bool holds() const noexcept { return now >= stage::held && issuer != nullptr; }
    [[nodiscard]] bool is_task() const noexcept {
        return made_for == purpose::spawn && now > stage::waiting;
    }

    /// Who waits, or who must go on for the permit to come back.
    [[nodiscard]] party who() const noexcept {
        return is_task() ? party{requester::task, id} : caller;
    }
};

/// One thread's entries. They are handed out in a circle, which grows while over half of it is in
/// use and shrinks again, so finding a free one takes constant time on average.
class entry_table {
public:
    /// Every open entry of any thread's that is `wanted`, in no order.
    [[nodiscard]] static std::vector<sighting> sight(function_ref<bool(const entry&)> wanted);

    // For its thread.

    /// A free entry with that text. Throws std::bad_alloc.
    [[nodiscard]] entry& claim(std::string_view label, std::string_view key);

    /// Throws std::bad_alloc.
    [[nodiscard]] const recorded_site& record(call_site where) {
        const bool is_last = where.file_name() == last_file_ && where.line() == last_site_->line();
        return is_last ? *last_site_ : record_another(where);
    }

    /// Unique in the process, and never 0.
    [[nodiscard]] std::uint64_t next_id() noexcept;

    /// Set while it adds to a trace: see recording.
    atomic<bool> is_recording;

    /// A child of fork() has none of the threads that were reading or recording.
    void recover_from_fork() noexcept {
        lock_.unlock();
        is_recording.store(false, order::relaxed);
    }

private:
    static constexpr std::size_t block_size = 32;
    using block = std::array<entry, block_size>;

    struct kept_site {
        std::string file;
        std::string function;
        recorded_site site;
    };

    void next_block();
    const recorded_site& record_another(call_site where);

    entry* next_ = nullptr;
    entry* block_end_ = nullptr;
    std::size_t blocks_passed_ = 0;  // on this lap
    std::size_t claimed_ = 0;        // on this lap
    std::uint64_t last_id_ = 0;

    const char* last_file_ = nullptr;
    const recorded_site* last_site_ = nullptr;
    std::forward_list<kept_site> sites_;
    std::map<std::pair<const void*, std::uint32_t>, const kept_site*> sites_by_address_;

    [[maybe_unused]] line_gap gap_;
    spin_lock lock_;  // for readers, and for its thread to change the blocks or any text
    std::vector<std::unique_ptr<block>> blocks_;
};

/// They are never destroyed. Throws std::bad_alloc.
[[nodiscard]] per_thread<entry_table>& entry_tables();

}  // namespace tollgate::detail
