#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "connection.hpp"
#include "ledger.hpp"
#include "terms.hpp"

namespace tollgate::redis {

/// What the server had to say, in a reply or unasked.
struct bulletin {
    std::vector<std::uint64_t> granted{};
    std::vector<std::string> refunded{};  ///< Keys whose rates another process has given back.

    /// When it wants to be called, though there may be nothing to tell it.
    std::optional<std::chrono::microseconds> call_in{};

    /// What one rate, or one key's, had spent: how long until its burst is earned back.
    struct spending {
        std::string field;
        std::chrono::microseconds full_after;
    };

    // In a reply.
    std::vector<deferral> deferred{};
    std::vector<spending> spent{};
    std::int64_t server_time = 0;

    bool is_open = true;        ///< It is not waiting for holders after a restart.
    bool is_overdrawn = false;  ///< What was declared no longer fits in the limit.
};

/// One conversation with script.lua, from connecting to the first failure, which any member throws.
///
/// It takes two sockets, because in the protocol that hiredis 0.14 speaks a subscriber may send no
/// other command.
class store {
public:
    /// `member` is the same for all of a limiter's conversations, and `number` rises with each.
    /// `is_importing` is as in a redirection.
    store(const address& where, const terms& agreed, std::string member, std::uint64_t number,
          bool is_importing);

    /// Replaces all that the server has of this member by `held`. `is_leased` says that the server
    /// ought to know it, so that if not, others may have been forgotten too.
    [[nodiscard]] bulletin join(const std::vector<entry>& held, bool is_leased);

    [[nodiscard]] bulletin tell(const std::vector<entry>& entries);

    /// Also extends the lease, and has the server expel any member whose lease has run out.
    [[nodiscard]] bulletin renew(const std::vector<entry>& entries);

    void leave();

    /// Readable when listen() would not block.
    [[nodiscard]] int notice_socket() const noexcept { return notices_.socket(); }
    [[nodiscard]] bulletin listen();

    /// Proves that notices still get through, and returns any that were on their way.
    [[nodiscard]] bulletin probe();

private:
    [[nodiscard]] bulletin run(const char* verb, const command& arguments,
                               const std::vector<entry>& entries);
    void append(command& words, const entry& said) const;
    [[nodiscard]] bulletin read_reply(const redisReply& answer) const;
    void read_notices(bulletin& heard);

    const terms& terms_;
    const std::string key_;
    const std::string member_;
    const std::string number_;
    const bool is_importing_;
    connection commands_;
    connection notices_;
    std::string script_;  // its digest
};

}  // namespace tollgate::redis
