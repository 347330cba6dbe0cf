"""--memory-limit in the TCP examples: heavy clients are bounded, and light ones are served throughout."""

import contextlib
import select
import socket

import harness
import upstream
from harness import HOST, receive_exactly
from kv_client import Client, encode_request

MIB = 1 << 20


def count_resets(connections):
    poller = select.poll()
    for connection in connections:
        poller.register(connection, select.POLLHUP)
    return len(poller.poll(0))


def send_until_blocked(connections, data, max_size, timeout=0.3):
    """Sends `data` repeatedly on each connection, until it is reset, blocks for `timeout` or has taken `max_size`."""
    remaining = dict.fromkeys(connections, max_size)
    while remaining and (writable := select.select([], list(remaining), [], timeout)[1]):
        for connection in writable:
            try:
                remaining[connection] -= connection.send(data[:remaining[connection]])
            except ConnectionError:
                remaining[connection] = 0
            if remaining[connection] == 0:
                del remaining[connection]


class MemoryLimitTest(harness.TestCase):
    def connect_with_small_buffers(self, server):
        """Small segments and buffers keep the kernel from absorbing what the server should have to hold."""
        connection = socket.socket()
        self.addCleanup(connection.close)
        connection.settimeout(harness.TIMEOUT_SECONDS)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 65536)
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        connection.connect((HOST, server.port))
        return connection

    def assert_growth_below(self, server, name, initial_size, limit):
        if not harness.is_sanitized(name):
            self.assertLess(server.get_memory("VmHWM") - initial_size, limit)

    def test_echo_server_bounds_clients_that_never_read_and_serves_the_others(self):
        for threads in (1, 2):
            server = self.start_server("echo-server", "--memory-limit", "1MiB", "--threads", threads)
            light = self.connect(server)
            initial_size = server.get_memory()
            # Without the limit, each would hold the 256 KiB of high_water: 50 MiB in all.
            heavy = [self.connect_with_small_buffers(server) for _ in range(200)]
            send_until_blocked(heavy, bytes(65536), 4 * MIB)
            harness.wait_until(lambda: count_resets(heavy) > 0, "the server resets a heavy client")
            light.sendall(b"ping")
            self.assertEqual(receive_exactly(light, 4), b"ping")
            self.assert_growth_below(server, "echo-server", initial_size, 20 * MIB)
            for connection in heavy:
                connection.close()

    def test_tcp_proxy_bounds_clients_that_never_read(self):
        listener = upstream.create_listener(self)
        address = f"{HOST}:{listener.getsockname()[1]}"
        proxy = self.start_server("tcp-proxy", "--upstream", address, "--memory-limit", "1MiB")
        initial_size = proxy.get_memory()
        with contextlib.ExitStack() as stack:
            clients, backends = [], []
            for _ in range(200):
                clients.append(stack.enter_context(self.connect_with_small_buffers(proxy)))
                backends.append(stack.enter_context(listener.accept()[0]))
                backends[-1].settimeout(harness.TIMEOUT_SECONDS)
            send_until_blocked(backends, bytes(65536), MIB)
            harness.wait_until(lambda: count_resets(clients) > 0, "the proxy resets a heavy client")
            self.assert_growth_below(proxy, "tcp-proxy", initial_size, 20 * MIB)

    def test_tcp_proxy_bounds_uploads_to_an_upstream_that_never_reads(self):
        listener = upstream.create_listener(self)
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_MAXSEG, 1400)
        address = f"{HOST}:{listener.getsockname()[1]}"
        proxy = self.start_server("tcp-proxy", "--upstream", address, "--memory-limit", "1MiB")
        initial_size = proxy.get_memory()
        with contextlib.ExitStack() as stack:
            clients = []
            for _ in range(200):
                clients.append(stack.enter_context(self.connect(proxy)))
                stack.enter_context(listener.accept()[0])
            send_until_blocked(clients, bytes(65536), MIB)
            harness.wait_until(lambda: count_resets(clients) > 0, "the proxy resets a heavy client")
            self.assert_growth_below(proxy, "tcp-proxy", initial_size, 20 * MIB)

    def test_kv_server_bounds_incomplete_requests_and_then_returns_their_memory(self):
        server = self.start_server("kv-server", "--memory-limit", "32MiB")
        light = Client(self, server)
        initial_size = server.get_memory()
        heavy = [self.connect(server) for _ in range(20)]
        for connection in heavy:
            connection.sendall(b"*3\r\n$3\r\nSET\r\n$1\r\nk\r\n$%d\r\n" % (8 * MIB))
        # The server reads or resets each of them in the end, however slow the machine is.
        send_until_blocked(heavy, bytes(MIB), 7 * MIB, harness.TIMEOUT_SECONDS)
        harness.wait_until(lambda: count_resets(heavy) >= 16, "the server resets the clients that do not fit")
        self.assertEqual(light.send_command("PING"), b"+PONG\r\n")
        self.assert_growth_below(server, "kv-server", initial_size, 80 * MIB)
        for connection in heavy:
            connection.close()
        if not harness.is_sanitized("kv-server"):
            harness.wait_until(lambda: server.get_memory() - initial_size < 16 * MIB, "the memory is returned")

    def test_kv_server_bounds_pending_replies(self):
        server = self.start_server("kv-server", "--memory-limit", "32MiB")
        light = Client(self, server)
        self.assertEqual(light.send_command("SET", "k", bytes(8 * MIB)), b"+OK\r\n")
        heavy = [self.connect_with_small_buffers(server) for _ in range(20)]
        for connection in heavy:
            connection.sendall(b"GET k\r\n")
        harness.wait_until(lambda: count_resets(heavy) >= 16, "the server resets the clients that do not fit")
        self.assertEqual(light.send_command("PING"), b"+PONG\r\n")
        for connection in heavy:
            connection.close()

    def test_kv_server_counts_subscriptions_until_they_end(self):
        server = self.start_server("kv-server", "--memory-limit", "1MiB")
        client = Client(self, server)
        names = [b"%04d" % index * 1000 for index in range(300)]
        for name in names:
            replies = client.exchange_requests(encode_request("SUBSCRIBE", name) + encode_request("UNSUBSCRIBE"))
            self.assertEqual(len(replies), 2)
        with self.assertRaises(ConnectionError):
            for name in names:
                client.send_command("SUBSCRIBE", name)
        self.assertEqual(Client(self, server).send_command("PUBLISH", names[0], "x"), b":0\r\n")

    def test_kv_server_returns_the_memory_of_requests_with_many_words(self):
        if harness.is_sanitized("kv-server"):
            self.skipTest("sanitizers keep freed memory")
        server = self.start_server("kv-server")
        client = Client(self, server)
        initial_size = server.get_memory()
        request = b"*%d\r\n$4\r\nPING\r\n" % MIB + b"$0\r\n\r\n" * (MIB - 1)
        self.assertEqual(client.exchange_requests(request)[0][:4], b"-ERR")
        # The views of its words alone take 16 MiB.
        harness.wait_until(lambda: server.get_memory() - initial_size < 14 * MIB, "the memory is returned")


if __name__ == "__main__":
    harness.main()
