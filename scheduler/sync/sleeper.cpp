#include "sync/sleeper.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>

#include "sync/timer.hpp"

namespace tollgate::detail {
namespace {

/// How long the first waiter lets itself be overtaken before it demands a hand-off. Go's mutex and
/// parking_lot settle on the same figure.
constexpr std::chrono::nanoseconds overtaking_limit{platform::sized(1'000'000, 1)};

/// With the kernel's timer slack, about ten times what another wake would cost the releaser.
constexpr std::chrono::microseconds beaten_nap{20};

/// A stop callback that tells ThreadSanitizer that its destructor waited for its caller. In a
/// sanitized program the linker may pair that program's copy of request_stop() with our own
/// unsanitized copy of the wait. Which word of the callback they meet on is not public.
template <class F>
class annotated_stop_callback {
public:
    annotated_stop_callback(const std::stop_token& token, F f) noexcept : callback_(token, f) {}

private:
    struct acquire_every_word {
        void operator()([[maybe_unused]] std::stop_callback<F>* ended) const noexcept {
#if !defined(TOLLGATE_THREAD_SANITIZER) && !defined(TOLLGATE_MODEL_PLATFORM)
            if (__tsan_acquire == nullptr) return;
            const std::span bytes = std::as_writable_bytes(std::span(ended, 1));
            for (std::size_t at = 0; at < bytes.size(); at += sizeof(int))
                __tsan_acquire(&bytes[at]);
#endif
        }
    };

    std::unique_ptr<std::stop_callback<F>, acquire_every_word> annotation_{&callback_};
    std::stop_callback<F> callback_;  // destroyed first
};

class sleeper final : public waiter, private timer {
public:
    sleeper(semaphore_state& state, request_handle request, const wait_terms& terms) noexcept
        : waiter(request, terms.list, terms.priority), state_(state), terms_(terms) {
        target = terms.target;
        host* own = host::current();
        if (terms.needs != nullptr && own != nullptr && own->works_while_waiting())
            busy_host_ = own;
        // A heavy request would never find enough free at once among light ones.
        overtakable = request.is_plain() && weight() == 1 && priority == 0 && busy_host_ == nullptr;
    }

    admission run(function_ref<refusal()> on_queued) noexcept {
        const auto cancel = [this] { leave(refusal::cancelled); };
        std::optional<annotated_stop_callback<decltype(cancel)>> on_stop;

        counter(state_).enqueue(*this);
        if (terms_.stop.stop_possible()) on_stop.emplace(terms_.stop.token(), cancel);
        do {
            const refusal reason = terms_.stop.stop_requested() ? refusal::cancelled : on_queued();
            if (reason != refusal::none) leave(reason);
            if (!sleep()) {
                leave(refusal::timed_out);
                // If we lost that race, the winner is about to resume us.
                while (!is_resumed()) resumed_.doze({});
            }
        } while (verdict == refusal::full && !compete());
        if (busy_host_ != nullptr) busy_host_->disarm(*this);
        return {.verdict = verdict, .loan = loan};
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
    void expire() noexcept override { counter(state_).notify(); }

    bool is_resumed() noexcept { return resumed_.is_set() && !resumed_.take_nudge(); }

    /// False if its deadline passed first.
    bool sleep() noexcept {
        for (deadline reminder;;) {
            if (resumed_.wait(std::min(terms_.until, reminder), terms_.needs, &state_)) {
                if (is_resumed()) return true;
                reminder = deadline::clock::time_point(
                    deadline::clock::duration(reminder_.load(order::relaxed)));
            } else if (reminder < terms_.until) {
                reminder = {};
                counter(state_).notify();
            } else {
                return false;
            }
        }
    }

    void leave(refusal reason) noexcept { locked_queue(state_).dismiss_if_queued(*this, reason); }

    /// Takes the permit that we were woken for. If a newcomer has it, queues again and says false.
    bool compete() noexcept {
        verdict = refusal::none;
        if (counter(state_).take_turn(weight())) return true;
        // Permits are changing hands fast. While we keep the turn, no release calls the kernel.
        platform::nap(beaten_nap);
        if (counter(state_).take_turn(weight())) return true;

        const auto now = platform::now();
        if (insist_at_.is_never()) insist_at_ = now + overtaking_limit;
        resumed_.reset();
        locked_queue queue(state_);
        overtakable = now < insist_at_.when();
        queue.put_back(*this);
        return false;
    }

    semaphore_state& state_;
    const wait_terms& terms_;

    // Set if this thread may run a task while it waits. It could then neither take a turn nor keep
    // time, so it is handed its permits and the pool keeps time for it.
    host* busy_host_ = nullptr;

    latch resumed_;
    atomic<deadline::clock::rep> reminder_;  // comes with a nudge
    deadline insist_at_;
};

}  // namespace

admission sleep_for_permits(semaphore_state& state, request_handle request, const wait_terms& terms,
                            function_ref<refusal()> on_queued) noexcept {
    if (has_passed(terms.until)) return {.verdict = refusal::timed_out};
    return sleeper(state, request, terms).run(on_queued);
}

}  // namespace tollgate::detail
