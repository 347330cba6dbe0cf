"""tick-server's clock, its sessions, and the limits on what it sends."""

import collections
import re
import select
import socket
import time

import harness
from harness import HOST

Tick = collections.namedtuple("Tick", "number players x y")


class Player:
    def __init__(self, test, server, *words):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        test.addCleanup(self.socket.close)
        self.socket.settimeout(harness.TIMEOUT_SECONDS)
        self.socket.connect((HOST, server.port))
        for word in words:
            self.socket.send(word)

    def receive_tick(self):
        fields = re.fullmatch(rb"tick (\d+) players (\d+) at (\S+) (\S+)\n", self.socket.recv(99)).groups()
        return Tick(*map(int, fields))

    def play_until(self, condition):
        for _ in range(60 * harness.TIMEOUT_SECONDS):
            self.socket.send(b"join")
            if condition(tick := self.receive_tick()):
                return tick
        raise AssertionError(f"still waiting at {tick}")

    def receive_pending(self):
        datagrams = []
        while select.select([self.socket], [], [], 0)[0]:
            datagrams.append(self.socket.recv(99))
        return datagrams


class TickTest(harness.TestCase):
    def test_ticks_are_numbered_at_60_hz_and_never_early(self):
        before_start = time.monotonic()
        server = self.start_server("tick-server")
        after_start = time.monotonic()
        time.sleep(0.4)
        joined = time.monotonic()
        player = Player(self, server, b"join")
        numbers = [player.receive_tick().number for _ in range(6)]
        self.assertEqual(numbers, sorted(set(numbers)))
        self.assertGreaterEqual(numbers[-1], (joined - after_start) * 60 + 3)
        self.assertLessEqual(numbers[-1], (time.monotonic() - before_start) * 60)

    def test_a_player_moves_one_step_a_tick(self):
        player = Player(self, self.start_server("tick-server"), b" Right\r\n")
        first, second = player.receive_tick(), player.receive_tick()
        self.assertEqual((second.x - first.x, second.y), (second.number - first.number, 0))
        player.socket.send(b"DOWN")
        first = player.play_until(lambda tick: tick.y < 0)
        second = player.receive_tick()
        self.assertEqual((second.x, first.y - second.y), (first.x, second.number - first.number))

    def test_a_silent_session_expires_and_gets_no_ticks_beyond_its_timeout(self):
        server = self.start_server("tick-server", "--session-timeout", "250ms")
        start_time = time.monotonic()
        silent, active = Player(self, server, b"join"), Player(self, server, b"join")
        active.play_until(lambda tick: tick.players == 1)
        self.assertGreaterEqual(time.monotonic() - start_time, 0.25)
        self.assertLessEqual(len(silent.receive_pending()), 15 + 2)

    def test_a_full_room_ignores_a_new_player_until_another_leaves(self):
        server = self.start_server("tick-server", "--max-sessions", 2)
        first, second, third = (Player(self, server, b"join") for _ in range(3))
        start = first.receive_tick().number
        self.assertEqual(first.play_until(lambda tick: tick.number > start + 3).players, 2)
        self.assertEqual(third.receive_pending(), [])
        second.socket.send(b"leave")
        third.socket.send(b"join")
        self.assertEqual(third.receive_tick().players, 2)

    def test_other_datagrams_get_no_answer(self):
        server = self.start_server("tick-server")
        oversized = b"join" + b" " * 60000
        non_player = Player(self, server, b"", b"\xff\0", b"leave", b"tick 1 players 1 at 0 0\n", oversized)
        player = Player(self, server, b"join")
        self.assertEqual([player.receive_tick().players for _ in range(3)], [1, 1, 1])
        self.assertEqual(non_player.receive_pending(), [])

    def test_players_are_told_when_the_server_stops(self):
        server = self.start_server("tick-server", "--session-timeout", "1h")
        player = Player(self, server, b"join")
        player.receive_tick()
        server.stop()
        self.assertEqual(player.receive_pending()[-1], b"bye\n")

    def test_each_thread_has_a_room_on_the_one_port(self):
        server = self.start_server("tick-server", "--threads", 2, "--session-timeout", "1h")
        players = [Player(self, server, b"join") for _ in range(40)]
        for player in players:
            player.receive_tick()
        for player in players:
            player.receive_pending()
        sizes = {player.receive_tick().players for player in players}
        self.assertEqual(min(sizes) + max(sizes), 40)
        server.stop()
        self.assertEqual({player.receive_pending()[-1] for player in players}, {b"bye\n"})

    def test_the_limits_cannot_be_disabled(self):
        for flag, value in (("--session-timeout", "0"), ("--session-timeout", "never"), ("--max-sessions", "0")):
            message = self.get_startup_error("tick-server", "--listen", f"{HOST}:0", flag, value)
            self.assertRegex(message, f"{flag}: .*like")

    def test_a_port_in_use_is_named(self):
        for threads in (1, 2):
            server = self.start_server("tick-server", "--threads", threads)
            message = self.get_startup_error("tick-server", "--listen", server.address, "--threads", threads)
            self.assertIn(server.address, message)


if __name__ == "__main__":
    harness.main()
