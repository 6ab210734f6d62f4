#include "connection.hpp"

#include <fcntl.h>

#include <cerrno>
#include <new>

namespace tollgate::redis {
namespace {

using kind = failure::kind;

timeval to_timeval(std::chrono::microseconds span) noexcept {
    const auto whole = std::chrono::floor<std::chrono::seconds>(span);
    return {.tv_sec = whole.count(), .tv_usec = (span - whole).count()};
}

/// An error's first word, such as WRONGPASS.
std::string_view code_of(const redisReply& error) noexcept {
    return text_of(error).substr(0, text_of(error).find(' '));
}

}  // namespace

connection::connection(const address& where, std::chrono::milliseconds timeout)
    : server_(where.server),
      context_(redisConnectWithTimeout(server_.host.c_str(), server_.port, to_timeval(timeout))) {
    if (!context_) throw std::bad_alloc();
    check(context_->err == 0 ? redisSetTimeout(context_.get(), to_timeval(timeout)) : REDIS_ERR);
    fcntl(socket(), F_SETFD, FD_CLOEXEC);
    log_in(where);
}

void connection::log_in(const address& where) {
    if (where.password) {
        send(where.user.empty() ? command{"AUTH", *where.password}
                                : command{"AUTH", where.user, *where.password});
        // Only the code is passed on: a server that does not know a command quotes its arguments.
        if (const reply answer = next(); answer->type == REDIS_REPLY_ERROR) {
            const bool is_full = text_of(*answer).starts_with("ERR max number of clients");
            if (is_full) fail(kind::passing, "has too many clients");
            fail(kind::denied,
                 std::string("rejected the password (").append(code_of(*answer)).append(")"));
        }
    }
    if (where.database != 0) {
        send({"SELECT", std::to_string(where.database)});
        reply answer = next();
        const std::string_view text = text_of(*answer);
        if (text.starts_with("ERR DB index") || text.starts_with("ERR SELECT")) {
            fail(kind::denied, "has no database " + std::to_string(where.database));
        }
        answer = unless_error(std::move(answer));
    }
}

reply connection::call(const command& words) {
    send(words);
    return receive();
}

void connection::send(const command& words) {
    std::vector<const char*> starts;
    std::vector<std::size_t> lengths;
    starts.reserve(words.size());
    lengths.reserve(words.size());
    for (const std::string& word : words) {
        starts.push_back(word.data());
        lengths.push_back(word.size());
    }
    check(redisAppendCommandArgv(context_.get(), static_cast<int>(words.size()), starts.data(),
                                 lengths.data()));
}

reply connection::receive() {
    return unless_error(next());
}

reply connection::next() {
    void* answer = nullptr;
    check(redisGetReply(context_.get(), &answer));
    return reply(static_cast<redisReply*>(answer));
}

reply connection::buffered() {
    void* answer = nullptr;
    check(redisGetReplyFromReader(context_.get(), &answer));
    return answer != nullptr ? unless_error(reply(static_cast<redisReply*>(answer))) : nullptr;
}

void connection::read() {
    check(redisBufferRead(context_.get()));
}

reply connection::unless_error(reply answer) const {
    if (answer->type != REDIS_REPLY_ERROR) return answer;
    const std::string_view text = text_of(*answer);
    const std::string_view code = code_of(*answer);
    if (code == "MOVED" ||
        code == "ASK") {  // then the slot and host:port, where no host means this one
        const std::string target(text.substr(text.rfind(' ') + 1));
        const bool is_same_host = target.rfind(':') == 0;
        throw redirection(endpoint::parse(is_same_host ? server_.host + target : target),
                          code == "ASK");
    }
    if (code == "NOAUTH") fail(kind::denied, "wants a password");
    // A right that only the script needs is refused with a plain ERR, worded as in 7.0 or in 7.2.
    const bool is_denied = code == "NOPERM" || code == "WRONGTYPE" || code == "DENIED" ||
                           text.find("The user executing the script") != std::string_view::npos ||
                           text.find("ACL failure in script") != std::string_view::npos;
    fail(is_denied ? kind::denied : kind::passing, std::string("answered: ").append(text));
}

void connection::check(int status) const {
    if (status == REDIS_OK) return;
    const bool is_silent = context_->err == REDIS_ERR_IO && errno == EAGAIN;
    fail(kind::passing,
         std::string("is unreachable: ") + (is_silent ? "no reply in time" : context_->errstr));
}

void connection::fail(kind which, std::string_view problem) const {
    throw failure(which, ("Redis at " + server_.to_string() + ' ').append(problem));
}

}  // namespace tollgate::redis
