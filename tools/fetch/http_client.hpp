#pragma once

#include <curl/curl.h>

#include <chrono>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

namespace fetch {

// One request on the way from a listed URL to its body.
struct hop {
    std::string listed_url;
    std::string url = listed_url;
    int redirects = 0;                            // that led here
    std::chrono::steady_clock::duration spent{};  // on those
};

struct response {
    std::string url;         // as listed
    long status = 0;         // 0 unless a whole response arrived
    std::int64_t bytes = 0;  // of the body
    std::string error;       // empty on success
    bool timed_out = false;
    std::chrono::seconds retry_after{};  // 0 without that header
    std::optional<hop> redirect{};       // if so, the rest is no result
};

// In lower case, or empty if the URL has none.
std::string host_of(const std::string& url);

// A blocking HTTP client that any number of threads may share.
class http_client {
public:
    explicit http_client(std::chrono::duration<double> timeout);

    // Makes one request, counts the body and throws it away. A failure is reported in the response.
    // The timeout is for all the hops of a URL together.
    response request(const hop& step);

    // The same, until there is no redirect left to follow.
    response get(const std::string& url);

private:
    using handle = std::unique_ptr<CURL, decltype(&curl_easy_cleanup)>;

    handle take_handle();
    static handle new_handle();

    std::chrono::milliseconds timeout_;

    // A handle keeps its connections open. They are pooled and not thread-local because threads
    // come and go, and there may be more threads than requests in flight.
    std::mutex mutex_;
    std::vector<handle> idle_;
};

}  // namespace fetch
