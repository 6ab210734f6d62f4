"""Real processes that share a limit through a real redis-server. nginx refuses a sixth request."""

import contextlib
import select
import socket
import socketserver
import subprocess
import threading
import time

from harness import PATIENCE, FetchTest, Process, rows, wait_until

LIMIT = 5
URLS_EACH = 10

# In milliseconds. Only a test that must outwait a lease has one that could run out.
LONG_LEASE = 3_600_000
SHORT_LEASE = 2_000


class Redis:
    def __init__(self, cleanup, folder):
        self.cleanup = cleanup
        self.folder = folder
        # Bound but not listening: Redis may bind the port too, and nobody else is given it.
        reservation = cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        self.address = reservation.getsockname()
        self.url = "redis://:secret@%s:%d/1" % self.address
        self.start()

    def start(self):
        self.process = self.cleanup.enter_context(Process(
            ["redis-server", "--bind", self.address[0], "--port", str(self.address[1]),
             "--dir", self.folder, "--save", "", "--requirepass", "secret"],
            stdout=subprocess.PIPE, text=True))
        if not any("Ready to accept connections" in line for line in self.process.stdout):
            raise RuntimeError("redis-server did not start")

    def kill(self):
        self.process.kill()
        self.process.wait()

    def count(self, prefix):
        """How many fields of the limit's state start with `prefix`."""
        with socket.create_connection(self.address, PATIENCE) as client:
            client.sendall(b"AUTH secret\r\nSELECT 1\r\nHKEYS tollgate:job\r\nQUIT\r\n")
            with client.makefile("rb") as reply:
                return sum(line.startswith(prefix.encode()) for line in reply)


class Proxy(socketserver.ThreadingTCPServer):
    """Relays to the test's Redis until it is cut."""

    daemon_threads = True

    def __init__(self, redis):
        super().__init__(("127.0.0.1", 0), None)
        self.target = redis.address
        self.url = "redis://:secret@%s:%d/1" % self.server_address
        self.clients = []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        super().__exit__(*error)

    def finish_request(self, request, client_address):
        self.clients.append(request)
        with contextlib.suppress(OSError), socket.create_connection(self.target) as redis:
            other = {request: redis, redis: request}
            while True:
                source = select.select(list(other), [], [])[0][0]
                data = source.recv(65536)
                if not data:
                    return
                other[source].sendall(data)

    def cut(self):
        for client in list(self.clients):
            with contextlib.suppress(OSError):
                client.shutdown(socket.SHUT_RDWR)


class SharedLimit(FetchTest):
    def setUp(self):
        super().setUp()
        self.server = self.nginx(limit_conn=LIMIT)
        self.redis = Redis(self.cleanup, self.folder)
        self.runs = []

    def shared(self, lease, url=None):
        return "--redis", url or self.redis.url, "--redis-name", "job", "--redis-lease", lease

    def outwait_the_start(self):
        """A new Redis admits nobody for one lease. The spent rate keeps the name's state alive."""
        result = self.fetch("--limiter", "rate:1/d", *self.shared(lease=100),
                            self.list_of(self.server.urls("ok", 1)))
        self.assertEqual(result.code, 0)

    def launch(self, count, lease, url=None, options=("--limit", LIMIT)):
        for _ in range(count):
            urls = self.server.urls(f"held/{len(self.runs)}", URLS_EACH)
            process = self.start(*options, "--timeout", 600, *self.shared(lease, url), "-",
                                 stdin=subprocess.PIPE, stdout=subprocess.PIPE)
            with process.stdin:
                process.stdin.write("\n".join(urls).encode())
            self.runs.append((process, urls))
        wait_until(lambda: self.redis.count("member:") == len(self.runs), "all to join")

    def answer_in_waves(self, held, total):
        """Answers nothing until the whole limit is in progress, over and over."""
        for _ in range(total // LIMIT):
            for request in held or self.server.hold(LIMIT):
                request.answer()
            held = None

    def check_results(self, runs):
        for process, urls in runs:
            self.assertEqual(process.wait(PATIENCE), 0)
            self.assertEqual(process.stdout.read().decode(), rows(urls))
        log = self.server.log(1 + len(runs) * URLS_EACH)
        self.assertEqual(max(seen.in_progress for seen in log), LIMIT)
        self.assertEqual(self.redis.count("ticket:"), 0)

    def test_four_processes_share_a_limit_of_5(self):
        self.outwait_the_start()
        self.launch(2, LONG_LEASE)
        self.launch(2, LONG_LEASE, options=("--limiter", f"fixed:{LIMIT}"))
        self.answer_in_waves(None, 4 * URLS_EACH)
        self.check_results(self.runs)

    def test_two_processes_share_a_host_s_rate(self):
        self.outwait_the_start()
        began = time.monotonic()
        self.launch(2, LONG_LEASE, options=("--limiter", "per-key-rate:40/s,burst=1"))
        for _ in range(2 * URLS_EACH):
            self.server.hold(1)[0].answer()
        self.assertGreaterEqual(time.monotonic() - began, (2 * URLS_EACH - 1) / 40)
        for process, urls in self.runs:
            self.assertEqual(process.wait(PATIENCE), 0)
            self.assertEqual(process.stdout.read().decode(), rows(urls))

    def test_a_killed_process_s_permits_come_back(self):
        self.outwait_the_start()
        self.launch(1, SHORT_LEASE)
        self.server.hold(LIMIT)
        self.launch(3, SHORT_LEASE)
        self.runs[0][0].kill()
        self.answer_in_waves(None, 3 * URLS_EACH)
        self.check_results(self.runs[1:])

    def test_the_limit_holds_across_a_restart_that_loses_the_data(self):
        self.outwait_the_start()
        self.launch(3, SHORT_LEASE)
        held = self.server.hold(LIMIT)
        self.redis.kill()
        self.redis.start()
        self.launch(1, SHORT_LEASE)
        # The five that are held, and then each process's next request, which shows it is open.
        wait_until(lambda: self.redis.count("ticket:") >= LIMIT + 4, "requests to queue again")
        self.answer_in_waves(held, 4 * URLS_EACH)
        self.check_results(self.runs)

    def test_the_limit_holds_while_connections_are_cut(self):
        self.outwait_the_start()
        proxy = self.cleanup.enter_context(Proxy(self.redis))
        self.launch(4, LONG_LEASE, proxy.url)
        for _ in range(4 * URLS_EACH // LIMIT - 2):
            held = self.server.hold(LIMIT)
            held.pop().answer()
            proxy.cut()
            self.answer_in_waves(held, LIMIT)
        self.answer_in_waves(None, LIMIT)
        self.answer_in_waves(None, LIMIT)
        self.check_results(self.runs)

    def test_it_says_why_it_waits_and_goes_on_when_redis_is_back(self):
        self.redis.kill()
        urls = self.server.urls("ok", 3)
        process = self.start(*self.shared(lease=100), self.list_of(urls))
        wait_until(lambda: "unreachable" in self.written("err"), "the explanation")
        self.assertEqual(self.server.log(0), [])
        self.redis.start()
        result = self.finish(process)
        self.assertEqual((result.code, result.out), (0, rows(urls)))
        self.assertNotIn("secret", result.err)

    def test_mistakes_are_named(self):
        self.launch(1, LONG_LEASE)
        wrong_password = self.redis.url.replace("secret", "secret2")
        for arguments, message in [
            (("--limit", 6, *self.shared(LONG_LEASE)), "in use with fixed:5"),
            (self.shared(LONG_LEASE, wrong_password), "rejected the password"),
            (self.shared(LONG_LEASE, "secret"), "bad Redis URL"),
            (self.shared(lease=5), "not 5 ms"),
            (("--limiter", "aimd", *self.shared(LONG_LEASE)), "cannot be shared"),
            (("--redis", self.redis.url), "--redis-name"),
            (("--redis-name", "job"), "--redis"),
        ]:
            with self.subTest(message):
                result = self.fetch(*arguments, self.list_of([]))
                self.assertEqual(result.code, 2)
                self.assertIn(message, result.err)
                self.assertNotIn("secret", result.err)
