"""gateway against echo-server, and against upstreams that are slow or fail."""

import signal
import socket

import harness
import upstream
from harness import HOST


class GatewayTest(harness.TestCase):
    def create_upstream(self):
        """Returns a listener from which the test accepts, and its address."""
        listener = upstream.create_listener(self)
        return listener, f"{HOST}:{listener.getsockname()[1]}"

    def accept_request(self, listener, expected):
        connection = listener.accept()[0]
        self.addCleanup(connection.close)
        connection.settimeout(harness.TIMEOUT_SECONDS)
        self.assertEqual(harness.receive_exactly(connection, len(expected)), expected)
        return connection

    def test_pipelined_requests_are_answered_in_order_after_a_half_close(self):
        client = self.connect(self.start_server("gateway", "--upstream", self.start_server("echo-server").address))
        requests = b"".join(b"%d\n" % number for number in range(100))
        client.sendall(requests)
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(harness.receive_all(client), requests)

    def test_a_slow_upstream_is_hedged_and_its_request_is_cancelled(self):
        slow, slow_address = self.create_upstream()
        fast, fast_address = self.create_upstream()
        client = self.connect(self.start_server(
            "gateway", "--upstream", slow_address, "--upstream", fast_address, "--hedge-delay", "10ms",
            "--deadline", "1h"))
        client.sendall(b"ping\n")
        loser = self.accept_request(slow, b"ping\n")
        self.accept_request(fast, b"ping\n").sendall(b"pong\n")
        self.assertEqual(harness.receive_exactly(client, 5), b"pong\n")
        self.assertRaises(ConnectionResetError, loser.recv, 1)

    def test_requests_beyond_the_concurrency_wait_and_reuse_the_connection(self):
        listener, address = self.create_upstream()
        gateway = self.start_server(
            "gateway", "--upstream", address, "--concurrency", 1, "--hedge-delay", "1h", "--deadline", "1h")
        first, second = self.connect(gateway), self.connect(gateway)
        first.sendall(b"1\n")
        connection = self.accept_request(listener, b"1\n")
        second.sendall(b"2\n")
        connection.sendall(b"a\n")
        self.assertEqual(harness.receive_exactly(connection, 2), b"2\n")
        connection.sendall(b"b\n")
        self.assertEqual([harness.receive_exactly(client, 2) for client in (first, second)], [b"a\n", b"b\n"])

    def test_a_stop_signal_finishes_the_request_in_flight(self):
        listener, address = self.create_upstream()
        gateway = self.start_server("gateway", "--upstream", address, "--attempts", 1, "--deadline", "1h")
        client = self.connect(gateway)
        client.sendall(b"ping\n")
        connection = self.accept_request(listener, b"ping\n")
        gateway.send_signal(signal.SIGTERM)
        harness.wait_until(lambda: not harness.is_listening(gateway.port), "the gateway stops accepting")
        connection.sendall(b"pong\n")
        self.assertEqual(harness.receive_all(client), b"pong\n")
        client.close()
        gateway.wait_for_exit()

    def test_a_missed_deadline_and_an_invalid_upstream_are_reported(self):
        client = self.connect(
            self.start_server("gateway", "--upstream", self.create_upstream()[1], "--deadline", "20ms"))
        client.sendall(b"ping\n")
        self.assertEqual(client.makefile("rb").readline(), b"ERROR no reply within the deadline\n")
        client.shutdown(socket.SHUT_WR)
        self.assertIn("nonsense", self.get_startup_error("gateway", "--upstream", "nonsense"))


if __name__ == "__main__":
    harness.main()
