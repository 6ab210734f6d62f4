#include "store.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <span>
#include <tuple>
#include <utility>

#include "script.hpp"

namespace tollgate::redis {
namespace {

using kind = failure::kind;

std::string in_microseconds(std::chrono::microseconds span) {
    return std::to_string(span.count());
}

std::span<redisReply* const> parts_of(const redisReply& array) noexcept {
    return {array.element, array.elements};
}

/// No ticket has the id 0.
std::uint64_t id_in(const redisReply& value) noexcept {
    const std::string_view digits = text_of(value);
    std::uint64_t id = 0;
    std::from_chars(digits.begin(), digits.end(), id);
    return id;
}

/// False if it is not a published message. It has a ticket, or "=" and a key, or asks for a call.
bool read_notice(const redisReply& message, bulletin& heard) {
    const auto parts = parts_of(message);
    if (parts.size() != 3 || text_of(*parts[0]) != "message") return false;
    if (const std::string_view text = text_of(*parts[2]); text.starts_with('=')) {
        heard.refunded.emplace_back(text.substr(1));
    } else if (const std::uint64_t id = id_in(*parts[2])) {
        heard.granted.push_back(id);
    } else {
        heard.call_in.emplace(0);
    }
    return true;
}

/// Without losing a digit, in a form that Lua reads.
std::string exact_microseconds(std::chrono::duration<double, std::micro> span) {
    std::array<char, 32> digits{};  // the longest double takes 24
    return {digits.data(),
            std::to_chars(digits.data(), digits.data() + digits.size(), span.count()).ptr};
}

void append_charge(command& words, const rule& by, const entry& said, bool in_turns) {
    const std::string& key = said.what.key;
    const std::int64_t weight = by.cost_of(said.what.weight);
    words.push_back(by.is_keyed ? by.name + '=' + key : by.name);
    if (by.limits == resource::permits) {
        // What was admitted before a key's limit was cut is no sign of a lost lease.
        const std::int64_t least = said.does == entry::action::declare ? by.limit : 0;
        const std::int64_t limit = std::max(by.limit_for(key), least);
        words.insert(words.end(), {std::to_string(weight), std::to_string(limit), "0"});
        return;
    }
    // Both are rounded so as to admit less.
    using std::chrono::microseconds;
    const detail::pace rate = by.rate().pace_of(by.key_for(key));
    const std::chrono::duration<double, std::micro> unit = rate.unit;
    words.push_back(in_microseconds(ceil<microseconds>(unit * weight)));
    const std::int64_t spare = std::max<std::int64_t>(rate.burst - weight, 0);
    words.push_back(in_microseconds(floor<microseconds>(unit * spare)));
    words.push_back(in_microseconds(floor<microseconds>(rate.catch_up())));
    if (in_turns) words.insert(words.end(), {exact_microseconds(unit), by.is_keyed ? "1" : "0"});
}

const char* word_for(const entry& said, bool in_turns) noexcept {
    if (said.does == entry::action::declare) return "held";
    if (said.does == entry::action::refund) return "refund";
    if (said.what.wants == resource::permits) return "hold";
    return in_turns ? "turn" : "pace";
}

}  // namespace

// The layout's version is not in the key: two versions must meet, or each would have a whole limit.
store::store(const address& where, const terms& agreed, std::string member, std::uint64_t number,
             bool is_importing)
    : terms_(agreed),
      key_("tollgate:" + agreed.name),
      member_(std::move(member)),
      number_(std::to_string(number)),
      is_importing_(is_importing),
      commands_(where, agreed.timeout()),
      notices_(where, agreed.timeout()) {
    // A message to a channel with no subscriber is lost, so this comes before any request.
    notices_.call({"SUBSCRIBE", key_ + ':' + member_});
    script_ = text_of(*commands_.call({"SCRIPT", "LOAD", script_source}));
}

bulletin store::join(const std::vector<entry>& held, bool is_leased) {
    return run("join",
               {terms_.takes_turns() ? "2" : "1", in_microseconds(terms_.lease), terms_.agreement(),
                in_microseconds(terms_.restart_wait), is_leased ? "leased" : "new"},
               held);
}

bulletin store::tell(const std::vector<entry>& entries) {
    return run("tell", {}, entries);
}

bulletin store::renew(const std::vector<entry>& entries) {
    return run("renew", {in_microseconds(terms_.lease)}, entries);
}

void store::leave() {
    std::ignore = run("leave", {}, {});
}

bulletin store::listen() {
    notices_.read();
    bulletin heard;
    read_notices(heard);
    return heard;
}

bulletin store::probe() {
    notices_.send({"PING"});
    bulletin heard;
    while (read_notice(*notices_.receive(), heard)) {
    }
    read_notices(heard);
    return heard;
}

void store::read_notices(bulletin& heard) {
    while (const reply message = notices_.buffered()) read_notice(*message, heard);
}

bulletin store::run(const char* verb, const command& arguments, const std::vector<entry>& entries) {
    command words{"EVALSHA", script_, "1", key_, verb, member_, number_};
    words.insert(words.end(), arguments.begin(), arguments.end());
    for (const entry& each : entries) append(words, each);
    if (is_importing_) commands_.send({"ASKING"});  // it covers one command
    commands_.send(words);
    if (is_importing_) commands_.receive();
    return read_reply(*commands_.receive());
}

void store::append(command& words, const entry& said) const {
    if (said.does == entry::action::drop) {
        words.insert(words.end(), {"drop", std::to_string(said.id)});
        return;
    }
    const auto applies = [&](const rule& each) {
        return each.applies_to(said.what.wants, said.what.key);
    };
    const bool in_turns = terms_.takes_turns();
    words.insert(words.end(), {word_for(said, in_turns), std::to_string(said.id)});
    if (said.does == entry::action::refund) words.push_back(said.what.key);
    words.push_back(std::to_string(std::ranges::count_if(terms_.rules, applies)));
    // Keys first, so that a request whose key is busy never blocks the queue for a common budget.
    for (const bool is_keyed : {true, false}) {
        for (const rule& each : terms_.rules) {
            if (applies(each) && each.is_keyed == is_keyed) {
                append_charge(words, each, said, in_turns);
            }
        }
    }
}

bulletin store::read_reply(const redisReply& answer) const {
    const auto parts = parts_of(answer);
    const std::string_view status = parts.empty() ? "" : text_of(*parts[0]);
    if (status == "unknown") commands_.fail(kind::passing, "has forgotten this process");
    if (status == "conflict" && parts.size() == 2) {
        commands_.fail(kind::conflict,
                       ("has \"" + terms_.name + "\" in use with ").append(text_of(*parts[1])));
    }
    const auto has_rows_of = [](const redisReply* table, std::size_t size) {
        return std::ranges::all_of(parts_of(*table),
                                   [&](auto* row) { return row->elements == size; });
    };
    if (parts.size() != 7 || !has_rows_of(parts[5], 3) || !has_rows_of(parts[6], 2)) {
        commands_.fail(kind::passing, "gave a reply that makes no sense");
    }

    bulletin heard{.is_open = parts[1]->integer != 0, .is_overdrawn = status == "overdrawn"};
    if (parts[2]->integer >= 0) heard.call_in.emplace(parts[2]->integer);
    for (const redisReply* id : parts_of(*parts[3])) heard.granted.push_back(id_in(*id));
    heard.server_time = parts[4]->integer;
    for (const redisReply* row : parts_of(*parts[5])) {
        const auto cells = parts_of(*row);
        heard.deferred.push_back({id_in(*cells[0]), std::chrono::microseconds(cells[1]->integer),
                                  cells[2]->integer != 0});
    }
    for (const redisReply* row : parts_of(*parts[6])) {
        const auto cells = parts_of(*row);
        heard.spent.push_back(
            {std::string(text_of(*cells[0])), std::chrono::microseconds(cells[1]->integer)});
    }
    return heard;
}

}  // namespace tollgate::redis
