#include <tollgate/limiter.hpp>

#include "limit/gate.hpp"
#include "limit/try_once.hpp"

namespace tollgate {

permit& permit::operator=(permit&& other) noexcept {
    if (this != &other) {
        release();
        gate_ = std::move(other.gate_);
        request_ = other.request_;
        refusal_ = other.refusal_;
    }
    return *this;
}

std::int64_t permit::weight() const noexcept {
    return *this ? detail::weight_of(request_) : 0;
}

std::string_view permit::refused_by() const noexcept {
    return gate_ && !*this && !request_.is_plain() ? request_.record().blamed().link
                                                   : std::string_view();
}

std::string_view permit::explanation() const noexcept {
    return gate_ && !*this && !request_.is_plain() ? request_.record().blamed().why
                                                   : std::string_view();
}

admission_error permit::error() const {
    if (!gate_ || !request_.is_plain())
        return admission_error(refusal_, refused_by(), explanation());
    const auto [link, why] = gate_->blame(request_, refusal_);
    return admission_error(refusal_, link, why);
}

void permit::report(outcome result) noexcept {
    if (*this && !request_.is_plain()) request_.record().report(result);
}

std::stop_token permit::stop_token() {
    if (!*this || request_.is_plain()) return {};
    return gate_->rules().stop_token(request_.record(), {});
}

void permit::release() noexcept {
    const std::shared_ptr<detail::gate> issuer = std::move(gate_);
    if (!issuer) return;
    if (refusal_ == refusal::none) return issuer->release(request_);
    issuer->discard(request_);
}

permit limiter::try_acquire(const detail::request_view& wanted) const {
    const detail::request_handle request = gate_->open(wanted, false);
    refusal verdict = gate_->screen(request, wanted.stop);
    if (verdict == refusal::none) verdict = try_once(*gate_, request, wanted.stop);
    return issue(verdict, request);
}

permit limiter::issue(refusal verdict, detail::request_handle request) const noexcept {
    permit result;
    result.refusal_ = verdict;
    result.request_ = request;
    if (verdict != refusal::none) {
        gate_->count(verdict);
        // The permit keeps what it needs to explain itself.
        if (request.is_plain() && verdict != refusal::too_heavy) return result;
        if (!request.is_plain()) gate_->rules().abandon(request.record(), verdict);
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
    if (!gate_->is_plain()) gate_->rules().links().let_line_drain();
}

bool limiter::closed() const noexcept {
    return gate_->is_closed();
}

limiter_stats limiter::stats() const noexcept {
    return gate_->stats();
}

}  // namespace tollgate
