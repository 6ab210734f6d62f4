"""Tests of tollgate-simulate and tollgate-scaling, through their command lines.

Simulated figures are the same in every run, so unlike times they can be tested.
"""

import json
import os
import pathlib
import subprocess
import tempfile
import unittest

SIMULATE = os.environ["TOLLGATE_SIMULATE"]
SCALING = os.environ["TOLLGATE_SCALING"]


def run(*arguments, program=SIMULATE):
    return subprocess.run([program, *arguments], capture_output=True, text=True, check=False)


def measure(workload, cores, size, program=SIMULATE):
    """The records of one workload, by number of cores."""
    done = run("--workloads", workload, "--cores", ",".join(map(str, cores)), "--size", str(size),
               "--format", "json", program=program)
    if done.returncode != 0:
        raise AssertionError(done.stderr)
    return {record["cores"]: record for record in json.loads(done.stdout)}


def nanoseconds(record):
    return record["seconds_per_op"] * 1e9


class Machine(unittest.TestCase):
    def test_a_line_is_dearer_between_last_level_caches(self):
        passes = measure("ping_pong", [8, 9], 0.1)
        self.assertAlmostEqual(nanoseconds(passes[8]), 23, delta=3)
        self.assertAlmostEqual(nanoseconds(passes[9]), 107, delta=3)

    def test_a_shared_counter_collapses_to_one_transfer_at_a_time(self):
        adds = measure("shared_counter", [64], 0.1)[64]
        self.assertLess(adds["speedup"], 0.3)
        self.assertAlmostEqual(adds["transfers_per_op"], 1, delta=0.05)
        self.assertAlmostEqual(adds["shared_writes_per_op"], 1, delta=0.01)
        self.assertIn("probes.cpp", adds["hottest_lines"][0]["where"])
        self.assertGreater(adds["hottest_lines"][0]["stall_share"], 0.9)

    def test_a_test_and_set_lock_scales_and_then_collapses(self):
        turns = measure("test_and_set", [4, 64], 0.1)
        self.assertGreater(turns[4]["speedup"], 3)
        self.assertLess(turns[64]["speedup"], 0.5)

    def test_cores_that_share_nothing_scale_perfectly(self):
        self.assertAlmostEqual(measure("pause", [64], 10)[64]["speedup"], 64, delta=1)

    def test_a_fence_costs_every_core_that_it_interrupts(self):
        for record in measure("fence_interrupt", [2, 16], 0.05).values():
            self.assertAlmostEqual(nanoseconds(record), 3300, delta=200)
            self.assertGreater(record["fence_share"], 0.1)
            self.assertGreater(record["fences_per_second"], 30_000)

    def test_a_wake_takes_longer_after_a_long_sleep(self):
        self.assertAlmostEqual(nanoseconds(measure("wake_latency", [2], 1)[2]), 12_000, delta=500)
        self.assertAlmostEqual(nanoseconds(measure("deep_wake", [2], 1)[2]), 27_000, delta=500)

    def test_threads_that_share_a_core_share_its_time(self):
        self.assertGreater(nanoseconds(measure("producers", [1], 0.05)[1]), 10_000)

    def test_every_run_is_the_same(self):
        first = measure("producers", [24], 0.03)[24]
        self.assertEqual(first, measure("producers", [3, 24], 0.03)[24])


class Library(unittest.TestCase):
    """Short runs, with floors that only a collapse would break. The targets are for full runs."""

    def test_nothing_collapses_at_64_cores(self):
        for workload, size, floor in [("fib", 0.3, 30), ("parallel_for", 0.2, 40),
                                      ("short_loops", 0.1, 10), ("gated", 0.2, 45),
                                      ("producers", 0.2, 30), ("nested_groups", 0.25, 40),
                                      ("semaphore", 0.2, 5), ("half_idle", 0.2, 7)]:
            with self.subTest(workload):
                self.assertGreater(measure(workload, [64], size)[64]["speedup"], floor)

    def test_more_cores_do_not_slow_a_short_loop(self):
        loops = measure("short_loops", [16, 64], 0.2)
        self.assertGreater(loops[64]["speedup"], loops[16]["speedup"])

    def test_idle_cores_do_not_slow_busy_ones(self):
        for workload, allowance in [("half_idle", 1.1), ("half_idle_steals", 1.2)]:
            with self.subTest(workload):
                runs = measure(workload, [8, 64], 1)
                self.assertLess(runs[64]["seconds"], allowance * runs[8]["seconds"])
                self.assertLess(runs[64]["fence_share"], 0.01)

    def test_a_sleeping_pool_wakes_as_a_tree(self):
        # One after another, 63 wakes of 27 microseconds would outlast the loop.
        self.assertGreater(measure("cold_loops", [64], 0.3)[64]["speedup"], 14)

    def test_an_unstolen_fork_writes_no_shared_line(self):
        self.assertEqual(measure("unstolen_forks", [8], 0.1)[8]["shared_writes_per_op"], 0)


class Usage(unittest.TestCase):
    SMALL = ("--workloads", "gated", "--cores", "1,2", "--size", "0.01")

    def test_every_output_says_that_it_is_simulated(self):
        with tempfile.TemporaryDirectory() as folder:
            page = pathlib.Path(folder, "curves.html")
            done = run(*self.SMALL, "--details", "--report", str(page))
            self.assertIn("simulated", done.stdout)
            self.assertIn("source line", done.stdout)
            self.assertIn("simulated", page.read_text(encoding="utf-8"))
            self.assertIn("<svg", page.read_text(encoding="utf-8"))
        self.assertIs(measure("gated", [2], 0.01)[2]["simulated"], True)

    def test_every_listed_workload_runs_on_both_machines(self):
        names = ",".join(line.split()[0] for line in run("--list").stdout.splitlines())
        for program, more in [(SIMULATE, ["--cores", "3"]), (SCALING, ["--cores", "1", "--rounds", "1"])]:
            done = run("--workloads", names, "--size", "0.002", "--format", "json", *more,
                       program=program)
            self.assertEqual(done.returncode, 0, done.stderr)
            records = json.loads(done.stdout)
            self.assertEqual(",".join(each["workload"] for each in records), names)
            self.assertEqual({each["simulated"] for each in records}, {program == SIMULATE})

    def test_a_mistake_is_named_before_anything_runs(self):
        for arguments, named in [(["--workloads", "fob"], "fob"), (["--cores", "0"], "--cores"),
                                 (["--cores", "129"], "129"), (["--size", "nan"], "--size"),
                                 (["--format", "xml"], "xml"),
                                 (["--report", "/no/such/folder/a.html"], "/no/such/folder")]:
            with self.subTest(arguments):
                done = run(*arguments)
                self.assertNotEqual(done.returncode, 0)
                self.assertIn(named, done.stderr)
                self.assertEqual(done.stdout, "")
