#include "task/driver.hpp"
#include "task/interruption.hpp"

namespace tollgate::detail {

class alarm final : public interruption {
public:
    explicit alarm(driver& sleeper) noexcept : sleeper_(sleeper) {}

    [[nodiscard]] refusal reason() const noexcept { return reason_.load(order::relaxed); }

private:
    void ring(refusal reason) noexcept override {
        refusal first = refusal::none;
        if (reason_.compare_exchange(first, reason, order::relaxed)) sleeper_.wake();
    }

    driver& sleeper_;
    atomic<refusal> reason_{refusal::none};
};

void sleeper_awaiter::begin(promise_core& waiting) {
    driver& self = driver::of(waiting);
    const std::stop_token& stop = self.stop_token();
    auto* clock = new (alarm_.room()) alarm(self);
    self.suspend(waiting.self);
    try {
        clock->ring_at(self.home(), until_);
    } catch (...) {
        self.resume_at_once();
        throw;
    }
    clock->ring_on(stop);
}

void sleeper_awaiter::await_resume() {
    alarm_->silence();
    const refusal reason = alarm_->reason();
    alarm_->~alarm();
    if (reason == refusal::cancelled) throw admission_error(reason);
}

}  // namespace tollgate::detail
