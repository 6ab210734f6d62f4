#include "ledger.hpp"

#include <algorithm>
#include <utility>

namespace tollgate::redis {
namespace {

using namespace std::chrono_literals;

/// For this long after its grant, a released permit may go to the next request here with no round
/// trip. It is also the longest that this lets a process overtake another.
constexpr clock::duration reuse_time = 2ms;

/// A grant is collected at once unless a pause or a local link is in the way. This allows for a
/// thread that is descheduled between asking and queueing.
constexpr clock::duration collection_time = 20ms;

}  // namespace

ledger::progress ledger::take(const demand& wanted, std::optional<std::int64_t> room, token& word,
                              const std::stop_token& lease, clock::time_point now) {
    const lane_ref home = lanes_.try_emplace(wanted).first;
    lane& line = home->second;
    if (word == 0) {
        word = static_cast<token>(now.time_since_epoch().count());
        ++line.waiters;
    }
    if (room && line.held >= *room) return progress::queued;
    if (line.spares == 0) {
        if (line.asking == 0) ask(home);
        const auto asked = find(line.asking);
        if (asked->turn != clock::time_point() && now >= asked->turn) {
            asked->turn = {};
            move(asked, stage::unsent);
        }
        return asked->at <= stage::sent ? progress::asked : progress::queued;
    }
    const auto grant = std::ranges::find(in(stage::spare), home, &ticket::home);
    move(grant, stage::held);
    grant->lease = lease;
    grant->waited_since = std::exchange(word, grant->id);
    stop_waiting(home);
    return progress::taken;
}

/// The grant is kept for as long again as the request had waited for it. If it went straight back,
/// two shared links that are both contended might never be held at the same moment.
void ledger::undo(token& word) noexcept {
    const auto grant = find(word);
    word = grant->waited_since;
    ++grant->home->second.waiters;
    const clock::time_point since{clock::duration(word)};
    keep_spare(grant, grant->granted + std::max(grant->granted - since, collection_time));
    grant->is_undone = true;
}

void ledger::release(token word, clock::time_point now) noexcept {
    const auto grant = find(word);
    const clock::time_point stale = grant->granted + reuse_time;
    if (grant->home->first.wants == resource::starts || now >= stale) return drop(grant);
    keep_spare(grant, stale);
}

void ledger::abandon(resource wants, std::string_view key, std::int64_t weight,
                     token& word) noexcept {
    if (std::exchange(word, 0) != 0) stop_waiting(lanes_.find(by_demand::view(wants, key, weight)));
}

std::stop_token ledger::lease_of(token word) const noexcept {
    return find(word)->lease;
}

ledger::prospect ledger::prospect_of(std::string_view key, std::int64_t weight) const noexcept {
    const auto home = lanes_.find(by_demand::view(resource::starts, key, weight));
    if (home == lanes_.end()) return {};
    if (home->second.spares > 0) return {.is_near = true};
    if (home->second.asking == 0) return {};
    const ticket& asked = *find(home->second.asking);
    return {asked.at <= stage::sent, asked.at == stage::deferred, asked.turn};
}

void ledger::ask_again(std::string_view key) {
    std::vector<ticket_ref> stale;
    for (const resource wants : {resource::starts, resource::permits}) {
        for (auto home = lanes_.lower_bound(by_demand::view(wants, key, 0));
             home != lanes_.end() && home->first.wants == wants && home->first.key == key; ++home) {
            if (home->second.asking != 0) stale.push_back(find(home->second.asking));
        }
    }
    for (auto each = in(stage::spare).begin(); each != in(stage::spare).end(); ++each) {
        if (each->home->first.key == key) stale.push_back(each);
    }
    for (const ticket_ref& each : stale) drop(each);
}

clock::time_point ledger::due() const noexcept {
    const bool is_quiet =
        in(stage::unsent).empty() && in(stage::unused).empty() && in(stage::dropped).empty();
    return is_quiet ? next_lapse_ : clock::time_point();
}

std::vector<entry> ledger::outgoing(clock::time_point now) {
    drop_lapsed(now);
    std::vector<entry> said;
    said.reserve(in(stage::dropped).size() + in(stage::unsent).size());
    for (const ticket& each : in(stage::dropped)) said.push_back({entry::action::drop, each.id});
    while (!in(stage::unused).empty()) {
        const auto next = in(stage::unused).begin();
        said.push_back({entry::action::refund, static_cast<std::uint64_t>(next->server_time),
                        next->home->first});
        forget(next);
    }
    in(stage::dropped).clear();
    while (!in(stage::unsent).empty()) {
        const auto next = in(stage::unsent).begin();
        said.push_back({entry::action::ask, next->id, next->home->first});
        next->was_sent = true;
        move(next, stage::sent);
    }
    return said;
}

void ledger::grant(std::uint64_t id, clock::time_point now, std::int64_t server_time,
                   std::vector<demand>& news) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end() || found->second->home->second.asking != id) return;
    const auto granted = found->second;
    news.push_back(granted->home->first);
    granted->home->second.asking = 0;
    granted->granted = now;
    granted->server_time = server_time;
    keep_spare(granted, now + (granted->home->second.waiters > 0 ? collection_time : reuse_time));
}

void ledger::defer(const deferral& told, clock::time_point now, std::vector<demand>& news) {
    const auto found = by_id_.find(told.id);
    if (found == by_id_.end()) return;
    const auto deferred = found->second;
    news.push_back(deferred->home->first);
    deferred->turn = now + told.wait;
    move(deferred, told.is_for_key ? stage::deferred : stage::queued);
    if (deferred->home->second.waiters == 0) return drop(deferred);
    if (!told.is_for_key) return;
    // A permit must not be kept from other processes for a key that is busy.
    for (ticket& each : in(stage::spare)) {
        if (!each.is_undone) continue;
        each.lapses = std::min(each.lapses, now + collection_time);
        next_lapse_ = std::min(next_lapse_, each.lapses);
    }
}

void ledger::note_refund(std::string_view key, clock::time_point now, std::vector<demand>& news) {
    const auto hasten = [&](ticket& each) {
        if (each.turn != clock::time_point()) each.turn = std::min(each.turn, now);
    };
    news.push_back({resource::starts, std::string(key)});
    for (auto home = lanes_.lower_bound(by_demand::view(resource::starts, key, 0));
         home != lanes_.end() && home->first.wants == resource::starts && home->first.key == key;
         ++home) {
        if (home->second.asking != 0) hasten(*find(home->second.asking));
    }
    for (ticket& each : in(stage::queued)) {
        if (each.home->first.wants != resource::starts) continue;
        hasten(each);
        news.push_back(each.home->first);
    }
}

void ledger::note_answered(std::vector<demand>& news) {
    while (!in(stage::sent).empty()) {
        const auto next = in(stage::sent).begin();
        news.push_back(next->home->first);
        move(next, stage::queued);
        if (next->home->second.waiters == 0) drop(next);
    }
}

std::vector<entry> ledger::start_afresh() {
    for (const stage at :
         {stage::unsent, stage::sent, stage::queued, stage::deferred, stage::spare}) {
        while (!in(at).empty()) drop(in(at).begin());
    }
    while (!in(stage::unused).empty()) forget(in(stage::unused).begin());
    in(stage::dropped).clear();

    std::vector<entry> said;
    for (const ticket& each : in(stage::held)) {
        const demand& what = each.home->first;
        if (what.wants == resource::permits)
            said.push_back({entry::action::declare, each.id, what});
    }
    return said;
}

void ledger::ask(lane_ref home) {
    std::list<ticket> made{{.id = ++last_id_, .home = home}};
    by_id_.emplace(last_id_, made.begin());
    in(stage::unsent).splice(in(stage::unsent).end(), made);
    home->second.asking = last_id_;
    ++home->second.tickets;
    if (home->first.wants == resource::starts) ++starts_on_their_way_;
}

void ledger::move(ticket_ref which, stage to) noexcept {
    const auto change_in = [&](stage at) { return (to == at ? 1 : 0) - (which->at == at ? 1 : 0); };
    which->home->second.spares += change_in(stage::spare);
    which->home->second.held += change_in(stage::held);
    if (which->home->first.wants == resource::starts) {
        starts_on_their_way_ += (to <= stage::spare ? 1 : 0) - (which->at <= stage::spare ? 1 : 0);
    }
    in(to).splice(in(to).end(), in(which->at), which);
    which->at = to;
    which->is_undone = false;
}

void ledger::keep_spare(ticket_ref which, clock::time_point until) noexcept {
    move(which, stage::spare);
    which->lapses = until;
    next_lapse_ = std::min(next_lapse_, until);
}

void ledger::drop(ticket_ref which) noexcept {
    const bool is_start = which->home->first.wants == resource::starts;
    if (takes_turns_ && is_start && which->at == stage::spare) return move(which, stage::unused);
    forget(which);
}

void ledger::forget(ticket_ref which) noexcept {
    const lane_ref home = which->home;
    lane& line = home->second;
    // The server forgets a start as it grants it.
    const bool is_known =
        which->was_sent && (home->first.wants == resource::permits || line.asking == which->id);
    if (line.asking == which->id) line.asking = 0;
    by_id_.erase(which->id);
    move(which, stage::dropped);
    if (!is_known) in(stage::dropped).erase(which);
    if (--line.tickets == 0 && line.waiters == 0) lanes_.erase(home);
}

void ledger::stop_waiting(lane_ref home) noexcept {
    lane& line = home->second;
    if (--line.waiters > 0) return;
    if (line.spares > 0) {
        for (ticket& each : in(stage::spare)) {
            if (each.home != home) continue;
            each.is_undone = false;
            each.lapses = std::min(each.lapses, each.granted + reuse_time);
            next_lapse_ = std::min(next_lapse_, each.lapses);
        }
    }
    if (line.asking != 0) {
        // A start that is on its way may be granted already and cannot be given back, so it stays
        // for whoever asks next. A permit must not: its answer could predate a release made here.
        const auto asked = find(line.asking);
        if (asked->at != stage::sent || home->first.wants == resource::permits) return drop(asked);
    }
    if (line.tickets == 0) lanes_.erase(home);
}

void ledger::drop_lapsed(clock::time_point now) noexcept {
    // What nobody here waits for must not stand in the way of what is about to be asked for.
    const bool is_asking = !in(stage::unsent).empty();
    next_lapse_ = clock::time_point::max();
    for (auto next = in(stage::spare).begin(); next != in(stage::spare).end();) {
        const auto each = next++;
        // Everyone needs the name's rate, so a permit that waits for it keeps nobody out. A start
        // that waits for its own key is not on its way.
        if (each->is_undone && now >= each->lapses && each->home->first.wants != resource::starts &&
            starts_on_their_way_ > 0) {
            each->lapses = now + collection_time;
        }
        if (now >= each->lapses || (is_asking && each->home->second.waiters == 0)) {
            drop(each);
        } else {
            next_lapse_ = std::min(next_lapse_, each->lapses);
        }
    }
}

}  // namespace tollgate::redis
