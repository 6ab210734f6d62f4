#include <tollgate/limiter.hpp>

#include "limit/gate.hpp"
#include "limit/try_once.hpp"

namespace tollgate {
namespace {

refusal screen(detail::gate& gate, detail::share portion, const request& wanted) noexcept {
    const refusal verdict = gate.screen(portion);
    return verdict == refusal::none && wanted.stop.stop_requested() ? refusal::cancelled : verdict;
}

}  // namespace

permit& permit::operator=(permit&& other) noexcept {
    if (this != &other) {
        release();
        gate_ = std::move(other.gate_);
        portion_ = other.portion_;
        refusal_ = other.refusal_;
    }
    return *this;
}

std::int64_t permit::weight() const noexcept {
    return *this ? detail::weight_of(portion_) : 0;
}

std::string_view permit::refused_by() const noexcept {
    return gate_ && !*this ? detail::gate::blame(portion_, refusal_).link : std::string_view();
}

std::string_view permit::explanation() const noexcept {
    return gate_ && !*this ? detail::gate::blame(portion_, refusal_).why : std::string_view();
}

void permit::report(outcome result) noexcept {
    if (*this && !portion_.is_plain()) portion_.record().report(result);
}

std::stop_token permit::stop_token() {
    if (!*this || portion_.is_plain()) return {};
    return gate_->rules().stop_token(portion_.record(), {});
}

void permit::release() noexcept {
    const std::shared_ptr<detail::gate> issuer = std::move(gate_);
    if (!issuer) return;
    if (refusal_ == refusal::none) return issuer->release(portion_);
    issuer->discard(portion_);
}

permit limiter::acquire(const request& wanted) const {
    permit result = try_acquire_until({}, wanted);
    if (!result) throw admission_error(result.refusal(), result.refused_by(), result.explanation());
    return result;
}

permit limiter::try_acquire(const request& wanted) const {
    const detail::share portion = gate_->open(wanted, false);
    refusal verdict = screen(*gate_, portion, wanted);
    if (verdict == refusal::none) verdict = try_once(*gate_, portion, wanted.stop);
    return issue(verdict, portion);
}

permit limiter::try_acquire_until(deadline until, const request& wanted) const {
    // The usual request needs no screening: it is never too heavy, and a closed count offers
    // nothing.
    const bool is_usual =
        wanted.weight == 1 && wanted.priority == 0 && !wanted.stop.stop_possible();
    if (is_usual && gate_->is_plain() && gate_->take(1)) return issue(refusal::none, 1);

    const detail::share portion = gate_->open(wanted, !until.is_never());
    refusal verdict = screen(*gate_, portion, wanted);
    if (verdict == refusal::none && !gate_->admit_soon(portion, nullptr)) {
        const auto stay = [] { return refusal::none; };
        const detail::interest needs{.limit_tag = gate_.get()};
        const detail::wait_terms terms{
            .until = until, .stop = wanted.stop, .needs = &needs, .priority = wanted.priority};
        verdict = gate_->wait(portion, terms, stay).verdict;
        if (verdict == refusal::none) gate_->count(verdict);
    }
    return issue(verdict, portion);
}

permit limiter::issue(refusal verdict, detail::share portion) const noexcept {
    permit result;
    result.refusal_ = verdict;
    result.portion_ = portion;
    if (verdict != refusal::none) {
        gate_->count(verdict);
        if (portion.is_plain()) return result;
        gate_->rules().abandon(portion.record());  // the permit keeps the record, to explain itself
    }
    result.gate_ = gate_;
    if (detail::host* own = detail::host::current(); own != nullptr && result) own->note_permit();
    return result;
}

void limiter::set_limit(std::int64_t limit) const {
    gate_->set_limit(limit);
}

std::int64_t limiter::limit() const noexcept {
    return gate_->limit();
}

void limiter::pause_until(deadline until) const noexcept {
    gate_->pause_until(until);
}

void limiter::close() const noexcept {
    gate_->close();
}

bool limiter::closed() const noexcept {
    return gate_->is_closed();
}

limiter_stats limiter::stats() const noexcept {
    return gate_->stats();
}

}  // namespace tollgate
