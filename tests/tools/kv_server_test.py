"""kv-server under Redis's own clients: its expiry, its limits and its back-pressure."""

import os
import pty
import random
import select
import socket
import subprocess
import time

import harness
from harness import HOST, receive_all, receive_exactly
from kv_client import Client, encode_request

MIB = 1 << 20


class KvTest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.server = self.start_server("kv-server")
        self.address_flags = ("-h", HOST, "-p", self.server.port)

    def test_redis_cli(self):
        commands = b'set greeting "hello there" ex 100\nGET greeting\npersist greeting\nttl greeting\ndbsize\n'
        output = self.get_output("redis-cli", *self.address_flags, stdin=commands)
        self.assertEqual(output, b"OK\nhello there\n1\n-1\n1\n")
        bulk = b"".join(encode_request("SET", number, number) for number in range(1000))
        output = self.get_output("redis-cli", *self.address_flags, "--pipe", stdin=bulk)
        self.assertIn(b"errors: 0, replies: 1000", output)

    def test_redis_cli_on_a_terminal(self):
        self.require_programs("redis-cli")
        pty_master, pty_slave = pty.openpty()
        self.addCleanup(os.close, pty_master)
        self.addCleanup(os.close, pty_slave)
        os.write(pty_master, b"ping\nquit\n")
        result = subprocess.run(["redis-cli", *map(str, self.address_flags)], stdin=pty_slave, capture_output=True,
                                env={**os.environ, "TERM": "dumb", "REDISCLI_HISTFILE": os.devnull},
                                timeout=harness.TIMEOUT_SECONDS)
        self.assertEqual((result.returncode, result.stderr), (0, b""))
        self.assertIn(b"PONG", result.stdout)

    def test_redis_benchmark(self):
        self.require_programs("redis-benchmark")
        pipelined = ["-P", 16, "-r", 50, "SET", "k__rand_int__", 1, "PX", 10**6]
        for load, rows in ((["-t", "ping,set,get"], 4), (pipelined, 1)):
            result = self.run_program("redis-benchmark", *self.address_flags, "-n", 2000, "-c", 10, "--csv", *load)
            self.assertEqual((result.returncode, result.stderr), (0, b""))
            self.assertEqual(len(result.stdout.splitlines()), 1 + rows)
        self.assertEqual(Client(self, self.server).send_command("DBSIZE"), b":51\r\n")

    def test_a_key_exists_until_its_expiry_and_never_after(self):
        client = Client(self, self.server)
        for _ in range(20):
            sent = time.monotonic()
            client.send_command("SET", "k", "v", "PX", 5)
            reply_time = time.monotonic()
            last_seen = reply_time
            while (request_time := time.monotonic()) and client.send_command("GET", "k") != b"$-1\r\n":
                last_seen = request_time
            self.assertGreaterEqual(time.monotonic() - sent, 0.005)
            self.assertLessEqual(last_seen - reply_time, 0.006)

    def test_timers_delete_expired_keys_that_are_never_read(self):
        client = Client(self, self.server)
        expiring = b"".join(encode_request("SET", number, "v", "PX", 1 + number % 50) for number in range(3000))
        client.exchange_requests(expiring + b"SET kept v PX 20\nSET kept v\nSET moved v PX 20\nSET moved v EX 1000\n")
        harness.wait_until(lambda: client.send_command("DBSIZE") == b":2\r\n", "the keys expire")
        self.assertEqual(client.send_command("DEL", "kept", "moved"), b":2\r\n")

    def test_random_insertions_and_deletions_match_a_dictionary(self):
        generator = random.Random(3)
        model, requests, expected = {}, [], []
        for step in range(12000):
            key = "key %d" % generator.randrange(1 + step // 10)
            action = generator.choice(["SET", "GET", "DEL"])
            if action == "SET":
                model[key] = b"%05d" % step
                expected.append(b"+OK\r\n")
            elif action == "GET":
                expected.append(b"$5\r\n%s\r\n" % model[key] if key in model else b"$-1\r\n")
            else:
                expected.append(b":1\r\n" if model.pop(key, None) else b":0\r\n")
            requests.append(encode_request(action, key, model[key]) if action == "SET" else encode_request(action, key))
        client = Client(self, self.server)
        self.assertTrue(client.exchange_requests(b"".join(requests)) == expected)
        self.assertEqual(client.send_command("DBSIZE"), b":%d\r\n" % len(model))

    def test_requests_may_be_split_at_any_byte(self):
        client, other = Client(self, self.server), Client(self, self.server)
        for byte in encode_request("SET", "k", "a\r\nb") + b'ECHO "c d"\r\n' + encode_request("GET", "k"):
            client.socket.sendall(bytes([byte]))
            other.send_command("ECHO", "so that the server reads each byte alone")
        self.assertEqual(client.exchange_requests(b""), [b"+OK\r\n", b"$3\r\nc d\r\n", b"$4\r\na\r\nb\r\n"])

    def test_requests_at_the_limits_are_served(self):
        client = Client(self, self.server)
        value = os.urandom(MIB) * 64
        self.assertEqual(client.send_command("SET", "k", value), b"+OK\r\n")
        self.assertTrue(client.send_command("GET", "k") == b"$%d\r\n%s\r\n" % (len(value), value))
        request = b"*%d\r\n$3\r\nDEL\r\n" % MIB + b"$1\r\nk\r\n" * (MIB - 1)
        self.assertEqual(client.exchange_requests(request), [b":1\r\n"])
        self.assertEqual(client.exchange_requests(b"GET " + b"k" * (65536 - 6) + b"\r\n"), [b"$-1\r\n"])

    def test_a_malformed_or_oversized_request_gets_an_error_and_a_close(self):
        largest_header = b"$%d\r\n" % (64 * MIB)
        for request, cause in (
            (b"*%d\r\n" % (MIB + 1), b"invalid multibulk length"),
            (b"*" + b"1" * 100, b"invalid multibulk length"),
            (b"*1\rx", b"invalid multibulk length"),
            (b"*1\r\n$%d\r\n" % (64 * MIB + 1) + bytes(MIB), b"invalid bulk length"),
            (b"*1\r\n$2\r\nPING\r\n", b"expected CRLF after a bulk string"),
            (b"*3\r\n" + largest_header + bytes(64 * MIB) + b"\r\n" + largest_header, b"too big request"),
            (b"x" * 65536 + b"\r\n", b"too big inline request"),
        ):
            connection = self.connect(self.server)
            connection.sendall(b"PING\r\n" + request)
            self.assertEqual(receive_all(connection), b"+PONG\r\n-ERR Protocol error: " + cause + b"\r\n")

    def test_a_clients_text_cannot_forge_a_reply(self):
        forgery = "\r\n+OK\r\n:1"
        requests = encode_request(forgery, forgery) + encode_request("EXPIRE", "k", 1, forgery)
        self.assertEqual([reply[:4] for reply in Client(self, self.server).exchange_requests(requests)], [b"-ERR"] * 2)

    def test_a_pipeline_whose_replies_exceed_max_output_is_throttled(self):
        Client(self, self.server).send_command("SET", "k", bytes(MIB))
        connection = self.connect(self.server)
        connection.sendall(b"GET k\r\n" * 170)
        connection.shutdown(socket.SHUT_WR)
        expected = b"$%d\r\n%s\r\n" % (MIB, bytes(MIB))
        self.assertEqual(sum(receive_exactly(connection, len(expected)) == expected for _ in range(171)), 170)

    def test_a_pipeline_that_backs_up_before_a_partial_request_resumes_at_the_same_offset(self):
        Client(self, self.server).send_command("SET", "k", bytes(8 * MIB))
        connection = self.connect(self.server)
        partial = encode_request("ECHO", "x" * 100)
        connection.sendall(encode_request("GET", "k") + encode_request("PING") * 3 + partial[:30])
        expected = b"$%d\r\n%s\r\n" % (8 * MIB, bytes(8 * MIB)) + b"+PONG\r\n" * 3
        self.assertTrue(receive_exactly(connection, len(expected)) == expected)
        connection.sendall(partial[30:])
        self.assertEqual(receive_exactly(connection, 108), b"$100\r\n" + b"x" * 100 + b"\r\n")

    def test_a_subscriber_that_never_reads_is_dropped_and_the_others_miss_nothing(self):
        publisher, stalled, *readers = (Client(self, self.server) for _ in range(4))
        for subscriber in (stalled, *readers):
            subscriber.send_command("SUBSCRIBE", "news")
        counts = []
        while counts[-3:] != [b":2\r\n"] * 3:
            self.assertLess(len(counts), 200, "100 MiB were queued for one subscriber")
            message = b"%08d" % len(counts) * (MIB // 16)
            counts.append(publisher.send_command("PUBLISH", "news", message))
            for reader in readers:
                self.assertTrue(reader.read_reply() == encode_request("message", "news", message))
        self.assertGreaterEqual(counts.count(b":3\r\n"), 64)
        poller = select.poll()
        poller.register(stalled.socket, select.POLLHUP)
        self.assertTrue(poller.poll(harness.TIMEOUT_SECONDS * 1000))

    def test_a_subscriber_that_disconnects_is_removed(self):
        publisher, subscriber = Client(self, self.server), Client(self, self.server)
        subscriber.exchange_requests(b"SUBSCRIBE a b c\r\n")
        self.assertEqual(len(subscriber.exchange_requests(b"UNSUBSCRIBE\r\nSUBSCRIBE c\r\n")), 4)
        self.assertEqual(publisher.exchange_requests(b"PUBLISH a x\r\nPUBLISH c x\r\n"), [b":0\r\n", b":1\r\n"])
        subscriber.socket.shutdown(socket.SHUT_WR)
        harness.wait_until(lambda: publisher.send_command("PUBLISH", "c", "x") == b":0\r\n", "the subscription ends")

    def test_an_expiry_timer_does_not_keep_a_half_closed_client_open(self):
        client = Client(self, self.server)
        self.assertEqual(client.send_command("SET", "k", "v", "EX", 1000), b"+OK\r\n")
        # A blank line gets no reply, so the library's default would wait for the timer to send one.
        client.socket.sendall(b"\r\n")
        client.socket.shutdown(socket.SHUT_WR)
        self.assertEqual(receive_all(client.socket), b"")

    def test_more_than_one_thread_is_refused(self):
        message = self.get_startup_error("kv-server", "--listen", f"{HOST}:0", "--threads", 2)
        self.assertRegex(message, "one reactor.*--threads 1")


if __name__ == "__main__":
    harness.main()
