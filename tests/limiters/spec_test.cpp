// limiter::parse and the typed factories.

#include <array>
#include <random>

#include "spec_property.hpp"
#include "support/test.hpp"

namespace tollgate::test {
namespace {

std::string complaint_about(std::string_view spec) {
    try {
        static_cast<void>(limiter::parse(spec));
    } catch (const std::invalid_argument& error) {
        return error.what();
    }
    return "accepted";
}

TEST_CASE("a bad spec is quoted, with the bad part and what is allowed there") {
    const std::vector<std::array<std::string, 3>> cases{
        {"", R"("" (column 1))", "fixed, fifo, lifo, per-key, rate, codel, aimd, vegas"},
        {"fixed:2+Fifi:3", R"("Fifi" (column 9))", "gradient2, adaptive"},
        {"fixed:2+", R"("" (column 9))", "expected a strategy"},
        {"fixed", R"("fixed" (column 1))", "as in fixed:5"},
        {"fixed:0", R"("0" (column 7))", "from 1 to"},
        {"fifo:-3", R"("-3")", "from 1 to"},
        {"fifo:1 0", R"("1 0")", "whole number"},
        {"lifo:2.5", R"("2.5")", "whole number"},
        {"fixed:99999999999999999999", R"("99999999999999999999")", "from 1 to"},
        {"fifo:2,3", R"("3" (column 8))", "name=value"},
        {"fifo:2,burst=3", R"("burst")", "fifo takes queue, unit"},
        {"fifo:2,queue=1,queue=1", R"("queue" (column 16))", "twice"},
        {"fifo:2,unit=byte", R"("byte")", "weight or request"},
        {"fixed:2GiBs", R"("2GiBs")", "KiB, MiB, GiB"},
        {"fixed:0.1B", R"("0.1B")", "from 1 to"},
        {"fixed:9000TiB", R"("9000TiB")", "from 1 to"},
        {"fixed:1e3", R"("1e3")", "whole number"},
        {"fifo:2,queue=1kB", R"("1kB")", "from 0 to"},
        {"fifo:2,keyless=exempt", R"("keyless")", "fifo takes queue, unit"},
        {"per-key:2,keyless=yes", R"("yes")", "shared or exempt"},
        {"per-key-rate:10", R"("10")", "100/s"},
        {"rate:5Mbit/s", R"("5Mbit/s")", "8MiB/s"},
        {"rate:1e99999999999/s", R"("1e99999999999/s")", "above 0"},
        {"rate:100", R"("100")", "100/s"},
        {"rate:nan/s", R"("nan/s")", "above 0"},
        {"rate:inf/s", R"("rate:inf/s")", "at most 1e12"},
        {"rate:5/fortnight", R"("fortnight")", "d, h, min, s, ms"},
        {"rate:5/0s", R"("0s")", "from 1ns"},
        {"rate:1/d,burst=99999", R"("rate:1/d,burst=99999")", "30 years"},
        {"aimd:min=9,max=2", R"("aimd:min=9,max=2")", "from 1 to 2, not 9"},
        {"lifo:2+codel:3", R"("codel:3")", "different orders"},
        {"aimd+aimd+aimd+aimd+aimd+aimd+aimd+aimd+vegas", R"("vegas")", "from 1 to 8"},
    };
    for (const auto& [spec, part, allowed] : cases) {
        const std::string complaint = complaint_about(spec);
        CAPTURE(complaint);
        CHECK(complaint.find(" at " + part) != std::string::npos);
        CHECK(complaint.find(allowed) != std::string::npos);
    }
}

TEST_CASE("a spec sets what it says") {
    CHECK(meaning_of(" Fixed : 20 + PER_KEY:2 + rate: 100 / S , Burst = 10 ") ==
          "fixed:20 20 20 -1;per-key:2 2 2 -1;rate:100/s 100 10 -1;");
    CHECK(meaning_of("fixed:1099511627776+fifo:8,unit=request,queue=0") ==
          "fixed:1099511627776 1099511627776 1099511627776 -1;fifo:8 8 8 0 requests;");
    CHECK(meaning_of("rate:0.5/60s+rate:20000/s") ==
          "rate:0.5/min 1 1 -1;rate:20000/s 20000 20 -1;");
    CHECK(meaning_of("aimd:min=1,max=200+vegas:max=5+gradient2:7") ==
          "aimd 20 200 -1;vegas 5 5 -1;gradient2 7 1000 -1;");
}

TEST_CASE("a size in bytes means the same as its digits") {
    CHECK(meaning_of("fixed:2GiB+per-key:1.5 MiB+fifo:1.1GB+lifo:3b+aimd:1kib,min=1kB,max=1TB") ==
          meaning_of("fixed:2147483648+per-key:1572864+fifo:1100000000+lifo:3+aimd:1024,min=1000,"
                     "max=1000000000000"));
    CHECK(meaning_of("rate:4.35MB/s+per-key-rate:.5KiB/2.5e1ms,burst=1TiB,keyless=exempt") ==
          "rate:4.35e+06/s 4350000 4350 -1;per-key-rate:512/25ms 512 1099511627776 -1 exempt;");
}

TEST_CASE("a factory names the value that it rejects") {
    using doctest::Contains;
    using std::invalid_argument;
    CHECK_THROWS_WITH_AS((void)limiter::fifo(0), Contains("not 0"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::per_key(-4), Contains("not -4"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::rate(-2), Contains("rate:-2/s"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::rate(0), Contains("rate:0/s"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::rate(1, 0s), Contains("period"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::lifo(1, {.queue = -1}), Contains("-1"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::adaptive({.max = 5, .initial = 6}), Contains("not 6"),
                         invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::custom(nullptr), Contains("null"), invalid_argument);
    CHECK_THROWS_WITH_AS((void)limiter::fixed(1).acquire({.priority = 8}), Contains("not 8"),
                         invalid_argument);
}

TEST_CASE("any text is rejected with a place, or makes a limiter that works") {
    const std::vector<std::string> links{"fixed:5",
                                         "fifo:1,queue=3",
                                         "lifo:2,unit=request",
                                         "per-key:2",
                                         "rate:100/s",
                                         "rate:0.5/2min,burst=9",
                                         "codel:5,target=1ms",
                                         "aimd:3,timeout=2s",
                                         "vegas:min=2",
                                         "gradient2:max=9",
                                         "adaptive:initial=3,max=7",
                                         "rate:1e12/s",
                                         "fixed:1.5GiB",
                                         "per-key-rate:2kB/s,keyless=exempt"};
    const std::string letters("+:,=/ .-e0199ms\0\xff", 17);
    std::mt19937 random(1);
    std::array<int, 3> seen{};
    for (int i = 0; i < 3000; ++i) {
        std::string spec = links[random() % links.size()];
        while (random() % 2 == 0) spec.append("+").append(links[random() % links.size()]);
        while (random() % 2 == 0) {
            const std::size_t at = random() % (spec.size() + 1);
            spec.erase(at, random() % 3);
            spec.insert(at, random() % 3, letters[random() % letters.size()]);
        }
        const spec_verdict verdict = judge_spec(spec);
        REQUIRE_MESSAGE(verdict != spec_verdict::property_broken, spec);
        ++seen.at(static_cast<std::size_t>(verdict));
    }
    CHECK(seen[static_cast<std::size_t>(spec_verdict::accepted)] > 500);
    CHECK(seen[static_cast<std::size_t>(spec_verdict::rejected)] > 500);
}

}  // namespace
}  // namespace tollgate::test
