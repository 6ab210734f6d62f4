#include "task/index_stream.hpp"

#include <optional>
#include <tuple>

#include "task/group.hpp"

namespace tollgate::detail {

void index_stream::produce() {
    // Each runner starts at least one item, if there is one.
    std::size_t spawned = 0;
    home_.spawn_runners(
        all_started_.get_token(), [&] { return spawned < size_ && output_.appended() < size_; },
        [&] {
            ++spawned;
            return make_runner(true);
        });
}

task_record* index_stream::make_runner(bool was_admitted) {
    const auto runner = [this, was_admitted] { run(was_admitted); };
    return make_recycled<closure_task<decltype(runner)>>(runner, no_drop_handler());
}

void index_stream::run(bool was_admitted) {
    std::int64_t uncounted = was_admitted ? -1 : 0;  // the limiter's statistics are about items
    for (raw_permit freed; !home_.check_cancelled() && run_item(freed);) {
        ++uncounted;
        if (!may_reuse(freed) || worker::current()->is_wanted_elsewhere()) {
            pass_on(freed);
            break;
        }
        tell(&tracker::renew, freed.request, false);
        std::ignore = frame::current()->exchange_permit(freed);
    }
    if (uncounted != 0) home_.gate_or_null()->count_admissions(uncounted);
}

/// False if no item is left. Otherwise the task has given up its permit, and `freed` is that of the
/// last result that it delivered, if any.
bool index_stream::run_item(raw_permit& freed) {
    outlet& mine = *steps_.make();
    const std::optional<std::size_t> index = output_.append(mine, size_);
    if (!index) {
        mine.deliver(mine, false);
        return false;
    }
    if (*index + 1 == size_) all_started_.request_stop();
    sequencer::compute(mine, home_, [&] { steps_.compute(mine, *index); });
    freed = output_.finish(mine, home_, [this](raw_permit permit) { pass_on(permit); });
    return true;
}

bool index_stream::may_reuse(raw_permit permit) const noexcept {
    return permit.held && permit.loan == 0 && !all_started_.stop_requested() &&
           !home_.gate_or_null()->is_crowded();
}

void index_stream::pass_on(raw_permit permit) noexcept {
    if (!may_reuse(permit)) return home_.release(permit);
    tell(&tracker::renew, permit.request, true);
    try {
        home_.launch_admitted(permit, [this] { return make_runner(false); });
    } catch (const std::bad_alloc&) {  // the permit has gone back, and the producer will have it
    }
}

}  // namespace tollgate::detail
