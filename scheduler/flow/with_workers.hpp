#pragma once

#include <cstdint>

#include <tollgate/join.hpp>

#include "pool/pool.hpp"

namespace tollgate::detail {

/// Runs `body` in the caller's pool, or else the default one, and tells it how many workers that
/// has. Work of several parallel steps thereby enters the pool once.
inline void with_workers(function_ref<void(std::uint64_t)> body) {
    const auto run = [&] {
        body(static_cast<std::uint64_t>(worker::current()->home().options().workers));
    };
    worker::current() != nullptr ? run() : enter_default_pool(run);
}

}  // namespace tollgate::detail
