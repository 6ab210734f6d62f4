"""JSON Lines and access logs, plain, gzipped and rotated."""

import datetime
import gzip
import json
import random

from test_answer import Page
from tool import CompareTest, answer, output, run

WORDS = "--limiter fifo:2 --limiter per-key:1 --seeds 2"
EPOCH = 1_717_164_000  # 14:00 UTC on 31 May 2024


def traffic(count=200):
    """(start, duration, key), in milliseconds. No two start together, and no two end together."""
    dice = random.Random(1)
    return [(1000 * (EPOCH + i), 1000 * dice.randrange(4) + i + 1, f"10.0.0.{dice.randrange(3)}")
            for i in range(count)]


def clock(ms, spelling="%d/%b/%Y:%H:%M:%S +0000"):
    return datetime.datetime.fromtimestamp(ms // 1000, datetime.timezone.utc).strftime(spelling)


def seconds(ms):
    return f"{ms // 1000}.{ms % 1000:03}"


def combined(stamp, last, client="::1", rest='"-" "curl/8.0"'):
    return f'{client} - - [{clock(stamp)}] "GET /a?b=c HTTP/1.1" 200 5 {rest} {last}\n'


def by_end(requests):
    return sorted((start + took, took, key) for start, took, key in requests)


def busy_nginx_log():
    """Fifty lines to each second."""
    dice = random.Random(2)
    return [combined(1000 * EPOCH + 20 * i, seconds(dice.randrange(80))) for i in range(500)]


class LogTest(CompareTest):
    def read(self, content, *more):
        return answer(WORDS, *more, "--trace", self.file(content, "log"))

    def refused(self, content, message, *more):
        with self.subTest(message):
            self.assert_rejected(run(WORDS, *more, "--trace", self.file(content, "log")), message)


class SameTraffic(LogTest):
    def setUp(self):
        super().setUp()
        self.expected = self.read("arrival,duration,key\n" + "".join(
            f"{seconds(start)},{seconds(took)},{key}\n" for start, took, key in traffic()))
        self.assertGreater(self.expected["results"][0]["wait_ms"]["mean"], 0)

    def check(self, lines, *more):
        lines = list(lines)
        with self.subTest(lines[0]):
            found = self.read("".join(lines), *more)
            for part in ("results", "trace"):
                self.assertEqual(found[part], self.expected[part])

    def check_json(self, records, *more):
        self.check((json.dumps(each) + "\n" for each in records), *more)

    def test_json_lines(self):
        self.check_json({"arrival": s / 1000, "duration": t / 1000, "key": k}
                        for s, t, k in traffic())
        self.check_json({"Key": k, "Duration": seconds(t), "note": [{"duration": 9}, None, True],
                         "Arrival": clock(s, "%Y-%m-%dT%H:%M:%SZ")} for s, t, k in traffic())

    def test_nested_fields(self):
        names = ("--arrival-column", "at.ns", "--arrival-unit", "ns", "--duration-unit", "ms",
                 "--duration-column", "spans.1.took", "--key-column", "http.client.ip")
        self.check_json(({"at": {"ns": s * 10**6}, "spans": [{"took": 1}, {"took": t}],
                          "http": {"client": {"ip": k}}} for s, t, k in traffic()), *names)
        self.check_json(({"at.ns": s * 10**6, "spans.1.took": t, "http": {"client.ip": k}}
                         for s, t, k in traffic()), *names)

    def test_stamps_of_ends(self):
        ends = by_end(traffic())
        self.check_json({"msec": seconds(e), "request_time": seconds(t), "key": k}
                        for e, t, k in ends)
        self.check_json(({"arrival": e / 1000, "duration": t / 1000, "key": k} for e, t, k in ends),
                        "--stamp", "end")
        self.check(["arrival,duration,key\n"] + [f"{seconds(e)},{seconds(t)},{k}\n"
                                                 for e, t, k in ends], "--stamp", "end")

    def test_apache(self):
        key = ("--key-column", "remote_addr")
        for rest in ('"-" "curl/8.0"', r'"http://a/\"b\" 7" "a \\"', '"-" "a" "1.2.3.4, 5.6.7.8"'):
            self.check((combined(s, 1000 * t, k, rest) for s, t, k in traffic()), *key)
        self.check((combined(s, 1000 * t, k, "").replace("  ", " ") for s, t, k in traffic()), *key)
        self.check(("example.org:443 " + combined(s, 1000 * t, k) for s, t, k in traffic()), *key)
        self.check((combined(s, t, k) for s, t, k in traffic()), *key, "--duration-unit", "ms")

    def test_a_format_of_ones_own(self):
        for written, line in (
                ("$remote_addr $msec $request_time", "{k} {e} {t}"),
                (r"$msec\t${request_time}s\t$remote_addr", "{e}\t{t}s\t{k}"),
                ("$remote_addr $time_local $request $http_user_agent $request_time $msec",
                 "{k} 31/May/2024:14:00:00 +0000 GET /1 HTTP/1.1 Mozilla/5.0 (X11; 64) 1.5 {t} {e}"),
                ("$msec $upstream_addr $upstream_response_time $remote_addr $uri$is_args$args",
                 "{e} a:80, b:80 : c:80 0.000, - : {t} {k} /a?b"),
                ("""log_format timed escape=json '{"a":"$http_user_agent",'  # it's long
                    '"t":$request_time,"e":$msec,"k":"$remote_addr"}';""",
                 '{{"a":"\\",\\"t\\":7","t":{t},"e":{e},"k":"{k}"}}')):
            self.check((line.format(e=seconds(e), t=seconds(t), k=k) + "\n"
                        for e, t, k in by_end(traffic())),
                       "--log-format", written, "--key-column", "$remote_addr")


class StartOrEnd(LogTest):
    def test_nginx_stamps_the_end_and_apache_the_start(self):
        # Ten seconds of work stamped at 10 s, and one of it stamped at 12 s.
        def peak(long, short):
            log = combined(1000 * (EPOCH + 10), long) + combined(1000 * (EPOCH + 12), short)
            found = self.read(log)
            return found["results"][0]["peak_in_flight"], found["results"][0]["elapsed_s"]

        self.assertEqual(peak("10000000", "1000000"), (2, 10))
        for spelling in ("{}", '"{}"', "rt={}", "request_time={}"):
            self.assertEqual(peak(spelling.format("10.000"), spelling.format("1.000")), (1, 12))

    def test_whole_second_ends_give_back_the_waits_of_the_traffic(self):
        dice = random.Random(3)
        requests, now = [], 1000.0 * EPOCH
        for _ in range(20_000):
            now += dice.expovariate(1 / 100)
            requests.append((round(now), round(dice.expovariate(1 / 120)), ""))
        exact = self.read("arrival,duration\n" + "".join(
            f"{seconds(start)},{seconds(took)}\n" for start, took, _ in requests))
        logged = self.read("".join(combined(e, seconds(t)) for e, t, _ in by_end(requests)))
        self.assertIn("known only to 1s", logged["setting"]["arrivals"])
        self.assert_near(logged["results"][0]["wait_ms"]["mean"],
                         exact["results"][0]["wait_ms"]["mean"], 0.1)


class Files(LogTest):
    def test_gzip_and_standard_input_change_nothing(self):
        for text in ("".join(busy_nginx_log()), "arrival,duration\n0,1\n0.5,2\n",
                     '{"arrival":0,"duration":1}\n{"arrival":0.5,"duration":2}\n'):
            plain = self.read(text)
            halves = gzip.compress(text[:30].encode()) + gzip.compress(text[30:].encode())
            self.assertEqual(self.read(halves), plain)
            self.assertEqual(self.read("\ufeff" + text.replace("\n", "\r\n")), plain)
            self.assertEqual(answer(WORDS, "--trace", "-", input=text), plain)
            with open(self.file(halves), "rb") as packed:
                self.assertEqual(answer(WORDS, "--trace", "-", stdin=packed), plain)

    def test_rotated_files_in_any_order_are_one_log(self):
        lines = busy_nginx_log()
        paths = [self.file("", "access.log"), self.file("".join(lines[333:]), "access.log.1"),
                 self.file(gzip.compress("".join(lines[:333]).encode()), "access.log.2.gz")]
        whole = self.read("".join(lines))
        self.assertEqual(answer(WORDS, "--trace", *paths), whole)
        self.assertEqual(answer(WORDS, "--trace", paths[2], "--trace", paths[1]), whole)
        self.assert_rejected(run(WORDS, "--trace", paths[1], *paths), "are the same file")

    def test_one_file_settles_the_dates_of_another(self):
        paths = [self.file(f"arrival,duration\n02/{day}/2024 0:00,0\n", day) for day in ("01", "13")]
        self.assertEqual(answer(WORDS, "--trace", *paths)["trace"]["length_s"], 12 * 86400)

    def test_starts_and_ends_are_not_mixed(self):
        paths = [self.file(combined(1000 * EPOCH, took), took) for took in ("0.020", "20000")]
        self.assert_rejected(run(WORDS, "--trace", *paths), "and another the end")

    def test_no_line_is_lost_in_a_file_of_many_megabytes(self):
        found = self.read("".join(busy_nginx_log()).replace("\n", "\r\n") * 100)["trace"]
        self.assertEqual((found["requests"], found["skipped_lines"]), (50_000, 0))

    def test_a_broken_archive_is_refused(self):
        packed = gzip.compress("".join(busy_nginx_log()).encode())
        self.refused(packed[:-20], "cut short")
        self.refused(packed[:-8] + bytes(8), "damaged")

    def test_the_limit_is_on_what_all_the_files_unpack_to(self):
        packed = gzip.compress(b"x\n" * 10_000_200, 1)
        self.assert_rejected(run(WORDS, "--trace", self.file(packed, "a"), self.file(packed, "b")),
                             "20 million rows")


class OddLines(LogTest):
    def check(self, good, odd):
        clean = self.read("".join(good))
        content = "".join([odd[0], *good[:5], "\n", *odd[1:], *good[5:]])
        found = self.read(content)
        self.assertEqual(found["results"], clean["results"])
        self.assertEqual(found["trace"]["skipped_lines"], len(odd))
        report = f"{len(odd)} odd lines, the first in standard input, line 1"
        for style in ("table", "markdown", "json", "csv"):
            done = run(WORDS, "--format", style, "--trace", "-", input=content)
            self.assertIn(report, done.stderr if style in ("json", "csv") else done.stdout)

    def test_in_an_access_log(self):
        good = busy_nginx_log()
        self.check(good, [good[0][40:], good[0][:70] + "\n", "\0\1\2 binary\n",
                          combined(1000 * EPOCH, "-"), combined(1000 * EPOCH, "20000"),
                          good[0].replace("May", "Mai"), good[0].replace("2024", "1970"),
                          "a " * 200_000 + "\n"])

    def test_in_json_lines(self):
        good = [f'{{"arrival":{i},"duration":2.5,"key":"a"}}\n' for i in range(20)]
        self.check(good, ["starting up\n", '{"arrival":1,"dura\n', '{"level":"info"}\n', "[1]\n",
                          '{"arrival":1,"duration":null}\n', '{"a":' + "[" * 100_000 + "\n",
                          '{"arrival":1,"duration":-1,"key":"b"}\n', "7\n"])

    def test_the_nuls_that_truncation_leaves_cost_no_line(self):
        text = "".join(busy_nginx_log())
        self.assertEqual(self.read("\0" * 5000 + text), self.read(text))

    def test_lines_about_other_things_may_be_the_most(self):
        found = self.read('{"level":"info"}\n' * 500 + '{"arrival":0,"duration":1}\n')["trace"]
        self.assertEqual((found["requests"], found["skipped_lines"]), (1, 500))

    def test_a_log_to_which_the_request_time_was_added(self):
        text = "".join(busy_nginx_log())
        found = self.read(combined(1000 * EPOCH, "") * 20_000 + text)
        self.assertEqual(found["results"], self.read(text)["results"])
        self.assertEqual(found["trace"]["skipped_lines"], 20_000)

    def test_an_odd_line_is_quoted_as_utf_8(self):
        path = self.file(b"caf\xe9\n" + "".join(busy_nginx_log()).encode())
        output(WORDS, "--report", self.folder / "page.html", "--trace", path)
        self.assertIn("caf\ufffd", (self.folder / "page.html").read_bytes().decode())

    def test_an_odd_line_stays_text(self):
        page = self.folder / "page.html"
        text = output(WORDS, "--report", page, "--trace", "-",
                      input="<script>\x1b[2J\n" + "".join(busy_nginx_log()))
        self.assertNotIn("\x1b", text)
        self.assertNotIn("script", Page(page).tags)
        self.assertIn("<script>", "".join(Page(page).texts))

    def test_what_cannot_be_read_names_the_cause(self):
        line = combined(1000 * EPOCH, "0.020")
        record = '{"arrival":0,"duration":1}\n'
        self.refused(line + "other\n" * 2, "2 of its first 3 lines cannot be read, such as line 2")
        self.refused(combined(1000 * EPOCH, ""), "End nginx's log_format with $request_time")
        self.refused(combined(1000 * EPOCH, "0.020 0.019"), "--log-format")
        self.refused(combined(1000 * EPOCH, "1"), "--duration-unit s, ms or us")
        self.refused(line, "no variable 'tenant' among: remote_addr", "--key-column", "tenant")
        self.refused(line, "not in the format", "--log-format", "$msec $request_time")
        self.refused(line, "the format has no $msec", "--log-format", "$request_time")
        self.refused('{"ts":0,"a":{"b":1}}\n', "field 'arrival' among: ts, a.b")
        self.refused('{"arrival":0,"took":1}\n', "with --duration-column")
        self.refused(record, "field 'tenant'", "--key-column", "tenant")
        self.refused('{"arrival":1700000000000,"duration":1}\n', "--arrival-unit ms")
        self.refused(record * 3 + '{"arrival":1,"duration":"1,250"}\n', "line 4: '1,250' is ambig")
        self.refused(f"[\n{record},{record}]", "jq -c")
        self.refused(record.encode("utf-16"), "UTF-16")
