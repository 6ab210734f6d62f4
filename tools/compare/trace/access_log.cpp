#include "trace/access_log.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <utility>
#include <vector>

namespace tollgate::compare {
namespace {

enum class log_writer : std::uint8_t { nginx, apache };

log_writer writer_of(std::string_view request_time) {
    return request_time.find('.') == std::string_view::npos ? log_writer::apache
                                                            : log_writer::nginx;
}

/// The common format and those that extend it, each with and without the request time.
std::vector<log_format> combined_formats() {
    const std::string common =
        R"($remote_addr $remote_ident $remote_user [$time_local] "$request" $status $body_bytes_sent)";
    const std::string combined = common + R"( "$http_referer" "$http_user_agent")";
    const std::string forwarded = combined + R"( "$http_x_forwarded_for")";
    std::vector<log_format> all;
    // The first that fits is taken, and without the prefix a virtual host passes for the client.
    for (const char* prefix : {"$host:$server_port ", ""}) {
        for (const char* time : {" $request_time", R"( "$request_time")", " rt=$request_time",
                                 " request_time=$request_time", ""}) {
            for (const std::string& middle : {combined, forwarded, common}) {
                all.emplace_back(prefix + middle + time);
            }
        }
    }
    return all;
}

class access_log final : public log_file {
public:
    /// `writer` is what the last field showed, if the format was recognised and has a request time.
    access_log(const text_file& text, log_format format, std::optional<log_writer> writer,
               const column_choice& wanted)
        : log_file(text), format_(std::move(format)), writer_(writer) {
        const std::vector<std::string>& variables = format_.variables();
        for (const column::role role : column::roles) {
            if (!wanted.needs(role)) continue;
            std::string name = lower_case(trimmed(wanted.name_of(role)));
            if (name.starts_with('$')) name.erase(0, 1);
            if (!wanted.names[role]) name = nginx_variable_for(role, variables).value_or(name);
            const auto found = std::ranges::find(variables, name);
            if (found == variables.end()) text.fail(why_no_variable(role, wanted));
            places_.emplace_back(role, found - variables.begin());
            layout_.titles[role] = std::move(name);
        }
        const bool is_apache = writer == log_writer::apache;
        layout_.format = "access log";
        if (writer) layout_.format = is_apache ? "Apache log" : "nginx log";
        // With no time taken to subtract, a stamp is the best that is known of the start.
        layout_.stamps_ends = !is_apache && is_nginx_stamp(layout_.titles[column::arrival]) &&
                              nginx_variable_for(column::duration, variables).has_value();
        if (is_apache && layout_.titles[column::duration] == "request_time") {
            layout_.duration_unit = std::chrono::microseconds(1);
        }
    }

    [[nodiscard]] std::string why_none_has(column::role role) const override {
        if (role == column::arrival && !layout_.titles[column::duration].empty()) {
            role = column::duration;
        }
        return fmt::format("no line has a value for ${}", layout_.titles[role]);
    }

private:
    [[nodiscard]] std::string why_no_variable(column::role role,
                                              const column_choice& wanted) const {
        if (wanted.names[role]) {
            return fmt::format("--{}-column: no variable '{}' among: {}", column::usual_names[role],
                               *wanted.names[role], fmt::join(format_.variables(), ", "));
        }
        if (role == column::arrival) {
            return "the format has no $msec, $time_iso8601 or $time_local: name the variable that "
                   "has the time with --arrival-column";
        }
        return "this log does not say how long each request took. End nginx's log_format with "
               "$request_time, or Apache's LogFormat with %D, or name another variable with "
               "--duration-column";
    }

    bool split(std::string_view line, trace_row& cells) const override {
        if (!format_.match(line, values_)) return false;
        const std::string_view last = values_.back();
        // The other server's request time would be read a million times too long or too short.
        if (writer_ && last != "-" && writer_of(last) != *writer_) return false;
        for (const auto& [role, place] : places_) {
            cells[role] = logged_value(role, layout_.titles[role], values_[place]);
        }
        return true;
    }

    log_format format_;
    std::optional<log_writer> writer_;
    std::vector<std::pair<column::role, std::size_t>> places_;
    mutable std::vector<std::string_view> values_;  // is kept only for its room
};

}  // namespace

std::unique_ptr<trace_file> open_access_log(const text_file& text, const log_format& format,
                                            const column_choice& wanted) {
    return std::make_unique<access_log>(text, format, std::nullopt, wanted);
}

std::unique_ptr<trace_file> open_combined_log(const text_file& text, const column_choice& wanted) {
    static const std::vector<log_format> formats = combined_formats();
    const std::vector<std::string_view> lines = text.opening();
    const log_format* best = nullptr;
    std::vector<std::string_view> last_fields;  // of the lines that fit it
    for (const log_format& format : formats) {
        std::vector<std::string_view> found;
        std::vector<std::string_view> values;
        for (const std::string_view line : lines) {
            if (format.match(line, values)) found.push_back(values.back());
        }
        if (found.size() <= last_fields.size()) continue;
        best = &format;
        last_fields = std::move(found);
    }
    if (best == nullptr) return nullptr;

    std::erase(last_fields, "-");
    std::optional<log_writer> writer;
    if (best->variables().back() == "request_time" && !last_fields.empty()) {
        const auto by_nginx = std::ranges::count(last_fields, log_writer::nginx, writer_of);
        writer = 2 * by_nginx >= std::ssize(last_fields) ? log_writer::nginx : log_writer::apache;
    }
    return std::make_unique<access_log>(text, *best, writer, wanted);
}

}  // namespace tollgate::compare
