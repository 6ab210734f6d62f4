// How parallel_for and parallel_reduce cut their ranges.
//
// In a large pool, thieves that look at random take longer to find a loop's pieces than a short
// loop lasts, and slow its threads down as they look. So the caller times its first items. If the
// loop will repay it, the loop *spreads*: each thread that forks a half tips off one idle seat.

#include <tollgate/parallel.hpp>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <utility>

#include "platform/coarse_clock.hpp"
#include "sync/errors.hpp"
#include "task/frame.hpp"
#include "task/group.hpp"

namespace tollgate::detail {
namespace {

/// A loop is cut into a piece for each worker whether or not anyone is idle, so that thieves find
/// pieces that nobody has started.
constexpr std::uint64_t smallest_piece = 16;

/// A block is what a slow item can strand, so it is a small part of a piece. A few thousand of the
/// cheapest items hide the cost of claiming it.
constexpr std::uint64_t blocks_per_piece = 8;
constexpr std::uint64_t longest_block = 8192;
constexpr std::uint64_t block_growth = 4;

/// Nothing interrupts a block, so one aims to last no longer than this.
constexpr std::chrono::nanoseconds block_time = std::chrono::microseconds(250);

/// If the coarse clock moves this far in this many items, they may have become slower.
constexpr std::uint64_t items_per_coarse_clock = 128;
constexpr std::chrono::nanoseconds suspicious_time = std::chrono::milliseconds(1);

/// Long enough that reading the clock is a small part of it.
constexpr std::chrono::nanoseconds trial_time{500};

/// About what it takes to reach every seat and to hear back.
constexpr std::chrono::nanoseconds worth_spreading = std::chrono::microseconds(12);

std::int64_t precise_now() noexcept {
    return platform::now().time_since_epoch().count();
}

}  // namespace

bool loop_control::begin(std::uint64_t first, std::uint64_t last) noexcept {
    const std::uint64_t size = last - first;
    const worker* self = worker::current();
    if (self == nullptr) return false;
    piece_ = smallest_piece;
    if (size > smallest_piece) {
        const auto workers = static_cast<std::uint64_t>(self->home().options().workers);
        const std::uint64_t share = (size / workers) + 1;
        piece_ = std::max(share, smallest_piece);
        block_ = std::clamp<std::uint64_t>(share / blocks_per_piece, 1, longest_block);
        // Thieves take the oldest job, so tips are no use to a loop inside other parallel work.
        if (self->home().idle().is_large() && self->has_nothing_to_steal()) [[unlikely]] {
            first_ = first;
            size_ = size;
            first_seat_ = self->seat();
            trial_began_.store(precise_now(), order::relaxed);
        }
    }
    const auto* running = static_cast<const frame*>(self->running);
    if (running != nullptr && running->owner() != nullptr) {
        cancelled_ = &running->owner()->cancelled_flag();
    }
    return true;
}

void loop_control::consider_spreading(std::uint64_t next) noexcept {
    const std::int64_t began = trial_began_.load(order::relaxed);
    if (began == 0 || worker::current()->seat() != first_seat_) return;
    const std::chrono::nanoseconds took(precise_now() - began);
    if (took < trial_time) return;
    trial_began_.store(0, order::relaxed);
    if (took < worth_spreading * part_before(next)) return;
    is_spreading_.store(true, order::relaxed);
    // For the halves that it has forked already.
    for (std::uint64_t size = size_; size > piece_; size /= 2) tip_off(first_ + (size / 2));
}

/// The seats stand for equal parts of the range, so each gets one tip and neighbours get
/// neighbours.
void loop_control::tip_off(std::uint64_t first) const noexcept {
    worker& self = *worker::current();
    idle_state& idle = self.home().idle();
    const auto offset = static_cast<int>(std::lround(part_before(first) * idle.seats()));
    idle.tip_off((first_seat_ + offset) % idle.seats(), self);
}

double loop_control::part_before(std::uint64_t index) const noexcept {
    return static_cast<double>(index - first_) / static_cast<double>(size_);
}

void block_timer::start() noexcept {
    is_precise_ = true;
    unclocked_ = 0;
    began_ = precise_now();
}

// The precise clock costs as much as twenty cheap items, so it is read only while it is time that
// limits the blocks. The coarse one notices when that has become so again.
std::uint64_t block_timer::next_block(std::uint64_t last, std::uint64_t most) noexcept {
    const std::uint64_t grown = std::min(block_growth * last, most);
    if (!is_precise_) {
        unclocked_ += last;
        if (unclocked_ < items_per_coarse_clock) return grown;
        unclocked_ = 0;
        const std::int64_t now = platform::coarse_now().count();
        if (now - std::exchange(began_, now) < suspicious_time.count()) return grown;
        start();
        return 1;
    }
    const std::int64_t now = precise_now();
    const auto took = static_cast<std::uint64_t>(now - std::exchange(began_, now)) + 1;
    const std::uint64_t fits = last * static_cast<std::uint64_t>(block_time.count()) / took;
    is_precise_ = fits < most;
    if (!is_precise_) began_ = platform::coarse_now().count();
    return std::clamp<std::uint64_t>(fits, 1, grown);
}

bool move_start(remainder_record& rest, std::uint64_t first) {
    worker& self = *worker::current();
    self.checkpoint();
    if (!self.take_back(rest)) [[unlikely]] {
        return false;
    }
    rest.first = first;
    self.offer_again();
    return true;
}

void reject_negative_index(std::int64_t first) {
    reject_argument("the start of a loop whose end is unsigned", first, 0, INT64_MAX);
}

}  // namespace tollgate::detail
