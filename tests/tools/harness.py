"""Fixtures for the end-to-end tests: they start a server, connect to it, and check its exit status.

A script derives its classes from `TestCase` and calls `main()`, which runs each test once on each back end.
TACTUS_TOOLS is the tools/ subdirectory of the build directory. All traffic stays on loopback.
"""

import ctypes
import functools
import os
import re
import select
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import unittest
from pathlib import Path

HOST = "127.0.0.1"
TIMEOUT_SECONDS = 60  # Only a failing test waits this long.
SANITIZER_REPORT = re.compile(r"Sanitizer|runtime error:")


def find_program(name):
    """The path of a built example, or of another tool."""
    tools = Path(os.environ["TACTUS_TOOLS"])
    example = tools / "examples" / name
    return example if example.exists() else tools / name


@functools.cache
def get_io_uring_skip_reason():
    """Why io_uring is unavailable, or None. It probes the kernel directly, so that a broken back end is not skipped."""
    if tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 1):
        return "io_uring needs Linux 6.1"
    io_uring_setup = 425
    ring = ctypes.CDLL(None, use_errno=True).syscall(io_uring_setup, 1, ctypes.create_string_buffer(120))
    if ring < 0:
        return f"io_uring_setup: {os.strerror(ctypes.get_errno())}"
    os.close(ring)
    return None


@functools.cache
def has_tls():
    """Whether the build has TLS. It runs echo-server, so a script that calls it must depend on that program."""
    command = [find_program("echo-server"), "--listen", f"{HOST}:0", "--cert", os.devnull, "--key", os.devnull]
    return b"-Dtls=enabled" not in subprocess.run(command, capture_output=True, timeout=TIMEOUT_SECONDS).stderr


@functools.cache
def is_sanitized(name):
    """Whether a built program has a sanitizer, which maps terabytes and keeps freed memory."""
    binary = find_program(name).read_bytes()
    return b"__asan_init" in binary or b"__tsan_init" in binary


@functools.cache
def _get_certificate_directory():
    return tempfile.TemporaryDirectory(prefix="tactus-certificates-")


@functools.cache
def get_certificate(name="server"):
    """The paths of a self-signed certificate for localhost and 127.0.0.1, and of its key. Each name has its own."""
    cert, key = (Path(_get_certificate_directory().name) / f"{name}.{kind}" for kind in ("crt", "key"))
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-days", "2",
         "-subj", f"/CN={name}", "-addext", f"subjectAltName=DNS:localhost,IP:{HOST}", "-out", cert, "-keyout", key],
        check=True, capture_output=True, timeout=TIMEOUT_SECONDS)
    return cert, key


def receive_exactly(connection, size):
    """Reads `size` bytes, or fewer at the end of the stream."""
    data = bytearray()
    while len(data) < size and (part := connection.recv(min(size - len(data), 1 << 20))):
        data += part
    return bytes(data)


def receive_all(connection):
    """Reads until the end of the stream."""
    return receive_exactly(connection, float("inf"))


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0


def wait_until(condition, description):
    deadline = time.monotonic() + TIMEOUT_SECONDS
    while not condition():
        if time.monotonic() > deadline:
            raise AssertionError(f"timed out after {TIMEOUT_SECONDS} s waiting until {description}")
        time.sleep(0.01)


class Server:
    """A running example. `TestCase.start_server` creates one."""

    def __init__(self, command, environment):
        self._stderr_file = tempfile.TemporaryFile("a+b")
        self.process = subprocess.Popen(
            command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=self._stderr_file)

    def wait_for_listening_line(self):
        ready = select.select([self.process.stdout], [], [], TIMEOUT_SECONDS)[0]
        line = self.process.stdout.readline().decode() if ready else ""
        match = re.fullmatch(r"listening on ((.+):(\d+)) \((\w+)\)\n", line)
        if not match:
            raise AssertionError(f"the server printed {line!r}, with this on stderr: {self.read_stderr()}")
        self.address, self.host, self.port, self.backend = match[1], match[2], int(match[3]), match[4]

    def read_stderr(self):
        """Returns what the server has written to stderr so far."""
        return os.pread(self._stderr_file.fileno(), 1 << 20, 0).decode(errors="replace")

    def get_memory(self, field="VmRSS"):
        """Returns a size from /proc/PID/status, in bytes."""
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"^{field}:\s*(\d+) kB", status, re.MULTILINE)[1]) * 1024

    def send_signal(self, number):
        self.process.send_signal(number)

    def wait_for_exit(self):
        """Waits for the exit, and fails unless it was clean."""
        status = self.process.wait(TIMEOUT_SECONDS)
        if status != 0 or SANITIZER_REPORT.search(self.read_stderr()):
            raise AssertionError(f"the server exited with status {status}, and this on stderr: {self.read_stderr()}")

    def stop(self):
        self.send_signal(signal.SIGTERM)
        self.wait_for_exit()

    def clean_up(self):
        with self._stderr_file, self.process:
            try:
                self.stop()
            finally:
                self.process.kill()


class TestCase(unittest.TestCase):
    backend = "epoll"

    def __str__(self):
        return f"{type(self).__name__}.{self._testMethodName} [{self.backend}]"

    def setUp(self):
        if self.backend == "io_uring" and get_io_uring_skip_reason():
            self.skipTest(get_io_uring_skip_reason())
        self.environment = {**os.environ, "TACTUS_BACKEND": self.backend}
        # meson sets it. It makes `free` write to every page, which undoes a server's release of that memory.
        self.environment.pop("MALLOC_PERTURB_", None)

    def require_programs(self, *programs):
        for name in programs:
            if not shutil.which(name):
                self.skipTest(f"{name} is not installed")

    def require_tls(self):
        self.require_programs("openssl")
        if not has_tls():
            self.skipTest("this build has no TLS")

    def make_directory(self):
        """Creates a directory that is removed after the test."""
        directory = tempfile.TemporaryDirectory(prefix="tactus-")
        self.addCleanup(directory.cleanup)
        return Path(directory.name)

    def start_server(self, name, *flags):
        """Starts an example on a free port. It is stopped after the test, which fails unless the exit is clean."""
        server = Server([find_program(name), "--listen", f"{HOST}:0", *map(str, flags)], self.environment)
        self.addCleanup(server.clean_up)
        server.wait_for_listening_line()
        self.assertEqual(server.backend, self.backend)
        return server

    def connect(self, server):
        connection = socket.create_connection((HOST, server.port), TIMEOUT_SECONDS)
        self.addCleanup(connection.close)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def run_program(self, *command, stdin=b""):
        """Runs a program to completion on this test's back end, and returns the `CompletedProcess`."""
        result = subprocess.run(
            list(map(str, command)), input=stdin, capture_output=True, env=self.environment, timeout=TIMEOUT_SECONDS)
        self.assertNotRegex(result.stderr.decode(errors="replace"), SANITIZER_REPORT)
        return result

    def get_output(self, *command, stdin=b""):
        """The stdout of a program that must succeed. Skips the test if a program from PATH is not installed."""
        if not isinstance(command[0], Path):
            self.require_programs(command[0])
        result = self.run_program(*command, stdin=stdin)
        self.assertEqual(result.returncode, 0, result.stderr)
        return result.stdout

    def get_startup_error(self, name, *flags):
        """Runs a built program that must fail at start-up, and returns its one line of stderr."""
        result = self.run_program(find_program(name), *flags)
        self.assertIn(result.returncode, (1, 2), result.stderr)
        self.assertEqual(result.stdout, b"")
        self.assertRegex(result.stderr.decode(), rf"\A{name}: .+\n\Z")
        return result.stderr.decode()


def _make_suite_for_each_backend(tests):
    suite = unittest.TestSuite()
    for test in tests:
        if not isinstance(test, TestCase):
            suite.addTest(test)
            continue
        for backend in ("io_uring", "epoll"):
            copy = type(test)(test._testMethodName)
            copy.backend = backend
            suite.addTest(copy)
    return suite


def main():
    loader = unittest.TestLoader()
    loader.suiteClass = _make_suite_for_each_backend
    unittest.main(testLoader=loader)
