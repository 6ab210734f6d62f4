#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <new>
#include <optional>
#include <utility>

#include "platform/atomic.hpp"
#include "pool/scope.hpp"

namespace tollgate::detail {

/// The stack of jobs from elsewhere that a thread is in the middle of. A thread that waits for one
/// of them reads this to learn whose deque holds that job's descendants (leapfrogging, after Wagner
/// and Calder, 1993).
///
/// Following parent pointers from a stolen job was rejected: a group may outlive the task that made
/// it, so every link would need a lock or a reference count. Here an entry is reused and never
/// freed, so a reader may be wrong but is always safe, and a serial number tells it which.
class stolen_work {
    struct entry;

public:
    struct sighting {
        const entry* place;
        std::uint64_t serial;  ///< The thread's own, when the job began.
        std::uint32_t floor;   ///< Its deque's position then.
        bool is_of_scope;      ///< Whether the target was the job's owner, and not the job.
    };

    /// One job's stay on the stack.
    class guard {
    public:
        guard(stolen_work& stack, const job& work, std::uint64_t serial,
              std::uint32_t floor) noexcept
            : stack_(stack), below_(stack.top_.load(order::relaxed)), mine_(stack.take_unused()) {
            if (mine_ == nullptr) return;  // out of memory: the job merely gets no help
            // Every store is a release that pairs with find(), so whoever reads a field of a later
            // job also sees that the earlier one has ended.
            mine_->work.store(&work, order::release);
            mine_->owner.store(work.owner, order::release);
            mine_->floor.store(floor, order::release);
            mine_->below.store(below_, order::release);
            mine_->serial.store(serial, order::release);
            stack.top_.store(mine_, order::release);
        }
        guard(const guard&) = delete;
        guard& operator=(const guard&) = delete;
        ~guard() {
            if (mine_ == nullptr) return;
            mine_->serial.store(0, order::relaxed);
            stack_.top_.store(below_, order::release);  // pairs with find()
            mine_->next_unused = std::exchange(stack_.unused_, mine_);
        }

    private:
        stolen_work& stack_;
        entry* const below_;
        entry* const mine_;
    };

    stolen_work() noexcept {
        for (entry& each : inline_) each.next_unused = std::exchange(unused_, &each);
    }
    stolen_work(const stolen_work&) = delete;
    stolen_work& operator=(const stolen_work&) = delete;
    ~stolen_work() {
        while (allocated_ != nullptr) delete std::exchange(allocated_, allocated_->next_allocated);
    }

    // For the thread itself.

    /// Around work that does not descend from the present jobs. They come back with a new serial
    /// number and floor, since what was pushed meanwhile is not theirs.
    [[nodiscard]] entry* hide() noexcept {
        entry* const hidden = top_.exchange(nullptr, order::relaxed);
        for (entry* each = hidden; each != nullptr; each = each->below.load(order::relaxed)) {
            each->serial.store(0, order::relaxed);
        }
        return hidden;
    }
    void show(entry* hidden, std::uint64_t serial, std::uint32_t floor) noexcept {
        for (entry* each = hidden; each != nullptr; each = each->below.load(order::relaxed)) {
            each->floor.store(floor, order::release);  // as in guard()
            each->serial.store(serial, order::release);
        }
        top_.store(hidden, order::release);
    }

    /// Whether the newest of the jobs belongs to `owner`.
    [[nodiscard]] bool is_in_job_of(const scope* owner) const noexcept {
        const entry* const top = top_.load(order::relaxed);
        return top != nullptr && top->owner.load(order::relaxed) == owner;
    }

    // For anyone.

    /// The oldest of the newest few jobs that is `target` or belongs to it. Holds only if
    /// is_current() says so afterwards.
    [[nodiscard]] std::optional<sighting> find(const void* target) const noexcept {
        std::optional<sighting> found;
        const entry* each = top_.load(order::acquire);
        for (std::size_t seen = 0; each != nullptr && seen < usual_depth; ++seen) {
            const std::uint64_t serial = each->serial.load(order::acquire);
            const bool is_of_scope = each->owner.load(order::acquire) == target;
            if (serial != 0 && (is_of_scope || each->work.load(order::acquire) == target)) {
                found = {each, serial, each->floor.load(order::acquire), is_of_scope};
            }
            each = each->below.load(order::acquire);
        }
        return found;
    }
    [[nodiscard]] static bool is_current(const sighting& seen) noexcept {
        return seen.place->serial.load(order::relaxed) == seen.serial;
    }

private:
    // In a balanced tree each nested steal about halves the work, so few go deeper. In a lopsided
    // one two threads leapfrog without end, and each waits for the other's newest job.
    static constexpr std::size_t usual_depth = platform::sized(32, 2);

    struct entry {
        atomic<std::uint64_t> serial;  // 0 while unused or hidden
        atomic<const void*> work;
        atomic<const void*> owner;
        atomic<std::uint32_t> floor;
        atomic<entry*> below;
        entry* next_unused = nullptr;
        entry* next_allocated = nullptr;
    };

    entry* take_unused() noexcept {
        if (unused_ != nullptr) return std::exchange(unused_, unused_->next_unused);
        auto* added = new (std::nothrow) entry;
        if (added != nullptr) added->next_allocated = std::exchange(allocated_, added);
        return added;
    }

    atomic<entry*> top_;
    entry* unused_ = nullptr;
    entry* allocated_ = nullptr;
    std::array<entry, usual_depth> inline_;
};

}  // namespace tollgate::detail
