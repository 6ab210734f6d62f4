"""A URL that fails is reported, and the rest go on."""

import contextlib
import os
import socket
import time

from harness import FetchTest, rows

# The two ways in which the tool runs.
MODES = [("--limit", 1), ("--limiter", "fifo:1")]


class Failures(FetchTest):
    def assert_fails_alone(self, server, url, reason, status="000", size=0):
        good = f"{server.base}/ok"
        for mode in MODES:
            result = self.fetch(*mode, self.list_of([good, url, good]))
            self.assertEqual(result.out, rows([good]) + rows([url], status, size) + rows([good]))
            self.assertRegex(result.err, rf"(?i)\Atollgate-fetch: .*{reason}.*\n\Z")
            self.assertIn(url, result.err)
            self.assertEqual(result.code, 1)

    def test_an_error_status(self):
        server = self.nginx()
        self.assert_fails_alone(server, f"{server.base}/missing", "HTTP 404", "404", 2)

    def test_a_refused_connection(self):
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            url = f"http://127.0.0.1:{deaf.getsockname()[1]}/"
            self.assert_fails_alone(self.nginx(), url, "connect")

    def test_only_http_and_https_are_fetched(self):
        server = self.nginx()
        address = server.base[len("http://"):]
        for url in [f"file://{self.folder}/nginx.conf", f"ftp://{address}/ok", f"{address}/ok"]:
            with self.subTest(url):
                self.assert_fails_alone(server, url, "http:// or https://")

    def test_a_redirect_is_followed_and_reported_under_the_listed_url(self):
        urls = [f"{self.nginx().base}/to-ok"]
        self.assertEqual(self.fetch(self.list_of(urls)), (0, rows(urls), ""))

    def test_a_redirect_cannot_leave_http_or_loop_for_ever(self):
        server = self.nginx()
        for path, reason in [("to-file", "protocol"), ("to-ftp", "protocol"),
                             ("to-itself", "redirects")]:
            with self.subTest(path):
                self.assert_fails_alone(server, f"{server.base}/{path}", reason)

    def test_a_location_may_be_relative_and_is_encoded_once(self):
        server = self.nginx()
        urls = server.urls("held/a", 1)
        process = self.start(self.list_of(urls))
        [request] = server.hold(1)
        for location, path in [("../b c?d=%2F", "/held/b%20c?d=%2F"), ("?e", "/held/b%20c?e"),
                               (f"{server.base}/held/\u00e9%20", "/held/%c3%a9%20")]:
            request.redirect(location)
            [request] = server.hold(1)
            self.assertEqual(request.path.lower(), path.lower())
        request.answer()
        self.assertEqual(self.finish(process), (0, rows(urls), ""))

    def test_the_timeout_is_for_all_the_hops_together(self):
        server = self.nginx()
        urls = server.urls("held", 1)
        for mode in MODES:
            process = self.start(*mode, "--timeout", 0.5, self.list_of(urls))
            while process.poll() is None:
                if server.has_request():
                    time.sleep(0.2)
                    with contextlib.suppress(OSError, IndexError):  # It may have given up.
                        server.hold(1)[0].redirect("/held/again")
            self.assertIn("Timeout", self.finish(process).err)

    def test_the_timeout_ends_a_name_lookup(self):
        urls = ["http://stuck.invalid/1", "http://stuck.invalid/2"]
        for mode in MODES:
            result = self.fetch(*mode, "--timeout", 0.05, self.list_of(urls),
                                env={"LD_PRELOAD": os.environ["STUCK_RESOLVER"]})
            self.assertEqual((result.code, result.out), (1, rows(urls, "000", 0)))
            self.assertEqual(result.err.count("Timeout"), 2)

    def test_an_untrusted_certificate(self):
        urls = self.nginx(tls=True).urls("ok", 1)
        result = self.fetch(self.list_of(urls))
        self.assertEqual((result.code, result.out), (1, rows(urls, "000", 0)))
        self.assertIn("certificate", result.err)

    def test_each_request_that_is_never_answered_times_out(self):
        urls = self.nginx().urls("held", 2)
        result = self.fetch("--limit", 1, "--timeout", 0.05, self.list_of(urls))
        self.assertEqual((result.code, result.out), (1, rows(urls, "000", 0)))
        self.assertEqual(result.err.count("Timeout"), 2)

    def test_a_body_cut_short_is_not_a_200(self):
        server = self.nginx()
        urls = server.urls("held", 1)
        process = self.start(self.list_of(urls))
        server.hold(1)[0].answer(length=100)
        result = self.finish(process)
        self.assertEqual(result.code, 1)
        self.assertRegex(result.out, r"\A000\t")
