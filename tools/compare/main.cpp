// tollgate-compare: says which limiter, and which limit, suit a workload.

#include <fmt/format.h>
#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <system_error>

#include "comparison.hpp"
#include "output/data.hpp"
#include "output/document.hpp"
#include "output/prose.hpp"
#include "study.hpp"

namespace tollgate::compare {
namespace {

constexpr int exit_bad_usage = 2;

bool wants_colour() {
    // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing here sets the environment
    return isatty(STDOUT_FILENO) != 0 && std::getenv("NO_COLOR") == nullptr;
}

std::string formatted(const auto& answer, const document& laid_out, output_format format) {
    if (format == output_format::table) return as_text(laid_out, wants_colour());
    return format == output_format::markdown ? as_markdown(laid_out) : as_data(answer, format);
}

void write_file(const std::string& path, const std::string& text, std::ios::openmode mode) {
    std::ofstream file(path, mode);
    if (!(file << text).flush()) {
        throw std::system_error(errno, std::generic_category(), "cannot write " + path);
    }
}

/// Each request to a server takes several descriptors, and any of them may be cut off.
void prepare_for_sockets() {
    std::signal(SIGPIPE, SIG_IGN);
    rlimit files{};
    if (getrlimit(RLIMIT_NOFILE, &files) != 0) return;
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
}

std::string answer_to(const settings& wanted) {
    if (wanted.lists_scenarios) {
        const std::vector<scenario> scenarios = built_in_scenarios();
        return formatted(scenarios, lay_out(scenarios), wanted.format);
    }
    progress meter;
    if (wanted.study) {
        if (wanted.limiters.size() > 1) throw std::invalid_argument("--study takes one --limiter");
        const std::string spec = wanted.limiters.empty() ? "adaptive" : wanted.limiters.front();
        std::vector<study_case> cases = plan_study(*wanted.study, wanted.seed);
        run_study(cases, spec, wanted.seeds.value_or(1), meter);
        return formatted(cases, lay_out(cases, spec), wanted.format);
    }
    if (!wanted.where.url.empty()) prepare_for_sockets();
    // A bad path must not come to light only after a long run.
    if (!wanted.report.empty()) write_file(wanted.report, "", std::ios::app);
    const comparison found = run_comparison(wanted, meter);
    // CSV has no place for it, and a script may look at nothing but the figures.
    const bool is_for_program =
        wanted.format == output_format::csv || wanted.format == output_format::json;
    if (is_for_program && found.reading.skipped.count > 0) {
        fmt::print(stderr, "tollgate-compare: skipped {}\n",
                   describe_skipped(found.reading.skipped));
    }
    if (!wanted.report.empty()) write_file(wanted.report, as_html(found), std::ios::trunc);
    return formatted(found, lay_out(found), wanted.format);
}

}  // namespace
}  // namespace tollgate::compare

int main(int argc, char** argv) {
    namespace compare = tollgate::compare;
    try {
        if (const auto wanted = compare::parse_command_line(argc, argv)) {
            if (std::fputs(compare::answer_to(*wanted).c_str(), stdout) < 0 ||
                std::fflush(stdout) != 0) {
                throw std::system_error(errno, std::generic_category(), "cannot write the results");
            }
        }
        return EXIT_SUCCESS;
    } catch (const std::exception& error) {
        fmt::print(stderr, "tollgate-compare: {}\n", error.what());
        return compare::exit_bad_usage;
    }
}
