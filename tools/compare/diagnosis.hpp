// Why a comparison says nothing about limiters, when it does not.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "settings.hpp"
#include "standing.hpp"

namespace tollgate::compare {

/// Nothing if the runs are fit to rank. Otherwise, what probably went wrong and what to check.
[[nodiscard]] std::optional<std::string> diagnose(std::span<const standing> field,
                                                  const workload& load, const settings& wanted,
                                                  const trace_notes& reading);

}  // namespace tollgate::compare
