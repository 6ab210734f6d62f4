#include "inspect/ledger.hpp"

#include <algorithm>
#include <memory>
#include <mutex>
#include <stdexcept>

#include "task/task_tracker.hpp"

namespace tollgate {
namespace detail {

ledger::ledger(std::string_view name) {
    static constinit atomic<std::uint64_t> made;
    serial_ = made.fetch_add(1, order::relaxed);
    rename(name);
}

void ledger::rename(std::string_view name) {
    std::forward_list<std::string> added{std::string(name)};
    const std::lock_guard guard(lock_for(this));
    auto known = std::ranges::find(names_, name);
    if (known == names_.end()) {
        names_.splice_after(names_.before_begin(), added);
        known = names_.begin();
    }
    name_.store(&*known, order::release);  // pairs with name()
}

histogram ledger::sum(live_histogram tally::* which) const noexcept {
    histogram all;
    for (const tally& each : tallies_) all += (each.*which).read();
    return all;
}

void ledger::fill_in(limiter_stats& figures) const noexcept {
    figures.waits = waits().summary();
    figures.holds = holds().summary();
}

}  // namespace detail

limiter limiter::named(std::string_view name) const& {
    if (name.empty()) throw std::invalid_argument("tollgate: a limiter's name must not be empty");
    detail::task_tracker::activate();
    if (gate_->ledger() != nullptr || !gate_->adopt(std::make_unique<detail::ledger>(name))) {
        detail::ledger::of(*gate_)->rename(name);
    }
    return *this;
}

limiter limiter::named(std::string_view name) && {
    const limiter result = named(name);
    *this = fixed(1);  // a handle is never empty
    close();
    return result;
}

}  // namespace tollgate
