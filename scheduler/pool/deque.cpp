#include "pool/deque.hpp"

#include <algorithm>
#include <chrono>
#include <new>
#include <utility>
#include <vector>

#include "platform/spin.hpp"

namespace tollgate::detail {
namespace {

/// A deque that a thief had to open by a process fence stays open for this many pops with no steal,
/// since that many ordinary fences cost about as much.
constexpr std::uint32_t pops_after_fence = platform::sized(512, 1);

/// The same where the owner opened it itself, which cost a few cache misses.
constexpr std::uint32_t pops_after_answer = platform::sized(64, 1);

/// A process fence interrupts every core, so the more there are, the more is done to avoid one.
constexpr int fence_price(int cores) noexcept {
    return std::max(1, cores / 4);
}

/// An owner that is running small tasks answers within this.
constexpr std::chrono::nanoseconds answer_time{platform::sized(1000, 1)};

constexpr std::uint32_t most_slots = std::uint32_t{1} << 30;  // distances must fit 31 bits

}  // namespace

struct deque::ring {
    std::vector<atomic<job*>> slots;
    ring* older;
};

deque::deque(fence_pair fences, int cores) noexcept
    : fences_(fences),
      answer_time_(answer_time * fence_price(cores)),
      pops_after_fence_(pops_after_fence * static_cast<std::uint32_t>(fence_price(cores))),
      pops_before_quiet_(pops_after_fence) {
    slots_ = inline_.data();
    mask_ = inline_slots - 1;
    full_at_ = inline_slots;
}

deque::~deque() {
    while (rings_ != nullptr) delete std::exchange(rings_, rings_->older);
}

std::uint64_t deque::next_epoch(std::uint64_t top, std::uint64_t mode) noexcept {
    const auto low = static_cast<std::uint32_t>((top | mode_mask) + 1);
    return (std::uint64_t{index_in(top)} << index_shift) | low | mode;
}

job* deque::pop_contested(std::uint32_t last) noexcept {
    std::uint64_t top = top_.load(order::relaxed);
    if (size(top, last) >= 0) {
        if (mode_in(top) != open) open_up();
        platform::full_fence();  // pairs with the fence in steal()
        top = top_.load(order::relaxed);
    }
    for (;;) {
        const std::int32_t above = size(top, last);
        if (above < 0) {
            bottom_.store(last + 1, order::release);  // as in pop()
            return nullptr;
        }
        if (above != 0 && above != batch - 1) break;
        // A thief that saw the old bottom may be about to take this job. Release: pairs with
        // steal(), so the next thief sees the new bottom.
        if (top_.compare_exchange(top, next_epoch(top, open), order::release)) break;
    }
    count_unstolen_pop(top);
    return slots_[last & mask_].load(order::relaxed);
}

void deque::count_unstolen_pop(std::uint64_t top) noexcept {
    if (std::exchange(top_seen_, index_in(top)) != index_in(top)) unstolen_pops_ = 0;
    if (++unstolen_pops_ < pops_before_quiet_ || !fences_.asymmetric()) return;
    unstolen_pops_ = 0;
    pops_before_quiet_ = pops_after_fence_;  // unless it is we who open it next
    top = top_.load(order::relaxed);
    top_.compare_exchange(top, next_epoch(top, quiet), order::relaxed);
}

job* deque::pop_oldest() noexcept {
    std::uint64_t top = top_.load(order::relaxed);
    if (size(top, position()) <= 0) return nullptr;
    job* oldest = slots_[index_in(top) & mask_].load(order::relaxed);
    // Release: as in pop_contested().
    if (!top_.compare_exchange(top, top + (std::uint64_t{1} << index_shift), order::release)) {
        return nullptr;
    }
    ++top_seen_;
    return oldest;
}

void deque::open_up() noexcept {
    std::uint64_t top = top_.load(order::relaxed);
    if (mode_in(top) != open) pops_before_quiet_ = pops_after_answer;
    // Release: pairs with steal(), so thieves see the bottom that our unfenced pops left.
    while (mode_in(top) != open &&
           !top_.compare_exchange(top, next_epoch(top, open), order::release)) {
    }
}

void deque::ask() noexcept {
    std::uint64_t top = top_.load(order::relaxed);
    if (mode_in(top) == quiet) top_.compare_exchange(top, top - quiet + asked, order::relaxed);
}

bool deque::force_open(std::uint64_t& top) noexcept {
    const std::uint64_t question = (top & ~mode_mask) | asked;
    // One fence will do for every thief, so whoever did not ask leaves it to the one who did. It
    // cannot leave it for ever: the asker may have lost its CPU, or have been the monitor.
    const bool has_asked = top != question;
    if (has_asked && !top_.compare_exchange(top, question, order::relaxed)) return false;
    for (spin waiting(answer_time_ * (has_asked ? 1 : 3)); waiting.again();) {
        top = top_.load(order::acquire);  // pairs with open_up()
        if (top != question) return mode_in(top) == open;
    }
    // Now each pop has either stored its bottom where we can see it, or will see the question.
    platform::process_fence();
    top = question;
    const std::uint64_t opened = next_epoch(question, open);
    // Release passes that on to other thieves; acquire pairs with open_up().
    if (top_.compare_exchange(top, opened, order::acq_rel)) top = opened;
    return mode_in(top) == open;
}

deque::loot deque::steal(std::span<job*> into) noexcept {
    if (looks_empty()) return {};
    std::uint64_t top = top_.load(order::acquire);  // pairs with every release of `top_`
    if (mode_in(top) != open && !force_open(top)) return {};
    platform::full_fence();  // pairs with the fence in pop_contested()
    const std::int32_t found = size(top, bottom_.load(order::acquire));  // pairs with push()
    if (found <= 0) return {};

    const std::size_t count =
        found >= plenty && std::cmp_greater_equal(into.size(), batch) ? batch : 1;
    if (!copy_out(index_in(top), into.first(count))) return {};
    // Release: pairs with make_room(), so our reads end before the slots are written again.
    if (!top_.compare_exchange(top, top + (std::uint64_t{count} << index_shift), order::release)) {
        return {};
    }
    return {.count = count, .position = index_in(top)};
}

bool deque::copy_out(std::uint32_t first, std::span<job*> into) noexcept {
    const auto copy = [&](std::span<const atomic<job*>> slots) {
        for (job*& each : into) each = slots[first++ & (slots.size() - 1)].load(order::relaxed);
    };
    if (grown_.load(order::relaxed) == nullptr) {
        copy(inline_);
        return true;
    }
    // Seq_cst, both: with shrink(), either it sees us or we see that the ring is gone.
    ring_readers_.fetch_add(1, order::seq_cst);
    const ring* grown = grown_.load(order::seq_cst);
    if (grown != nullptr) copy(grown->slots);
    ring_readers_.fetch_sub(1, order::release);  // pairs with shrink()
    return grown != nullptr;
}

bool deque::make_room() noexcept {
    const std::uint32_t bottom = position();
    const std::uint32_t first = index_in(top_.load(order::acquire));  // pairs with steal()
    if (bottom - first > mask_) {
        if (mask_ >= most_slots - 1) return false;
        try {
            rings_ = new ring{std::vector<atomic<job*>>(2 * (std::size_t{mask_} + 1)), rings_};
        } catch (const std::bad_alloc&) {
            return false;
        }
        for (std::uint32_t i = first; i != bottom; ++i) {
            rings_->slots[i & (rings_->slots.size() - 1)].store(
                slots_[i & mask_].load(order::relaxed), order::relaxed);
        }
        use(rings_);
    }
    full_at_ = first + mask_ + 1;
    return true;
}

void deque::use(ring* grown) noexcept {
    slots_ = grown != nullptr ? grown->slots.data() : inline_.data();
    mask_ = (grown != nullptr ? static_cast<std::uint32_t>(grown->slots.size()) : inline_slots) - 1;
    grown_.store(grown, order::seq_cst);  // pairs with copy_out()
}

void deque::shrink() noexcept {
    if (rings_ == nullptr || !looks_empty()) return;
    use(nullptr);
    full_at_ = position();
    // A reader is a few instructions from done. Seq_cst: pairs with copy_out().
    for (backoff spinning; ring_readers_.load(order::seq_cst) != 0;) spinning.wait();
    while (rings_ != nullptr) delete std::exchange(rings_, rings_->older);
}

}  // namespace tollgate::detail
