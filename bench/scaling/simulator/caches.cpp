#include "simulator/caches.hpp"

#include <algorithm>
#include <bit>
#include <span>

// The linker's marks at the end of the code and the end of the statics. See end(3).
extern "C" char etext, end;

namespace tollgate::simulator {
namespace {

void stall_until(ticks when) noexcept {
    const ticks length = std::max(when - os->here().clock, ticks());
    os->spend(length);
    os->totals.stalled += length;
}

}  // namespace

caches::caches()
    : first_static_(reinterpret_cast<std::uintptr_t>(&etext) / line_size),
      statics_((reinterpret_cast<std::uintptr_t>(&end) / line_size) + 1 - first_static_),
      lines_(static_cast<line*>(reserve((statics_ + (memory::size / line_size)) * sizeof(line)))) {}

void caches::drain() noexcept {
    stall_until(os->here().stores_done);
    os->spend(cost::locked_instruction);
}

void caches::admit(core_set& holders, use kind) noexcept {
    if (kind != use::load) holders.reset();
    holders.set(static_cast<std::size_t>(os->here().id));
}

ticks caches::transfer_time(const core_set& holders, use kind) noexcept {
    const auto first = static_cast<std::size_t>(os->here().id / cores_per_cache) * cores_per_cache;
    const core_set neighbours = core_set((1U << cores_per_cache) - 1) << first;
    // A reader needs any one copy, and a writer needs them all gone.
    const bool is_far =
        (holders & ~neighbours).any() && (kind != use::load || (holders & neighbours).none());
    return is_far ? cost::far_transfer : cost::near_transfer;
}

void caches::miss(line& state, use kind, bool is_atomic) noexcept {
    os->catch_up();
    if (is_hit(state, kind)) return;  // the thread has moved to another core meanwhile
    const auto take_over = [&] {
        admit(state.holders, kind);
        state.owner = static_cast<std::int16_t>(state.holders.count() == 1 ? os->here().id + 1 : 0);
    };
    if (state.holders.none()) return take_over();

    const ticks asked = os->here().clock;
    const ticks released = state.busy_until + cost::tenure;
    const bool must_queue = asked < released;
    if (!must_queue) state.holders_to_be = state.holders;
    const ticks arrival =
        std::max(asked, state.busy_until) + transfer_time(state.holders_to_be, kind);
    state.busy_until = arrival;
    admit(state.holders_to_be, kind);
    ++os->totals.transfers;

    if (must_queue) {
        stall_until(released);
        os->catch_up();
    }
    take_over();
    if (kind == use::load || kind == use::update) {
        stall_until(arrival);
    } else {
        os->here().stores_done = std::max(os->here().stores_done, arrival);
    }
    // Not by the clock, which also counts any time for which the thread was preempted.
    const bool has_waited = kind == use::load || kind == use::update;
    note_wait(state, has_waited ? arrival - asked : std::max(released - asked, ticks()), is_atomic);
}

void caches::note_wait(line& state, ticks length, bool is_atomic) noexcept {
    const model::place where = os->self().site;
    const auto add_to = [&](waits& sum) {
        // An atomic operation names a line better than a plain access does.
        if (is_atomic || sum.is_plain || sum.transfers == 0) {
            sum.where = where;
            sum.is_plain = !is_atomic;
        }
        sum.total += length;
        ++sum.transfers;
    };
    add_to(state.waited);

    const auto is_this_site = [&](const waits& site) {
        return site.is_plain != is_atomic && site.where.line() == where.line() &&
               site.where.file_name() == where.file_name();
    };
    // The library has a few hundred sites, so there is always an empty place.
    std::size_t index = (std::size_t{where.line()} * 8) % sites_.size();
    while (sites_[index].transfers != 0 && !is_this_site(sites_[index])) {
        index = (index + 1) % sites_.size();
    }
    add_to(sites_[index]);
}

std::span<caches::line> caches::lines_in(const memory& space) const noexcept {
    return {lines_, statics_ + (space.used() / line_size)};
}

void caches::reset_counts(const memory& space) noexcept {
    for (line& each : lines_in(space)) {
        if (each.holders.none()) continue;  // so that its page is never made
        each.updates = 0;
        each.waited = {};
    }
    sites_ = {};
}

void caches::summarize(const memory& space, ticks whole, scaling::insight& into) noexcept {
    const auto rank = [&](const waits& one, std::span<scaling::hot_spot> hottest) {
        if (one.transfers == 0) return;
        scaling::hot_spot spot{one.where, one.is_plain, one.transfers,
                               std::chrono::duration<double>(one.total) / whole};
        for (scaling::hot_spot& each : hottest) {
            if (spot.share > each.share) std::swap(spot, each);
        }
    };
    for (const line& each : lines_in(space)) {
        rank(each.waited, into.lines);
        if (each.writer < 0) into.shared_writes += each.updates;
    }
    for (const waits& each : sites_) rank(each, into.sites);
}

}  // namespace tollgate::simulator
