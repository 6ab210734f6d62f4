#include "simulator/kernel.hpp"

#include <ucontext.h>

#include <algorithm>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>

namespace tollgate::simulator {
namespace {

constexpr std::size_t stack_size = std::size_t{1} << 20;

static_assert(most_cores + kernel::most_threads <= agenda::most_slots);

}  // namespace

kernel::kernel(int cores, memory& space)
    : space_(space),
      cores_(static_cast<std::size_t>(cores)),
      steps_(cores_.size()),
      alarms_(cores_.size() + most_threads) {
    // The kernel must not allocate once threads run, since their heap would serve it.
    threads_.reserve(most_threads);
    sleepers_.reserve(most_threads);
    for (int id = 0; core & each : cores_) {
        each.id = id++;
        each.queue.reserve(most_threads);
    }
}

void kernel::run(std::function<void()> first) {
    thread& main = threads_.emplace_back();
    main.body = std::move(first);
    here_ = cores_.data();
    here_->queue.push_back(&main);
    dispatch(*here_);
    os = this;
    if (_setjmp(outside_) == 0) switch_to(main);
    os = nullptr;
    if (threads_[0].is == thread::state::ended) return;
    std::string text = "deadlock, with each thread's last atomic operation at";
    for (const thread* each : sleepers_) {
        text += "\n  " + std::to_string(each->id) + ": " + each->site.file_name() + ':' +
                std::to_string(each->site.line());
    }
    throw std::runtime_error(text);
}

// Fibers.

void kernel::enter() noexcept {
    thread& self = os->self();
    std::exchange(self.body, nullptr)();
    os->wake(&self, most_threads);
    os->take_off(os->here(), thread::state::ended, os->here().clock);
    if (self.id == 0) _longjmp(os->outside_, 1);
    os->dispatch(os->here());
    os->reschedule();
}

/// By _longjmp, since swapcontext makes a system call each time.
void kernel::switch_to(thread& next) noexcept {
    thread* const previous = std::exchange(on_host_, &next);
    if (previous == &next) return;
    if (previous != nullptr && _setjmp(previous->registers) != 0) return;
    if (std::exchange(next.has_started, true)) {
        locals_.switch_to(next.id);
        _longjmp(next.registers, 1);
    }
    locals_.start(next.id);
    static ucontext_t fresh;
    getcontext(&fresh);
    fresh.uc_stack.ss_sp = space_.take_pages(stack_size);
    fresh.uc_stack.ss_size = stack_size;
    makecontext(&fresh, enter, 0);
    setcontext(&fresh);
}

// Who goes next.

void kernel::reschedule() noexcept {
    publish(*std::exchange(here_, nullptr));
    while (alarms_.first_time() <= steps_.first_time()) {
        if (alarms_.first_time() == agenda::never) _longjmp(outside_, 1);
        ring(alarms_.first_slot(), alarms_.first_time());
    }
    here_ = &cores_[steps_.first_slot()];
    steps_.set(steps_.first_slot(), agenda::never);
    horizon_ = std::min(steps_.first_time(), alarms_.first_time());
    switch_to(*here_->running);
}

void kernel::publish(const core& changed) noexcept {
    if (&changed == here_) return;
    const ticks next = changed.running != nullptr ? changed.clock : agenda::never;
    steps_.set(static_cast<std::size_t>(changed.id), next);
    horizon_ = std::min(horizon_, next);
}

void kernel::set_alarm(const thread& sleeper, ticks when) noexcept {
    alarms_.set(cores_.size() + static_cast<std::size_t>(sleeper.id), when);
    horizon_ = std::min(horizon_, when);
}

void kernel::set_slice(const core& shared, ticks now) noexcept {
    const ticks end =
        shared.queue.empty() ? agenda::never : std::max(now, shared.since + cost::time_slice);
    alarms_.set(static_cast<std::size_t>(shared.id), end);
    horizon_ = std::min(horizon_, end);
}

void kernel::ring(std::size_t alarm, ticks now) noexcept {
    alarms_.set(alarm, agenda::never);
    if (alarm < cores_.size()) {
        take_off(cores_[alarm], thread::state::queued, now);
        return dispatch(cores_[alarm]);
    }
    thread& due = threads_[alarm - cores_.size()];
    due.is == thread::state::asleep ? send(due, now) : arrive(due, now);
}

// Moving threads on and off cores.

void kernel::take_off(core& from, thread::state next, ticks now) noexcept {
    thread& leaver = *std::exchange(from.running, nullptr);
    now = std::max(now, from.since);
    leaver.is = next;
    leaver.unfinished = std::exchange(from.clock, now) - now;
    leaver.last_run = now - from.since;
    leaver.cpu_time += leaver.last_run;
    from.since = now;
    if (next == thread::state::queued) from.queue.push_back(&leaver);
}

void kernel::dispatch(core& free) noexcept {
    const auto length = [](const core& each) { return each.queue.size(); };
    core& source = free.queue.empty() ? *std::ranges::max_element(cores_, {}, length) : free;
    if (!source.queue.empty()) {
        thread& next = *source.queue.front();
        source.queue.erase(source.queue.begin());
        next.is = thread::state::running;
        next.core = free.id;
        free.running = &next;
        free.since = free.clock + cost::context_switch;
        free.clock = free.since + std::exchange(next.unfinished, {});
        set_slice(source, free.since);
    }
    set_slice(free, free.since);
    publish(free);
}

core& kernel::choose_core(const thread& woken) noexcept {
    const auto distance = [&](const core& each) {
        if (!each.is_idle()) return 3 + static_cast<int>(each.queue.size()) + each.waking;
        return each.id / cores_per_cache == woken.core / cores_per_cache ? 1 : 2;
    };
    core& last = core_of(woken);
    core& best = *std::ranges::min_element(cores_, {}, distance);
    return last.is_idle() || distance(last) <= distance(best) ? last : best;
}

/// Starts a thread on its way to a core. A core that is busy has no sleep to come out of.
void kernel::send(thread& woken, ticks now) noexcept {
    std::erase(sleepers_, &woken);
    core& target = choose_core(woken);
    woken.is = thread::state::waking;
    woken.core = target.id;
    ++target.waking;
    ticks delay = &target == here_ ? ticks() : cost::wake_call;
    if (target.running == nullptr) {
        const bool is_deep = now - target.since > cost::deep_idle;
        delay = (is_deep ? cost::deep_wake_latency : cost::wake_latency) - cost::context_switch;
    }
    set_alarm(woken, now + delay);
}

void kernel::arrive(thread& woken, ticks now) noexcept {
    core& target = core_of(woken);
    --target.waking;
    woken.is = thread::state::queued;
    if (target.running == nullptr) {
        totals.idle += std::max(now - target.clock, ticks());
        target.clock = std::max(now, target.clock);
    } else if (now - target.since > woken.last_run) {
        take_off(target, thread::state::queued, now);
    } else {
        target.queue.push_back(&woken);
        return set_slice(target, now);
    }
    target.queue.insert(target.queue.begin(), &woken);
    dispatch(target);
}

// System calls.

thread& kernel::start(std::function<void()> body) {
    if (threads_.size() == most_threads) {
        throw std::system_error(std::make_error_code(std::errc::resource_unavailable_try_again));
    }
    thread& added = threads_.emplace_back();
    added.id = static_cast<int>(threads_.size()) - 1;
    added.body = std::move(body);
    spend(cost::thread_start);
    catch_up();
    // Each on the core after the last one's, as a kernel spreads new threads.
    added.core = added.id % cores();
    send(added, here_->clock);
    return added;
}

void kernel::join(const thread& other) noexcept {
    catch_up();
    while (other.is != thread::state::ended) sleep(&other, agenda::never);
}

void kernel::yield() noexcept {
    spend(cost::yield);
    totals.spinning += cost::yield;
    catch_up();
    if (here_->queue.empty()) return;
    take_off(*here_, thread::state::queued, here_->clock);
    dispatch(*here_);
    reschedule();
}

void kernel::sleep(const void* address, ticks until) noexcept {
    thread& sleeper = self();
    if (until <= here_->clock) return;
    sleeper.asleep_on = address;
    sleepers_.push_back(&sleeper);
    set_alarm(sleeper, std::min(until + sleeper.timer_slack, agenda::never));
    take_off(*here_, thread::state::asleep, here_->clock);
    dispatch(*here_);
    reschedule();
}

void kernel::wake(const void* address, std::size_t most) noexcept {
    catch_up();
    const ticks began = here_->clock;
    for (; most > 0; --most) {
        const auto found = std::ranges::find(sleepers_, address, &thread::asleep_on);
        if (found == sleepers_.end()) break;
        thread& woken = **found;
        send(woken, here_->clock);
        spend(woken.core == here_->id ? cost::context_switch : cost::wake_call);
        ++totals.wakes;
    }
    here_->clock = std::max(here_->clock, began + cost::system_call);
}

void kernel::process_fence() noexcept {
    catch_up();
    ticks call = cost::system_call;
    int interrupted = 0;
    for (core& each : cores_) {
        if (&each == here_ || each.running == nullptr) continue;
        each.clock += cost::fence_interrupt;
        publish(each);
        call = cost::fence_call + (interrupted++ * cost::fence_per_core);
    }
    spend(call);
    totals.fencing += call + (interrupted * cost::fence_interrupt);
    ++totals.process_fences;
}

ticks kernel::cpu_time_of(const thread& other) const noexcept {
    if (other.is != thread::state::running) return other.cpu_time;
    const ticks since = cores_[static_cast<std::size_t>(other.core)].since;
    return other.cpu_time + std::max(here_->clock - since, ticks());
}

void kernel::count_idle_time() noexcept {
    for (core& each : cores_) {
        if (each.running != nullptr || each.clock > here_->clock) continue;
        totals.idle += here_->clock - std::exchange(each.clock, here_->clock);
    }
}

}  // namespace tollgate::simulator
