"""The TCP examples' TLS flags, under real clients."""

import os
import shutil
import signal
import socket
import ssl
import subprocess
import time

import harness
import upstream
from harness import HOST, receive_all, receive_exactly


class TlsTest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.require_tls()
        self.cert, self.key = harness.get_certificate()
        self.tls = ("--cert", self.cert, "--key", self.key)

    def connect_tls(self, server, ca_file):
        context = ssl.create_default_context(cafile=ca_file)
        connection = context.wrap_socket(self.connect(server), server_hostname="localhost", suppress_ragged_eofs=False)
        self.addCleanup(connection.close)
        return connection

    def assert_echoes(self, connection):
        connection.sendall(b"hello")
        self.assertEqual(receive_exactly(connection, 5), b"hello")

    def test_openssl_s_client_talks_to_echo_server(self):
        for version, threads in (("-tls1_2", 1), ("-tls1_3", 2)):
            server = self.start_server("echo-server", *self.tls, "--threads", threads)
            command = ["openssl", "s_client", "-connect", server.address, version, "-quiet", "-no_ign_eof",
                       "-CAfile", self.cert, "-verify_return_error", "-verify_hostname", "localhost"]
            pipe = subprocess.PIPE
            with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=pipe) as client:
                client.stdin.write(b"hello\n")
                client.stdin.flush()
                echoed = client.stdout.readline()
                errors = client.communicate(timeout=harness.TIMEOUT_SECONDS)[1]
            self.assertEqual((echoed, client.returncode), (b"hello\n", 0), errors)

    def test_redis_cli_talks_to_kv_server(self):
        server = self.start_server("kv-server", *self.tls)
        command = ["redis-cli", "--tls", "--cacert", self.cert, "-h", HOST, "-p", server.port]
        self.assertEqual(self.get_output(*command, stdin=b"set k v px 100000\nget k\n"), b"OK\nv\n")

    def test_curl_speaks_https_through_tcp_proxy(self):
        proxy = self.start_server("tcp-proxy", *self.tls, "--upstream", upstream.start_web_server(self))
        upstream.check_curl(self, f"https://{proxy.address}/", os.urandom(4 << 20), "--cacert", self.cert)

    def test_plain_text_is_never_echoed(self):
        connection = self.connect(self.start_server("echo-server", *self.tls))
        connection.sendall(b"hello in plain text\n")
        connection.shutdown(socket.SHUT_WR)
        self.assertNotIn(b"hello", receive_all(connection))

    def test_failed_handshakes_are_logged_at_most_once_a_second(self):
        server = self.start_server("echo-server", *self.tls, "--threads", 2)
        start_time = time.monotonic()
        for _ in range(50):
            with self.connect(server) as connection:
                connection.sendall(b"hello in plain text\n")
                receive_all(connection)
        harness.wait_until(server.read_stderr, "the server logs a failed handshake")
        server.stop()
        lines = server.read_stderr().splitlines()
        self.assertRegex(lines[0], rf"\Aecho-server: TLS handshake with {HOST}:\d+ failed: .+")
        self.assertLessEqual(len(lines), 1 + time.monotonic() - start_time)

    def test_a_silent_client_is_closed_at_the_handshake_timeout(self):
        server = self.start_server("echo-server", *self.tls, "--handshake-timeout", "100ms")
        start_time = time.monotonic()
        self.assertEqual(receive_all(self.connect(server)), b"")
        self.assertGreaterEqual(time.monotonic() - start_time, 0.1)
        self.assertLess(time.monotonic() - start_time, 9)

    def test_a_drain_ends_with_close_notify_and_waits_for_no_silent_handshake(self):
        server = self.start_server("echo-server", *self.tls, "--handshake-timeout", "1h")
        self.connect(server)
        connection = self.connect_tls(server, self.cert)
        self.assert_echoes(connection)
        start_time = time.monotonic()
        server.send_signal(signal.SIGTERM)
        self.assertEqual(receive_all(connection), b"")
        server.wait_for_exit()
        self.assertLess(time.monotonic() - start_time, 9)

    def test_sighup_reloads_valid_certificates_and_drops_no_connection(self):
        directory = self.make_directory()
        cert, key = shutil.copy(self.cert, directory), shutil.copy(self.key, directory)
        server = self.start_server("echo-server", "--cert", cert, "--key", key)
        old = self.connect_tls(server, self.cert)
        renewed_cert, renewed_key = harness.get_certificate("renewed")

        shutil.copy(renewed_cert, cert)
        server.send_signal(signal.SIGHUP)
        harness.wait_until(lambda: key in server.read_stderr(), "the server names the key that does not match")
        self.assert_echoes(self.connect_tls(server, self.cert))

        def serves_renewed_certificate():
            try:
                return self.connect_tls(server, renewed_cert)
            except ssl.SSLCertVerificationError:
                return False

        shutil.copy(renewed_key, key)
        server.send_signal(signal.SIGHUP)
        harness.wait_until(serves_renewed_certificate, "the server has reloaded")
        self.assert_echoes(old)

    def test_a_missing_or_mismatched_file_is_named_at_start_up(self):
        missing, other_key = self.make_directory() / "missing.pem", harness.get_certificate("other")[1]
        upstream_address = upstream.start_web_server(self)
        for name, *flags in (("echo-server",), ("kv-server",), ("tcp-proxy", "--upstream", upstream_address)):
            for cert, key, invalid_file in ((missing, self.key, missing), (self.cert, missing, missing),
                                            (self.cert, other_key, other_key)):
                message = self.get_startup_error(name, "--listen", f"{HOST}:0", *flags, "--cert", cert, "--key", key)
                self.assertIn(str(invalid_file), message)


if __name__ == "__main__":
    harness.main()
