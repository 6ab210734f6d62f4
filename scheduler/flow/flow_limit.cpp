#include <tollgate/detail/flow_limit.hpp>

#include <algorithm>

#include <tollgate/semaphore.hpp>

#include "sync/errors.hpp"

namespace tollgate::detail {

flow_limit::flow_limit(std::int64_t number, call_site where)
    : number_(in_range("a limit", number, 1, semaphore::max())), where_(where) {}

limiter flow_limit::to_limiter() const {
    return gate_ ? *gate_ : limiter::fixed(std::min(number_, semaphore::max()));
}

}  // namespace tollgate::detail
