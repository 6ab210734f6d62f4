"""Looks at inspected.cpp as an operator would. Takes its path, its plugin's, and a class's name."""

import collections
import json
import os
import pathlib
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest

PROGRAM = sys.argv.pop(1)
PLUGIN = sys.argv.pop(1)
MANUAL = pathlib.Path(__file__).resolve().parents[2] / "docs" / "debugging.md"
AWKWARD = 'a "b" \\ \n\t{c="d"} \u00e9 \ufffd'


class Case(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = pathlib.Path(folder.name)
        self.file = self.folder / "run.json"

    def start(self, *arguments, program=PROGRAM, **variables):
        return subprocess.run([program, *arguments], env=os.environ | variables, check=True,
                              capture_output=True, encoding="utf-8", timeout=120)

    def events(self, path=None):
        return json.loads((path or self.file).read_text(encoding="utf-8"))["traceEvents"]


class Debugger(Case):
    def test_the_documented_command_prints_a_hung_process_and_leaves_it_alive(self):
        command = re.search(r"^\$ (gdb .*)$", MANUAL.read_text(encoding="utf-8"), re.M)[1]
        with subprocess.Popen([PROGRAM, "hang"], stdout=subprocess.PIPE, text=True,
                              env=os.environ | {"TOLLGATE_DEBUG": "1"}) as hung:
            try:
                self.assertEqual(hung.stdout.readline(), "stuck\n")
                for _ in range(2):
                    gdb = subprocess.run(shlex.split(command.replace("PID", str(hung.pid))),
                                         capture_output=True, text=True, timeout=120,
                                         env=os.environ | {"DEBUGINFOD_URLS": ""})
                    for part in 'pool "bank"', "Deadlock", '"pay" holds', '"refund" holds':
                        self.assertIn(part, gdb.stdout, gdb.stderr)
                self.assertIsNone(hung.poll())
            finally:
                hung.kill()


class Metrics(Case):
    def test_promtool_finds_no_fault(self):
        check = subprocess.run(["promtool", "check", "metrics"], input=self.start("scrape").stdout,
                               capture_output=True, encoding="utf-8")
        self.assertEqual((check.returncode, check.stdout + check.stderr), (0, ""))

    def test_the_figures_are_the_programs(self):
        page = self.start("scrape").stdout
        samples = [line.rsplit(" ", 1) for line in page.split("\n") if line.startswith("tollgate_")]
        values = {series.removeprefix("tollgate_"): float(value) for series, value in samples}
        self.assertEqual(len(values), len(samples), "a series appears twice")
        for series, value in {
            'pool_workers{pool="unnamed"}': 3,
            'limiter_limit{limiter="db"}': 7,
            'limiter_in_flight{limiter="db"}': 2,
            'limiter_waiting{limiter="db"}': 3,
            'limiter_admitted_total{limiter="db"}': 52,
            'limiter_refused_total{limiter="db",reason="full"}': 1,
            'limiter_wait_seconds_bucket{limiter="db",le="1e-05"}': 52,
            'limiter_hold_seconds_bucket{limiter="db",le="+Inf"}': 51,
            'limiter_hold_seconds_count{limiter="db"}': 51,
            'group_tasks{group="ingest",state="waiting"}': 3,
            'limiter_limit{limiter="a \\"b\\" \\\\ \\n\t{c=\\"d\\"} \u00e9 \ufffd"}': 1,
        }.items():
            self.assertEqual(values[series], value, series)
        self.assertLess(values['limiter_hold_seconds_bucket{limiter="db",le="0.025"}'], 51)
        self.assertGreaterEqual(values['limiter_hold_seconds_sum{limiter="db"}'], 0.03)
        self.assertNotIn("secret", page)


class Traces(Case):
    def test_a_trace_has_tracks_slices_waits_arrows_and_counters(self):
        self.start("trace", self.file)
        by_phase = collections.defaultdict(list)
        for event in self.events():
            by_phase[event["ph"]].append(event)
        slices = by_phase["X"]
        names = collections.Counter(each["name"] for each in slices)
        self.assertEqual((names["resize"], names[AWKWARD], names["spawn"]), (10, 3, 11))
        tracks = {each["tid"] for each in by_phase["M"] if each["name"] == "thread_name"}
        self.assertLessEqual({each["tid"] for each in slices}, tracks)

        loose = collections.Counter(each["name"] for each in by_phase["b"])
        self.assertEqual(loose, {"wait for db": 10, "hold db": 1, "hold early": 1})
        self.assertEqual(len(by_phase["e"]), 12)

        def slice_at(event):
            return next(each["name"] for each in slices
                        if (each["tid"], each["ts"]) == (event["tid"], event["ts"]))

        starts = {each["id"]: each for each in by_phase["s"]}
        arrows = collections.Counter()
        for end in by_phase["f"]:
            start = starts.pop(end["id"])
            self.assertLessEqual(start["ts"], end["ts"])
            arrows[slice_at(start), slice_at(end)] += 1
        self.assertEqual(arrows, {("spawn", "resize"): 10, ("spawn", AWKWARD): 1, (AWKWARD, AWKWARD): 2})
        self.assertEqual(starts, {})

        counters = collections.defaultdict(list)
        for each in by_phase["C"]:
            counters[each["name"]].append(each["args"]["value"])
        self.assertEqual((max(counters["db: in flight"]), counters["db: in flight"][-1]), (2, 0))
        self.assertEqual((max(counters["db: waiting"]), counters["db: waiting"][-1]), (10, 0))
        self.assertEqual(counters["db: limit"], [2, 3])
        self.assertEqual(counters["early: in flight"][-1], 1)

    def test_what_does_not_fit_is_counted(self):
        dropped = int(self.start("flood", self.file).stdout)
        trace = json.loads(self.file.read_text())
        kept = sum(each.get("cat") == "task" for each in trace["traceEvents"])
        self.assertEqual(trace["otherData"]["dropped_events"], dropped)
        self.assertTrue(0 < kept <= 65536 / 64, kept)
        self.assertGreaterEqual(kept + dropped, 20_000)


class Environment(Case):
    def test_debug_tracks_every_limiter(self):
        for value, holders in ("", "0"), ("0", "0"), ("1", "1"):
            self.assertEqual(self.start("plain", TOLLGATE_DEBUG=value).stdout.split()[0], holders)

    def test_trace_records_a_whole_run_and_not_its_forks(self):
        self.file.write_text("an earlier trace" * 10_000)
        self.start("plain", TOLLGATE_TRACE=str(self.file))
        self.assertEqual(list(self.folder.iterdir()), [self.file])
        self.assertEqual(sum(each["name"] == "resize" for each in self.events()), 10)

    def test_a_program_that_it_starts_has_a_trace_of_its_own(self):
        self.start("parent", PROGRAM, TOLLGATE_TRACE=str(self.file))
        [childs] = set(self.folder.iterdir()) - {self.file}
        self.assertEqual(childs.name, f"run.{self.events(childs)[0]['pid']}.json")
        self.assertEqual(sum(each["name"] == "resize" for each in self.events(childs)), 10)
        self.assertNotIn("resize", [each["name"] for each in self.events()])

    def test_a_call_site_outlives_its_plugin(self):
        page = self.start("unload", PLUGIN, TOLLGATE_TRACE=str(self.file)).stdout
        self.assertIn("at plugin_site.cpp:", page)
        self.assertIn("plugin_site.cpp:", self.file.read_text())

    def test_the_programs_own_trace_goes_on_beside_it(self):
        self.start("trace", self.file, TOLLGATE_TRACE=str(self.folder / "whole.json"))
        for path in self.file, self.folder / "whole.json":
            self.assertEqual(sum(each["name"] == "resize" for each in self.events(path)), 10)

    def test_a_file_that_cannot_be_written_is_reported_and_the_program_runs(self):
        for path, cause in (str(self.folder / "no" / "run.json"), "No such file"), ("/dev/full", "No space"):
            self.assertIn(f'cannot write the trace "{path}": {cause}',
                          self.start("plain", TOLLGATE_TRACE=path).stderr)

    def test_a_privileged_process_ignores_both(self):
        groups = {1} if os.geteuid() == 0 else set(os.getgroups()) - {os.getegid()}
        if not groups:
            self.skipTest("it takes a second group to make a set-group-ID program")
        copy = shutil.copy(PROGRAM, self.folder)
        os.chown(copy, -1, min(groups))
        os.chmod(copy, 0o2750)
        holders, is_secure = self.start("plain", program=copy, TOLLGATE_DEBUG="1",
                                        TOLLGATE_TRACE=str(self.file)).stdout.split()
        if is_secure == "0":
            self.skipTest("set-group-ID has no effect here")
        self.assertEqual(holders, "0")
        self.assertFalse(self.file.exists())


unittest.main()
