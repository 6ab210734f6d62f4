// The channel: flow/channel and its ring.

#include <array>
#include <memory>
#include <optional>
#include <stop_token>

#include <tollgate/channel.hpp>

#include "fixtures.hpp"
#include "group_rig.hpp"

namespace channel_checks {
namespace {

using model::concurrently;
using model::expect;

/// Moving one writes to both, so a hand-over with a missing acquire or release is a data race.
struct letter {
    explicit letter(int number) noexcept : number(number) {}
    letter(letter&& other) noexcept : number(std::exchange(other.number, 0)) {}
    int number;
};
using letters = tollgate::channel<letter>;

int number_of(const std::optional<letter>& got) {
    return got ? got->number : 0;
}

MODEL_CHECK(channel, items_cross_in_order, .bound = 2, .samples = 3000) {
    letters post(model::any(3));
    concurrently(
        [&] {
            for (int number = 1; number <= 3; ++number) expect(post.send(letter(number)));
        },
        [&] {
            for (int number = 1; number <= 3; ++number) expect(number_of(post.receive()) == number);
        });
}

MODEL_CHECK(channel, a_receiver_destroys_it, .bound = 3, .samples = 3000) {
    auto owner = std::make_unique<letters>(model::any(2));
    letters& post = *owner;
    const bool closes = model::either();
    model::exclusive data;
    concurrently(
        [&] {
            data.enter();
            closes ? post.close() : expect(post.send(letter(1)));
        },
        [&] {
            expect(number_of(post.receive()) == (closes ? 0 : 1));
            data.enter();
            owner.reset();
        });
}

MODEL_CHECK(channel, a_sender_hears_of_a_close_and_destroys_it, .bound = 3, .samples = 1000) {
    auto owner = std::make_unique<letters>(1);
    letters& post = *owner;
    post.send(letter(1));
    model::exclusive data;
    concurrently(
        [&] {
            data.enter();
            post.close();
        },
        [&] {
            expect(!post.send(letter(2)));
            data.enter();
            owner.reset();
        });
}

MODEL_CHECK(channel, two_senders_and_two_receivers, .bound = 1, .samples = 5000) {
    letters post(model::any(3));
    std::array<int, 2> got{};
    concurrently([&] { got[0] = number_of(post.receive()); },
                 [&] { got[1] = number_of(post.receive()); }, [&] { post.send(letter(1)); },
                 [&] { post.send(letter(2)); });
    expect(got[0] * got[1] == 2 && post.queued() == 0);
}

MODEL_CHECK(channel, a_close_races_a_send, .bound = 2, .samples = 3000) {
    letters post(model::any(2));
    letter own(1);
    bool is_sent = false;
    int got = 0;
    concurrently([&] { is_sent = post.send(std::move(own)); }, [&] { post.close(); },
                 [&] {
                     for (const letter& each : post) got += each.number;
                 });
    expect(got == (is_sent ? 1 : 0) && got + own.number == 1 && post.drained());
}

MODEL_CHECK(channel, a_receive_that_gives_up_loses_nothing, .bound = 2, .samples = 3000) {
    letters post(1);
    const std::stop_source stop;
    const tollgate::deadline until = model::either() ? model::eventually() : tollgate::deadline();
    int got = 0;
    concurrently([&] { got = number_of(post.try_receive_until(until, stop.get_token())); },
                 [&] { post.send(letter(1)); }, [&] { stop.request_stop(); });
    expect(got + number_of(post.try_receive()) == 1);
}

MODEL_CHECK(channel, both_sides_time_out_or_neither, .bound = 3, .samples = 3000) {
    letters post(0);
    letter own(1);
    bool is_sent = false;
    int got = 0;
    concurrently([&] { is_sent = post.try_send_until(model::eventually(), std::move(own)); },
                 [&] { got = number_of(post.try_receive_until(model::eventually())); });
    expect(got == (is_sent ? 1 : 0) && got + own.number == 1);
}

MODEL_CHECK(channel, a_send_that_gives_up_keeps_its_value, .bound = 2, .samples = 3000) {
    letters post(1);
    post.send(letter(1));
    letter own(2);
    concurrently(
        [&] { static_cast<void>(post.try_send_until(model::eventually(), std::move(own))); },
        [&] { expect(number_of(post.receive()) == 1); });
    expect(own.number + number_of(post.try_receive()) == 2);
}

MODEL_CHECK(channel, a_slow_thread_hides_nothing_from_a_try, .bound = 2, .samples = 3000) {
    letters post(2);
    concurrently([&] { post.send(letter(1)); },
                 [&] {
                     post.send(letter(2));
                     expect(post.try_receive().has_value());
                 });
    post.send(letter(3));
    concurrently([&] { post.receive(); },
                 [&] {
                     post.receive();
                     expect(post.try_send(letter(4)));
                 });
}

MODEL_CHECK(channel, a_cancelled_coroutine_loses_nothing, .bound = 1, .samples = 300) {
    model::group_rig rig({.workers = 1});
    letters post(1);
    int got = 0;
    rig.group().spawn([&]() -> tollgate::task<> {
        const std::optional<letter> received = co_await post.async_receive();
        got = number_of(received);
    });
    model::race([&] { post.send(letter(1)); }, [&] { rig.group().cancel(); });
    rig.group().wait();
    expect(got + number_of(post.try_receive()) == 1);
}

}  // namespace
}  // namespace channel_checks
