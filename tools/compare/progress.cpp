#include "progress.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>
#include <utility>

#include "units.hpp"

namespace tollgate::compare {
namespace {

/// A terminal has its one line rewritten. A log gets a new line each time, so it gets fewer.
constexpr std::chrono::seconds terminal_period{1};
constexpr std::chrono::seconds log_period{5};

constexpr const char* erase_line = "\r\x1b[K";

}  // namespace

progress::progress()
    : is_terminal_(isatty(STDERR_FILENO) != 0),
      thread_([this](const std::stop_token& stop) { show_until(stop); }) {}

progress::~progress() {
    thread_.request_stop();
    thread_.join();
    if (is_terminal_ && has_shown_) std::fputs(erase_line, stderr);
}

void progress::begin(std::string stage, std::size_t steps) {
    const std::scoped_lock lock(mutex_);
    stage_ = std::move(stage);
    steps_ = steps;
    done_ = 0;
}

void progress::step() {
    const std::scoped_lock lock(mutex_);
    ++done_;
}

void progress::show_until(const std::stop_token& stop) {
    const std::chrono::seconds period = is_terminal_ ? terminal_period : log_period;
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    for (auto shown = period;
         !stopped.wait_for(lock, stop, period, [&] { return stop.stop_requested(); });
         shown += period) {
        const std::string line =
            fmt::format("{}[{} s] {}: {} of {} done{}", is_terminal_ ? erase_line : "",
                        shown.count(), printable(stage_), done_, steps_, is_terminal_ ? "" : "\n");
        std::fputs(line.c_str(), stderr);
        has_shown_ = true;
    }
}

}  // namespace tollgate::compare
