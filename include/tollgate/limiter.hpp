#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tollgate/deadline.hpp>
#include <tollgate/detail/export.hpp>
#include <tollgate/detail/request_handle.hpp>
#include <tollgate/errors.hpp>
#include <tollgate/request.hpp>
#include <tollgate/snapshot.hpp>
#include <tollgate/strategy.hpp>
#include <tollgate/task.hpp>

namespace tollgate {

namespace detail {
class gate;
class pending_request;
struct access;

/// What stood in the way of a refused request. Any part may be empty.
struct cause {
    std::string link{};
    std::string why{};
    std::optional<std::chrono::nanoseconds> retry_after{};
    std::string title{};  ///< For a message, in place of `link`, if the limiter has a name.
};

/// Netflix's default.
inline constexpr std::chrono::seconds aimd_timeout{5};
}  // namespace detail

/// A part of a limiter's budget, given back on destruction; or else the reason there is none.
/// It may outlive every handle to its limiter.
class [[nodiscard]] TOLLGATE_API permit {
public:
    permit() noexcept = default;
    permit(permit&& other) noexcept = default;
    permit& operator=(permit&& other) noexcept;
    ~permit() { release(); }

    /// Whether it is held now.
    explicit operator bool() const noexcept { return gate_ != nullptr; }
    [[nodiscard]] tollgate::refusal refusal() const noexcept { return refusal_; }
    [[nodiscard]] std::int64_t weight() const noexcept;

    /// After a refusal: the link that stood in the way, such as "per-key:2", and whatever it had to
    /// say. Either may be empty. They are valid until this permit is released.
    [[nodiscard]] std::string_view refused_by() const noexcept;
    [[nodiscard]] std::string_view explanation() const noexcept;

    /// After a refusal by a rate, a pause or any other link that knows when it will have room: how
    /// long that was from the refusal. Waiting so long is enough, unless others take the room.
    [[nodiscard]] std::optional<std::chrono::nanoseconds> retry_after() const noexcept;

    /// After a refusal: what acquire() would have thrown.
    [[nodiscard]] admission_error error() const;

    /// Fires if a strategy takes it away while it is held. No built-in one does.
    [[nodiscard]] std::stop_token stop_token();

    /// Feedback for the limiter's strategy.
    void report(outcome result) noexcept;

    /// Gives it back early. Does nothing if it is not held.
    void release() noexcept;

private:
    friend class limiter;

    std::shared_ptr<detail::gate> gate_;  // only while it is held
    detail::request_handle request_;
    std::unique_ptr<const detail::cause> cause_;  // of a refusal, if there is anything to say
    tollgate::refusal refusal_ = tollgate::refusal::none;
};

/// Each figure is exact while the limiter is at rest, and a recent value while it is not.
struct limiter_stats {
    std::int64_t in_flight = 0;  ///< What is held now, in the unit of `limit`.
    std::int64_t waiting = 0;    ///< Threads and tasks in its queue.
    std::int64_t admitted = 0;   ///< Requests so far.
    std::int64_t refused = 0;    ///< Requests so far, for any reason.
    std::int64_t limit = 0;      ///< As limiter::limit().

    /// In its queue, by all the requests that have left it. Nanoseconds would overflow.
    std::chrono::duration<double> waited{};

    std::array<std::int64_t, refusal_count> refusals{};  ///< By the enumerator's value.
    [[nodiscard]] std::int64_t refused_as(refusal reason) const {
        return refusals.at(static_cast<std::size_t>(reason));
    }

    /// Of those that are in its queue now. For a task it is good to a few milliseconds.
    std::chrono::duration<double> oldest_wait{};

    /// Since it was named, and empty unless it is: the waits of the requests that it has admitted,
    /// and the holds that have ended.
    percentiles waits{};
    percentiles holds{};
};

struct rate_options {
    /// How much may be admitted at once after a lull. By default a millisecond's worth, or 1.
    std::optional<std::int64_t> burst{};
    link_options link{};
};

struct codel_options {
    std::chrono::nanoseconds target = queue_rules().target;
    std::chrono::nanoseconds interval = queue_rules().interval;
    link_options link{};
};

/// A handle to a budget. Copies share it, and any number of threads and groups may use it at once.
class TOLLGATE_API limiter {
public:
    /// At most `limit` in flight. Newcomers may overtake sleeping threads for a millisecond.
    [[nodiscard]] static limiter fixed(std::int64_t limit);
    [[nodiscard]] static limiter fixed(std::int64_t limit, const link_options& options);

    /// The same, strictly oldest first or newest first.
    [[nodiscard]] static limiter fifo(std::int64_t limit, const link_options& options = {});
    [[nodiscard]] static limiter lifo(std::int64_t limit, const link_options& options = {});

    /// At most `limit` in flight for each key.
    [[nodiscard]] static limiter per_key(std::int64_t limit, const link_options& options = {});

    /// Admits a weight of `count` in each `period`, evenly spaced.
    [[nodiscard]] static limiter rate(double count,
                                      std::chrono::nanoseconds period = std::chrono::seconds(1),
                                      const rate_options& options = {});

    /// The same for each key.
    [[nodiscard]] static limiter per_key_rate(
        double count, std::chrono::nanoseconds period = std::chrono::seconds(1),
        const rate_options& options = {});

    /// A fixed limit that, once its queue stands, serves newest first and sheds the oldest.
    [[nodiscard]] static limiter codel(std::int64_t limit, const codel_options& options = {});

    /// Finds the limit by itself, from how long permits are held and what is reported on them.
    [[nodiscard]] static limiter adaptive(const adaptive_options& options = {});

    /// The published adaptive rules. To aimd, a permit held longer than `timeout` is an overload.
    [[nodiscard]] static limiter aimd(const adaptive_options& options = {},
                                      std::chrono::nanoseconds timeout = detail::aimd_timeout);
    [[nodiscard]] static limiter vegas(const adaptive_options& options = {});
    [[nodiscard]] static limiter gradient2(const adaptive_options& options = {});

    /// With a strategy of your own.
    [[nodiscard]] static limiter custom(std::unique_ptr<strategy> rule,
                                        const link_options& options = {});

    /// From a spec such as "fixed:20+per-key:2+rate:100/s". Throws std::invalid_argument.
    [[nodiscard]] static limiter parse(std::string_view spec);

    /// A chain, which admits only what both would. It takes over their strategies and leaves them
    /// closed. Throws std::invalid_argument if either has another handle, a group or a permit.
    friend limiter operator+(limiter&& first, limiter&& second) { return chain(first, second); }

    // No move operations: a handle is never empty.
    limiter(const limiter&) = default;
    limiter& operator=(const limiter&) = default;
    ~limiter() = default;

    /// Waits for a permit. Throws admission_error if it is refused or `wanted.stop` fires. In a
    /// task, the cancellation of its group ends this wait and the timed ones, as `wanted.stop`
    /// does.
    permit acquire(const detail::request_view& wanted = {},
                   call_site where = call_site::current()) const;

    permit try_acquire(const detail::request_view& wanted = {},
                       call_site where = call_site::current()) const;

    template <class Rep, class Period>
    permit try_acquire_for(const std::chrono::duration<Rep, Period>& wait,
                           const detail::request_view& wanted = {},
                           call_site where = call_site::current()) const {
        return try_acquire_until(deadline::after(wait), wanted, where);
    }
    permit try_acquire_until(deadline until, const detail::request_view& wanted = {},
                             call_site where = call_site::current()) const;

    /// The same waits for a coroutine.
    task<permit> async_acquire(const detail::request_view& wanted = {},
                               call_site where = call_site::current()) const;
    template <class Rep, class Period>
    task<permit> async_try_acquire_for(const std::chrono::duration<Rep, Period>& wait,
                                       const detail::request_view& wanted = {},
                                       call_site where = call_site::current()) const {
        return async_try_acquire_until(deadline::after(wait), wanted, where);
    }
    task<permit> async_try_acquire_until(deadline until, const detail::request_view& wanted = {},
                                         call_site where = call_site::current()) const;

    template <detail::fragile_request Request>
    TOLLGATE_REFUSE_FRAGILE_REQUEST(async_acquire(Request&&) const);
    template <class Duration, detail::fragile_request Request>
    TOLLGATE_REFUSE_FRAGILE_REQUEST(async_try_acquire_for(const Duration&, Request&&) const);
    template <detail::fragile_request Request>
    TOLLGATE_REFUSE_FRAGILE_REQUEST(async_try_acquire_until(deadline, Request&&) const);

    /// After a cut, nothing is admitted until what is in flight fits. 0 pauses. In a chain, these
    /// are about the first link.
    void set_limit(std::int64_t limit) const;
    [[nodiscard]] std::int64_t limit() const noexcept;

    /// Gives one key a limit of its own, at the first `per-key` or `per-key-rate` link, until
    /// reset_limit(). 0 pauses the key. Throws std::invalid_argument if there is no such link.
    void set_limit(std::string_view key, std::int64_t limit) const;
    void set_limit(std::string_view key, const key_limit& own) const;

    /// Takes away the key's own limits, at every link.
    void reset_limit(std::string_view key) const;

    /// The key's limit at the first such link, its own or not. With no such link, limit().
    [[nodiscard]] std::int64_t limit(std::string_view key) const noexcept;

    /// What is left of the rate that has least left for `key`. Nothing if no rate applies to it.
    [[nodiscard]] std::optional<rate_quota> quota(std::string_view key = {}) const noexcept;

    /// For a refusal that came with no permit, as from try_spawn(): how long until every rate has
    /// room for the request and any pause is over. Nothing if neither is in its way.
    [[nodiscard]] std::optional<std::chrono::nanoseconds> retry_after(
        const detail::request_view& wanted = {}) const;

    /// Admits nobody for a time, as after a server's Retry-After. It never shortens a pause.
    template <class Rep, class Period>
    void pause_for(const std::chrono::duration<Rep, Period>& length) const noexcept {
        pause_until(deadline::after(length));
    }
    void pause_until(deadline until) const noexcept;

    /// Refuses everyone who waits or comes later. Permits already held stay valid.
    void close() const noexcept;
    [[nodiscard]] bool closed() const noexcept;

    [[nodiscard]] limiter_stats stats() const noexcept;

    /// Names it, for every handle, in errors, dumps, metrics and traces. From then on it keeps
    /// track of who holds it and who waits. A chain takes the name of its first part that has one.
    limiter named(std::string_view name) const&;

    /// The same, but it takes this handle's place, so that the result can be chained.
    [[nodiscard]] limiter named(std::string_view name) &&;

    [[nodiscard]] std::string_view name() const noexcept;

    /// Its links, and who holds it and who waits. It takes time in proportion to all that is
    /// tracked in the process.
    [[nodiscard]] limiter_snapshot snapshot() const;

    /// Whether two handles share a budget.
    friend bool operator==(const limiter&, const limiter&) = default;

private:
    friend struct detail::access;

    /// The gate is complete, since from here on a dump may look at it.
    explicit limiter(std::shared_ptr<detail::gate> gate) noexcept;

    static limiter chain(limiter& first, limiter& second);

    static task<permit> acquire_later(limiter self, request kept, call_site where, deadline until,
                                      bool throws);

    permit admitted(detail::request_handle request) const noexcept;
    permit issue(tollgate::refusal verdict, detail::pending_request& request) const noexcept;

    std::shared_ptr<detail::gate> gate_;
};

}  // namespace tollgate
