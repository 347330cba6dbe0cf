"""retry-client against echo-server, openssl s_server, and servers that fail."""

import socket
import subprocess
import threading

import harness
from harness import HOST


class RetryClientTest(harness.TestCase):
    def run_client(self, port, *flags, stdin=b"ping\n"):
        client = harness.find_program("retry-client")
        return self.run_program(client, "--connect", f"{HOST}:{port}", "--backoff", "1ms", *flags, stdin=stdin)

    def bind_socket(self):
        """Returns a socket and its port, which refuses connections until `listen` is called."""
        listener = socket.socket()
        self.addCleanup(listener.close)
        listener.settimeout(harness.TIMEOUT_SECONDS)
        listener.bind((HOST, 0))
        return listener, listener.getsockname()[1]

    def test_each_line_gets_its_reply(self):
        result = self.run_client(self.start_server("echo-server").port, stdin=b"one\r\n\n{two}\nno newline")
        self.assertEqual((result.returncode, result.stdout, result.stderr), (0, b"one\n\n{two}\nno newline\n", b""))

    def test_it_fails_after_the_last_attempt_and_names_the_cause(self):
        _, port = self.bind_socket()
        result = self.run_client(port, "--attempts", 3)
        self.assertEqual((result.returncode, result.stdout), (1, b""))
        self.assertEqual(result.stderr.count(b"trying again"), 2)
        self.assertRegex(result.stderr, rb"refused\n\Z")

    def test_a_request_to_a_silent_server_times_out(self):
        listener, port = self.bind_socket()
        listener.listen()
        result = self.run_client(port, "--attempts", 2, "--deadline", "20ms")
        self.assertEqual(result.returncode, 1)
        self.assertEqual(result.stderr.count(b"timed out"), 2)

    def test_a_request_is_repeated_on_a_new_connection(self):
        listener, port = self.bind_socket()
        listener.listen()
        requests = []

        def serve():
            for reply in (b"half a rep", b"pong\n"):
                with listener.accept()[0] as connection:
                    requests.append(harness.receive_exactly(connection, 5))
                    connection.sendall(reply)

        server = threading.Thread(target=serve)
        server.start()
        result = self.run_client(port)
        server.join()
        self.assertEqual((result.returncode, result.stdout), (0, b"pong\n"))
        self.assertEqual(requests, [b"ping\n"] * 2)

    def test_tls_trusts_the_given_ca_and_no_other(self):
        self.require_tls()
        cert, key = harness.get_certificate()
        port = self.start_server("echo-server", "--cert", cert, "--key", key).port
        self.assertEqual(self.run_client(port, "--ca", cert).stdout, b"ping\n")
        result = self.run_client(port, "--ca", harness.get_certificate("untrusted")[0], "--attempts", 1)
        self.assertEqual((result.returncode, result.stdout), (1, b""))
        self.assertIn(b"certificate", result.stderr)

    def test_tls_against_openssl_s_server(self):
        self.require_tls()
        cert, key = harness.get_certificate()
        command = ["openssl", "s_server", "-accept", f"{HOST}:0", "-cert", cert, "-key", key, "-rev"]
        pipe = subprocess.PIPE
        with subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as server:
            try:
                announcement = next(line for line in server.stdout if line.startswith(b"ACCEPT"))
                result = self.run_client(int(announcement.rsplit(b":")[-1]), "--ca", cert, stdin=b"abc\ndef\n")
            finally:
                server.kill()
        self.assertEqual((result.returncode, result.stdout), (0, b"cba\nfed\n"))

    def test_an_invalid_address_is_not_retried(self):
        result = self.run_program(harness.find_program("retry-client"), "--connect", "nonsense", stdin=b"ping\n")
        self.assertEqual(result.returncode, 1)
        self.assertRegex(result.stderr, rb"\Aretry-client: .*nonsense.*\n\Z")


if __name__ == "__main__":
    harness.main()
