"""Runs tollgate-compare as a user would."""

import contextlib
import json
import os
import pathlib
import subprocess
import tempfile
import unittest

# Seconds before a run is called a hang.
PATIENCE = 240


def run(words, *more, **options):
    """`words` is split at spaces, and `more` is not."""
    return subprocess.run(
        [os.environ["TOLLGATE_COMPARE"], *words.split(), *map(str, more)], capture_output=True,
        encoding="utf-8", errors="replace", timeout=PATIENCE,
        env={**os.environ, "no_proxy": "*"}, **options)


def output(words, *more, **options):
    done = run(words, *more, **options)
    if done.returncode != 0:
        raise AssertionError(f"exit status {done.returncode}: {done.stderr}")
    return done.stdout


def answer(words, *more, **options):
    return json.loads(output(words, *more, "--format", "json", **options))


def results(words, *more, **options):
    return answer(words, *more, **options)["results"]


def result(words, *more, **options):
    (only,) = results(words, *more, **options)
    return only


class CompareTest(unittest.TestCase):
    def setUp(self):
        self.cleanup = contextlib.ExitStack()
        self.addCleanup(self.cleanup.close)
        self.folder = pathlib.Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))

    def file(self, content, name="trace.csv"):
        path = self.folder / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def assert_near(self, value, expected, share):
        self.assertAlmostEqual(value, expected, delta=share * expected)

    def assert_rejected(self, done, *parts):
        self.assertEqual((done.returncode, done.stdout), (2, ""), done.stderr)
        for part in parts:
            self.assertIn(part, done.stderr)
