#pragma once

// Seeing inside a running program: see docs/debugging.md. Any thread may call these at any time,
// except from a signal handler or a strategy. None needs a pool's help, so they work while it is
// stuck.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>

#include <tollgate/detail/export.hpp>
#include <tollgate/limiter.hpp>
#include <tollgate/snapshot.hpp>

namespace tollgate {

namespace detail {
class recording;
}

/// A page for a person: each pool, limiter and group, who waits for whom, and what looks wrong. Its
/// length is bounded, and its wording may change between releases.
[[nodiscard]] TOLLGATE_API std::string dump();

/// Every pool, named limiter and named group, in the Prometheus text format. Those that share a
/// name are added together.
[[nodiscard]] TOLLGATE_API std::string metrics();

/// The Content-Type to serve metrics() with.
inline constexpr const char* metrics_content_type = "text/plain; version=0.0.4; charset=utf-8";

struct trace_options {
    /// For events, in bytes. A task takes about 130. Once it is used up, events are dropped.
    std::size_t memory = std::size_t{64} << 20;
};

/// Records every task and every wait at a limiter for as long as it exists, and then writes them as
/// Trace Event JSON, which Perfetto opens.
class TOLLGATE_API trace_file {
public:
    /// Throws std::system_error if the file cannot be made, and std::logic_error if another
    /// trace_file is recording.
    explicit trace_file(const std::filesystem::path& path, const trace_options& options = {});
    trace_file(const trace_file&) = delete;
    trace_file& operator=(const trace_file&) = delete;

    /// As close(), but it can only print an error, on stderr.
    ~trace_file();

    /// Stops recording and writes the file, unless it has. Throws std::system_error if that fails.
    void close();

    /// Events so far that found no memory. The file says so too.
    [[nodiscard]] std::int64_t dropped() const noexcept;

private:
    std::unique_ptr<detail::recording> recording_;
    std::int64_t dropped_ = 0;  // once it is closed
};

}  // namespace tollgate

/// dump(), for a debugger to call. The text lasts until the next call.
extern "C" TOLLGATE_API const char* tollgate_dump() noexcept;
