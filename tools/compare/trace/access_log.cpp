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

/// A format, and the same with no request time at its end.
struct known_format {
    log_format timed;
    log_format untimed;
};

/// The common format and those that extend it.
std::vector<known_format> combined_formats() {
    const std::string common =
        R"($remote_addr $remote_ident $remote_user [$time_local] "$request" $status $body_bytes_sent)";
    const std::string combined = common + R"( "$http_referer" "$http_user_agent")";
    const std::string forwarded = combined + R"( "$http_x_forwarded_for")";
    std::vector<known_format> all;
    // The first that fits is taken, and without the prefix a virtual host passes for the client.
    for (const char* prefix : {"$host:$server_port ", ""}) {
        for (const char* time : {" $request_time", R"( "$request_time")", " rt=$request_time",
                                 " request_time=$request_time"}) {
            for (const std::string& middle : {combined, forwarded, common}) {
                all.push_back({log_format(prefix + middle + time), log_format(prefix + middle)});
            }
        }
    }
    return all;
}

struct best_fit {
    const known_format* format = nullptr;
    std::vector<std::string_view> last_fields{};  ///< Of the lines that fit it.
};

best_fit fit(const std::vector<std::string_view>& lines, log_format known_format::* version) {
    static const std::vector<known_format> formats = combined_formats();
    best_fit best;
    for (const known_format& format : formats) {
        best_fit found{&format};
        std::vector<std::string_view> values;
        for (const std::string_view line : lines) {
            if ((format.*version).match(line, values)) found.last_fields.push_back(values.back());
        }
        if (found.last_fields.size() > best.last_fields.size()) best = std::move(found);
    }
    return best;
}

/// What the last field showed of a log that was recognised.
struct recognition {
    log_writer writer;
    log_format untimed;
};

class access_log final : public log_file {
public:
    access_log(const text_file& text, log_format format, std::optional<recognition> known,
               const column_choice& wanted)
        : log_file(text), format_(std::move(format)), known_(std::move(known)) {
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
        const bool is_apache = known_ && known_->writer == log_writer::apache;
        layout_.format = "access log";
        if (known_) layout_.format = is_apache ? "Apache log" : "nginx log";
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
        // A line from before the request time was added is no fault of the format. It has no cells.
        if (!format_.match(line, values_)) return known_ && known_->untimed.match(line, values_);
        const std::string_view last = values_.back();
        // The other server's request time would be read a million times too long or too short.
        if (known_ && last != "-" && writer_of(last) != known_->writer) return false;
        for (const auto& [role, place] : places_) {
            cells[role] = logged_value(role, layout_.titles[role], values_[place]);
        }
        return true;
    }

    log_format format_;
    std::optional<recognition> known_;
    std::vector<std::pair<column::role, std::size_t>> places_;
    mutable std::vector<std::string_view> values_;  // is kept only for its room
};

}  // namespace

std::unique_ptr<trace_file> open_access_log(const text_file& text, const log_format& format,
                                            const column_choice& wanted) {
    return std::make_unique<access_log>(text, format, std::nullopt, wanted);
}

std::unique_ptr<trace_file> open_combined_log(const text_file& text, const column_choice& wanted) {
    // Someone who has just added the request time has it only in the newest lines.
    for (const auto& lines : {text.opening(), text.closing()}) {
        auto [format, times] = fit(lines, &known_format::timed);
        std::erase(times, "-");
        // A client may send a user agent or a forwarding header that looks like a time.
        const bool is_fluke =
            format != nullptr && format->timed.is_last_quoted() && 2 * times.size() < lines.size();
        if (times.empty() || is_fluke) continue;
        const auto by_nginx = std::ranges::count(times, log_writer::nginx, writer_of);
        const log_writer writer =
            2 * by_nginx >= std::ssize(times) ? log_writer::nginx : log_writer::apache;
        return std::make_unique<access_log>(text, format->timed,
                                            recognition{writer, format->untimed}, wanted);
    }
    const known_format* format = fit(text.opening(), &known_format::untimed).format;
    return format == nullptr ? nullptr : open_access_log(text, format->untimed, wanted);
}

}  // namespace tollgate::compare
