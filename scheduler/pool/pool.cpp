#include "pool/pool.hpp"

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <thread>
#include <tuple>
#include <utility>

#include "pool/monitor.hpp"
#include "pool/postbox.hpp"
#include "sync/errors.hpp"

namespace tollgate {

int available_cpus() {
    int cpus = platform::cpu_mask::of_this_thread().count();
    if (cpus == 0) cpus = static_cast<int>(std::thread::hardware_concurrency());
    return std::max(1, std::min(cpus, platform::cgroup_cpus("/").value_or(cpus)));
}

observer::~observer() = default;

namespace detail {
namespace {

scheduler_options checked(scheduler_options options) {
    in_range("workers", options.workers, 0, roster::most_seats);
    in_range("spares", options.spares, 0, INT32_MAX);
    in_range("idle_spin, in nanoseconds,", options.idle_spin.count(), 0, INT64_MAX);
    if (options.workers == 0) options.workers = std::min(available_cpus(), roster::most_seats);
    return options;
}

}  // namespace

pool::pool(scheduler_options options)
    : options_(checked(std::move(options))),
      fences_(options_.membarrier && platform::has_process_fence()),
      roster_(options_.workers, fences_) {}

std::shared_ptr<pool> pool::start(scheduler_options options) {
    auto memory = std::make_shared<pool>(std::move(options));
    pool& self = *memory;
    std::shared_ptr<pool> lease(&self, [memory](pool* /*same*/) mutable {
        if (memory->is_inherited()) {
            // Its threads and their locks are the parent's business.
            std::ignore = new (std::nothrow) std::shared_ptr<pool>(memory);
            return;
        }
        std::exchange(memory, nullptr)->shut_down();
    });

    self.lease_ = lease;
    self.starting_.add(self.options_.workers);
    for (int i = 0; i < self.options_.workers; ++i) self.add_thread();
    if (self.has_monitor()) {
        self.monitor_.start({.name = "tollgate-watch", .stack_size = 0, .affinity = self.affinity_},
                            [memory, watcher = monitor(self)]() mutable { watcher.run(); });
    }
    if (self.options_.on_thread_start) self.starting_.wait({}, nullptr);
    return lease;
}

void pool::add_thread() {
    if (reusable_.empty()) {
        const std::size_t index = workers_.size();
        reusable_.reserve(2 * (index + 1));  // so reap() cannot fail
        workers_.push_back(std::make_unique<worker>(*this, static_cast<int>(index)));
        roster_.link(*workers_.back(), static_cast<int>(index) % options_.workers);
        reusable_.push_back(index);
    }
    worker& added = *workers_[reusable_.back()];
    const std::string name = "tollgate-" + std::to_string(reusable_.back());
    roster_.count_thread(1);
    try {
        added.handle.start({.name = name, .stack_size = options_.stack_size, .affinity = affinity_},
                           [memory = shared_from_this(), &added] { added.main(); });
    } catch (...) {
        roster_.count_thread(-1);
        throw;
    }
    reusable_.pop_back();
    peak_threads_.store(std::max(peak_threads_.load(order::relaxed), roster_.now().threads()),
                        order::relaxed);
}

bool pool::add_spare() noexcept {
    bool added = roster_.now().threads() < roster::most_threads;
    try {
        if (added) add_thread();
    } catch (const std::exception&) {
        added = false;
    }
    refused_a_thread_.store(!added, order::relaxed);
    if (added) return true;
    // Nobody will stand in for the waiters, so they must look for their work themselves.
    for (const auto& each : workers_) {
        if (const auto* word = each->shown.dozing_on.load(order::relaxed))
            platform::futex_wake(word);
    }
    return false;
}

void pool::reap() noexcept {
    if (std::cmp_equal(workers_.size() - reusable_.size(), roster_.now().threads())) return;
    for (std::size_t index = 0; index < workers_.size(); ++index) {
        worker& each = *workers_[index];
        if (!each.has_exited.load(order::acquire)) continue;  // pairs with worker::main()
        each.has_exited.store(false, order::relaxed);
        each.handle.join();
        reusable_.push_back(index);
    }
}

void pool::shut_down() noexcept {
    roster_.stop();
    postbox::forget_stopped_pools();
    if (const worker* self = worker::current(); self != nullptr && &self->home() == this) return;
    monitor_.join();
    for (const auto& each : workers_) each->handle.join();
}

void pool::post_from_outside(job& work) noexcept {
    // Once the job is in, it may end and the scheduler be destroyed. A postbox keeps the memory.
    if (inbox::entrance* mine = postbox::entrance_to(*this)) [[likely]] {
        inbox_.push(*mine, work, shelf_);
        roster_.announce();
    } else {
        const std::shared_ptr<pool> memory = shared_from_this();
        shelf_.put(work);
        roster_.announce();
    }
}

bool pool::has_work() const noexcept {
    if (!shelf_.looks_empty() || !inbox_.looks_empty()) return true;
    for (const member* each = roster_.first(); each != nullptr; each = each->next()) {
        if (!static_cast<const worker*>(each)->has_nothing_to_steal()) return true;
    }
    return false;
}

std::int64_t pool::activity() const noexcept {
    std::int64_t total = 0;
    for (const member* each = roster_.first(); each != nullptr; each = each->next()) {
        const worker::gauges& shown = static_cast<const worker*>(each)->shown;
        total += shown.sleeps.load(order::relaxed) + shown.pauses.load(order::relaxed);
    }
    return total;
}

bool pool::is_at_standstill() const noexcept {
    const roster::census census = roster_.now();
    if (census.free() > 0 && census.is_calling()) return false;
    const std::int64_t now = activity();
    int still = census.free();
    for (const member* each = roster_.first(); each != nullptr; each = each->next()) {
        if (static_cast<const worker*>(each)->shown.stuck_at.load(order::relaxed) == now) ++still;
    }
    return still >= census.threads();
}

bool pool::has_reliant_coroutines() const noexcept {
    std::int64_t total = reliant_.load(order::relaxed);
    for (const member* each = roster_.first(); each != nullptr; each = each->next()) {
        total += static_cast<const worker*>(each)->shown.reliant.load(order::relaxed);
    }
    return total > 0;
}

void pool::await_appetite(deadline until) noexcept {
    appetite_.ask();
    platform::full_fence();  // a worker that runs dry from here on sees the question
    const roster::census census = roster_.now();
    if ((census.vacant() > 0 || census.searching() > 0) && inbox_.looks_empty()) return;
    if (has_work()) appetite_.sleep(until);
}

void pool::arm(timer& added, deadline when) {
    if (!timers_.arm(added, when)) return;
    if (has_monitor()) return roster_.monitor_bell().ring();
    roster_.rouse_one();  // an idle thread, if there is any, goes back to sleep on the new time
}

void pool::thread_starts(int number) noexcept {
    call_hook(options_.on_thread_start, number);
    if (number < options_.workers) starting_.finish(1);
}

void pool::thread_stops(int number) const noexcept {
    call_hook(options_.on_thread_stop, number);
}

void pool::call_hook(const thread_hook& hook, int number) const noexcept {
    try {
        if (hook) hook(number);
    } catch (...) {
        report(std::current_exception());
    }
}

void pool::report(const std::exception_ptr& error) const noexcept {
    if (options_.on_unhandled_error) return options_.on_unhandled_error(error);
    const std::string text = "tollgate: nobody collected this error: " + describe(error) + "\n";
    std::ignore = std::fputs(text.c_str(), stderr);
    std::terminate();
}

scheduler_stats pool::stats() const noexcept {
    scheduler_stats total{.threads = roster_.now().threads(),
                          .peak_threads = peak_threads_.load(order::relaxed),
                          .stalls = stalls_.load(order::relaxed)};
    total.peak_threads = std::max(total.peak_threads, total.threads);
    for (const member* each = roster_.first(); each != nullptr; each = each->next()) {
        const worker::gauges& shown = static_cast<const worker*>(each)->shown;
        total.tasks += shown.started.load(order::relaxed);
        total.steals += shown.steals.load(order::relaxed);
        total.sleeps += shown.sleeps.load(order::relaxed);
    }
    return total;
}

void pool::reject_inherited() {
    throw std::logic_error(
        "tollgate: this scheduler was made before fork(), so its threads are not in this process");
}

}  // namespace detail
}  // namespace tollgate
