"""The capacity that an objective needs, against queueing theory."""

import csv
import io
import itertools
import math

from test_answer import Page
from tool import CompareTest, answer, output


def erlang_b(servers, busy):
    """The share that is turned away, if there is no queue."""
    lost = 1
    for count in range(1, servers + 1):
        lost = busy * lost / (count + busy * lost)
    return lost


def erlang_c(servers, busy):
    """The share that waits."""
    lost = erlang_b(servers, busy)
    return lost / (1 - busy / servers * (1 - lost))


def boundary(holds, low, high):
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if holds(middle) else (low, middle)
    return low


def theory(figure, servers, rate, service):
    """The mean or a percentile of the latency in an M/M/c queue, in seconds."""
    if rate * service >= servers:
        return math.inf
    waits = erlang_c(servers, rate * service)
    serve, drain = 1 / service, servers / service - rate
    if figure == "mean":
        return service + waits / drain

    def share_above(time):
        after_waiting = ((drain * math.exp(-serve * time) - serve * math.exp(-drain * time))
                         / (drain - serve))
        return (1 - waits) * math.exp(-serve * time) + waits * after_waiting

    return boundary(lambda time: share_above(time) > 1 - float(figure[1:]) / 100, 0, 1e4)


class ErlangC(CompareTest):
    def test_the_capacity_and_the_load_are_those_of_the_theory(self):
        for rate, service, figure, target, present in ((31, 0.1, "mean", 0.125, 8),
                                                       (305, 0.04, "p99", 0.207, 13),
                                                       (77, 0.5, "p95", 1.75, 45)):
            with self.subTest(rate=rate):
                slo = answer(f"--rate {rate}/s --service {service}s --capacity {present} "
                             f"--duration {30_000 // rate}s --seeds 3 --overload refuse "
                             f"--slo {figure}={target}s,completed=100%")["slo"]
                needed = next(servers for servers in itertools.count(1)
                              if theory(figure, servers, rate, service) <= target)
                self.assertEqual(slo["capacity"], needed)
                self.assertRegex(slo["limiter"], rf"^[fl]ifo:{needed}$")
                self.assert_near(slo["by_capacity"]["last_met"][figure + "_ms"],
                                 1000 * theory(figure, needed, rate, service), 0.05)
                most = boundary(lambda load: theory(figure, present, load, service) <= target,
                                0, present / service)
                self.assert_near(slo["max_rate_per_s"], most, 0.03)


class Sizing(CompareTest):
    EVEN = "--rate 100/s --arrivals even --service 95ms --distribution constant --duration 20s"

    def test_with_no_capacity_given_the_limiters_are_compared_at_the_one_found(self):
        found = answer(self.EVEN, "--seeds", 1, "--slo", "max=95ms")
        self.assertEqual((found["slo"]["capacity"], found["slo"]["present_capacity"]), (10, 10))
        self.assertEqual(found["setting"]["backend"], "slows beyond 10")
        self.assert_near(found["slo"]["max_rate_per_s"], 10 / 0.095, 0.01)
        self.assertEqual(found["slo"]["by_capacity"]["first_missed"]["capacity"], 9)

    def test_shedding_does_not_meet_a_latency(self):
        slo = answer(self.EVEN, "--seeds", 1, "--deadline", "1s", "--slo", "p50=100ms")["slo"]
        self.assertEqual((slo["capacity"], slo["targets"]["completed_percent"]), (10, 99))
        lax = answer(self.EVEN, "--seeds", 1, "--slo", "p50<=100ms, completed>=50%")["slo"]
        self.assertEqual((lax["capacity"], lax["limiter"]), (5, "fifo:5,queue=0"))

    def test_a_limiter_that_is_named_is_the_only_one_tried(self):
        slo = answer("--rate 100/s --service 100ms --overload refuse --limiter none "
                     "--slo completed=99%")["slo"]
        needed = next(size for size in itertools.count(1) if erlang_b(size, 10) <= 0.01)
        self.assertEqual((slo["capacity"], slo["limiter"]), (needed, "none"))

    def test_a_batch(self):
        slo = answer("--batch 100 --service 1s --distribution constant --overload refuse "
                     "--capacity 5 --seeds 1 --slo max=10s")["slo"]
        self.assertEqual((slo["capacity"], slo["limiter"]), (10, "fifo:10"))
        self.assert_near(slo["max_load_factor"], 0.5, 0.02)

    def test_a_trace_is_played_faster(self):
        path = self.file("arrival,duration,weight\n" + "".join(f"{i},2,3\n" for i in range(50)))
        slo = answer("--capacity 12 --slo max=2s --trace", path)["slo"]
        self.assertEqual(slo["capacity"], 6)
        self.assert_near(slo["max_load_factor"], 2, 0.01)

    def test_what_the_service_times_alone_miss_has_no_answer(self):
        words = self.EVEN + " --seeds 1 --slo p99=90ms"
        slo = answer(words)["slo"]
        self.assertEqual((slo["capacity"], slo["limiter"], slo["max_rate_per_s"]), (None,) * 3)
        self.assertIn("No capacity meets", output(words, "--report", self.folder / "page.html"))

    def test_the_recommendation_meets_the_objective_if_any_does(self):
        words = "--duration 3s --seeds 2 --limiter lifo:20 --limiter fifo:10,queue=1"
        self.assertEqual(answer(words)["recommendation"]["limiter"], "lifo:20")
        found = answer(words, "--slo", "mean=23ms,completed=20%")
        self.assertEqual([row["meets_slo"] for row in found["results"]], [False, True])
        self.assertEqual(found["recommendation"]["limiter"], "fifo:10,queue=1")

    def test_every_format_has_the_answer(self):
        words = self.EVEN + " --seeds 1 --capacity 20 --limiter none --slo p99=95ms"
        page = self.folder / "page.html"
        for text in (output(words, "--report", page), output(words, "--format", "markdown"),
                     " ".join(Page(page).texts)):
            self.assertRegex(text, r"Capacity needed\W+10, with no limiter")
            self.assertIn("A capacity of 20 meets the objective up to 209/s", text)
        for label in ("Latency, p99, against the capacity", "needed: 10", "up to 209/s"):
            self.assertIn(label, Page(page).texts)
        (row,) = csv.DictReader(io.StringIO(output(words, "--format", "csv")))
        self.assertEqual((row["meets_slo"], row["slo_capacity"], row["slo_limiter"]),
                         ("true", "10", "none"))
        self.assert_near(float(row["slo_max_rate_per_s"]), 20 / 0.095, 0.01)


class LongTimes(CompareTest):
    def test_they_are_in_seconds(self):
        text = output("--limiter none --trace", self.file("arrival,duration\n0,0.02\n1,282.236\n"))
        self.assertRegex(text, r"\nnone .* 20.0 ms +282 s ")
        self.assertRegex(text, r"latency\s+of\s+282\s+s\.")
