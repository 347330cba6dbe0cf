"""tcp-proxy between real clients and servers."""

import os
import select
import signal
import socket
import struct

import harness
import upstream
from harness import HOST, receive_all, receive_exactly


class ProxyTest(harness.TestCase):
    def connect_through_proxy(self, *flags):
        """Starts a proxy, and returns it with the client and upstream sockets of one connection."""
        listener = upstream.create_listener(self)
        proxy = self.start_server("tcp-proxy", "--upstream", f"{HOST}:{listener.getsockname()[1]}", *flags)
        client = self.connect(proxy)
        backend = listener.accept()[0]
        self.addCleanup(backend.close)
        backend.settimeout(harness.TIMEOUT_SECONDS)
        return proxy, client, backend

    def test_curl_traffic_is_forwarded_intact(self):
        proxy = self.start_server("tcp-proxy", "--upstream", upstream.start_web_server(self))
        upstream.check_curl(self, f"http://{proxy.address}/", os.urandom(8 << 20))

    def test_redis_benchmark_traffic_is_forwarded_intact_on_one_thread_and_several(self):
        for threads in (1, 3):
            cache = self.start_server("kv-server")
            proxy = self.start_server("tcp-proxy", "--upstream", f"localhost:{cache.port}", "--threads", threads)
            address_flags = ("-h", HOST, "-p", proxy.port)
            load = ("-t", "set,get", "-n", 4000, "-c", 20, "-P", 8, "-r", 40, "-d", 999)
            self.get_output("redis-benchmark", *address_flags, *load)
            self.assertEqual(self.get_output("redis-cli", *address_flags, stdin=b"dbsize\n"), b"40\n")
            value = self.get_output("redis-cli", *address_flags, "--raw", "get", "key:000000000007")
            self.assertEqual(len(value), 999 + 1)

    def test_a_reply_that_comes_only_after_the_clients_fin_arrives(self):
        _, client, backend = self.connect_through_proxy()
        client.sendall(b"question")
        client.shutdown(socket.SHUT_WR)
        self.assertEqual(receive_all(backend), b"question")
        backend.sendall(b"answer")
        backend.close()
        self.assertEqual(receive_all(client), b"answer")

    def test_a_reset_is_propagated(self):
        _, client, backend = self.connect_through_proxy()
        backend.sendall(b"x")
        self.assertEqual(receive_exactly(client, 1), b"x")
        backend.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        backend.close()
        self.assertRaises(ConnectionResetError, receive_all, client)

    def test_a_stalled_reader_blocks_the_sender_and_loses_nothing_in_a_drain(self):
        proxy, client, backend = self.connect_through_proxy()
        block = os.urandom(1 << 16)
        sent = bytearray()
        while select.select([], [backend], [], 0.05)[1]:
            sent += block[:backend.send(block)]
            self.assertLess(len(sent), 128 << 20)
        backend.shutdown(socket.SHUT_WR)
        proxy.send_signal(signal.SIGTERM)
        self.assertTrue(receive_all(client) == sent)
        client.close()
        proxy.wait_for_exit()

    def test_a_drain_waits_for_an_upstream_that_is_slow_to_answer(self):
        proxy, client, backend = self.connect_through_proxy("--drain-timeout", "60s")
        client.sendall(b"question")
        self.assertEqual(receive_exactly(backend, 8), b"question")
        proxy.send_signal(signal.SIGTERM)
        self.assertEqual(select.select([client], [], [], 1.2)[0], [])
        backend.sendall(b"answer")
        backend.close()
        self.assertEqual(receive_all(client), b"answer")
        client.close()
        proxy.wait_for_exit()

    def test_an_upstream_that_is_down_resets_the_client_until_it_is_up(self):
        with socket.socket() as upstream_socket:
            upstream_socket.bind((HOST, 0))
            address = f"{HOST}:{upstream_socket.getsockname()[1]}"
            proxy = self.start_server("tcp-proxy", "--upstream", address)
            self.assertRaises(ConnectionResetError, lambda: receive_all(self.connect(proxy)))
            self.assertRegex(proxy.read_stderr(), f"{address}.*refused")
            upstream_socket.listen()
            upstream_socket.settimeout(harness.TIMEOUT_SECONDS)
            client = self.connect(proxy)
            with upstream_socket.accept()[0] as backend:
                backend.sendall(b"up")
            self.assertEqual(receive_all(client), b"up")

    def test_a_missing_or_invalid_upstream_is_refused_at_start_up(self):
        self.assertIn("--upstream", self.get_startup_error("tcp-proxy", "--listen", f"{HOST}:0"))
        for value in ("8000", "http://localhost:8000", "localhost:99999", ""):
            message = self.get_startup_error("tcp-proxy", "--listen", f"{HOST}:0", "--upstream", value)
            self.assertRegex(message, "--upstream: .*localhost:8000")


if __name__ == "__main__":
    harness.main()
