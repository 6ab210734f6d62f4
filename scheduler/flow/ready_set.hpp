#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace tollgate::detail {

/// A set of small numbers that gives up its least first. It is a tree of 64-bit words in which a
/// bit says that the word beneath it is not empty, so a step touches at most six words, and usually
/// one. A binary heap would take a mispredicted branch at each of twenty levels.
class ready_set {
public:
    /// For numbers below `bound`.
    explicit ready_set(std::uint32_t bound) {
        std::size_t total = 0;
        std::size_t words = bound;
        do {
            words = (words + width - 1) / width;
            starts_[levels_++] = total;
            total += words;
        } while (words > 1);
        words_.resize(total);
    }

    [[nodiscard]] std::int64_t size() const noexcept { return size_; }

    /// For a number that is not in it.
    void insert(std::uint32_t number) noexcept {
        if (size_++ == 0) {
            floor_ = number;
            is_floor_alone_ = true;
            return;
        }
        if (std::exchange(is_floor_alone_, false)) set_bits(floor_);
        floor_ = std::min(floor_, number);
        set_bits(number);
    }

    /// For a set that is not empty.
    [[nodiscard]] std::uint32_t take_least() noexcept {
        --size_;
        if (std::exchange(is_floor_alone_, false)) return floor_;
        std::uint32_t least = floor_ / width;
        if (words_[least] == 0) {
            least = 0;
            for (std::size_t level = levels_ - 1; level > 0; --level) least = descend(level, least);
        }
        least = floor_ = descend(0, least);
        // It is the lowest bit of each word on its path.
        std::uint32_t number = least;
        for (std::size_t level = 0; level < levels_; ++level, number /= width) {
            std::uint64_t& word = words_[starts_[level] + (number / width)];
            word &= word - 1;
            if (word != 0) break;
        }
        return least;
    }

private:
    static constexpr std::uint32_t width = 64;

    void set_bits(std::uint32_t number) noexcept {
        for (std::size_t level = 0; level < levels_; ++level, number /= width) {
            std::uint64_t& word = words_[starts_[level] + (number / width)];
            const bool was_empty = word == 0;
            word |= std::uint64_t{1} << (number % width);
            if (!was_empty) break;
        }
    }

    [[nodiscard]] std::uint32_t descend(std::size_t level, std::uint32_t word) const noexcept {
        const int lowest = std::countr_zero(words_[starts_[level] + word]);
        return (word * width) + static_cast<std::uint32_t>(lowest);
    }

    std::int64_t size_ = 0;
    std::uint32_t floor_ = 0;  // no member is less

    // The only member is `floor_`, and the tree is empty. A chain would otherwise climb all of it
    // twice for each node.
    bool is_floor_alone_ = false;

    std::size_t levels_ = 0;
    std::vector<std::uint64_t> words_;
    std::array<std::size_t, 6> starts_{};  // of each level, from the leaves up
};

}  // namespace tollgate::detail
