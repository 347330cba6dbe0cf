"""timer-stress, as a person or a CI job uses it."""

import contextlib
import json
import os
import pty
import select
import signal
import subprocess
import time
from xml.etree import ElementTree

import harness

SCENARIOS = ("mixed", "idle-timeouts", "request-deadlines", "periodic-ticks", "mass-expiry", "cross-thread")
VIOLATIONS = ("early", "lost", "duplicated", "out_of_order", "fired_after_cancel", "wrong_bytes", "dropped_connections",
              "lost_bytes", "misreported_closes", "failed_handshakes", "budget_violations")
SHORT_RUN = ("--timers", "1k", "--duration", "50ms")
SVG = "{http://www.w3.org/2000/svg}"


class StressTestCase(harness.TestCase):
    def run_stress(self, *flags, status=0):
        result = self.run_program(harness.find_program("timer-stress"), *flags)
        self.assertEqual((result.returncode, result.stderr), (status, b""), result.stdout.decode())
        return result.stdout.decode()

    def run_passing(self, *flags):
        """Returns the JSON report of a run, after checking that timers fired and that each is accounted for."""
        report = json.loads(self.run_stress("--json", *flags))
        self.assertEqual([report[key] for key in VIOLATIONS], [0] * len(VIOLATIONS))
        self.assertEqual(report["started"], report["fired"] + report["cancelled"])
        # Each group fires one sentinel timer at the end.
        self.assertGreater(report["fired"], report["settings"]["groups"] * report["settings"]["threads"])
        lateness = [report["lateness_ns"][key] for key in ("p50", "p99", "p999", "max")]
        self.assertEqual(lateness, sorted(lateness))
        self.assertGreater(lateness[0], 0)
        return report

    def run_with_ulimit(self, limit, *flags):
        program = harness.find_program("timer-stress")
        return self.run_program("sh", "-c", f'ulimit {limit} && exec "$@"', "sh", program, *flags)


class LoadTest(StressTestCase):
    def test_every_scenario_has_no_violations(self):
        for scenario in SCENARIOS:
            with self.subTest(scenario):
                report = self.run_passing(
                    "--scenario", scenario, "--timers", "2k", "--threads", 2, "--connections", 4, "--duration", "150ms")
                self.assertEqual((report["backend"], report["settings"]["scenario"]), (self.backend, scenario))
                self.assertGreater(report["started"], 2000)
                self.assertEqual(report["traffic"]["opened"], 4)
                self.assertGreater(report["traffic"]["bytes_echoed"], 0)

    def test_one_timer_fires_among_more_groups_and_threads(self):
        for scenario in SCENARIOS:
            with self.subTest(scenario):
                self.run_passing(
                    "--scenario", scenario, "--timers", 1, "--groups", 3, "--threads", 2, "--duration", "9ms")

    def test_a_soak_churns_reaches_its_memory_limit_and_stays_flat(self):
        report = self.run_passing("--scenario", "soak", "--timers", "5k", "--connections", 50, "--duration", "3s")
        traffic = report["traffic"]
        self.assertGreater(traffic["opened"], 50)
        for key in ("stalls", "resets", "evictions"):
            self.assertGreater(traffic[key], 0, key)
        self.assertGreater(traffic["peak_buffered_bytes"], report["soak"]["memory_limit_bytes"] / 2)
        self.assertTrue(report["soak"]["descriptors"]["flat"])
        self.assertTrue(harness.is_sanitized("timer-stress") or report["soak"]["memory_bytes"]["flat"])

    def test_a_tcp_flood_keeps_every_connection_busy_and_measures_lateness(self):
        flags = ("--scenario", "tcp-flood", "--connections", 60, "--threads", 2, "--duration", "500ms")
        report = self.run_passing(*flags)
        traffic = report["traffic"]
        self.assertEqual((report["settings"]["timers"], traffic["opened"]), (1000, 60))
        self.assertGreater(traffic["messages"], 60)
        self.assertEqual(traffic["bytes_echoed"], 64 * traffic["messages"])
        self.assertGreater(report["lateness_samples"], 8)
        self.assertRegex(self.run_stress(*flags), r"(?s)flood +\S+ round trips/s.*p99.*PASS")

    def test_a_tls_storm_completes_its_handshakes_and_measures_lateness(self):
        if not harness.has_tls():
            self.skipTest("this build has no TLS")
        flags = ("--scenario", "tls-storm", "--connections", 10, "--threads", 2, "--duration", "500ms")
        report = self.run_passing(*flags)
        traffic = report["traffic"]
        self.assertGreaterEqual(traffic["opened"], 10)
        self.assertEqual((traffic["failed_connects"], traffic["bytes_echoed"]), (0, 64 * traffic["opened"]))
        self.assertGreater(report["lateness_samples"], 8)
        self.assertRegex(self.run_stress(*flags), r"(?s)storm +\S+ handshakes/s.*p99.*PASS.*no handshake failed")

    def test_slack_saves_wake_ups_and_precise_timers_have_no_violations(self):
        flags = ("--scenario", "periodic-ticks", "--timers", 100, "--groups", 1, "--duration", "100ms")
        report = self.run_passing(*flags, "--slack", "20ms")
        self.assertLessEqual(report["wake_ups_per_second"], 200)
        self.assertTrue(self.run_passing(*flags, "--precise")["settings"]["precise"])

    def test_the_seed_determines_the_load(self):
        def run_whole_load(seed):
            # A run on a busy machine can end before it has performed all of its operations.
            flags = ("--timers", 50, "--connections", 0, "--rate", 200, "--duration", "100ms", "--seed", seed)
            reports = (self.run_passing(*flags) for _ in range(10))
            return next(report for report in reports if report["load_done"] == 1)

        first, repeated, other = (run_whole_load(seed) for seed in (7, 7, 8))
        self.assertEqual((first["load_digest"], first["started"]), (repeated["load_digest"], repeated["started"]))
        self.assertNotEqual(first["load_digest"], other["load_digest"])

    def test_both_back_ends_are_compared_in_one_object_and_one_plot(self):
        if harness.get_io_uring_skip_reason():
            self.skipTest(harness.get_io_uring_skip_reason())
        plot = self.make_directory() / "lateness.svg"
        report = self.run_passing(*SHORT_RUN, "--backend", "both", "--plot", plot)
        self.assertEqual([run["backend"] for run in report["runs"]], ["io_uring", "epoll"])
        self.assertEqual(report["fired"], sum(run["fired"] for run in report["runs"]))
        self.assertEqual(report["kernel"], os.uname().release)
        svg = ElementTree.parse(plot).getroot()
        self.assertEqual(len(svg.findall(SVG + "polyline")), 2)
        self.assertLessEqual({"io_uring", "epoll", "99%"}, {text.text for text in svg.findall(SVG + "text")})
        self.assertNotRegex(plot.read_text(), r"\b(nan|inf)\b")


class OutputTest(StressTestCase):
    def test_a_pipe_gets_a_short_report_with_no_control_codes(self):
        text = self.run_stress(*SHORT_RUN, "--max-p99", "1h")
        self.assertRegex(text, rf"(?s){self.backend}.*echoed.*p99.*PASS")
        self.assertNotRegex(text, r"[\x00-\x09\x0b-\x1f]")
        self.assertLessEqual(max(map(len, text.splitlines())), 80)

    def test_a_missed_p99_exits_1(self):
        text = self.run_stress(*SHORT_RUN, "--max-p99", "1ns", status=1)
        self.assertRegex(text, "FAIL  p99 lateness of .* is over --max-p99 1 ns")
        self.assertNotIn("PASS", text)

    def test_a_terminal_shows_progress_and_a_stall_and_ctrl_c_prints_the_report(self):
        pty_master, pty_slave = pty.openpty()
        self.addCleanup(os.close, pty_master)
        process = subprocess.Popen(
            [harness.find_program("timer-stress"), "--timers", "2k", "--duration", "1h", "--json"],
            stdout=subprocess.PIPE, stderr=pty_slave, env={**self.environment, "TERM": "xterm"})
        os.close(pty_slave)
        self.addCleanup(process.communicate)
        self.addCleanup(process.kill)
        output = b""
        while b" p99 " not in output:
            self.assertTrue(select.select([pty_master], [], [], harness.TIMEOUT_SECONDS)[0], output)
            output += os.read(pty_master, 4096)
        process.send_signal(signal.SIGSTOP)
        time.sleep(0.3)
        process.send_signal(signal.SIGCONT)
        process.send_signal(signal.SIGINT)
        with contextlib.suppress(OSError):  # Reading a pty fails with EIO once its other end has closed.
            while select.select([pty_master], [], [], harness.TIMEOUT_SECONDS)[0]:
                output += os.read(pty_master, 4096)

        self.assertEqual(process.wait(harness.TIMEOUT_SECONDS), 0)
        self.assertRegex(output, rb"\r.*" + self.backend.encode() + rb".* fired.*\r\x1b\[K\Z")
        report = json.load(process.stdout)
        self.assertTrue(report["interrupted"] and report["passed"])
        self.assertEqual(report["started"], report["fired"] + report["cancelled"])
        self.assertGreater(report["lateness_ns"]["max"], 100_000_000)


class CommandLineTest(StressTestCase):
    def assert_rejected(self, result, pattern):
        self.assertEqual((result.returncode, result.stdout), (2, b""), result.stderr)
        self.assertRegex(result.stderr.decode(), rf"\Atimer-stress: .*{pattern}.*\n\Z")

    def assert_flags_rejected(self, pattern, *flags):
        self.assert_rejected(self.run_program(harness.find_program("timer-stress"), *flags), pattern)

    def test_values_may_have_separators_spaces_and_any_case(self):
        report = self.run_passing(
            "--timers", "1_000", "--duration", "20 ms", "--scenario", " Idle_Timeouts", "--backend", "EPOLL")
        self.assertEqual(report["backend"], "epoll")
        expected = {"timers": 1000, "duration_ns": 20_000_000, "scenario": "idle-timeouts"}
        self.assertLessEqual(expected.items(), report["settings"].items())

    def test_help_has_every_scenario_and_examples(self):
        text = self.run_stress("--help")
        for word in (*SCENARIOS, "soak", "tcp-flood", "tls-storm", "Examples:", "--max-p99"):
            self.assertIn(word, text)
        self.assertRegex(self.run_stress("--version"), r"\Atimer-stress \d+\.\d+\.\d+\n\Z")

    def test_an_invalid_value_gets_one_line_with_the_flag_and_an_example(self):
        for flag, value in (
                ("--timers", "lots"), ("--timers", "0"), ("--groups", "-1"), ("--threads", "1.5"), ("--seed", "a\nb"),
                ("--connections", ""), ("--duration", "5"), ("--duration", "0"), ("--duration", "never"),
                ("--slack", "1 furlong"), ("--scenario", "m"), ("--backend", "kqueue"), ("--max-p99", "fast")):
            with self.subTest(flag=flag, value=value):
                self.assert_flags_rejected(rf"{flag} .*; try {flag} \S+", flag, value)

    def test_other_errors_are_named_before_the_run(self):
        self.assert_flags_rejected("--frobnicate", "--frobnicate")
        self.assert_flags_rejected("--timers", "--timers")
        self.assert_flags_rejected("--precise and --slack", "--precise", "--slack", "1ms")
        self.assert_flags_rejected("--plot .*No such file", "--plot", self.make_directory() / "missing" / "plot.svg")
        self.environment["TACTUS_BACKEND"] = "kqueue"
        self.assert_flags_rejected("TACTUS_BACKEND")

    def test_a_tls_storm_is_rejected_in_a_build_without_tls(self):
        if harness.has_tls():
            self.skipTest("this build has TLS")
        self.assert_flags_rejected("tls-storm needs TLS.*-Dtls=enabled", "--scenario", "tls-storm")

    def test_a_load_beyond_memory_is_refused(self):
        self.assert_flags_rejected("memory.*--timers", "--timers", "1e15")
        if not harness.is_sanitized("timer-stress"):  # Sanitizers map terabytes.
            self.assert_rejected(self.run_with_ulimit("-v 400000", "--timers", "5M"), "ulimit -v")
            self.assertEqual(self.run_with_ulimit("-v 400000", *SHORT_RUN).returncode, 0)

    def test_a_load_beyond_the_hard_descriptor_limit_is_refused_and_the_soft_one_is_raised(self):
        self.assert_rejected(self.run_with_ulimit("-n 150", *SHORT_RUN), "descriptors.*150.*ulimit -Hn")
        self.assert_flags_rejected("descriptors", "--groups", "1e12")
        result = self.run_with_ulimit("-Sn 150", *SHORT_RUN, "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        self.assertEqual(json.loads(result.stdout)["traffic"]["opened"], 100)


if __name__ == "__main__":
    harness.main()
