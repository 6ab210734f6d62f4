#include "sync/sleeper.hpp"

#include <algorithm>
#include <optional>

#include "sync/timer.hpp"

namespace tollgate::detail {
namespace {

/// How long the first waiter lets itself be overtaken before it demands a hand-off. Go's mutex and
/// parking_lot settle on the same figure.
constexpr std::chrono::nanoseconds overtaking_limit{platform::sized(1'000'000, 1)};

/// With the kernel's timer slack, about ten times what another wake would cost the releaser.
constexpr std::chrono::microseconds beaten_nap{20};

class sleeper final : public waiter, private timer {
public:
    sleeper(const wait_terms& terms, const interest* needs) noexcept
        : waiter(terms), until_(terms.until), needs_(needs) {
        host* own = host::current();
        if (needs != nullptr && own != nullptr && own->works_while_waiting()) busy_host_ = own;
        // A heavy request would never find enough free at once among light ones.
        overtakable = terms.allows_overtaking && weight == 1 && busy_host_ == nullptr;
    }

    refusal run(stop_view stop) noexcept {
        std::optional<leave_on_stop> on_stop;
        join();
        if (stop.stop_possible()) on_stop.emplace(stop.token(), *this);
        do {
            if (!sleep()) {
                leave(refusal::timed_out);
                // If we lost that race, the winner is about to resume us.
                while (!is_resumed()) resumed_.doze({});
            }
        } while (verdict == refusal::full && !compete());
        if (busy_host_ != nullptr) busy_host_->disarm(*this);
        return verdict;
    }

    void resume() noexcept override { resumed_.set(); }

    bool remind_at(deadline when) noexcept override {
        if (busy_host_ != nullptr) return busy_host_->arm(*this, when);
        if (when.is_never()) return true;  // it is leaving, or can wake once for nothing
        reminder_.store(when.when().time_since_epoch().count(), order::relaxed);
        resumed_.nudge();
        return true;
    }

private:
    void expire() noexcept override { counter(queue).notify(); }

    bool is_resumed() noexcept { return resumed_.is_set() && !resumed_.take_nudge(); }

    /// False if its deadline passed first.
    bool sleep() noexcept {
        for (deadline reminder;;) {
            if (resumed_.wait(std::min(until_, reminder), needs_, &queue)) {
                if (is_resumed()) return true;
                reminder = deadline::clock::time_point(
                    deadline::clock::duration(reminder_.load(order::relaxed)));
            } else if (reminder < until_) {
                reminder = {};
                counter(queue).notify();
            } else {
                return false;
            }
        }
    }

    /// Takes the permit that we were woken for. If a newcomer has it, queues again and says false.
    bool compete() noexcept {
        verdict = refusal::none;
        if (counter(queue).take_turn(weight)) return true;
        // Permits are changing hands fast. While we keep the turn, no release calls the kernel.
        platform::nap(beaten_nap);
        if (counter(queue).take_turn(weight)) return true;

        const auto now = platform::now();
        if (insist_at_.is_never()) insist_at_ = now + overtaking_limit;
        resumed_.reset();
        overtakable = now < insist_at_.when();
        locked_queue(queue).put_back(*this);
        catch_up(queue, list, weight, false);
        return false;
    }

    const deadline until_;
    const interest* const needs_;

    // Set if this thread may run a task while it waits. It could then neither take a turn nor keep
    // time, so it is handed its permits and the pool keeps time for it.
    host* busy_host_ = nullptr;

    latch resumed_;
    atomic<deadline::clock::rep> reminder_;  // comes with a nudge
    deadline insist_at_;
};

}  // namespace

refusal sleep_in_queue(const wait_terms& terms, const interest* needs) noexcept {
    return has_passed(terms.until) ? refusal::timed_out : sleeper(terms, needs).run(terms.stop);
}

}  // namespace tollgate::detail
