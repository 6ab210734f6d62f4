"""Files as people save them."""

from tool import CompareTest, answer, output, result, run

WORDS = "--limiter fifo:1 --trace"

# Under fifo:1 these wait 0, 2.25 and 2.25 s, and the last ends at 4.25 s.
CLEAN = "arrival,duration\n0,2.5\n0.25,1.25\n1.5,0.5\n"


def stamped(*stamps):
    rows = zip(stamps, ("2.5", "1.25", "0.5"))
    return "arrival,duration\n" + "".join(f'"{stamp}",{duration}\n' for stamp, duration in rows)


def around_midnight(before, after, suffix=""):
    return stamped(f"{before}23:59:59{suffix}", f"{before}23:59:59.25{suffix}",
                   f"{after}00:00:00.5{suffix}")


class SameResult(CompareTest):
    def check(self, content, *more):
        with self.subTest(content):
            row = result(WORDS, self.file(content), *more)
            self.assertEqual((row["offered"], row["elapsed_s"]), (3, 4.25))
            self.assertAlmostEqual(row["wait_ms"]["mean"], 1500, places=2)

    def test_layouts(self):
        for content in (
                CLEAN,
                CLEAN.rstrip(),
                CLEAN.replace("\n", "\r\n"),
                CLEAN.replace("\n", "\r"),
                CLEAN.replace(",", "\t"),
                CLEAN.replace(",", " | "),
                CLEAN.replace(",", ";").replace(".", ","),
                CLEAN.replace("\n", ",\n"),
                CLEAN.replace("\n", "\n\n,\n"),
                "\ufeff" + CLEAN.upper(),
                "sep=;\n" + CLEAN.replace(",", ";"),
                'Requests by "arrival", May\n\n' + CLEAN,
                '"Duration","Arrival"\n"2,5","0"\n"1,25","0,25"\n"0,5","1,5"\n',
                "arrival,duration\n1.5,0.5\n0,2.5\narrival,duration\n0.25,1.25\n",
                'note,arrival,duration\n"two\nlines",0,2.5\n,2.5e-1,1.25\n"a,b",+1.5,.5\n',
                b"arrival,duration,key\n0,2.5,caf\xe9\n0.25,1.25,caf\xe8\n1.5,0.5,\n"):
            self.check(content)

    def test_the_rest_of_the_file_says_what_a_mark_means(self):
        self.check("arrival\tduration\n0\t2,500\n0,25\t1,250\n1,500\t0,5\n")
        self.check("arrival;duration\n1.000;2,5\n1.000,25;1,25\n1.001,5;0,5\n")
        self.check('arrival,duration\n"1,000",2.500\n"1,000.25",1.25\n"1,001.5",0.5\n')

    def test_timestamps(self):
        for content in (
                around_midnight("2024-02-29 ", "2024-03-01 "),
                around_midnight("2024-02-29T", "2024-03-01T", "Z"),
                around_midnight("2024/02/29 ", "2024/03/01 ", " UTC"),
                around_midnight("29/02/2024 ", "01/03/2024 "),
                around_midnight("2/29/24 ", "3/1/24 "),
                around_midnight("29.02.2024 ", "01.03.2024 "),
                around_midnight("29/Feb/2024:", "01/Mar/2024:", " +0100"),
                around_midnight("Thu, 29 Feb 2024 ", "Fri, 01 Mar 2024 ", " GMT"),
                stamped("Feb 29, 2024 11:59:59 PM", "Feb 29, 2024 11:59:59.25 PM",
                        "Mar 1, 2024 12:00:00.5 AM"),
                stamped("2024-03-31T01:59:59+01:00", "2024-03-30T19:59:59.25-0500",
                        "2024-03-31T03:00:00.5+02:00"),
                stamped("2024-01-01 10:00:00,000", "2024-01-01 10:00:00,2500000",
                        "2024-01-01 10:00:01.500000000000"),
                around_midnight("2024-02-29t", "2024-03-01t", "z"),
                around_midnight("[29/Feb/2024:", "[01/Mar/2024:", " +0100]"),
                around_midnight("2024-02-29 ", "2024-03-01 ", " +0200 CEST"),
                around_midnight("2024-02-29 ", "2024-03-01 ", " -0300 -03 m=+12.000000001"),
                around_midnight("2024-02-29 ", "2024-03-01 ", " +0000 UTC"),
                stamped("2016-12-31T23:59:59Z", "2016-12-31T23:59:59.25Z", "2016-12-31T23:59:60.5Z"),
                stamped("2/29/2024, 11:59:59\u202fPM", "2/29/2024, 11:59:59.25\u00a0PM",
                        "3/1/2024, 12:00:00.5\u202fAM"),
                stamped("2024-10-27 02:59:59 +0200 CEST", "2024-10-27 02:59:59.25 +0200 CEST",
                        "2024-10-27 02:00:00.5 +0100 CET"),
                stamped("1/2/2024 10:00", "1/2/2024 10:00:00.25", "1/2/2024 10:00:01.5"),
                stamped("9:59:59", "9:59:59.25", "10:00:00.5"),
                stamped("1700000000.1", "1700000000.35", "1700000001.6")):
            self.check(content)

    def test_other_columns_and_units(self):
        self.check("When,Tokens\n1700000000000,125\n1700000000250,62.5\n1700000001500,25\n",
                   "--arrival-column", "when", "--arrival-unit", "ms",
                   "--duration-column", "TOKENS", "--duration-unit", "20ms")

    def test_standard_input(self):
        self.assertEqual(result(WORDS, "-", input=CLEAN)["elapsed_s"], 4.25)


class CoarseClocks(CompareTest):
    def log(self, spell):
        """200 a second for half a minute, of 20 ms each: a fifth of what a capacity of 20 serves."""
        return self.file("arrival,duration\n" + "".join(
            f"{spell(i // 200)},0.02\n" for i in range(6000)))

    def test_a_light_load_in_whole_seconds_needs_no_limiter(self):
        for spell, words in ((lambda s: f"31/May/2024:14:00:{s:02} +0000", ""),
                             (lambda s: 1_700_000_000 + s, ""),
                             (lambda s: f"{s}.0", ""),
                             (lambda s: 1000 * (1_700_000_000 + s), "--arrival-unit ms"),
                             (lambda s: f"{45364 + s / 86400:.9f}", "--arrival-unit d")):
            with self.subTest(spell(1)):
                found = answer(words, "--capacity", 20, "--deadline", "100ms", "--trace",
                               self.log(spell))
                self.assertEqual(found["recommendation"]["limiter"], "none")
                self.assertEqual(found["results"][0]["completed"], 6000)
                self.assertIn("known only to 1s", found["setting"]["arrivals"])

    def test_the_resolution_is_that_of_the_file(self):
        for spell, resolution in ((lambda s: f"2024-05-31 14:{s:02}", "60s"),
                                  (lambda s: f"2024-05-31 14:{s:02}:00", "1s"),
                                  (lambda s: f"2024-05-{s + 1:02}", "24h"),
                                  (lambda s: s / 10, "100ms"),
                                  (lambda s: f"14:00:00.{s:03}", "1ms")):
            with self.subTest(spell(1)):
                self.assertIn(f"known only to {resolution},", output(WORDS, self.log(spell)))

    def test_the_seed_decides_the_spread(self):
        path = self.log(str)
        first, again, other = (result(WORDS, path, "--seed", seed) for seed in (1, 1, 9))
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)
        self.assertIsNotNone(first["wait_ms"]["mean_margin"])

    def test_the_user_may_say_what_the_resolution_is(self):
        words = "--limiter none --trace"
        path = self.log(str)
        self.assertEqual(result(words, path, "--arrival-resolution", "1ns")["peak_in_flight"], 200)
        self.assertGreater(result(words, path, "--arrival-resolution", "1min")["elapsed_s"], 88)

    def test_rows_of_one_second_keep_their_order(self):
        path = self.file("arrival,duration\n0,100\n" + "0,0\n" * 9 + "1,0\n")
        self.assertGreater(result(WORDS, path)["wait_ms"]["mean"], 85_000)


class Doubt(CompareTest):
    def test_what_is_ambiguous_names_the_option_that_settles_it(self):
        for content, option, elapsed in (
                ('arrival,duration\n0,"1,250"\n', "--decimal", {"point": 1250, "comma": 1.25}),
                ("arrival;duration\n0;1.250\n", "--decimal", {"point": 1.25, "comma": 1250}),
                ("arrival,duration\n01/02/2024 0:00,0\n02/02/2024 0:00,0\n", "--date-order",
                 {"dmy": 86400, "mdy": 31 * 86400}),
                ("arrival,duration\n45364.5,0\n45364.75,0\n", "--arrival-unit",
                 {"s": 0.25, "d": 6 * 3600})):
            with self.subTest(content):
                path = self.file(content)
                self.assert_rejected(run(WORDS, path), option)
                for value, seconds in elapsed.items():
                    self.assertEqual(result(WORDS, path, option, value)["elapsed_s"], seconds)

    def test_what_is_wrong_names_the_line_and_the_cause(self):
        for content, message in (
                (CLEAN + "2,NaN\n", "line 5: duration 'NaN' is not a number"),
                (CLEAN + "2,-1\n", "line 5: duration '-1' is negative"),
                (CLEAN + "2,1e30\n", "line 5: duration '1e30' is over ten years"),
                ("Title\r\n\r\n" + CLEAN + "2\n", "line 7: duration is empty"),
                (CLEAN + "Total,4.25\n", "line 5: arrival 'Total' is neither"),
                (CLEAN + "2,0,5\n", "line 5: 3 cells under a header of 2"),
                (CLEAN + '2,"1\n3,1\n', "line 5: a quote is never closed"),
                (CLEAN + '2,"1"x\n', "line 5: a quote is out of place"),
                (CLEAN + "1700000000000,1\n", "line 5: arrival '1700000000000' is too large"),
                (CLEAN + "2024-01-01 10:00,1\n", "but the first row has a number"),
                (stamped("2024-01-01 10:00Z", "2024-01-01 10:01"), "line 3: arrival"),
                (stamped("2024-02-30 10:00"), "line 2: arrival"),
                (stamped("2024-02-03 25:00"), "line 2: arrival"),
                (stamped("2024-02-03 23:59:61"), "line 2: arrival"),
                (stamped("2024-02-03 10:00:00 CEST"), "line 2: arrival"),
                (stamped("23:59:59", "00:00:01"), "may cross midnight"),
                ("arrival,duration,weight\n0,1,1.5\n", "line 2: weight '1.5' is not a whole"),
                ("arrival,time\n0,1\n", "line 1: no column 'duration' among: arrival, time"),
                ("arrival,duration,Duration\n0,1,2\n", "line 1: two columns"),
                ("arrival,duration\n", "no rows"),
                ("", "it is empty"),
                ("\ufeff \r\n\n", "it is empty"),
                ('"arrival,duration', "a quote is out of place or never closed in"),
                ("\n" * 100 + CLEAN, "no header in its first 100 lines"),
                (CLEAN.encode("utf-16"), "UTF-16")):
            with self.subTest(message):
                self.assert_rejected(run(WORDS, self.file(content)), "trace.csv", message)

    def test_too_much_is_refused_before_any_of_it_is_parsed(self):
        self.assert_rejected(run(WORDS, self.file(b"x\n" * 20_000_200)), "20 million rows")
        with open(self.file(""), "wb") as sparse:
            sparse.truncate(5 << 30)
        self.assert_rejected(run(WORDS, sparse.name), "4 GiB")
