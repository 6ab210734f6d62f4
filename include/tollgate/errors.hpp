#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string_view>
#include <vector>

#include <tollgate/detail/export.hpp>

namespace tollgate {

/// Why a request was not admitted.
enum class refusal : std::uint8_t {
    none,            ///< It was admitted.
    full,            ///< No permit was free, and the call does not wait.
    timed_out,       ///< No permit came free in time.
    cancelled,       ///< Its stop token fired, or its group was cancelled.
    closed,          ///< The limiter or the group is closed.
    shed,            ///< The limiter dropped it to relieve an overload.
    too_heavy,       ///< Its weight is above the limit.
    would_deadlock,  ///< Every permit is held by a task that waits for this request or its like.
};

inline constexpr std::size_t refusal_count = static_cast<std::size_t>(refusal::would_deadlock) + 1;

/// The enumerator's name.
[[nodiscard]] TOLLGATE_API std::string_view to_string(refusal reason) noexcept;

/// Work was not admitted, and the call has no other way to say so.
class TOLLGATE_API admission_error : public std::runtime_error {
public:
    /// `link` is the strategy that refused and `why` its explanation; both go into the message.
    explicit admission_error(tollgate::refusal reason, std::string_view link = {},
                             std::string_view why = {},
                             std::optional<std::chrono::nanoseconds> retry_after = {});

    [[nodiscard]] tollgate::refusal refusal() const noexcept { return reason_; }

    /// As permit::retry_after().
    [[nodiscard]] std::optional<std::chrono::nanoseconds> retry_after() const noexcept {
        return retry_after_;
    }

private:
    tollgate::refusal reason_;
    std::optional<std::chrono::nanoseconds> retry_after_;
};

/// Every exception of a group that was told to keep going, in the order they were caught.
class TOLLGATE_API task_errors : public std::runtime_error {
public:
    explicit task_errors(std::vector<std::exception_ptr> errors);

    [[nodiscard]] const std::vector<std::exception_ptr>& errors() const noexcept {
        return *errors_;
    }
    [[nodiscard]] std::size_t size() const noexcept { return errors_->size(); }
    [[nodiscard]] auto begin() const noexcept { return errors_->begin(); }
    [[nodiscard]] auto end() const noexcept { return errors_->end(); }

private:
    std::shared_ptr<const std::vector<std::exception_ptr>> errors_;  // copying must not throw
};

namespace detail {
/// For templates, which must compile with exceptions turned off.
[[noreturn]] TOLLGATE_API void throw_refusal(refusal reason);
}  // namespace detail

}  // namespace tollgate
