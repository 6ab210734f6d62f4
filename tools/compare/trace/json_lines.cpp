#include "trace/json_lines.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <concepts>
#include <utility>
#include <vector>

#include "trace/log_format.hpp"

namespace tollgate::compare {
namespace {

/// Hands each plain value to `Take`, as text, with its dotted name. It takes the parser's events,
/// since a document would cost allocations, and would round the fraction of a Unix time.
template <std::invocable<std::string_view, std::string_view> Take>
class field_walker {
public:
    explicit field_walker(Take take) : take_(std::move(take)) {}

    bool null() { return value(""); }
    bool boolean(bool truth) { return value(truth ? "true" : "false"); }
    bool number_integer(std::int64_t number) { return value(fmt::format_int(number).c_str()); }
    bool number_unsigned(std::uint64_t number) { return value(fmt::format_int(number).c_str()); }
    bool number_float(double /*rounded*/, const std::string& text) { return value(text); }
    bool string(const std::string& text) { return value(text); }
    bool binary(const nlohmann::json::binary_t& /*never*/) { return false; }

    bool start_object(std::size_t /*size*/) { return open(std::nullopt); }
    bool start_array(std::size_t /*size*/) { return open(0); }
    bool end_object() { return close(); }
    bool end_array() { return close(); }

    bool key(std::string_view name) {
        name_.resize(levels_.back().prefix);
        name_ += name;
        return true;
    }

    bool parse_error(std::size_t /*at*/, const std::string& /*token*/,
                     const std::exception& /*error*/) {
        return false;
    }

private:
    struct level {
        std::size_t prefix;                       // how much of `name_` its members share
        std::optional<std::uint64_t> next_index;  // in an array
    };

    void name_element() {
        if (auto& index = levels_.back().next_index) key(fmt::format_int((*index)++).c_str());
    }

    bool value(std::string_view text) {
        name_element();
        take_(name_, text);
        return true;
    }

    bool open(std::optional<std::uint64_t> first_index) {
        if (!levels_.empty()) {
            name_element();
            name_ += '.';
        }
        levels_.push_back({name_.size(), first_index});
        return true;
    }

    bool close() {
        levels_.pop_back();
        return true;
    }

    Take take_;
    std::string name_;
    std::vector<level> levels_;
};

/// False if `line` is not one JSON object.
bool each_field(std::string_view line, auto take) {
    field_walker walker(std::move(take));
    return line.starts_with('{') && nlohmann::json::sax_parse(line, &walker);
}

class json_lines final : public log_file {
public:
    /// `fields` are the names that the opening lines have.
    json_lines(const text_file& text, std::vector<std::string> fields, const column_choice& wanted)
        : log_file(text), fields_(std::move(fields)) {
        layout_.format = "JSON Lines";
        for (const column::role role : column::roles) {
            if (role == column::duration && !wanted.needs_durations) continue;
            std::string name(trimmed(wanted.name_of(role)));
            if (!wanted.names[role] && !has(name)) {
                name = nginx_variable_for(role, fields_).value_or(name);
            }
            is_spelled_so_[role] = std::ranges::count(fields_, name) > 0;
            layout_.titles[role] = std::move(name);
        }
        layout_.stamps_ends = is_nginx_stamp(layout_.titles[column::arrival]);
    }

    [[nodiscard]] std::string why_none_has(column::role role) const override {
        // The likelier fault is a name that not even the opening lines have.
        if (role == column::arrival && has(layout_.titles[role]) &&
            !layout_.titles[column::duration].empty()) {
            role = column::duration;
        }
        return fmt::format(
            "no value for the field '{}' among: {}. Name the right one with --{}-column",
            layout_.titles[role], printable(fmt::to_string(fmt::join(fields_, ", ")), longest_list),
            column::usual_names[role]);
    }

private:
    static constexpr std::size_t longest_list = 600;

    [[nodiscard]] bool has(std::string_view name) const {
        return std::ranges::any_of(
            fields_, [&](std::string_view field) { return equal_but_for_case(field, name); });
    }

    bool split(std::string_view line, trace_row& cells) const override {
        return each_field(line, [&](std::string_view name, std::string_view value) {
            for (const column::role role : column::roles) {
                const std::string& title = layout_.titles[role];
                if (title.empty()) continue;
                if (is_spelled_so_[role] ? name == title : equal_but_for_case(name, title)) {
                    cells[role] = logged_value(role, title, value);
                }
            }
        });
    }

    std::vector<std::string> fields_;

    // Letter case is ignored, as in a table, unless that could confuse two fields.
    std::array<bool, column::roles.size()> is_spelled_so_{};
};

}  // namespace

std::unique_ptr<trace_file> open_json_lines(const text_file& text, const column_choice& wanted) {
    // Enough to choose among and to list. A line may hold an array of any length.
    constexpr std::size_t most_fields = 1000;
    std::vector<std::string> fields;
    bool has_object = false;
    for (const std::string_view line : text.opening()) {
        has_object |= each_field(line, [&](std::string_view name, std::string_view /*value*/) {
            if (fields.size() < most_fields && std::ranges::count(fields, name) == 0) {
                fields.emplace_back(name);
            }
        });
    }
    if (!has_object) return nullptr;
    return std::make_unique<json_lines>(text, std::move(fields), wanted);
}

}  // namespace tollgate::compare
