#pragma once

// A trace while it is being recorded.
//
// Formatting an event costs more than a small task, so events stay in memory, in a buffer for each
// thread, until the recording ends. Nothing is counted meanwhile either: the counters of a limiter
// are worked out afterwards, from the times at which each request came and went.
//
// A thread sets a flag of its own, and then looks for a recording to add to. stop() takes the
// recording away, runs the process fence, and waits for the flags to clear. So a thread has either
// been waited for, or finds no recording.

#include <array>
#include <cstddef>
#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <tollgate/per_thread.hpp>

#include "inspect/entry.hpp"
#include "platform/thread.hpp"

namespace tollgate::detail {

/// One spell of a task, a coroutine or a stolen branch on a thread.
struct slice_event {
    moment began;
    moment ended;          ///< 0 if it outlasted the recording.
    std::uint64_t strand;  ///< The same for each spell of one task or coroutine. 0 for a branch.
    moment spawned;        ///< Only for a task's first spell.
    const std::string* label;
    const std::string* group;
    const recorded_site* where;  ///< Null if it is not known.
    std::int32_t thread;
    std::int32_t spawner;
};

/// The whole life of a request at a limiter. One that was never asked or admitted only tells the
/// limit.
struct request_event {
    std::uint64_t id;
    moment asked;
    moment admitted;
    moment ended;
    std::int64_t weight;  ///< What it added to what is in flight, in the unit of the limit.
    std::int64_t limit;
    const std::string* limiter;  ///< Empty if that has no name.
    const std::string* label;
    const recorded_site* where;
    std::int32_t thread;
    requester caller;
    bool is_explicit;
    bool is_unfinished;
};

class recording {
public:
    /// The program's trace_file does not get in the way of TOLLGATE_TRACE.
    enum class source : std::uint8_t { program, environment };
    static constexpr std::size_t sources = 2;

    /// Events that never move.
    template <class Event>
    struct event_list {
        std::vector<std::vector<Event>> blocks;
    };

    /// One thread's part. Each of its calls gives null, and counts a drop, if there is no memory.
    class buffer {
    public:
        explicit buffer(recording& whole) noexcept : whole_(whole) {}

        [[nodiscard]] slice_event* add_slice(std::string_view label,
                                             std::string_view group) noexcept;
        [[nodiscard]] request_event* add_request(std::string_view limiter,
                                                 std::string_view label) noexcept;

        event_list<slice_event> slices;
        event_list<request_event> requests;
        std::map<std::int32_t, std::string> thread_names;  ///< A buffer outlasts its thread.
        std::atomic<std::int64_t> dropped;

    private:
        template <class Event>
        Event* add(event_list<Event>& list, const std::string*& first, std::string_view first_text,
                   const std::string*& second, std::string_view second_text) noexcept;
        bool intern(const std::string*& last, std::string_view text);

        recording& whole_;
        std::set<std::string, std::less<>> texts_;
        std::array<const std::string*, 4> last_texts_{};  // which the next event usually repeats
        std::int32_t last_thread_ = 0;
    };

    /// Starts it. Throws as trace_file does.
    recording(source from, std::filesystem::path path, std::size_t memory);
    recording(const recording&) = delete;
    recording& operator=(const recording&) = delete;
    ~recording() { stop(); }

    /// Stops it and writes the file. Throws std::system_error.
    void close();

    /// The same, for a caller that cannot throw: an error goes to stderr.
    void close_or_complain() noexcept;

    [[nodiscard]] static bool is_any_on() noexcept {
        return current_[0].load(order::relaxed) != nullptr ||
               current_[1].load(order::relaxed) != nullptr;
    }

    /// Calls `add` with each recording that is on, which stays until that has returned.
    template <std::invocable<recording&> Add>
    static void for_each(Add add) noexcept {
        try {
            atomic<bool>& flag = entry_tables().local().is_recording;
            const std::unique_ptr<atomic<bool>, lower_flag> raised(&flag);
            flag.store(true, order::relaxed);
            fences().light();  // pairs with stop()
            for (const atomic<recording*>& slot : current_) {
                // Acquire: pairs with the constructor.
                if (recording* on = slot.load(order::acquire)) add(*on);
            }
        } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): nowhere to count it
        }
    }

    /// The calling thread's. Throws std::bad_alloc.
    [[nodiscard]] buffer& own_buffer() { return buffers_.local(); }

    /// Adds the limit of `issuer`, if it is named.
    static void note_limit(const gate& issuer) noexcept;

    [[nodiscard]] std::size_t index() const noexcept { return index_; }
    [[nodiscard]] moment began() const noexcept { return began_; }
    [[nodiscard]] moment ended() const noexcept { return ended_; }
    [[nodiscard]] std::int64_t dropped() const noexcept;
    [[nodiscard]] const per_thread<buffer>& buffers() const noexcept { return buffers_; }

private:
    struct lower_flag {
        // Release: pairs with stop().
        void operator()(atomic<bool>* flag) const noexcept { flag->store(false, order::release); }
    };
    struct close_file {
        void operator()(std::FILE* file) const noexcept { std::ignore = std::fclose(file); }
    };

    [[nodiscard]] static fence_pair fences() noexcept {
        static const fence_pair pair(platform::has_process_fence());
        return pair;
    }
    [[nodiscard]] bool spend(std::size_t bytes) noexcept;
    [[noreturn]] void fail() const;
    void stop() noexcept;
    void open_file();
    void add_unfinished(const std::vector<sighting>& open, moment sighted);

    static constinit std::array<atomic<recording*>, sources> current_;

    const std::size_t index_;
    std::filesystem::path path_;
    const std::uint32_t generation_ = platform::fork_generation;
    const moment began_ = this_moment();
    moment ended_ = 0;
    std::unique_ptr<std::FILE, close_file> file_;
    per_thread<buffer> buffers_{[this] { return buffer(*this); }};
    atomic<std::int64_t> memory_left_;
};

/// Writes a recording that has stopped. The caller looks for an error in `file`.
void write_trace(const recording& whole, std::FILE* file);

}  // namespace tollgate::detail
