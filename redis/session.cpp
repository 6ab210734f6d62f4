#include "session.hpp"

#include <unistd.h>

#include <algorithm>
#include <new>
#include <random>
#include <sstream>
#include <utility>

namespace tollgate::redis {
namespace {

using namespace std::chrono_literals;
using answer = strategy::answer;

/// The pause between attempts to connect doubles between these. It stays short, and never longer
/// than a beat, because holders must be back before their lease runs out.
constexpr clock::duration first_retry = 5ms;
constexpr clock::duration last_retry = 250ms;

/// Long enough not to spin, and short enough to go unnoticed.
constexpr clock::duration allocation_retry = 1ms;

/// Explanations are kept for good, so a server that keeps saying new things must not fill memory.
constexpr std::size_t most_explanations = 256;

/// In a resharding it takes two to reach the name, and a third when the move ends. Nodes that
/// disagree can send a client round in circles, and then a pause is better.
constexpr int most_redirections = 3;

constexpr clock::time_point never = clock::time_point::max();

/// 128 random bits, in hexadecimal.
std::string new_member_name() {
    std::random_device entropy;
    std::ostringstream name;
    name.imbue(std::locale::classic());
    for (int word = 0; word < 4; ++word) name << std::hex << entropy();
    return name.str();
}

}  // namespace

std::shared_ptr<session> session::open(address where, terms agreed) {
    // The threads share the session, since a stop callback on one of them may close it.
    const auto shared = std::make_shared<session>(std::move(where), std::move(agreed));
    std::shared_ptr<session> handle(shared.get(), [shared, creator = getpid()](session*) {
        if (getpid() == creator) shared->close();  // a forked child has no threads to end
    });
    shared->lease_thread_ = start_thread("tollgate-lease", [shared] { shared->lease_.watch(); });
    shared->connection_thread_ = start_thread("tollgate-redis", [shared] { shared->run(); });

    shared->attempted_.acquire();
    if (shared->rejection_.empty()) return handle;
    throw redis_error(std::string("tollgate: ").append(shared->rejection_));
}

session::session(address where, terms agreed)
    : address_(std::move(where)),
      terms_(std::move(agreed)),
      member_(new_member_name()),
      ledger_(terms_.takes_turns()),
      obstacle_(answer::busy()) {}

void session::close() noexcept {
    {
        const std::lock_guard guard(mutex_);
        is_closing_ = true;
    }
    doorbell_.ring();
    lease_.close();
    finish_thread(connection_thread_);
    finish_thread(lease_thread_);
}

void session::listen(resource about, listener* told) noexcept {
    const std::lock_guard guard(listeners_mutex_);
    listeners_[static_cast<std::size_t>(about)] = told;
}

answer session::try_take(resource wants, const strategy::claim& wanted) noexcept {
    std::unique_lock lock(mutex_);
    if (!obstacle_) return obstacle_;
    const clock::time_point now = clock::now();
    // A process that was frozen may still have grants that the server has given to others.
    const std::optional<std::stop_token> cover = lease_.cover(now);
    if (!cover) return answer::busy().because("the lease from Redis has run out");
    const bool in_turns = wants == resource::starts && terms_.takes_turns();
    if (in_turns) {
        // Others can only have spent more of a key's rate since, or they would have told us.
        const answer foreseen = foresee_locked(wanted, now);
        if (foreseen.is == answer::kind::key_busy) return foreseen;
    }
    try {
        const ledger::progress made = ledger_.take(
            {wants, std::string(wanted.key), wanted.weight},
            terms_.room_of_key(wants, wanted.key, wanted.weight), wanted.token, *cover, now);
        if (in_turns && made == ledger::progress::queued) {
            // For a rate that all keys share. It keeps its turn, so that the rest do not all ask.
            return answer::key_busy(ledger_.prospect_of(wanted.key, wanted.weight).turn)
                .keeping_turn();
        }
        call_thread(lock);
        if (made == ledger::progress::taken) return answer::yes();
        if (made == ledger::progress::queued) return answer::busy();
        return answer::busy().pending().because("Redis has not answered yet");
    } catch (const std::bad_alloc&) {
        return answer::busy(now + allocation_retry).because("out of memory");
    }
}

answer session::foresee(const strategy::claim& wanted, clock::time_point now) noexcept {
    const std::lock_guard guard(mutex_);
    return foresee_locked(wanted, now);
}

answer session::foresee_locked(const strategy::claim& wanted,
                               clock::time_point now) const noexcept {
    const ledger::prospect ahead = ledger_.prospect_of(wanted.key, wanted.weight);
    if (ahead.is_near) return answer::yes();
    const answer known = terms_.foresee(wanted, now);
    if (!ahead.is_for_key || ahead.turn <= now) return known;
    return answer::key_busy(known ? ahead.turn : std::max(ahead.turn, known.retry));
}

void session::ask_again(std::string_view key) {
    std::unique_lock lock(mutex_);
    if (terms_.takes_turns() && obstacle_) changed_keys_.emplace_back(key);
    terms_.forget_due(key, clock::now());
    ledger_.ask_again(key);
    call_thread(lock);
}

void session::undo(const strategy::claim& taken) noexcept {
    std::unique_lock lock(mutex_);
    ledger_.undo(taken.token);
    call_thread(lock);
}

void session::release(const strategy::claim& held) noexcept {
    std::unique_lock lock(mutex_);
    ledger_.release(held.token, clock::now());
    call_thread(lock);
}

void session::abandon(resource wants, const strategy::claim& wanted) noexcept {
    std::unique_lock lock(mutex_);
    ledger_.abandon(wants, wanted.key, wanted.weight, wanted.token);
    call_thread(lock);
}

std::stop_token session::stop_token(const strategy::claim& held) noexcept {
    const std::lock_guard guard(mutex_);
    return ledger_.lease_of(held.token);
}

/// If it would sleep through something that the ledger has to say.
void session::call_thread(std::unique_lock<std::mutex>& lock) noexcept {
    if (ledger_.due() >= sleeps_until_) return;
    sleeps_until_ = {};
    lock.unlock();
    doorbell_.ring();
}

void session::run() noexcept {
    while (!is_closing()) {
        if (attempt()) return;
        retry_in_ = std::min(
            {std::max(2 * retry_in_, first_retry), last_retry, clock::duration(terms_.beat())});
        doorbell_.wait(clock::now() + retry_in_);
    }
    // Permits released since the connection broke would otherwise stay taken until the lease ends.
    if (lease_.cover(clock::now())) attempt();
}

/// True if it lasted until the session was closed. It always starts at the URL's own address, so a
/// cluster node that has gone is not tried for ever.
bool session::attempt() noexcept {
    try {
        follow_redirections();
        return true;
    } catch (const failure& ended) {
        fail(ended.is, ended.what());
    } catch (const std::exception& error) {
        fail(failure::kind::passing, error.what());
    }
    return false;
}

void session::follow_redirections() {
    address where = address_;
    bool is_importing = false;
    for (int followed = 0;; ++followed) {
        try {
            return converse(where, is_importing);
        } catch (const redirection& moved) {
            if (followed == most_redirections) throw;
            set_obstacle(answer::busy().because(remembered(moved.what())));
            where.server = moved.to;
            is_importing = moved.is_importing;
        }
    }
}

void session::converse(const address& where, bool is_importing) {
    store server(where, terms_, member_, ++conversations_, is_importing);
    join(server);
    while (!is_closing()) {
        if (sleep(std::min(renew_at_, call_at_), server.notice_socket())) {
            take_notices(server.listen());
        }
        exchange(server);
    }
    server.leave();
}

void session::join(store& server) {
    std::unique_lock lock(mutex_);
    const std::vector<entry> held = ledger_.start_afresh();
    lock.unlock();

    const clock::time_point sent = clock::now();
    const bulletin heard = server.join(held, lease_.cover(sent).has_value());
    if (heard.is_overdrawn) lease_.revoke();
    lease_.extend(sent + terms_.trust());
    renew_at_ = sent + terms_.beat();
    take_reply(heard);
    report_attempt({});
}

/// Makes a call, if there is any reason to.
void session::exchange(store& server) {
    // Before the call, so the lease ends sooner here than on the server however slow the reply is.
    const clock::time_point sent = clock::now();
    std::unique_lock lock(mutex_);
    const std::vector<entry> entries = ledger_.outgoing(sent);
    changed_keys_.clear();
    lock.unlock();

    if (sent >= renew_at_) {
        const bulletin heard = server.renew(entries);
        if (lease_.extend(sent + terms_.trust())) announce_to_all();
        renew_at_ = sent + terms_.beat();
        retry_in_ = {};
        take_reply(heard, entries);
        take_notices(server.probe());
    } else if (!entries.empty() || sent >= call_at_) {
        take_reply(server.tell(entries), entries);
    }
}

bool session::sleep(clock::time_point until, int socket) {
    std::unique_lock lock(mutex_);
    until = sleeps_until_ = std::min(until, ledger_.due());
    lock.unlock();
    const bool is_readable = doorbell_.wait(until, socket);
    lock.lock();
    sleeps_until_ = {};
    return is_readable;
}

void session::take_reply(const bulletin& heard, const std::vector<entry>& said) {
    constexpr answer restarting = answer::busy().because(
        "Redis is new or has lost its data, and waits for holders to register again");
    set_obstacle(heard.is_open ? answer::yes() : restarting);

    const clock::time_point now = clock::now();
    call_at_ = heard.call_in ? now + *heard.call_in : never;
    std::vector<demand> news;
    {
        const std::lock_guard guard(mutex_);
        for (const auto& [field, full_after] : heard.spent)
            terms_.note_due(field, now + full_after, now);
        for (const std::string& key : changed_keys_) terms_.forget_due(key, now);
        for (const std::uint64_t id : heard.granted)
            ledger_.grant(id, now, heard.server_time, news);
        for (const deferral& each : heard.deferred) ledger_.defer(each, now, news);
        ledger_.note_answered(news);
    }
    for (const entry& each : said) {
        if (each.does == entry::action::refund) news.push_back(each.what);
    }
    announce(news);
}

void session::take_notices(const bulletin& heard) {
    const clock::time_point now = clock::now();
    if (heard.call_in) call_at_ = now;
    std::vector<demand> news;
    {
        const std::lock_guard guard(mutex_);
        for (const std::uint64_t id : heard.granted) ledger_.grant(id, now, 0, news);
        for (const std::string& key : heard.refunded) {
            terms_.forget_due(key, now);
            ledger_.note_refund(key, now, news);
        }
    }
    announce(news);
}

void session::fail(failure::kind which, std::string_view why) noexcept {
    const bool is_conflict = which == failure::kind::conflict;
    why = remembered(why);
    set_obstacle((is_conflict ? answer::never() : answer::busy()).because(why));
    report_attempt(is_conflict || which == failure::kind::denied ? why : std::string_view());
}

void session::report_attempt(std::string_view rejection) noexcept {
    if (std::exchange(has_attempted_, true)) return;
    rejection_ = rejection;
    attempted_.release();
}

void session::set_obstacle(answer next) noexcept {
    {
        const std::lock_guard guard(mutex_);
        if (next.is == obstacle_.is && next.why == obstacle_.why) return;
        obstacle_ = next;
    }
    announce_to_all();
}

void session::announce(const std::vector<demand>& news) noexcept {
    const std::lock_guard guard(listeners_mutex_);
    for (const demand& each : news) {
        if (listener* told = listeners_[static_cast<std::size_t>(each.wants)]) {
            told->reconsider(each.key);
        }
    }
}

void session::announce_to_all() noexcept {
    const std::lock_guard guard(listeners_mutex_);
    for (listener* told : listeners_) {
        if (told != nullptr) told->reconsider(std::nullopt);
    }
}

bool session::is_closing() noexcept {
    const std::lock_guard guard(mutex_);
    return is_closing_;
}

std::string_view session::remembered(std::string_view text) noexcept {
    if (const auto found = explanations_.find(text); found != explanations_.end()) return *found;
    try {
        if (explanations_.size() < most_explanations) return *explanations_.emplace(text).first;
    } catch (const std::bad_alloc&) {  // the plain explanation will do
    }
    return "Redis cannot be used";
}

}  // namespace tollgate::redis
