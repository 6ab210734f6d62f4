"""The command line."""

import shlex

from tool import CompareTest, output, results, run


class Usage(CompareTest):
    def test_bad_usage_names_its_cause(self):
        for words, message in (
                ("--rate 1e9/s --duration 1d", "the limit is 20 million"),
                ("--rate 1e6/s --duration 10s --seeds 50", "in all"),
                ("--rate nan", "--rate: 'nan'"),
                ("--rate 0/s", "--rate: '0/s'"),
                ("--rate 1/d --duration 1ms", "no request arrives"),
                ("--service 20", "the units are"),
                ("--deadline 0s", "--deadline: '0s'"),
                ("--capacity 2.5", "--capacity: '2.5' is not a whole number"),
                ("--rate 5/s --overload refuse", "need --capacity"),
                ("--capacity-change 5s", "TIME:N"),
                ("--flaky 0.05", "a percentage, such as 5%"),
                ("--flaky 100%", "from 0 to 25"),
                ("--bursts 1s:2s:3", "shorter than its period"),
                ("--limiter fixd:3", "fixd"),
                ("--scenario nope", "scrape"),
                ("--format xml", "markdown"),
                ("--batch 5 --deadline 1s", "every item must finish"),
                ("--batch 5 --rate 5/s", "--rate cannot be used with --batch"),
                ("--duration-unit ms", "needs --trace"),
                ("--study 1 --capacity 3", "cannot be used with --study"),
                ("--batch 100000 --limiter rate:1/d", "200 years"),
                ("--trace missing.csv", "missing.csv: No such file"),
                ("--report missing/page.html", "cannot write missing/page.html"),
                ("--slo p99", "such as p99=250ms"),
                ("--slo p99>1s", "--slo: "),
                ("--slo p101=1s", "'p101=1s' is not a term"),
                ("--slo p99=250", "the units are"),
                ("--slo p99=1s,completed=0.999", "as in completed=99.9%"),
                ("--slo p99=1s,P99=2s", "p99 is given twice"),
                ("--rate 5/s --slo completed=99%", "needs a latency"),
                ("--study 1 --slo p99=1s", "cannot be used with --study"),
                ("--trace x --log-format %h", "it has no variable"),
                ("--url", "--url"),
                ("--nope", "--nope")):
            with self.subTest(words):
                self.assert_rejected(run(words, cwd=self.folder), message)

    def test_the_examples_in_the_help_run(self):
        (self.folder / "requests.csv").write_text("arrival,duration\n0,1\n")
        for name in ("access.log", "access.log.1", "access.log.2.gz"):
            self.file('::1 - - [31/May/2024:14:00:00 +0000] "GET / HTTP/1.1" 200 5 0.020\n', name)
        examples = [shlex.split(line)[1:] for line in output("--help").splitlines()
                    if line.startswith("  tollgate-compare --") and "--url" not in line]
        self.assertGreaterEqual(len(examples), 4)
        for words in examples:
            text = output("--seeds 1 --limiter adaptive", *words, cwd=self.folder)
            self.assertIn("recommend", text.lower())

    def test_the_scenarios_are_listed(self):
        names = [row["name"] for row in results("--list-scenarios")]
        self.assertEqual(names, ["overload", "scrape", "api", "bursts", "capacity-drop",
                                 "noisy-tenant", "heavy-tail"])
        for name in names:
            self.assertIn(name, output("--list-scenarios"))
