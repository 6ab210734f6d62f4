// How parallel_for and parallel_reduce cut their ranges.

#include <tollgate/parallel.hpp>

#include <algorithm>
#include <chrono>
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

std::int64_t precise_now() noexcept {
    return platform::now().time_since_epoch().count();
}

}  // namespace

bool loop_control::begin(std::uint64_t size) noexcept {
    const worker* self = worker::current();
    if (self == nullptr) return false;
    piece_ = smallest_piece;
    if (size > smallest_piece) {
        const auto workers = static_cast<std::uint64_t>(self->home().options().workers);
        const std::uint64_t share = (size / workers) + 1;
        piece_ = std::max(share, smallest_piece);
        block_ = std::clamp<std::uint64_t>(share / blocks_per_piece, 1, longest_block);
    }
    const auto* running = static_cast<const frame*>(self->running);
    if (running != nullptr && running->owner() != nullptr) {
        cancelled_ = &running->owner()->cancelled_flag();
    }
    return true;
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

void throw_refusal(refusal reason) {
    throw admission_error(reason);
}

void reject_negative_index(std::int64_t first) {
    reject_argument("the start of a loop whose end is unsigned", first, 0, INT64_MAX);
}

}  // namespace tollgate::detail
