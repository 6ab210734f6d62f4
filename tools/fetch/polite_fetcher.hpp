#pragma once

#include <tollgate/tollgate.hpp>

#include <chrono>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <stop_token>
#include <string>

#include "host_pauses.hpp"
#include "http_client.hpp"

namespace fetch {

// Fetches through any limiter, with the host as the key. It tells the limiter when a server is
// overloaded, leaves that host alone for a while, and sends the URL through the limiter again.
// So it does with each redirect, under the host that it leads to.
class polite_fetcher {
public:
    // How far it reads ahead of the oldest URL not yet reported, looking for hosts with room.
    static constexpr int window = 4096;

    // `sink` gets each result in the order of add(), one at a time.
    polite_fetcher(tollgate::scheduler& pool, tollgate::limiter&& gate, http_client& client,
                   int retries, std::function<void(const response&)> sink, std::stop_token stop);

    // Waits while the window is full.
    void add(const std::string& url);
    void wait() { group_.wait(); }

private:
    struct job {
        std::int64_t number;
        hop step;
        int refusals = 0;
    };

    tollgate::limiter with_host_pauses(tollgate::limiter&& gate);
    void send(const job& next);
    void attempt(job next);
    bool back_off(const job& refused, std::chrono::seconds retry_after);
    response result_of_drop(const job& dropped, tollgate::refusal why);
    void deliver(std::int64_t number, response result);

    http_client& client_;
    const int retries_;
    const std::function<void(const response&)> sink_;
    const std::stop_token stop_;
    host_pauses* pauses_ = nullptr;  // the limiter owns it
    tollgate::semaphore room_{window};
    std::int64_t added_ = 0;

    std::mutex mutex_;
    std::map<std::int64_t, response> early_;
    std::int64_t delivered_ = 0;

    tollgate::task_group group_;  // last, since its destructor waits for tasks that use the rest
};

}  // namespace fetch
