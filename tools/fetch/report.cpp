#include "report.hpp"

#include <fmt/format.h>

#include <cctype>
#include <cerrno>
#include <cstdio>
#include <string_view>

namespace fetch {
namespace {

// Percent-encodes control characters, which would add a column or talk to the terminal.
std::string printable(std::string_view url) {
    std::string text;
    for (char c : url) {
        auto byte = static_cast<unsigned char>(c);
        text += std::iscntrl(byte) ? fmt::format("%{:02X}", byte) : std::string(1, c);
    }
    return text;
}

}  // namespace

report::~report() {
    if (show_progress_ && done_ > 0) std::fputc('\n', stderr);
}

std::error_code report::add(const response& result) {
    if (show_progress_) fmt::print(stderr, "\r\033[K");  // Both streams may share the line.

    std::string url = printable(result.url);
    std::string row = fmt::format("{:03}\t{}\t{}\n", result.status, result.bytes, url);
    if (std::fputs(row.c_str(), stdout) == EOF || std::fflush(stdout) == EOF)
        return {errno, std::generic_category()};

    ++done_;
    if (!result.error.empty()) {
        ++failed_;
        fmt::print(stderr, "tollgate-fetch: {}: {}\n", url, result.error);
    }
    if (show_progress_) fmt::print(stderr, "{} done, {} failed", done_, failed_);
    return {};
}

}  // namespace fetch
