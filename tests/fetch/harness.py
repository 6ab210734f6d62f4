"""A real nginx on loopback, and tollgate-fetch run against it."""

import collections
import contextlib
import os
import pathlib
import resource
import select
import socket
import subprocess
import tempfile
import time
import unittest

# Seconds before a wait is called a hang. A passing test never waits this long.
PATIENCE = 60

Seen = collections.namedtuple("Seen", "status connection in_progress path")
Result = collections.namedtuple("Result", "code out err")

# Room for nginx and the test to hold hundreds of requests each.
MAX_FILES = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (MAX_FILES, MAX_FILES))


def wait_until(condition, what):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(0.005)


def rows(urls, status="200", size=5):
    """The output expected for these URLs."""
    return "".join(f"{status}\t{size}\t{url}\n" for url in urls)


class Process(subprocess.Popen):
    """Killed on leaving its context, so that a failed test leaves nothing running."""

    def __exit__(self, *error):
        self.kill()
        super().__exit__(*error)


class HeldRequest:
    """A request to /held, which nginx has passed on to the test and cannot yet answer."""

    def __init__(self, connection):
        self.connection = connection
        connection.settimeout(PATIENCE)
        with connection.makefile() as request:
            self.path = request.readline().split()[1]
            while request.readline().strip():
                pass

    def answer(self, length=5):
        with self.connection:
            self.connection.sendall(b"HTTP/1.0 200 OK\r\nContent-Length: %d\r\n\r\nhello" % length)

    def refuse(self, retry_after):
        with self.connection:
            self.connection.sendall(
                f"HTTP/1.0 429 Too Many Requests\r\nRetry-After: {retry_after}\r\n\r\n".encode())

    def redirect(self, location):
        with self.connection:
            self.connection.sendall(f"HTTP/1.0 302 Found\r\nLocation: {location}\r\n\r\n".encode())


class Nginx:
    def __init__(self, cleanup, folder, limit_conn, tls):
        self.cleanup = cleanup
        self.folder = folder
        self.upstream = cleanup.enter_context(socket.socket(socket.AF_UNIX))
        self.upstream.bind(str(folder / "held.sock"))
        self.upstream.listen(1024)
        self.upstream.settimeout(PATIENCE)

        # Bound but not listening: nginx may bind the port too, and nobody else is given it.
        reservation = cleanup.enter_context(socket.socket())
        reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reservation.bind(("127.0.0.1", 0))
        port = reservation.getsockname()[1]

        self.base = f"{'https' if tls else 'http'}://127.0.0.1:{port}"
        self.configure(PORT=port, FOLDER=folder, LIMIT_CONN=limit_conn,
                       TLS=" ssl" if tls else "", CERTIFICATE=self.self_sign() if tls else "")
        cleanup.enter_context(
            Process([os.environ["NGINX_PROGRAM"], "-p", folder, "-c", "nginx.conf"]))
        wait_until((folder / "nginx.pid").exists, "nginx to start")

    def configure(self, **values):
        text = pathlib.Path(__file__).with_name("nginx.conf").read_text()
        for name, value in values.items():
            text = text.replace(f"@{name}@", str(value))
        (self.folder / "nginx.conf").write_text(text)

    def self_sign(self):
        subprocess.run(
            "openssl req -x509 -newkey ed25519 -nodes -subj /CN=127.0.0.1 -keyout key -out cert",
            shell=True, cwd=self.folder, check=True, capture_output=True)
        return "ssl_certificate cert; ssl_certificate_key key; ssl_protocols TLSv1.3;"

    def urls(self, location, count):
        return [f"{self.base}/{location}/{i}" for i in range(count)]

    def hold(self, count):
        """Waits until that many more requests to /held are in progress."""
        return [HeldRequest(self.cleanup.enter_context(self.upstream.accept()[0]))
                for _ in range(count)]

    def has_request(self):
        """Gives one more request to /held a moment to arrive."""
        return bool(select.select([self.upstream], [], [], 0.1)[0])

    def log(self, at_least):
        """The requests that nginx has finished. It logs each just after answering it."""
        log = self.folder / "access.log"
        wait_until(lambda: log.read_text().count("\n") >= at_least, f"{at_least} logged requests")
        fields = (line.split() for line in log.read_text().splitlines())
        return [Seen(int(status), int(connection), int(in_progress), path)
                for status, connection, in_progress, path in fields]


class FetchTest(unittest.TestCase):
    def setUp(self):
        self.cleanup = contextlib.ExitStack()
        self.addCleanup(self.cleanup.close)
        self.folder = pathlib.Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()))

    def nginx(self, limit_conn=1000, tls=False):
        return Nginx(self.cleanup, self.folder, limit_conn, tls)

    def list_of(self, urls):
        path = self.folder / "urls.txt"
        path.write_bytes(urls if isinstance(urls, bytes) else "\n".join([*urls, ""]).encode())
        return path

    def start(self, *arguments, env=(), **options):
        """Starts tollgate-fetch. Its output goes to files, unless the options say otherwise."""
        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            options = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err, **options}
            return self.cleanup.enter_context(Process(
                [os.environ["TOLLGATE_FETCH"], *map(str, arguments)],
                env={**os.environ, "no_proxy": "*", **dict(env)}, bufsize=0, **options))

    def written(self, stream):
        return (self.folder / stream).read_bytes().decode()

    def finish(self, process):
        return Result(process.wait(PATIENCE), self.written("out"), self.written("err"))

    def fetch(self, *arguments, **options):
        return self.finish(self.start(*arguments, **options))
