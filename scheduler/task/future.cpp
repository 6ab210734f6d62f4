#include <mutex>
#include <stdexcept>

#include "sync/spin_lock.hpp"
#include "task/future_core.hpp"
#include "task/group.hpp"

namespace tollgate::detail {

future_record::future_record(step_function* step, destroy_function* destroy) noexcept
    : task_record(step, kind::future), destroy(destroy) {
    new (core.room()) future_core;
}

future_record::~future_record() {
    core->~future_core();
}

void future_record::release::operator()(future_record* record) const noexcept {
    // Acq_rel: pairs with itself, so the last owner sees the others' use end.
    if (record->core->owners.fetch_sub(1, order::acq_rel) == 1) record->destroy(*record);
}

void future_core::finish(future_record& record) noexcept {
    future_core& self = *record.core;
    {
        const std::lock_guard guard(lock_for(&self));
        self.home = nullptr;
    }
    self.unfinished.finish(1);
    future_record::release()(&record);
}

bool future_record::await(future_record* record, refusal reason, deadline until) {
    if (record == nullptr && reason == refusal::none) {
        throw std::logic_error("tollgate: this future has no task: it is empty, or get() has run");
    }
    if (record == nullptr || record->core->unfinished.is_zero()) return true;

    future_core& self = *record->core;
    std::unique_lock guard(lock_for(&self));
    if (self.home == nullptr) {
        guard.unlock();
        return self.unfinished.wait({}, nullptr);  // it is a few instructions from finishing
    }
    group& home = *self.home;
    const group::pin alive(home);
    guard.unlock();
    return home.await(self.unfinished, record, until);
}

void future_record::collect(future_record* record, refusal reason) {
    if (record == nullptr) throw admission_error(reason);
    if (record->core->error) {
        record->core->is_collected.store(true, order::relaxed);
        std::rethrow_exception(record->core->error);
    }
    if (record->dropped != refusal::none) throw admission_error(record->dropped);
}

}  // namespace tollgate::detail
