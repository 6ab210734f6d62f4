"""The logs that a real nginx on loopback writes under a known load."""

import collections
import socket
import time
import urllib.parse

from server import harness
from tool import CompareTest, answer

COMBINED = ('$remote_addr - $remote_user [$time_local] "$request" $status $body_bytes_sent '
            '"$http_referer" "$http_user_agent" $request_time')
OWN = "$time_iso8601 $msec $request $http_user_agent $upstream_response_time $request_time"
JSON = '{"msec":"$msec","agent":"$http_user_agent","request_time":$request_time}'

# 25 a second for three seconds, of 200 ms each, but that the first lasts to the end.
COUNT, GAP, GAPS_HELD = 75, 0.04, 5

# nginx cuts each time to a millisecond, and reads its clock once for each batch of events.
CLOCK_ERROR = 0.02

# The test cannot see when nginx starts or ends a request, only a moment before and one after.
Span = collections.namedtuple("Span", "earliest latest")


class LoggingNginx(harness.Nginx):
    def configure(self, **values):
        super().configure(**values)
        logs = "".join(f"log_format {name} '{text}'; access_log {name.split()[0]} {name.split()[0]};"
                       for name, text in (("timed", COMBINED), ("own", OWN),
                                          ("json escape=json", JSON)))
        path = self.folder / "nginx.conf"
        path.write_text(path.read_text().replace("http {", "http {" + logs, 1))


class RealNginx(CompareTest):
    def offer_load(self, nginx):
        """When each request started and ended. A busy machine widens the spans, and no more."""
        address = ("127.0.0.1", urllib.parse.urlsplit(nginx.base).port)
        starts, ends, open_requests = [], [], []

        def start():
            before = time.time()
            client = self.cleanup.enter_context(socket.create_connection(address, harness.PATIENCE))
            client.sendall(b'GET /held HTTP/1.0\r\nUser-Agent: a "b" \\ 1.5\r\n\r\n')
            open_requests.append((client, nginx.hold(1)[0]))
            starts.append(Span(before, time.time()))

        def end(index):
            before = time.time()
            client, held = open_requests[index]
            held.answer()
            while client.recv(4096):
                pass
            ends.append(Span(before, time.time()))

        first = time.time()
        for tick in range(COUNT + GAPS_HELD):
            time.sleep(max(0, first + tick * GAP - time.time()))
            if tick > GAPS_HELD:
                end(tick - GAPS_HELD)
            if tick < COUNT:
                start()
        end(0)
        harness.wait_until(lambda: all((self.folder / name).read_text().count("\n") == COUNT
                                       for name in ("timed", "own", "json")), "the logs")
        return starts, ends

    def assert_between(self, value, earlier, later, error):
        """`value` is the time from `earlier` to `later`."""
        self.assertGreaterEqual(value, later.earliest - earlier.latest - error)
        self.assertLessEqual(value, later.latest - earlier.earliest + error)

    def test_the_replay_recovers_the_rate_and_the_service_time(self):
        starts, ends = self.offer_load(LoggingNginx(self.cleanup, self.folder, 1000, tls=False))
        mean_start, mean_end = (Span(*(sum(side) / COUNT for side in zip(*spans)))
                                for spans in (starts, ends))
        # Whole seconds can be out by one at either end, and the last is counted in full.
        for name, more, error in (("timed", (), 2), ("own", ("--log-format", OWN), CLOCK_ERROR),
                                  ("json", (), CLOCK_ERROR)):
            with self.subTest(name):
                found = answer("--limiter none", *more, "--trace", self.folder / name)
                trace, (replay,) = found["trace"], found["results"]
                self.assertEqual((replay["completed"], trace["skipped_lines"]), (COUNT, 0))
                self.assert_between(COUNT / trace["rate_per_s"], starts[0], starts[-1], error)
                self.assert_between(replay["latency_ms"]["mean"] / 1000, mean_start, mean_end,
                                    CLOCK_ERROR)
                # It would be twice as long if the first request's stamp were taken for its start.
                self.assert_between(replay["elapsed_s"], starts[0], ends[-1], error)
