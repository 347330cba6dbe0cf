"""kv-server beside redis-server, whose replies it must match byte for byte."""

import random
import socket
import subprocess

import harness
from harness import HOST
from kv_client import Client, encode_request

INT64_MAX = 2**63 - 1


class RedisServer:
    """A redis-server on loopback, until the end of a test."""

    def __init__(self, test):
        test.require_programs("redis-server")
        if b" v=7.0." not in test.get_output("redis-server", "--version"):
            test.skipTest("the replies are those of redis-server 7.0")
        # While this socket is bound, the kernel does not assign its port as an ephemeral port.
        with socket.socket() as reservation:
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            reservation.bind((HOST, 0))
            self.port = reservation.getsockname()[1]
            command = ["redis-server", "--bind", HOST, "--port", str(self.port), "--save", ""]
            process = subprocess.Popen(command, cwd=test.make_directory(), stdout=subprocess.DEVNULL)
            test.addCleanup(process.wait)
            test.addCleanup(process.kill)
            harness.wait_until(lambda: harness.is_listening(self.port), "redis-server listens")


class RequestGenerator:
    """Random requests, many of them invalid, whose replies do not depend on when they are sent."""

    KEYS = [b"a", b"b", b"A", b"", b"with space", b"\r\n\0\xff", b"k" * 40]
    BAD_NUMBERS = ["", "x", "1.5", "+5", " 5", "5 ", "05", "-0", "-", "1e3", "5\0", INT64_MAX + 1, -INT64_MAX - 2]
    EDGE_NUMBERS = [0, -1, INT64_MAX // 1000 + 1, INT64_MAX, -INT64_MAX - 1, -(INT64_MAX // 1000) - 1]
    NAMES = "ping echo set get del expire pexpire ttl pttl persist dbsize subscribe publish".split()

    def __init__(self, seed):
        self.random = random.Random(seed)
        # No two times to live are close, or GT and LT would depend on the time between the requests.
        self.seconds = iter(self.random.sample(range(10**4, 10**11, 10**4), 10**5))

    def generate_key(self):
        return self.random.choice(self.KEYS)

    def generate_text(self):
        return self.random.randbytes(self.random.choice([0, 1, 5, 20, 200, 3000]))

    def randomize_case(self, name):
        return "".join(self.random.choice([letter.lower(), letter.upper()]) for letter in name)

    def generate_time(self, unit):
        if self.random.random() < 0.25:
            return self.random.choice(self.BAD_NUMBERS + self.EDGE_NUMBERS)
        return next(self.seconds) * unit

    def generate_options(self, *choices):
        count = self.random.choice([0, 1, 1, 1, 2, 2, 3])
        chosen = self.random.choices(choices + (["no\r\nsuch\r\n"], ["nx\0?"]), [8] * len(choices) + [1, 1], k=count)
        return [word for name, *rest in chosen for word in (self.randomize_case(name), *rest)]

    def generate_key_command(self):
        conditions = self.generate_options(["nx"], ["xx"], ["gt"], ["lt"])
        options = self.generate_options(["nx"], ["xx"], ["get"], ["keepttl"], ["ex", self.generate_time(1)],
                                        ["px", self.generate_time(1000)], ["ex"])
        return self.random.choice([
            ["set", self.generate_key(), self.generate_text(), *options],
            ["set", self.generate_key(), self.generate_text(), *options],
            ["expire", self.generate_key(), self.generate_time(1), *conditions],
            ["pexpire", self.generate_key(), self.generate_time(1000), *conditions],
            [self.random.choice(["get", "ttl", "pttl", "persist"]), self.generate_key()],
            [self.random.choice(["get", "ttl", "pttl", "ping", "echo"]), self.generate_key()],
            ["del", *self.random.choices(self.KEYS, k=self.random.randint(1, 2))],
            ["publish", self.generate_key(), self.generate_text()],
            ["dbsize"],
            [self.random.choice([name for name in self.NAMES if name != "subscribe"] + ["no\r\nsuch", "n" * 200]),
             *(self.generate_text() for _ in range(self.random.randint(0, 4)))],
        ])

    def generate_channel_command(self):
        return self.random.choice([
            ["subscribe", *self.random.choices(self.KEYS, k=self.random.randint(0, 2))],
            ["unsubscribe", *self.random.choices(self.KEYS, k=self.random.randint(1, 6))],
            ["ping", *self.random.choices(self.KEYS, k=self.random.randint(0, 2))],
            ["get", self.generate_key()],
        ])

    def encode_randomly(self, name, *arguments):
        values = (self.randomize_case(name), *arguments)
        words = [word if isinstance(word, bytes) else str(word).encode() for word in values]
        if self.random.random() < 0.8:
            return encode_request(*words)
        return b" ".join(b'"%s"' % b"".join(b"\\x%02x" % byte for byte in word) for word in words) + b"\r\n"


class DifferentialTest(harness.TestCase):
    def setUp(self):
        super().setUp()
        self.servers = [RedisServer(self), self.start_server("kv-server")]

    def connect_clients(self):
        return [Client(self, server) for server in self.servers]

    def assert_same_replies(self, clients, request, tolerance=0):
        expected, actual = (client.exchange_requests(request) for client in clients)
        if tolerance and expected[-1][:1] == b":" and expected[-1][:2] != b":-":
            self.assertAlmostEqual(int(actual.pop()[1:]), int(expected.pop()[1:]), delta=tolerance, msg=request)
        self.assertEqual(actual, expected, request[:300])

    def test_seeded_random_commands(self):
        requests = RequestGenerator(seed=7)
        writers, subscribers = self.connect_clients(), self.connect_clients()
        for _ in range(3000):
            subscriber = requests.random.random() < 0.15
            words = requests.generate_channel_command() if subscriber else requests.generate_key_command()
            tolerance = {"ttl": 5, "pttl": 5000}.get(words[0], 0)
            clients = subscribers if subscriber else writers
            self.assert_same_replies(clients, requests.encode_randomly(*words), tolerance)

    def test_seeded_random_inline_quoting(self):
        generator = random.Random(11)
        pieces = [b" ", b" ", b"\t", b"\r", b"\v", b'"', b"'", b"\\", b"\\x", b"4", b"a", b"n", b"F", b"\xe9", b"-"]
        clients = self.connect_clients()
        for _ in range(400):
            text = b"".join(generator.choices(pieces, k=generator.randint(0, 8)))
            quote = generator.choice([b"", b'"', b"'"])
            line = b"SUBSCRIBE " + quote + text + quote + generator.choice([b"\n", b"\r\n"])
            expected, actual = (client.exchange_requests(line) for client in clients)
            self.assertEqual(actual, expected, line)
            if expected[-1] == "closed":
                clients = self.connect_clients()

    def test_edge_cases(self):
        for request in (
            b"\r\n\n  \r\n*0\r\n*-1\r\n*-7\r\n",
            b"PING\nping a\n  PiNg   'a b'  \r\n",
            b"UNSUBSCRIBE\r\nSUBSCRIBE a a\r\nPING\r\nGET\r\nNOPE\r\nUNSUBSCRIBE\r\nPING\r\n",
            b"SUBSCRIBE a\r\nQUIT\r\n",
            b"QUIT now please\r\nSET after quit\r\n",
            b"GET after\r\n",
            b"CONFIG GET save\r\nconfig get appendonly\r\nCONFIG GET nothing\r\nCONFIG\r\n",
            b"SET k v EXAT 1\r\nGET k\r\nSET k v PXAT 0\r\nSET k v PXAT %d\r\nPERSIST k\r\n" % INT64_MAX,
            b"SET k v EX 1 EXAT 1\r\nSET k v EXAT 99999999999\r\nEXPIRE k 5 LT\r\nDEL k\r\n",
            b"SET k v EX %d\r\nSET k v PX %d\r\nPEXPIRE k %d\r\nDEL k\r\n" % (INT64_MAX // 1000, 2**62, 2**62 + 2**61),
            b"".join(b"PEXPIRE none %d\r\n" % n for n in (-INT64_MAX - 1, -INT64_MAX - 2, INT64_MAX + 1, 2**64 + 5)),
            b"PEXPIRE none -0\r\nPEXPIRE none -\r\nPEXPIRE none 00\r\nPEXPIRE none -01\r\nPEXPIRE none 1x\r\n",
            encode_request(b"get\0x", b"k") + encode_request(b"", b"") + encode_request("nope", *"x" * 100),
            b"POST / HTTP/1.1\r\nHost: localhost\r\n\r\nSET from browser\r\n",
            b"GET from\r\n",
            b"*x\r\n", b"*\r\n", b"*01\r\n", b"*99999999999\r\n", b"*" + b"1" * 50 + b"\r\n",
            b"*1\r\n+PING\r\n", b"*1\r\n\r\n", b"*1\r\n$-1\r\n", b"*1\r\n$x\r\n", b"*1\r\n$9999999999\r\n",
            b'PING\r\nSET a "b\r\n',
        ):
            self.assert_same_replies(self.connect_clients(), request)


if __name__ == "__main__":
    harness.main()
