#pragma once

#include <tollgate/strategy.hpp>

#include <algorithm>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>

namespace fetch {

// A limiter strategy that pauses one host, where limiter::pause_for would pause them all.
class host_pauses final : public tollgate::strategy {
public:
    host_pauses()
        : strategy({.name = "host pause", .keyed = true, .paces = true, .learns = false}) {}

    // Its requests wait until then.
    void pause(const std::string& host, time_point until) { extend(host, &ends::pause, until); }

    // Its requests are refused as `closed` until then, those that are waiting too.
    void close(const std::string& host, time_point until) {
        extend(host, &ends::closure, until);
        wake(host);
    }

    bool has_closed(const std::string& host) {
        std::scoped_lock lock(mutex_);
        auto found = hosts_.find(host);
        return found != hosts_.end() && found->second.closure != time_point();
    }

    answer try_take(const claim& wanted, time_point now) noexcept override {
        std::scoped_lock lock(mutex_);
        auto found = hosts_.find(wanted.key);
        if (found == hosts_.end()) return answer::yes();
        if (now < found->second.closure) return answer::never();
        if (now < found->second.pause) return answer::key_busy(found->second.pause);
        hosts_.erase(found);
        return answer::yes();
    }

    void release(const claim&, const sample&) noexcept override {}
    std::int64_t limit() const noexcept override { return INT64_MAX; }

private:
    struct ends {
        time_point pause;
        time_point closure;
    };

    void extend(const std::string& host, time_point ends::* which, time_point until) {
        std::scoped_lock lock(mutex_);
        time_point& end = hosts_[host].*which;
        end = std::max(end, until);
    }

    std::mutex mutex_;
    std::map<std::string, ends, std::less<>> hosts_;
};

}  // namespace fetch
