#include "inspect/narrator.hpp"

#include "inspect/text.hpp"
#include "sync/quoting.hpp"

namespace tollgate::detail {
namespace {

template <class Object>
std::string name_among(std::string kind, const Object& one, const std::vector<Object>& all) {
    return kind.append(one.name.empty() ? '#' + std::to_string(&one - all.data() + 1)
                                        : quoted_text(one.name));
}

}  // namespace

narrator::narrator(const survey& now) : now_(now) {
    for (const limiter_survey& each : now.limiters) limiters_[each.identity] = &each;
    for (const group_survey& each : now.groups) groups_[each.identity] = &each;
    for (const sighting& each : now.requests) {
        if (each.is_task()) tasks_[each.id] = &each;
        if (each.waits()) waits_[each.who()] = &each;
    }
}

std::string narrator::name(const pool_survey& one) const {
    return name_among("pool ", one, now_.pools);
}

std::string narrator::name(const limiter_survey& one) const {
    return name_among("limiter ", one, now_.limiters);
}

std::string narrator::name(const group_survey& one) const {
    return name_among("group ", one, now_.groups);
}

const limiter_survey* narrator::limiter_at(const void* issuer) const noexcept {
    const auto found = limiters_.find(issuer);
    return found != limiters_.end() ? found->second : nullptr;
}

std::string narrator::object_of(const sighting& request) const {
    if (request.issuer == nullptr) return name(*groups_.at(request.owner));
    const limiter_survey* const issuer = limiter_at(request.issuer);
    return issuer != nullptr ? name(*issuer) : "a limiter";
}

std::string narrator::name(const party& who) const {
    constexpr std::array kinds{"thread ", "coroutine ", "task "};
    std::string text = kinds[static_cast<std::size_t>(who.kind)] + std::to_string(who.number);
    const auto task = who.kind == requester::task ? tasks_.find(who.number) : tasks_.end();
    if (task != tasks_.end() && !task->second->request.label.empty()) {
        text.append(" ").append(quoted_text(task->second->request.label));
    }
    return text;
}

std::string narrator::origin_of(const sighting& request) {
    const request_snapshot& about = request.request;
    std::string text;
    const auto add = [&](const std::string& part) {
        text.append(text.empty() ? "" : " ").append(part);
    };
    if (!about.label.empty() && !request.is_task())
        add(quoted_text(about.label));  // name() has a task's
    if (about.where.line() != 0) add("at " + printable(file_and_line(about.where)));
    return text;
}

const sighting* narrator::wait_of(const party& who) const {
    const auto found = waits_.find(who);
    return found != waits_.end() ? found->second : nullptr;
}

}  // namespace tollgate::detail
