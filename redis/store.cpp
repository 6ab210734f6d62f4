#include "store.hpp"

#include <algorithm>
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

/// False if it is not a published message. One with no ticket asks for a call.
bool read_notice(const redisReply& message, bulletin& heard) {
    const auto parts = parts_of(message);
    if (parts.size() != 3 || text_of(*parts[0]) != "message") return false;
    if (const std::uint64_t id = id_in(*parts[2])) {
        heard.granted.push_back(id);
    } else {
        heard.call_in.emplace(0);
    }
    return true;
}

void append_charge(command& words, const rule& by, const demand& what) {
    const std::int64_t weight = by.cost_of(what.weight);
    words.push_back(by.is_keyed ? by.name + '=' + what.key : by.name);
    if (by.limits == resource::permits) {
        words.insert(words.end(), {std::to_string(weight), std::to_string(by.limit), "0"});
        return;
    }
    // Both are rounded so as to admit less.
    using std::chrono::microseconds;
    words.push_back(in_microseconds(ceil<microseconds>(by.interval * weight)));
    const std::int64_t spare = std::max<std::int64_t>(by.burst - weight, 0);
    words.push_back(in_microseconds(floor<microseconds>(by.interval * spare)));
    words.push_back(in_microseconds(by.catch_up));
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
               {in_microseconds(terms_.lease), terms_.agreement(),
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
    const char* queue = said.what.wants == resource::permits ? "hold" : "pace";
    const auto charges = std::ranges::count(terms_.rules, said.what.wants, &rule::limits);
    words.insert(words.end(), {said.does == entry::action::declare ? "held" : queue,
                               std::to_string(said.id), std::to_string(charges)});
    // Keys first, so that a request whose key is busy never blocks the queue for a common budget.
    for (const bool is_keyed : {true, false}) {
        for (const rule& each : terms_.rules) {
            if (each.limits == said.what.wants && each.is_keyed == is_keyed) {
                append_charge(words, each, said.what);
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
    if (parts.size() != 4) commands_.fail(kind::passing, "gave a reply that makes no sense");

    bulletin heard{.is_open = parts[1]->integer != 0, .is_overdrawn = status == "overdrawn"};
    if (parts[2]->integer >= 0) heard.call_in.emplace(parts[2]->integer);
    for (const redisReply* id : parts_of(*parts[3])) heard.granted.push_back(id_in(*id));
    return heard;
}

}  // namespace tollgate::redis
