"""The recommendation, and the formats that it comes in."""

import csv
import html.parser
import io

from tool import CompareTest, answer, output, results

SHORT = "--duration 3s --seeds 3"


class Recommendation(CompareTest):
    def test_the_sweep_finds_the_capacity(self):
        found = answer("--batch 1000 --service 50ms --distribution constant --capacity 13 "
                       "--overload refuse --seeds 1")
        self.assertEqual(found["recommendation"]["limiter"], "fifo:13")
        self.assertEqual(
            {row["limiter"].split(":")[0] for row in found["results"]},
            {"none", "fixed", "fifo", "lifo", "per-key", "rate", "codel", "aimd", "vegas",
             "gradient2", "adaptive", "aimd+lifo", "vegas+lifo", "gradient2+lifo"})

    def test_the_published_rules_are_also_shown_newest_first(self):
        goodput = {row["limiter"]: row["goodput_per_s"] for row in results("--seeds 1")}
        self.assertGreater(goodput["vegas+lifo:1000"], 2 * goodput["vegas"])

    def test_the_sweep_finds_a_peak_that_is_one_limit_wide(self):
        for seed in (20, 25, 38, 40):
            with self.subTest(seed=seed):
                found = answer("--rate 2400/s --duration 2s --service 2ms --capacity 3 --overload "
                               "refuse --deadline 10ms --retries 2 --backoff 2ms --seeds 1",
                               "--seed", seed)
                self.assertEqual(found["recommendation"]["limiter"], "lifo:3")

    def test_overload_with_a_deadline_wants_newest_first(self):
        self.assertRegex(answer(SHORT)["recommendation"]["limiter"], r"^(lifo|codel):2[0-2]$")

    def test_a_noisy_tenant_wants_keys_to_take_turns(self):
        found = answer("--scenario noisy-tenant " + SHORT)["recommendation"]
        self.assertIn("per-key", found["limiter"])
        self.assertIn("fairer", found["why"])

    def test_a_backend_that_never_slows_wants_no_limit(self):
        self.assertEqual(answer("--rate 200/s")["recommendation"]["limiter"], "none")

    def test_a_tie_is_called_a_tie(self):
        found = answer(SHORT, "--limiter", "lifo:2", "--limiter", "lifo:20", "--limiter", " LIFO: 20")
        self.assertEqual([(row["limiter"], row["verdict"]) for row in found["results"]],
                         [("lifo:2", ""), ("lifo:20", "tie"), (" LIFO: 20", "tie")])
        self.assertEqual(found["recommendation"]["ties"], [" LIFO: 20"])

    def test_an_interval_too_wide_to_tell_does_not_make_a_tie(self):
        found = answer("--scenario capacity-drop --seeds 2 --limiter aimd --limiter lifo:40")
        self.assertEqual([row["verdict"] for row in found["results"]], ["", "best"])

    def test_the_interval_is_students_over_the_seeds(self):
        words = "--duration 1s --limiter lifo:20 --seeds"
        one, two = (results(words, 1, "--seed", seed)[0] for seed in (1, 2))
        both = results(words, 2)[0]
        gap = abs(one["goodput_per_s"] - two["goodput_per_s"])
        self.assertIsNone(one["goodput_margin"])
        self.assert_near(both["goodput_margin"], 12.706 * gap / 2, 0.001)

    def test_a_capacity_that_is_30_percent_off(self):
        low, high = answer("--batch 1000 --service 100ms --distribution constant --capacity 10 "
                           "--limiter fifo:10")["recommendation"]["if_capacity_is_off"]
        self.assertEqual((low["capacity"], high["capacity"]), (7, 13))
        self.assert_near(low["goodput_per_s"], 70, 0.001)
        self.assert_near(high["goodput_per_s"], 100, 0.001)


class NoRecommendation(CompareTest):
    def check(self, words, *causes, trace=None):
        more = ["--trace", self.file("arrival,duration,weight\n" + trace)] if trace else []
        found = answer(words, *more)
        self.assertEqual((found["recommendation"]["limiter"], found["recommendation"]["ties"]),
                         (None, []))
        self.assertEqual({row["verdict"] for row in found["results"]}, {""})
        for cause in causes:
            self.assertIn(cause, found["recommendation"]["why"])
        report = self.folder / "report.html"
        for text in (output(words, *more, "--report", report), report.read_text()):
            self.assertIn("No recommendation", text)
            self.assertNotIn("Recommended", text)

    def test_milliseconds_read_as_seconds(self):
        rows = "".join(f"{i / 100},{20 + i % 9}\n" for i in range(200))
        self.check("--capacity 4 --deadline 200ms", "takes 24s", "--duration-unit ms", trace=rows)

    def test_the_same_when_some_take_no_time_and_so_complete(self):
        rows = "".join(f"{i / 100},{i % 4 * 20}\n" for i in range(200))
        self.check("--capacity 4 --deadline 200ms", "--duration-unit ms", trace=rows)

    def test_a_service_time_above_the_deadline(self):
        self.check("--rate 10/s --service 20s --deadline 200ms", "--service")

    def test_weights_in_another_unit_than_the_limit(self):
        self.check("--limiter fifo:4", "weighs 900", trace="0,1,900\n1,1,1000\n")

    def test_arrivals_too_dense_for_any_to_be_in_time(self):
        rows = "".join(f"{i / 1e6},0.1\n" for i in range(200))
        self.check("--capacity 1 --deadline 200ms --limiter none", "--arrival-unit", trace=rows)


class Page(html.parser.HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, text):
        self.texts.append(text)


class Formats(CompareTest):
    def trace_with_key(self, key):
        quoted = key.replace('"', '""')
        return self.file(f'arrival,duration,key\n0,1,a\n0,1,a\n0,1,"{quoted}"\n')

    def test_the_table_has_no_colour_in_a_pipe_and_ends_with_the_advice(self):
        text = output(SHORT)
        self.assertNotIn("\x1b", text)
        self.assertRegex(text, r"(?s)\nadaptive .*\nRecommended: +\w+:.*\nWhy:.*\nCapacity 30% off:")

    def test_csv_has_the_figures_of_the_json(self):
        words = SHORT + " --limiter aimd:min=2,max=9 --limiter none"
        rows = csv.DictReader(io.StringIO(output(words, "--format", "csv")))
        self.assertEqual(
            [(row["limiter"], int(row["completed"]), float(row["wait_ms_p99"])) for row in rows],
            [(row["limiter"], row["completed"], row["wait_ms"]["p99"]) for row in results(words)])

    def test_markdown_is_a_table(self):
        lines = output(SHORT, "--limiter", "none", "--format", "markdown").splitlines()
        rows = [line for line in lines if line.startswith("|")]
        self.assertEqual([row.split()[1] for row in rows], ["limiter", "---", "none"])
        self.assertEqual(len({row.count("|") for row in rows}), 1)

    def test_a_key_stays_text_in_csv(self):
        for key, cell in (("=1+1", "'=1+1"), ("@x", "'@x"), ('b,"c"\nd', 'b,"c"\nd')):
            text = output("--limiter fifo:1 --deadline 2s --format csv --trace",
                          self.trace_with_key(key))
            self.assertEqual(next(csv.DictReader(io.StringIO(text)))["worst_key"], cell)

    def test_the_report_has_its_charts_and_a_key_stays_text_in_it(self):
        key = '<script src="x">&amp;'
        output("--limiter fifo:1 --deadline 2s --trace", self.trace_with_key(key),
               "--report", self.folder / "report.html")
        page = Page(self.folder / "report.html")
        self.assertIn(key, page.texts)
        self.assertNotIn("script", page.tags)
        self.assertFalse(page.attributes & {"src", "href"})
        for title in ("Goodput against the limit", "Latency against the limit", "Limit", "Queue",
                      "Latency", "knee: fifo:3"):
            self.assertIn(title, page.texts)
