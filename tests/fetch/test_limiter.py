"""--limiter: keys, overload, Retry-After and retries."""

import email.utils
import signal
import threading
import time

from harness import FetchTest, rows, wait_until


def on_other_host(url):
    """The same server at its second address."""
    return url.replace("127.0.0.1", "127.0.0.2")


class Limiter(FetchTest):
    def test_every_url_is_fetched_through_limit_conn_and_limit_req(self):
        server = self.nginx(limit_conn=3)
        for number, spec in enumerate(["adaptive", "aimd", "fixed:20"]):
            with self.subTest(spec):
                urls = server.urls(f"paced/{number}", 60)
                process = self.start("--limiter", spec, self.list_of(urls))
                for _ in urls:
                    threading.Timer(0.01, server.hold(1)[0].answer).start()
                self.assertEqual(self.finish(process), (0, rows(urls), ""))
        wait_until(lambda: sum(seen.status == 200 for seen in server.log(0)) == 180, "the log")
        self.assertGreater(len(server.log(0)), 180, "some were refused")

    def test_a_refusal_is_reported_as_overload(self):
        server = self.nginx()
        urls = server.urls("held", 2)
        process = self.start("--limiter", "aimd:2", self.list_of(urls))
        first, second = server.hold(2)
        first.refuse(retry_after=0)
        self.assertFalse(server.has_request(), "the limit is now 1, so the retry waits for `second`")
        second.answer()
        server.hold(1)[0].answer()
        self.assertEqual(self.finish(process), (0, rows(urls), ""))

    def test_a_busy_host_holds_up_no_other(self):
        server = self.nginx()
        slow = server.urls("held", 6)
        quick = [on_other_host(url) for url in server.urls("ok", 20)]
        process = self.start("--limiter", "fixed:4+per-key:2", self.list_of(slow + quick))
        server.log(at_least=20)
        for _ in range(3):
            for request in server.hold(2):
                request.answer()
        self.assertEqual(self.finish(process), (0, rows(slow + quick), ""))

    def test_each_host_has_its_own_rate(self):
        server = self.nginx()
        urls = server.urls("ok", 5)
        self.start("--limiter", "per-key-rate:1/h,burst=3",
                   self.list_of(urls + [on_other_host(url) for url in urls]))
        server.log(at_least=6)
        time.sleep(0.1)  # for a seventh to arrive, wrongly
        self.assertEqual(sorted(seen.path for seen in server.log(at_least=6)),
                         sorted(2 * ["/ok/0", "/ok/1", "/ok/2"]))

    def test_retry_after_pauses_its_host_and_no_other(self):
        server = self.nginx()
        urls = [*server.urls("held", 2), on_other_host(server.urls("ok", 1)[0])]
        process = self.start("--limiter", "fifo:1", self.list_of(urls))
        [first] = server.hold(1)
        refused_at = time.monotonic()
        first.refuse(retry_after=1)
        self.assertEqual([seen.status for seen in server.log(at_least=2)], [429, 200])
        for path in ("/held/0", "/held/1"):
            [request] = server.hold(1)
            self.assertGreaterEqual(time.monotonic() - refused_at, 1)
            self.assertEqual(request.path, path)
            request.answer()
        self.assertEqual(self.finish(process), (0, rows(urls), ""))

    def test_a_long_retry_after_fails_the_hosts_other_urls_without_a_request(self):
        server = self.nginx()
        urls, other = server.urls("held", 500), [on_other_host(server.urls("ok", 1)[0])]
        tomorrow = email.utils.formatdate(time.time() + 86400, usegmt=True)
        # The rate has room for two requests, so those that fail must take none of it.
        for runs, retry_after in enumerate([3600, tomorrow, 2 ** 62], start=1):
            with self.subTest(retry_after):
                process = self.start("--limiter", "fifo:1+rate:1/h,burst=2",
                                     self.list_of(urls + other))
                server.hold(1)[0].refuse(retry_after)
                result = self.finish(process)
                self.assertEqual(result[:2], (1, rows(urls[:1], "429", 0) + rows(urls[1:], "000", 0)
                                              + rows(other)))
                self.assertEqual(result.err.count("127.0.0.1 sent a Retry-After"), 499)
                self.assertEqual(len(server.log(at_least=2 * runs)), 2 * runs)

    def test_a_long_retry_after_fails_urls_that_wait_out_a_short_one(self):
        server = self.nginx()
        process = self.start("--limiter", "fifo:2", self.list_of(server.urls("held", 4)))
        first, second = server.hold(2)
        first.refuse(retry_after=200)
        server.log(at_least=1)
        second.refuse(retry_after=3600)
        self.assertEqual(self.finish(process).code, 1)
        self.assertEqual(len(server.log(at_least=2)), 2)

    def test_a_redirect_is_admitted_under_the_host_that_it_leads_to(self):
        server = self.nginx()
        urls = [on_other_host(url) for url in server.urls("to-held", 20)]
        process = self.start("--limiter", "per-key:2", self.list_of(urls))
        server.log(at_least=20)  # A redirect that waits keeps no place of the host that sent it.
        for _ in range(10):
            pair = server.hold(2)
            self.assertFalse(server.has_request())
            for request in pair:
                request.answer()
        self.assertEqual(self.finish(process), (0, rows(urls), ""))

    def test_a_refusal_after_a_redirect_pauses_the_host_that_refused(self):
        server = self.nginx()
        urls = [on_other_host(url) for url in server.urls("to-held", 3)]
        process = self.start("--limiter", "per-key:1", self.list_of(urls))
        [first] = server.hold(1)
        refused_at = time.monotonic()
        first.refuse(retry_after=1)
        for _ in urls:
            [request] = server.hold(1)
            self.assertGreaterEqual(time.monotonic() - refused_at, 1)
            request.answer()
        self.assertEqual(self.finish(process), (0, rows(urls), ""))
        self.assertEqual([seen.status for seen in server.log(at_least=7)].count(302), 3)

    def test_retries_are_bounded(self):
        server = self.nginx()
        urls = server.urls("busy", 2)
        result = self.fetch("--limiter", "fifo:2", "--retries", 3, self.list_of(urls))
        self.assertEqual(result[:2], (1, rows(urls, status="503", size=2)))
        self.assertEqual(len(server.log(at_least=8)), 8)

    def test_a_url_that_is_shed_is_reported(self):
        server = self.nginx()
        urls = server.urls("held", 2)
        process = self.start("--limiter", "fifo:1,queue=0", "--limit", 5, self.list_of(urls))
        [only] = server.hold(1)
        time.sleep(0.1)
        only.answer()
        result = self.finish(process)
        self.assertEqual(result[:2], (1, rows(urls[:1]) + rows(urls[1:], status="000", size=0)))
        self.assertIn("shed", result.err)

    def test_ctrl_c_ends_a_pause(self):
        server = self.nginx()
        process = self.start("--limiter", "fifo:1", self.list_of(server.urls("held", 2)))
        server.hold(1)[0].refuse(retry_after=200)
        process.send_signal(signal.SIGINT)
        self.assertEqual(self.finish(process)[:2], (130, ""))

    def test_a_bad_spec_is_bad_usage(self):
        result = self.fetch("--limiter", "fixed:2+rate:5", self.list_of([]))
        self.assertEqual(result.code, 2)
        self.assertIn('at "5" (column 14)', result.err)
