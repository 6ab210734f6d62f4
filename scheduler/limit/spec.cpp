// spec     = link { "+" link }
// link     = name [ ":" argument ] { "," argument }
// argument = value | name "=" value          (a bare value only in first place)

#include "limit/spec.hpp"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <concepts>
#include <functional>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "limit/quantity.hpp"
#include "limit/strategies/bounds.hpp"
#include "limit/strategies/catalogue.hpp"
#include "limit/strategies/per_key_rate.hpp"
#include "limit/strategies/rate.hpp"

namespace tollgate::detail {
namespace {

using std::string_view;

/// `part` views the spec, so its address is its place.
struct spec_fault {
    string_view part;
    std::string problem;
};

string_view trimmed(string_view text) noexcept {
    constexpr string_view spaces = " \t\r\n";
    text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
    return text.substr(0, text.find_last_not_of(spaces) + 1);
}

/// Cuts at the first of `separators`. The second is nothing if there is none.
std::pair<string_view, std::optional<string_view>> cut(string_view text, string_view separators) {
    const std::size_t at = text.find_first_of(separators);
    if (at == string_view::npos) return {trimmed(text), std::nullopt};
    return {trimmed(text.substr(0, at)), trimmed(text.substr(at + 1))};
}

template <class Range, class Name>
std::string listed(const Range& choices, Name name_of) {
    std::string text;
    for (const auto& each : choices) text.append(text.empty() ? "" : ", ").append(name_of(each));
    return text;
}

std::string whole_range_from(std::int64_t least) {
    return "expected a whole number from " + std::to_string(least) + " to " +
           std::to_string(semaphore_state::max_count);
}

std::optional<std::int64_t> read_whole(string_view text, std::int64_t least) noexcept {
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
    const bool is_good = error == std::errc() && end == text.data() + text.size() &&
                         value >= least && value <= semaphore_state::max_count;
    return is_good ? std::optional(value) : std::nullopt;
}

/// A weight: `5`, or a size such as `1.5GiB`, to the nearest byte.
std::int64_t amount(string_view text) {
    if (const auto plain = read_whole(text, 1)) return *plain;
    if (const auto size = read_quantity(text); size && size->is_in_bytes && size->value >= 1 &&
                                               size->value <= double{semaphore_state::max_count}) {
        return std::llround(size->value);
    }
    throw spec_fault{text,
                     whole_range_from(1).append(", or such a size in ").append(byte_unit_names)};
}

/// `5ms`, `1.5 s`, or a unit alone for one of it.
std::chrono::nanoseconds time_span(string_view text) {
    string_view name = text;
    const double count = take_number(name).value_or(1);
    name = trimmed(name);
    if (name == "m" || name == "minute") name = "min";
    if (name == "sec" || name == "second") name = "s";
    if (name == "hour" || name == "day") name = name.substr(0, 1);

    const auto* unit = std::ranges::find(time_units, name, &time_unit::name);
    if (unit != time_units.end()) {
        const double ticks = std::round(count * static_cast<double>(unit->length.count()));
        if (ticks >= 1 && ticks <= static_cast<double>(longest_span.count())) {
            return std::chrono::nanoseconds(static_cast<std::int64_t>(ticks));
        }
    }
    throw spec_fault{text, "expected a time from 1ns to 30 years, such as s or 250ms; units are " +
                               listed(time_units, [](const time_unit& each) { return each.name; })};
}

/// A link's arguments. What a strategy asks for is what it allows.
class spec_arguments {
public:
    spec_arguments(string_view name, std::optional<string_view> rest) : name_(name) {
        for (bool is_first = true; rest; is_first = false) {
            const auto [argument, later] = cut(*rest, ",");
            const auto [key, value] = cut(argument, "=");
            rest = later;
            if (!value && is_first) {
                bare_ = key;
            } else if (!value) {
                throw spec_fault{argument, "expected name=value"};
            } else if (std::ranges::find(named_, key, &named::first) != named_.end()) {
                throw spec_fault{key, "this parameter is given twice"};
            } else {
                named_.emplace_back(key, *value);
            }
        }
    }

    [[nodiscard]] std::optional<string_view> bare() const noexcept { return bare_; }

    [[nodiscard]] string_view required(string_view example) const {
        if (bare_) return *bare_;
        throw spec_fault{
            name_,
            std::string("expected a value, as in ").append(name_).append(":").append(example)};
    }
    [[nodiscard]] std::int64_t limit() const { return amount(required("5")); }

    std::optional<string_view> text(string_view key) {
        allowed_.push_back(key);
        const auto found = std::ranges::find(named_, key, &named::first);
        return found != named_.end() ? std::optional(found->second) : std::nullopt;
    }
    std::optional<std::int64_t> weight(string_view key) {
        const auto value = text(key);
        return value ? std::optional(amount(*value)) : std::nullopt;
    }
    std::optional<std::int64_t> count(string_view key) {
        const auto value = text(key);
        if (!value) return std::nullopt;
        if (const auto read = read_whole(*value, 0)) return read;
        throw spec_fault{*value, whole_range_from(0)};
    }

    /// Whether it is `other`, and not `usual` or absent.
    bool choice(string_view key, string_view usual, string_view other) {
        const string_view value = text(key).value_or(usual);
        if (value == usual || value == other) return value == other;
        throw spec_fault{value,
                         std::string("expected ").append(usual).append(" or ").append(other)};
    }
    std::chrono::nanoseconds span(string_view key, std::chrono::nanoseconds otherwise) {
        const auto value = text(key);
        return value ? time_span(*value) : otherwise;
    }

    void reject_the_rest() const {
        for (const auto& [key, value] : named_) {
            if (std::ranges::find(allowed_, key) != allowed_.end()) continue;
            throw spec_fault{key, std::string("unknown parameter; ").append(name_) + " takes " +
                                      listed(allowed_, std::identity())};
        }
    }

private:
    using named = std::pair<string_view, string_view>;

    string_view name_;
    std::optional<string_view> bare_;
    std::vector<named> named_;
    std::vector<string_view> allowed_;
};

adaptive_options range_from(spec_arguments& given) {
    adaptive_options range;
    range.initial = given.weight("initial");
    if (const auto bare = given.bare()) {
        if (range.initial) throw spec_fault{*bare, "the initial limit is given twice"};
        range.initial = amount(*bare);
    }
    range.min = given.weight("min").value_or(range.min);
    range.max = given.weight("max").value_or(
        std::max({range.max, range.min, range.initial.value_or(range.min)}));
    return range;
}

template <std::derived_from<rate_rule> Rate>
link_rule rate_from(spec_arguments& given) {
    const string_view rate = given.required("100/s");
    const auto [digits, period] = cut(rate, "/");
    const std::optional<quantity> count = read_quantity(digits);
    if (!count || count->value <= 0 || !period) {
        throw spec_fault{rate,
                         "expected a rate above 0, such as 100/s, 0.5/min, 10/250ms or 8MiB/s"};
    }
    const std::chrono::nanoseconds length = time_span(*period);
    return std::make_unique<Rate>(count->value, length, given.weight("burst"));
}

link_rule codel_from(spec_arguments& given) {
    const std::int64_t limit = given.limit();
    const std::chrono::nanoseconds target = given.span("target", queue_rules().target);
    return make_codel(limit, target, given.span("interval", queue_rules().interval));
}

link_rule aimd_from(spec_arguments& given) {
    const adaptive_options range = range_from(given);
    return make_aimd(range, given.span("timeout", aimd_timeout));
}

template <auto Make>
link_rule with_limit(spec_arguments& given) {
    return Make(given.limit());
}

template <auto Make>
link_rule with_range(spec_arguments& given) {
    return Make(range_from(given));
}

struct spec_entry {
    string_view name;
    link_rule (*make)(spec_arguments&);
};

constexpr std::array<spec_entry, 11> spec_entries{{
    {"fixed", with_limit<make_fixed>},
    {"fifo", with_limit<make_fifo>},
    {"lifo", with_limit<make_lifo>},
    {"per-key", with_limit<make_per_key>},
    {"rate", rate_from<cell_rate>},
    {"codel", codel_from},
    {"aimd", aimd_from},
    {"vegas", with_range<make_vegas>},
    {"gradient2", with_range<make_gradient2>},
    {"adaptive", with_range<make_adaptive>},
    {"per-key-rate", rate_from<keyed_rate>},
}};

/// Blames `part` for an argument that the code it calls rejects.
template <class F>
auto blaming(string_view part, F call) {
    try {
        return call();
    } catch (const std::invalid_argument& rejected) {
        throw spec_fault{part, std::string(cut(rejected.what(), ":").second.value_or(""))};
    }
}

chain_link parse_link(string_view text) {
    const auto [name, rest] = cut(text, ":,");
    const auto* entry = std::ranges::find(spec_entries, name, &spec_entry::name);
    if (entry == spec_entries.end()) {
        throw spec_fault{name,
                         "expected a strategy, one of " +
                             listed(spec_entries, [](const auto& each) { return each.name; })};
    }
    spec_arguments given(name, rest);
    chain_link made{blaming(text, [&] { return entry->make(given); })};
    made.options.queue = given.count("queue");
    made.options.counts_requests = given.choice("unit", "weight", "request");
    made.options.exempts_keyless =
        made.rule->about().keyed && given.choice("keyless", "shared", "exempt");
    given.reject_the_rest();
    return made;
}

std::vector<chain_link> parse_links(string_view spec) {
    std::vector<chain_link> parsed;
    parsed.reserve(most_links + 1);  // keeps the pointers valid
    std::vector<const chain_link*> so_far;
    for (std::optional<string_view> rest = spec; rest;) {
        const auto [text, later] = cut(*rest, "+");
        rest = later;
        so_far.push_back(&parsed.emplace_back(parse_link(text)));
        blaming(text, [&] { chain::check(so_far); });
    }
    return parsed;
}

/// A control character would cut the message short, or garble a terminal.
std::string in_quotes(string_view text) {
    std::string shown(text);
    std::ranges::replace_if(shown, [](unsigned char c) { return c < ' ' || c == '\x7f'; }, ' ');
    return shown.insert(0, 1, '"').append("\"");
}

}  // namespace

std::vector<chain_link> parse_spec(string_view spec) {
    std::string folded(spec);
    for (char& c : folded) {
        if (c >= 'A' && c <= 'Z') c = static_cast<char>(c - 'A' + 'a');
        if (c == '_') c = '-';  // the factory is spelled per_key
    }
    try {
        return parse_links(folded);
    } catch (const spec_fault& fault) {
        const auto at = static_cast<std::size_t>(fault.part.data() - folded.data());
        throw std::invalid_argument("tollgate: bad limiter spec " + in_quotes(spec) + " at " +
                                    in_quotes(spec.substr(at, fault.part.size())) + " (column " +
                                    std::to_string(at + 1) + "): " + fault.problem);
    }
}

bool is_meant(string_view name, string_view link) {
    if (link.empty()) return true;
    const bool is_kind = link.find(':') == string_view::npos;
    const std::string whole =
        is_kind ? std::string(link) + ':' : parse_spec(link).front().rule->about().name;
    const std::string padded = std::string("+").append(name).append("+");
    for (auto at = padded.find(whole, 1); at != std::string::npos;
         at = padded.find(whole, at + 1)) {
        const char before = padded[at - 1];
        const char after = padded[at + whole.size()];
        if ((before == '+' || before == ' ') && (is_kind || after == '+' || after == ','))
            return true;
    }
    return false;
}

}  // namespace tollgate::detail
