#include <tollgate/limiter.hpp>

#include <new>
#include <utility>

#include "limit/pending_request.hpp"
#include "sync/latch.hpp"

namespace tollgate {

permit& permit::operator=(permit&& other) noexcept {
    if (this != &other) {
        release();
        gate_ = std::move(other.gate_);
        request_ = other.request_;
        cause_ = std::move(other.cause_);
        refusal_ = other.refusal_;
    }
    return *this;
}

std::int64_t permit::weight() const noexcept {
    return *this ? detail::weight_of(request_) : 0;
}

std::string_view permit::refused_by() const noexcept {
    return cause_ ? cause_->link : std::string_view();
}

std::string_view permit::explanation() const noexcept {
    return cause_ ? cause_->why : std::string_view();
}

std::optional<std::chrono::nanoseconds> permit::retry_after() const noexcept {
    return cause_ ? cause_->retry_after : std::nullopt;
}

admission_error permit::error() const {
    return admission_error(refusal_,
                           cause_ && !cause_->title.empty() ? cause_->title : refused_by(),
                           explanation(), retry_after());
}

void permit::report(outcome result) noexcept {
    if (*this) detail::report(request_, result);
}

std::stop_token permit::stop_token() {
    return *this ? gate_->stop_token(request_, {}) : std::stop_token();
}

void permit::release() noexcept {
    cause_.reset();
    const std::shared_ptr<detail::gate> issuer = std::move(gate_);
    if (issuer) issuer->release({.request = request_, .held = true});
}

permit limiter::try_acquire(const detail::request_view& wanted, call_site where) const {
    detail::gate::check(wanted);
    detail::pending_request request(*gate_, wanted.made_at(where), false);
    refusal verdict = request.screen(wanted.stop.stop_requested());
    if (verdict == refusal::none) verdict = request.try_without_waiting(wanted.stop);
    return issue(verdict, request);
}

permit limiter::admitted(detail::request_handle request) const noexcept {
    permit result;
    result.gate_ = gate_;
    result.request_ = request;
    if (detail::host* own = detail::host::current()) own->note_bound();
    return result;
}

permit limiter::issue(refusal verdict, detail::pending_request& request) const noexcept {
    if (verdict == refusal::none) return admitted(request.take_permit().request);
    gate_->count(verdict);
    permit result;
    result.refusal_ = verdict;
    try {
        detail::cause found = gate_->policy().blame(request.handle(), verdict);
        if (gate_->ledger() != nullptr) found.title = gate_->title(found.link);
        if (!found.title.empty() || !found.link.empty() || !found.why.empty()) {
            result.cause_ = std::make_unique<const detail::cause>(std::move(found));
        }
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it goes unexplained
    }
    return result;
}

void limiter::set_limit(std::int64_t limit) const {
    gate_->policy().set_limit(
        detail::in_range("a limit", limit, 0, detail::semaphore_state::max_count));
    if (detail::tracker* hooks = detail::tracker::active()) hooks->note_limit(*gate_);
}

std::int64_t limiter::limit() const noexcept {
    return gate_->limit();
}

void limiter::pause_until(deadline until) const noexcept {
    gate_->policy().pause_until(until);
}

void limiter::close() const noexcept {
    gate_->close();
}

bool limiter::closed() const noexcept {
    return gate_->is_closed();
}

std::string_view limiter::name() const noexcept {
    const detail::gate_ledger* const books = gate_->ledger();
    return books != nullptr ? books->name() : std::string_view();
}

limiter_stats limiter::stats() const noexcept {
    return gate_->stats();
}

}  // namespace tollgate
