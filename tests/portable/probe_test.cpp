// The portable probe, which has only a thread's CPU clock to go by.

#include <doctest/doctest.h>

#include <chrono>
#include <thread>

#include "platform/probe.hpp"
#include "support/sync.hpp"

namespace tollgate::test {
namespace {

TEST_CASE("a thread that computed gets the benefit of the doubt, but not for ever") {
    using namespace std::chrono_literals;
    platform::probe probe;
    event computed;
    event finish;
    const std::jthread watched([&] {
        probe.attach();
        const auto start = probe.cpu_time();
        while (probe.cpu_time() - start < 10ms) {
        }
        computed.set();
        finish.wait();
    });
    computed.wait();
    // Its clock has stopped, just as if it had been descheduled.
    for (int look = 0; look < 10; ++look) CHECK_FALSE(probe.may_be_asleep());
    CHECK(eventually([&] { return probe.may_be_asleep(); }));
    finish.set();
}

}  // namespace
}  // namespace tollgate::test
