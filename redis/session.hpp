#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <thread>
#include <vector>

#include <tollgate/semaphore.hpp>
#include <tollgate/strategy.hpp>

#include "address.hpp"
#include "lease.hpp"
#include "ledger.hpp"
#include "store.hpp"
#include "system.hpp"

namespace tollgate::redis {

/// One limiter's membership of a shared limit. Requests only touch its ledger; its thread carries
/// the ledger's changes to Redis, one call at a time, and wakes them with the answers.
///
/// Every failure is mended in one way: connect again, and declare what is held. The server then
/// replaces whatever it had, so it does not matter which calls or replies were lost.
class session {
public:
    /// Hears that requests are worth asking about again.
    class listener {
    public:
        /// Those with one key, or all of them.
        virtual void reconsider(std::optional<std::string_view> key) noexcept = 0;

    protected:
        ~listener() = default;
    };

    /// Waits for the first attempt to connect, and throws redis_error if it is turned away. The
    /// last copy of the result leaves the limit, which takes a round trip.
    [[nodiscard]] static std::shared_ptr<session> open(address where, terms agreed);

    session(address where, terms agreed);

    [[nodiscard]] const terms& agreed() const noexcept { return terms_; }

    /// When this returns, the previous listener is not being called.
    void listen(resource about, listener* told) noexcept;

    // As in strategy. None of them waits for the network.

    [[nodiscard]] strategy::answer try_take(resource wants, const strategy::claim& wanted) noexcept;
    void undo(const strategy::claim& taken) noexcept;
    void release(const strategy::claim& held) noexcept;
    void abandon(resource wants, const strategy::claim& wanted) noexcept;
    [[nodiscard]] std::stop_token stop_token(const strategy::claim& held) noexcept;

    /// For the rates.
    [[nodiscard]] strategy::answer foresee(const strategy::claim& wanted,
                                           clock::time_point now) noexcept;

    /// Follows a change to the key's own limit.
    void ask_again(std::string_view key);

private:
    [[nodiscard]] strategy::answer foresee_locked(const strategy::claim& wanted,
                                                  clock::time_point now) const noexcept;
    void close() noexcept;
    void call_thread(std::unique_lock<std::mutex>& lock) noexcept;

    // The connection's thread.

    void run() noexcept;
    bool attempt() noexcept;
    void follow_redirections();
    void converse(const address& where, bool is_importing);
    void join(store& server);
    void exchange(store& server);
    [[nodiscard]] bool sleep(clock::time_point until, int socket);
    void take_reply(const bulletin& heard, const std::vector<entry>& said = {});
    void take_notices(const bulletin& heard);
    void fail(failure::kind which, std::string_view why) noexcept;
    void report_attempt(std::string_view rejection) noexcept;
    void set_obstacle(strategy::answer next) noexcept;
    void announce(const std::vector<demand>& news) noexcept;
    void announce_to_all() noexcept;
    [[nodiscard]] bool is_closing() noexcept;
    [[nodiscard]] std::string_view remembered(std::string_view text) noexcept;

    const address address_;
    const terms terms_;
    const std::string member_;
    lease lease_;
    doorbell doorbell_;
    std::thread connection_thread_;
    std::thread lease_thread_;

    std::mutex mutex_;  // never held across a call to Redis or a listener
    ledger ledger_;
    strategy::answer obstacle_;       // yes while Redis admits
    clock::time_point sleeps_until_;  // the epoch while the thread is awake or has been called
    bool is_closing_ = false;

    // Keys whose limits have changed since the last call began. Its reply is in their old units.
    std::vector<std::string> changed_keys_;

    std::mutex listeners_mutex_;
    std::array<listener*, 2> listeners_{};  // by resource

    semaphore attempted_{0};
    std::string_view rejection_;  // written before `attempted_` is released

    // The connection's thread alone.
    std::uint64_t conversations_ = 0;
    bool has_attempted_ = false;
    clock::duration retry_in_{};
    clock::time_point renew_at_;
    clock::time_point call_at_;
    std::set<std::string, std::less<>> explanations_;  // refused permits view them
};

}  // namespace tollgate::redis
