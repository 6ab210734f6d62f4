// The parts of the answer that are sentences.
#pragma once

#include <string>
#include <utility>
#include <vector>

#include "comparison.hpp"

namespace tollgate::compare {

[[nodiscard]] std::string describe_load(const scenario& setting);
[[nodiscard]] std::string describe_service(const synthetic_load& load);
[[nodiscard]] std::string describe_backend(const backend_model& backend);
[[nodiscard]] std::string describe_clients(const client_model& client);
[[nodiscard]] std::string describe_skipped(const odd_lines& skipped);
[[nodiscard]] std::vector<std::pair<std::string, std::string>> describe(const settings& wanted,
                                                                        const trace_notes& reading,
                                                                        int seeds);

[[nodiscard]] std::string explain_choice(const comparison& found, const settings& wanted);
[[nodiscard]] std::string explain_misjudgements(const comparison& found, const settings& wanted);

/// The spec to paste, why, and what a wrong capacity would cost.
[[nodiscard]] std::vector<std::pair<std::string, std::string>> advice(const comparison& found);

}  // namespace tollgate::compare
