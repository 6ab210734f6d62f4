#include "task/index_share.hpp"

#include <algorithm>
#include <chrono>
#include <mutex>

#include "task/group.hpp"

namespace tollgate::detail {
namespace {

/// A chunk aims to last this long: some hundreds of times what claiming it costs.
constexpr std::chrono::nanoseconds chunk_time = std::chrono::microseconds(40);

/// A runner then makes way for the pool's other work. Replacing it costs a few microseconds.
constexpr std::chrono::nanoseconds runner_time = std::chrono::milliseconds(4);

}  // namespace

void index_share::produce() {
    home_.spawn_runners(
        all_started_.get_token(), [this] { return needs_runner(); },
        [this] { return make_runner(); });
}

task<> index_share::async_produce() {
    const auto is_needed = [this] { return needs_runner(); };
    const auto make = [this] { return make_runner(); };
    const task<> spawning = home_.async_spawn_runners(all_started_.get_token(), is_needed, make);
    co_await spawning;
}

task_record* index_share::make_runner() {
    const auto runner = [this] { run(); };
    task_record* task = make_recycled<closure_task<decltype(runner)>>(runner, no_drop_handler());
    const std::lock_guard guard(lock_);
    ++runners_on_their_way_;
    return task;
}

/// Each runner starts at least one item, if there is one.
bool index_share::needs_runner() noexcept {
    const std::lock_guard guard(lock_);
    return size_ - next_ > runners_on_their_way_ || unstarted() > runners_on_their_way_;
}

bool index_share::ran_everything() noexcept {
    const std::lock_guard guard(lock_);
    return unstarted() == 0 && !was_cut_short_.load(order::relaxed);
}

std::size_t index_share::unstarted() const noexcept {
    std::size_t count = size_ - next_;
    for (const chunk& each : chunks_) count += each.left();
    return count;
}

void index_share::run() {
    std::unique_lock guard(lock_);
    --runners_on_their_way_;
    chunk& mine = adopt_chunk();
    std::int64_t items = 0;
    if (mine.left() > 0 || refill(mine, 1)) {
        const std::size_t first = mine.next.fetch_add(1, order::relaxed);
        guard.unlock();
        items = run_items(mine, first);
        guard.lock();
    }
    mine.has_runner = false;
    const bool is_last = next_ == size_ && unstarted() == 0;
    guard.unlock();
    if (items != 1) home_.gate_or_null()->count_admissions(items - 1);
    if (is_last) all_started_.request_stop();
}

std::int64_t index_share::run_items(chunk& mine, std::size_t first) noexcept {
    gate& issuer = *home_.gate_or_null();
    const request_handle permit = frame::current()->request();
    const auto started = platform::now();
    auto claimed = started;
    std::size_t most = 1;
    run_item(first);
    for (std::int64_t items = 1;;) {
        if (issuer.is_crowded() || home_.check_cancelled()) return items;
        if (const std::size_t index = mine.next.fetch_add(1, order::relaxed); index < mine.end) {
            tell(&tracker::renew, permit, false);
            run_item(index);
            ++items;
            continue;
        }
        const auto now = platform::now();
        if (now - started > runner_time) return items;
        const auto took = now - std::exchange(claimed, now);
        most = took < chunk_time ? 2 * most
                                 : 1 + (most / static_cast<std::size_t>(1 + took / chunk_time));
        most = std::min(most, size_);
        const std::lock_guard guard(lock_);
        if (!refill(mine, most)) return items;
    }
}

void index_share::run_item(std::size_t index) noexcept {
    try {
        f_(index);
    } catch (...) {
        if (home_.check_cancelled()) was_cut_short_.store(true, order::relaxed);
        home_.fail(std::current_exception());
    }
}

/// A chunk that another runner left unfinished, so that items start in order; else an empty one.
index_share::chunk& index_share::adopt_chunk() {
    chunk* best = nullptr;
    for (chunk& each : chunks_) {
        if (each.has_runner || (best != nullptr && each.left() == 0)) continue;
        if (best == nullptr || best->left() == 0 || each.end < best->end) best = &each;
    }
    if (best == nullptr) best = &chunks_.emplace_back();
    best->has_runner = true;
    return *best;
}

bool index_share::refill(chunk& mine, std::size_t most) noexcept {
    const auto assign = [&](std::size_t first, std::size_t end) {
        mine.next.store(first, order::relaxed);
        mine.end = end;
        return true;
    };
    if (next_ < size_) {
        const std::size_t first = next_;
        next_ += std::min(most, size_ - first);
        return assign(first, next_);
    }
    for (;;) {
        chunk& victim = *std::ranges::max_element(chunks_, {}, &chunk::left);
        const std::size_t count = std::min(most, (victim.left() + 1) / 2);
        if (count == 0 && unstarted() == 0) return false;
        if (count == 0) continue;
        const std::size_t first = victim.next.fetch_add(count, order::relaxed);
        if (first < victim.end) return assign(first, std::min(first + count, victim.end));
    }
}

}  // namespace tollgate::detail
