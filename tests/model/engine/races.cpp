// Finds data races on plain memory, from Relacy's vector clocks.
//
// Relacy's own detector sees only variables declared as rl::var, which the library's queue links,
// verdicts and ledgers are not. So the compiler reports every access here: see interposed.cpp.

#include <algorithm>
#include <array>
#include <cstdint>

#include "engine/address_map.hpp"
#include "engine/execution.hpp"

namespace model::engine {
namespace {

constexpr std::size_t granule = 8;

/// A thread's latest access of one kind to some bytes of a granule.
struct access_record {
    access_record* next;
    const void* code;
    std::size_t time;
    int thread;
    unsigned bytes;  // a bit for each
    bool writes;
};

std::array<access_record, 1 << 14> records;
std::size_t records_used = 0;
address_map<access_record*, 14> records_at;

/// Fails if `made` races with one of `earlier`. Gives the one that it supersedes, if any.
access_record* compare(const access_record& made, access_record* earlier,
                       std::uintptr_t address) noexcept {
    access_record* superseded = nullptr;
    for (; earlier != nullptr; earlier = earlier->next) {
        if (earlier->thread == made.thread) {
            if (earlier->bytes == made.bytes && earlier->writes == made.writes)
                superseded = earlier;
        } else if ((earlier->bytes & made.bytes) != 0 && (earlier->writes || made.writes) &&
                   thread_clock()[earlier->thread] < earlier->time) {
            fail(fault::race, "its %s of %#zx at code %p races with thread %d's %s at code %p",
                 made.writes ? "write" : "read", address, made.code, earlier->thread,
                 earlier->writes ? "write" : "read", earlier->code);
        }
    }
    return superseded;
}

template <class Visit>
void for_each_granule(const void* address, std::size_t size, bool writes, const void* code,
                      Visit visit) noexcept {
    if (is_freed(address)) fail(fault::use_after_free, "uses freed %p at code %p", address, code);
    const int thread = this_thread();
    access_record made{nullptr, code, ++thread_clock()[thread], thread, 0, writes};
    for (auto at = reinterpret_cast<std::uintptr_t>(address); size > 0;) {
        const std::size_t count = std::min(size, granule - (at % granule));
        made.bytes = ((1U << count) - 1) << (at % granule);
        visit(at - (at % granule), made);
        at += count;
        size -= count;
    }
}

}  // namespace

void reset_accesses() noexcept {
    records_used = 0;
    records_at.clear();
}

void note_access(const void* address, std::size_t size, bool writes, const void* code) noexcept {
    if (!is_executing() || is_thread_local(address)) return;
    for_each_granule(address, size, writes, code, [](std::uintptr_t at, const access_record& made) {
        access_record*& first = records_at[at];
        if (access_record* superseded = compare(made, first, at)) {
            superseded->time = made.time;
            superseded->code = made.code;
            return;
        }
        if (records_used == records.size()) fail(fault::livelock, "too many accesses");
        records[records_used] = made;
        records[records_used].next = first;
        first = &records[records_used++];
    });
}

void note_free(const void* address, std::size_t size, const void* code) noexcept {
    for_each_granule(address, size, true, code, [](std::uintptr_t at, const access_record& made) {
        if (access_record** first = records_at.find(at)) compare(made, *first, at);
    });
}

void forget_accesses(const void* address, std::size_t size) noexcept {
    const auto start = reinterpret_cast<std::uintptr_t>(address);
    for (std::uintptr_t at = start - (start % granule); at < start + size; at += granule) {
        if (access_record** first = records_at.find(at)) *first = nullptr;
    }
}

}  // namespace model::engine
