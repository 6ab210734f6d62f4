"""`adaptive`, told nothing, against the best fixed limit in hindsight: a small part of --study."""

import math

from tool import CompareTest, answer, result, results


class Study(CompareTest):
    def test_within_a_tenth_of_the_best_fixed_limit(self):
        cases = results("--study 4")
        self.assertEqual([case["family"] for case in cases],
                         ["scenario"] * 7 + ["steady"] * 4 + ["falling", "rising"])
        for case in cases:
            with self.subTest(case["name"]):
                self.assertGreaterEqual(
                    case["goodput_per_s"], 0.9 * case["best_fixed_goodput_per_s"])

        by_name = {case["name"]: case for case in cases}
        steady, drop = by_name["overload"], by_name["capacity-drop"]
        self.assertEqual(steady["told_goodput_per_s"], steady["best_fixed_goodput_per_s"])
        self.assertIn("+lifo", steady["best_published"])
        # The backend can serve 1,000 a second for half of the run, and 200 for the other half.
        self.assertGreater(drop["told_goodput_per_s"], drop["goodput_per_s"])
        self.assert_near(drop["told_goodput_per_s"], 600, 0.05)

    def test_ahead_of_every_fixed_limit_when_the_capacity_changes(self):
        rise = "--rate 1000/s --service 40ms --deadline 200ms --duration 40s --capacity 8 " \
               "--capacity-change 20s:40"
        for words in ("--scenario capacity-drop", rise):
            for seed in range(1, 6):
                with self.subTest(words, seed=seed):
                    found = answer(f"{words} --seed {seed} --seeds 1")
                    adaptive, = (row for row in found["results"] if row["limiter"] == "adaptive")
                    self.assertGreater(adaptive["goodput_per_s"],
                                       max(point["goodput_per_s"] for point in found["sweep"]))


class KnownTraps(CompareTest):
    """Unless stated, each is a steady overload of a backend that serves 20 at once, in 20 ms."""

    def goodput(self, service_of, words=""):
        rows = "".join(f"{i / 1500},{service_of(i)}\n" for i in range(45_000))
        path = self.file("arrival,duration\n" + rows)
        adaptive, fixed = results("--capacity 20 --deadline 400ms --limiter adaptive "
                                  "--limiter lifo:20 " + words, "--trace", path)
        return adaptive["goodput_per_s"] / fixed["goodput_per_s"]

    def test_a_few_very_fast_answers_do_not_collapse_the_limit(self):
        self.assertGreater(self.goodput(lambda i: 1e-6 if i % 500 == 0 else 0.02), 0.9)

    def test_many_cache_hits_do_not_collapse_the_limit(self):
        self.assertGreater(self.goodput(lambda i: 1e-5 if i % 10 < 3 else 0.03), 0.9)

    def test_a_cost_that_keeps_moving_is_not_taken_for_a_moving_capacity(self):
        self.assertGreater(self.goodput(lambda i: 0.03 * math.exp(0.6 * math.sin(i / 1800))), 0.9)

    def test_hosts_that_always_time_out_do_not_starve_the_rest(self):
        rows = "".join(f"{i / 1500},{0.5 if i % 7 == 0 else 0.02}\n" for i in range(45_000))
        adaptive, unlimited = results("--deadline 400ms --limiter adaptive --limiter none",
                                      "--trace", self.file("arrival,duration\n" + rows))
        self.assertGreater(adaptive["goodput_per_s"], 0.9 * unlimited["goodput_per_s"])

    def test_stray_refusals_do_not_collapse_the_limit(self):
        for overload in ("slow", "refuse"):
            with self.subTest(overload):
                self.assertGreater(self.goodput(lambda i: 0.02, f"--flaky 5% --overload {overload}"),
                                   0.9)

    def test_a_small_fall_in_capacity_is_not_taken_for_stray_refusals(self):
        row = result("--rate 75000/s --service 10ms --duration 1s --deadline 100ms --capacity 500 "
                     "--overload refuse --capacity-change 200ms:450 --limiter adaptive")
        self.assertLess(row["backend_refusals"], 0.05 * row["completed"])

    def test_probes_do_not_starve_a_small_backend_that_keeps_up(self):
        adaptive, fixed = results("--rate 200/s --service 10ms --distribution lognormal "
                                  "--duration 33s --capacity 3 --overload refuse --deadline 60ms "
                                  "--seeds 40 --limiter adaptive --limiter fifo:3")
        self.assertGreater(adaptive["goodput_per_s"], 0.92 * fixed["goodput_per_s"])

    def test_work_that_becomes_dearer_does_not_collapse_the_limit(self):
        self.assertGreater(self.goodput(lambda i: 0.02 if i < 10_000 else 0.08), 0.9)

    def test_a_start_far_above_the_capacity_is_not_taken_for_the_baseline(self):
        row = result("--duration 40s --limiter adaptive:300")
        self.assertGreater(row["goodput_per_s"], 850)

    def test_the_limit_does_not_creep_up_under_lasting_overload(self):
        row = result("--duration 600s --seeds 1 --limiter adaptive")
        self.assertLess(row["latency_ms"]["p50"], 2 * 20)
