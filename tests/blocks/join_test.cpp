// join() of three or more.

#include <memory>
#include <tuple>

#include "support/test.hpp"

namespace tollgate::test {
namespace {

POOL_TEST("a wide join gives the results that there are, in order", pools::all) {
    pool.run([] {
        int place = 0;
        auto [number, owner, reference] =
            join([] { return 1; }, do_nothing, [] { return std::make_unique<int>(2); },
                 [&]() -> int& { return place; });
        CHECK(number == 1);
        CHECK(*owner == 2);
        CHECK(&reference == &place);

        const std::unique_ptr<int> only =
            join(do_nothing, [] { return std::make_unique<int>(3); }, do_nothing);
        CHECK(*only == 3);
        static_assert(std::is_void_v<decltype(join(do_nothing, do_nothing, do_nothing))>);
    });
}

TEST_CASE("the calls of a wide join run at the same time") {
    countdown everyone(4);
    const auto meet = [&] { everyone.arrive_and_wait(); };
    join(meet, meet, meet, meet);
    CHECK(everyone.is_open());
}

POOL_TEST("a wide join runs every call, and rethrows the first exception in order", pools::all) {
    std::atomic<int> ran = 0;
    const auto throwing = [&](const char* what) {
        return [&ran, what] {
            ++ran;
            throw planned_failure(what);
        };
    };
    const auto count = [&] { ++ran; };
    CHECK_THROWS_WITH(pool.run([&] { join(count, throwing("first"), throwing("second"), count); }),
                      "first");
    CHECK(ran == 4);
}

}  // namespace
}  // namespace tollgate::test
