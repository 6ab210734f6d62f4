// Many keys, each of which must ask a remote link before it waits for a rate. In virtual time.

#include <map>
#include <string>

#include "support/test.hpp"
#include "virtual_limiter.hpp"

namespace tollgate::test {
namespace {

/// Has room for any key, but says so only at the next reply, and takes a grant back after 20 ms.
class distant_keys final : public strategy {
public:
    distant_keys() : strategy({.name = "distant", .keyed = true, .remote = true}) {}

    answer try_take(const claim& wanted, time_point now) noexcept override {
        if (now < lapses_[wanted.key]) return answer::yes();
        asked_.push_back(wanted.key);
        ++questions;
        return answer::key_busy().pending();
    }
    void release(const claim& /*held*/, const sample& /*use*/) noexcept override {}
    [[nodiscard]] std::int64_t limit() const noexcept override { return 1; }

    void reply(time_point now) {
        for (const std::string_view key : std::exchange(asked_, {})) {
            lapses_[key] = now + 20ms;
            wake(key);
        }
    }

    int questions = 0;

private:
    std::vector<std::string_view> asked_;
    std::map<std::string_view, time_point> lapses_;
};

struct crowd_of_keys {
    explicit crowd_of_keys(const char* spec) : gate(links_before(spec)) {
        for (int key = 0; key < 2000; ++key) join();
    }

    int join(int priority = 0) {
        const std::string& key = keys.emplace_back(std::to_string(keys.size()));
        return gate.arrive({.key = key, .priority = priority});
    }

    /// With a reply every 250 us.
    void pass(std::chrono::nanoseconds time) {
        for (const auto end = gate.now + time; gate.now < end;) {
            gate.pass(250us);
            remote->reply(gate.now);
            gate.serve();
        }
    }

    std::vector<detail::chain_link> links_before(const char* spec) {
        std::vector<detail::chain_link> links = detail::parse_spec(spec);
        auto made = std::make_unique<distant_keys>();
        remote = made.get();
        links.push_back({std::move(made)});
        return links;
    }

    distant_keys* remote = nullptr;
    std::deque<std::string> keys;
    virtual_limiter gate;
};

TEST_CASE("keys that ask a remote link reach a rate, in turn, and ask once each") {
    crowd_of_keys crowd("rate:1000/s");
    crowd.pass(2010ms);
    CHECK(crowd.gate.admitted.size() == 2000);
    CHECK(std::ranges::is_sorted(crowd.gate.admitted));
    CHECK(crowd.remote->questions == 2000);
}

TEST_CASE("keys whose grants lapse while they wait still reach a slow rate") {
    crowd_of_keys crowd("rate:10/s");
    crowd.pass(5s);
    CHECK(crowd.gate.admitted.size() == 50);
}

TEST_CASE("a priority passes keys that have their answer from a remote link") {
    crowd_of_keys crowd("rate:500/s");
    crowd.pass(101ms);
    const std::size_t before = crowd.gate.admitted.size();
    const int urgent = crowd.join(1);
    crowd.pass(10ms);
    CHECK(crowd.gate.admitted.at(before) == urgent);
}

TEST_CASE("keys that give up while they ask a remote link leave their places to others") {
    crowd_of_keys crowd("rate:1000/s");
    for (int number = 0; number < 1999; ++number) crowd.gate.give_up(number);
    crowd.pass(1ms);
    CHECK(crowd.gate.admitted == std::vector{1999});
}

TEST_CASE("with no rate, all keys ask a remote link at once") {
    crowd_of_keys crowd("fifo:2000");
    crowd.pass(250us);
    CHECK(crowd.gate.admitted.size() == 2000);
}

}  // namespace
}  // namespace tollgate::test
