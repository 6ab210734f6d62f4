#pragma once

#include <hiredis.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "address.hpp"

namespace tollgate::redis {

/// Ends a conversation with Redis. Its text never has the password.
class failure : public std::runtime_error {
public:
    enum class kind : std::uint8_t {
        passing,   ///< Time may mend it.
        denied,    ///< The password, the user's rights or the database.
        conflict,  ///< The name is in use on other terms.
    };

    failure(kind which, const std::string& text) : std::runtime_error(text), is(which) {}

    kind is;
};

/// Another node of a cluster has the name.
struct redirection : failure {
    redirection(const endpoint& owner, bool is_ask)
        : failure(kind::passing, "the name has moved to Redis at " + owner.to_string()),
          to(owner),
          is_importing(is_ask) {}

    endpoint to;

    /// That node has the name but not yet its slot, so it serves only a command that follows
    /// ASKING.
    bool is_importing;
};

using command = std::vector<std::string>;

struct free_reply {
    void operator()(redisReply* done) const noexcept { freeReplyObject(done); }
};
using reply = std::unique_ptr<redisReply, free_reply>;

/// A blocking connection, logged in, on which no step takes longer than a timeout. Every member
/// throws failure, also for an error reply, and the connection is then of no more use.
///
/// hiredis writes with write(), so the calling thread must have SIGPIPE blocked.
class connection {
public:
    connection(const address& where, std::chrono::milliseconds timeout);

    reply call(const command& words);
    void send(const command& words);
    reply receive();

    /// A reply that has been read already, or null.
    reply buffered();

    /// Reads once from a socket that is readable.
    void read();

    [[nodiscard]] int socket() const noexcept { return context_->fd; }

    /// Throws a failure that names the server.
    [[noreturn]] void fail(failure::kind which, std::string_view problem) const;

private:
    struct free_context {
        void operator()(redisContext* done) const noexcept { redisFree(done); }
    };

    void log_in(const address& where);
    void check(int status) const;
    reply next();
    [[nodiscard]] reply unless_error(reply answer) const;

    const endpoint server_;
    std::unique_ptr<redisContext, free_context> context_;
};

/// Empty unless it is a string, a status or an error.
[[nodiscard]] inline std::string_view text_of(const redisReply& value) noexcept {
    return value.str != nullptr ? std::string_view(value.str, value.len) : std::string_view();
}

}  // namespace tollgate::redis
