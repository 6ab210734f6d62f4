#include "http_client.hpp"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <stdexcept>
#include <string_view>
#include <utility>

namespace fetch {
namespace {

constexpr int max_redirects = 20;  // where browsers give up

std::size_t count_bytes(char*, std::size_t size, std::size_t count, void* total) {
    *static_cast<std::int64_t*>(total) += static_cast<std::int64_t>(size * count);
    return size * count;
}

// Why the URL must not reach libcurl, which would guess a missing scheme and stop reading at a NUL.
std::string_view find_fault(const std::string& url) {
    if (!curl_strnequal(url.c_str(), "http://", 7) && !curl_strnequal(url.c_str(), "https://", 8))
        return "the URL does not start with http:// or https://";
    if (std::ranges::any_of(url, [](unsigned char c) { return c == ' ' || std::iscntrl(c); }))
        return "the URL contains a space or a control character";
    return {};
}

// A part of the last URL, where each may be relative to the one before. Empty if one is malformed.
std::string part_of(std::initializer_list<const char*> urls, CURLUPart part) {
#ifdef CURLU_ALLOW_SPACE  // Before 7.78 they were always allowed.
    constexpr unsigned flags = CURLU_NON_SUPPORT_SCHEME | CURLU_URLENCODE | CURLU_ALLOW_SPACE;
#else
    constexpr unsigned flags = CURLU_NON_SUPPORT_SCHEME | CURLU_URLENCODE;
#endif
    std::unique_ptr<CURLU, decltype(&curl_url_cleanup)> parts(curl_url(), curl_url_cleanup);
    for (const char* url : urls) {
        if (curl_url_set(parts.get(), CURLUPART_URL, url, flags) != CURLUE_OK) return {};
    }
    char* text = nullptr;
    if (curl_url_get(parts.get(), part, &text, 0) != CURLUE_OK) return {};
    return std::unique_ptr<char, decltype(&curl_free)>(text, curl_free).get();
}

// Null unless the response was a redirect.
const char* location_of(CURL* curl) {
    const char* location = nullptr;
    curl_easy_getinfo(curl, CURLINFO_REDIRECT_URL, &location);
    return location;
}

// libcurl leaves `location` as the server wrote it, perhaps relative, if it has a space.
response redirected(const hop& from, const char* location,
                    std::chrono::steady_clock::duration took) {
    response result{.url = from.listed_url, .error = {}};
    std::string url = part_of({from.url.c_str(), location}, CURLUPART_URL);
    if (from.redirects == max_redirects) {
        result.error = curl_easy_strerror(CURLE_TOO_MANY_REDIRECTS);
    } else if (url.empty()) {
        result.error = "it redirects to a malformed URL";
    } else {
        result.redirect = {from.listed_url, std::move(url), from.redirects + 1, from.spent + took};
    }
    return result;
}

}  // namespace

std::string host_of(const std::string& url) {
    std::string host = part_of({url.c_str()}, CURLUPART_HOST);
    for (char& c : host) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    return host;
}

http_client::http_client(std::chrono::duration<double> timeout)
    : timeout_(std::chrono::ceil<std::chrono::milliseconds>(timeout)) {
    if (CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT); code != CURLE_OK)
        throw std::runtime_error(curl_easy_strerror(code));
}

response http_client::get(const std::string& url) {
    response result = request({url});
    while (result.redirect) result = request(*result.redirect);
    return result;
}

response http_client::request(const hop& step) {
    response result{.url = step.listed_url, .error = std::string(find_fault(step.listed_url))};
    if (!result.error.empty()) return result;

    const auto began = std::chrono::steady_clock::now();
    const auto time_left = std::chrono::ceil<std::chrono::milliseconds>(timeout_ - step.spent);
    handle curl = take_handle();
    curl_easy_setopt(curl.get(), CURLOPT_URL, step.url.c_str());
    // To libcurl, 0 is no limit.
    curl_easy_setopt(curl.get(), CURLOPT_TIMEOUT_MS, std::max<long>(time_left.count(), 1));
    curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &result.bytes);
    if (CURLcode code = curl_easy_perform(curl.get()); code != CURLE_OK) {
        result.error = curl_easy_strerror(code);
        result.timed_out = code == CURLE_OPERATION_TIMEDOUT;
    } else if (const char* location = location_of(curl.get())) {
        result = redirected(step, location, std::chrono::steady_clock::now() - began);
    } else {
        curl_off_t seconds = 0;
        curl_easy_getinfo(curl.get(), CURLINFO_RETRY_AFTER, &seconds);
        result.retry_after = std::chrono::seconds(std::max<curl_off_t>(seconds, 0));
        curl_easy_getinfo(curl.get(), CURLINFO_RESPONSE_CODE, &result.status);
        if (result.status / 100 != 2) result.error = "HTTP " + std::to_string(result.status);
    }

    std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(curl));
    return result;
}

http_client::handle http_client::take_handle() {
    std::scoped_lock lock(mutex_);
    if (idle_.empty()) return new_handle();
    handle curl = std::move(idle_.back());
    idle_.pop_back();
    return curl;
}

http_client::handle http_client::new_handle() {
    handle curl(curl_easy_init(), curl_easy_cleanup);
    if (!curl) throw std::runtime_error("libcurl cannot create a handle");
#if CURL_AT_LEAST_VERSION(7, 85, 0)
    curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS_STR, "http,https");
#else
    curl_easy_setopt(curl.get(), CURLOPT_PROTOCOLS, long{CURLPROTO_HTTP | CURLPROTO_HTTPS});
#endif
#if CURL_AT_LEAST_VERSION(7, 87, 0)
    // A name lookup that outlasts the timeout is left to end on its own thread, and not waited for.
    curl_easy_setopt(curl.get(), CURLOPT_QUICK_EXIT, 1L);
#endif
    curl_easy_setopt(curl.get(), CURLOPT_NOSIGNAL, 1L);  // required in a threaded program
    curl_easy_setopt(curl.get(), CURLOPT_USERAGENT, "tollgate-fetch");
    curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, count_bytes);
    return curl;
}

}  // namespace fetch
