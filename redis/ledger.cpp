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
    if (line.spares == 0) {
        if (room && line.held >= *room) return progress::queued;
        if (line.asking == 0) ask(home);
        return find(line.asking)->at == stage::queued ? progress::queued : progress::asked;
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

clock::time_point ledger::due() const noexcept {
    const bool is_quiet = in(stage::unsent).empty() && in(stage::dropped).empty();
    return is_quiet ? next_lapse_ : clock::time_point();
}

std::vector<entry> ledger::outgoing(clock::time_point now) {
    drop_lapsed(now);
    std::vector<entry> said;
    said.reserve(in(stage::dropped).size() + in(stage::unsent).size());
    for (const ticket& each : in(stage::dropped)) said.push_back({entry::action::drop, each.id});
    in(stage::dropped).clear();
    while (!in(stage::unsent).empty()) {
        const auto next = in(stage::unsent).begin();
        said.push_back({entry::action::ask, next->id, next->home->first});
        move(next, stage::sent);
    }
    return said;
}

void ledger::grant(std::uint64_t id, clock::time_point now, std::vector<demand>& news) {
    const auto found = by_id_.find(id);
    if (found == by_id_.end() || found->second->home->second.asking != id) return;
    const auto granted = found->second;
    news.push_back(granted->home->first);
    granted->home->second.asking = 0;
    granted->granted = now;
    keep_spare(granted, now + (granted->home->second.waiters > 0 ? collection_time : reuse_time));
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
    for (const stage at : {stage::unsent, stage::sent, stage::queued, stage::spare}) {
        while (!in(at).empty()) drop(in(at).begin());
    }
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
}

void ledger::move(ticket_ref which, stage to) noexcept {
    const auto change_in = [&](stage at) { return (to == at ? 1 : 0) - (which->at == at ? 1 : 0); };
    which->home->second.spares += change_in(stage::spare);
    which->home->second.held += change_in(stage::held);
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
    const lane_ref home = which->home;
    lane& line = home->second;
    // The server forgets a start as it grants it.
    const bool is_known = which->at != stage::unsent &&
                          (home->first.wants == resource::permits || line.asking == which->id);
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
        // Everyone needs the name's rate, so a permit that waits for it keeps nobody out.
        if (each->is_undone && now >= each->lapses && each->home->first.wants != resource::starts &&
            is_awaiting_rate()) {
            each->lapses = now + collection_time;
        }
        if (now >= each->lapses || (is_asking && each->home->second.waiters == 0)) {
            drop(each);
        } else {
            next_lapse_ = std::min(next_lapse_, each->lapses);
        }
    }
}

bool ledger::is_awaiting_rate() const noexcept {
    for (const auto& [what, line] : lanes_) {
        if (what.wants != resource::starts) break;  // those come first
        if (line.asking != 0 || line.spares > 0) return true;
    }
    return false;
}

}  // namespace tollgate::redis
