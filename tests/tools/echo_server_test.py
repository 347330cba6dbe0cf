"""echo-server under real clients, and through it the flags and signals that the TCP examples share."""

import contextlib
import errno
import os
import random
import select
import signal
import socket
import time

import harness
from harness import HOST, receive_all, receive_exactly


class EchoTest(harness.TestCase):
    def test_nc_gets_its_lines_back(self):
        server = self.start_server("echo-server")
        self.require_programs("nc")
        if b"-N" not in self.run_program("nc", "-h").stderr:
            self.skipTest("this nc cannot half-close")
        self.assertEqual(self.get_output("nc", "-N", HOST, server.port, stdin=b"one\r\ntwo\n"), b"one\r\ntwo\n")

    def test_socat_gets_64_mib_back_across_a_half_close(self):
        server = self.start_server("echo-server")
        data = os.urandom(64 << 20)
        command = ("socat", "-b", 65536, "-t", harness.TIMEOUT_SECONDS, "-", f"TCP:{server.address}")
        echoed = self.get_output(*command, stdin=data)
        self.assertEqual(len(echoed), len(data))
        self.assertTrue(echoed == data)

    def test_a_silent_client_is_closed_at_the_idle_timeout(self):
        server = self.start_server("echo-server", "--idle-timeout", "100ms")
        start_time = time.monotonic()
        self.assertEqual(receive_all(self.connect(server)), b"")
        self.assertGreaterEqual(time.monotonic() - start_time, 0.1)

    def test_threads_are_started_only_on_request(self):
        def count_threads(server):
            return len(os.listdir(f"/proc/{server.process.pid}/task"))

        self.assertLessEqual(count_threads(self.start_server("echo-server")), 2)  # ThreadSanitizer has one of its own.
        server = self.start_server("echo-server", "--threads", 3)
        self.assertGreaterEqual(count_threads(server), 4)
        clients = [self.connect(server) for _ in range(9)]
        for number, client in enumerate(clients):
            client.sendall(b"%d" % number)
        self.assertEqual(b"".join(receive_exactly(client, 1) for client in clients), b"012345678")


class DrainTest(harness.TestCase):
    def connect_and_echo(self, server):
        client = self.connect(server)
        client.sendall(b"x")
        self.assertEqual(receive_exactly(client, 1), b"x")
        return client

    def wait_for_closed_port(self, server):
        def is_refused():
            # A SYN that races with the close is retransmitted only after 1 s, which is also the drain's idle timeout.
            # So each probe times out quickly, and a new one follows.
            with socket.socket() as probe:
                probe.settimeout(0.05)
                return probe.connect_ex((HOST, server.port)) == errno.ECONNREFUSED

        harness.wait_until(is_refused, "the server stops accepting")

    def test_a_signal_immediately_after_the_listening_line_exits_cleanly(self):
        for number in (signal.SIGINT, signal.SIGTERM):
            server = self.start_server("echo-server")
            server.send_signal(number)
            server.wait_for_exit()

    def test_queued_replies_are_delivered(self):
        block = random.Random(1).randbytes(1 << 16)
        for threads in (1, 2):
            server = self.start_server("echo-server", "--threads", threads)
            client = self.connect_and_echo(server)
            sent = bytearray()
            while select.select([], [client], [], 0.05)[1]:
                sent += block[:client.send(block)]
            server.send_signal(signal.SIGTERM)
            self.wait_for_closed_port(server)
            client.shutdown(socket.SHUT_WR)
            self.assertTrue(receive_all(client) == sent)
            server.wait_for_exit()

    def test_an_idle_client_is_closed_before_the_drain_deadline(self):
        server = self.start_server("echo-server")
        client = self.connect_and_echo(server)
        start_time = time.monotonic()
        server.send_signal(signal.SIGINT)
        self.assertEqual(receive_all(client), b"")
        self.assertLess(time.monotonic() - start_time, 9)
        server.wait_for_exit()

    def test_a_second_signal_ends_a_drain_that_a_busy_client_holds_open(self):
        server = self.start_server("echo-server")
        client = self.connect_and_echo(server)
        start_time = time.monotonic()
        server.send_signal(signal.SIGTERM)
        self.wait_for_closed_port(server)
        client.sendall(b"y")
        self.assertEqual(receive_exactly(client, 1), b"y")
        server.send_signal(signal.SIGTERM)
        with contextlib.suppress(ConnectionError):
            while client.send(b"z") and receive_exactly(client, 1):
                time.sleep(0.01)
        self.assertLess(time.monotonic() - start_time, 9)
        server.wait_for_exit()

    def test_sighup_without_tls_is_harmless(self):
        server = self.start_server("echo-server")
        server.send_signal(signal.SIGHUP)
        harness.wait_until(lambda: "reload_tls" in server.read_stderr(), "the server logs the failed reload")
        self.connect_and_echo(server).close()


class FlagTest(harness.TestCase):
    def get_flag_error(self, *flags):
        return self.get_startup_error("echo-server", "--listen", f"{HOST}:0", *flags)

    def test_an_invalid_value_gets_one_line_with_the_flag_and_an_example(self):
        for flag, valid_example, values in (
            ("--listen", "127.0.0.1:7000", ("7000", "127.0.0.1:70000", "", "two\nlines:1")),
            ("--idle-timeout", "30s", ("30", "-1s", "soon")),
            ("--handshake-timeout", "30s", ("1,5s",)),
            ("--memory-limit", "like 64MiB",
             ("", "lots", "MiB", "0", "64", "-1GiB", "64 furlongs", "64MiBs", "1,5GiB", "inf", "nan", "1e30", "0x10M")),
            ("--threads", "like 1", ("0", "-1", "two", "1.5", "99999999999999999999")),
        ):
            for value in values:
                with self.subTest(flag=flag, value=value):
                    self.assertRegex(self.get_flag_error(flag, value), f"{flag}: .*{valid_example}")

    def test_an_unknown_or_incomplete_flag_is_named(self):
        self.assertIn("--port", self.get_flag_error("--port", "1"))
        self.assertIn("--listen", self.get_flag_error("--listen"))
        self.assertIn("--key", self.get_flag_error("--cert", "server.crt"))
        self.assertIn("--cert", self.get_flag_error("--key", "server.key"))

    def test_a_port_in_use_is_named(self):
        server = self.start_server("echo-server")
        self.assertIn(server.address, self.get_flag_error("--listen", server.address, "--threads", 2))

    def test_help_shows_the_defaults(self):
        text = self.get_output(harness.find_program("echo-server"), "--help").decode()
        self.assertRegex(text, r"--listen .*\(127\.0\.0\.1:7000\)")
        self.assertRegex(text, r"--idle-timeout .*\(60s\)")
        self.assertRegex(text, r"--memory-limit .*\(1GiB\)")

    def test_a_size_may_have_any_common_unit_a_fraction_and_spaces(self):
        for size in ("64MiB", "64M", "64 mb", " 64Mi\r\n", "1.5GiB", ".5g", "2T", "67108864", "1e9", "65536 bytes"):
            with self.subTest(size):
                self.start_server("echo-server", "--memory-limit", size).stop()

    def test_size_units_are_powers_of_1024(self):
        for minimum, too_small in (("64kB", "63.9kB"), ("0.0625M", "0.0624M"), ("65536", "65535B")):
            self.start_server("echo-server", "--memory-limit", minimum).stop()
            self.assertIn("below the minimum of 64KiB", self.get_flag_error("--memory-limit", too_small))


if __name__ == "__main__":
    harness.main()
