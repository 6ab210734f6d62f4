#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>

namespace model::engine {

/// Decides everything that can differ between executions of a check.
///
/// Relacy's own searches were rejected. Its bounded one bounds preemptions but not stale reads, so
/// it does not end on these protocols, and its random one switches threads at every other step, so
/// it all but never holds one thread still while another goes a long way.
class choices {
public:
    enum class kind : std::uint8_t { preemption, staleness, turn };

    /// Depth first, through every execution with at most `bound` departures.
    static choices bounded(int bound) noexcept;
    static choices sampled(std::int64_t count) noexcept;

    /// Makes the present execution the only one, to be run again.
    void rewind() noexcept;

    /// One of `count` options. All but the first `ordinary` are departures.
    int pick(kind what, int count, int ordinary = 1) noexcept;

    /// Moves on to the next execution, if there is one.
    bool advance() noexcept;

    [[nodiscard]] std::int64_t executions() const noexcept { return executions_; }

    [[nodiscard]] bool is_sampled() const noexcept { return samples_ > 0; }

    /// Whether the bound ruled any execution out.
    [[nodiscard]] bool was_cut() const noexcept { return was_cut_; }

private:
    enum class mode : std::uint8_t { bounded, sampled, replayed };

    struct step {
        std::uint8_t taken;
        std::uint8_t count;
    };

    explicit choices(mode how) noexcept : mode_(how) {}
    int sample(kind what, int count, int ordinary) noexcept;
    int below(int count) noexcept;

    mode mode_;
    int bound_ = 0;
    int departures_ = 0;
    bool was_cut_ = false;
    std::int64_t executions_ = 1;
    std::int64_t samples_ = 0;

    std::mt19937 random_;  // the default seed, so that every run is the same
    int preemption_odds_ = 2;
    int staleness_odds_ = 2;

    std::array<step, 1 << 16> path_{};  // far more than the steps before a livelock is called
    std::size_t length_ = 0;
    std::size_t position_ = 0;
};

}  // namespace model::engine
