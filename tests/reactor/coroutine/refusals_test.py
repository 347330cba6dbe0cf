"""Common coroutine mistakes do not compile, and get a short error that names the remedy.

usage: refusals_test.py SOURCE_ROOT COMPILER...
"""

import subprocess
import sys

PREAMBLE = """
#include <tactus/net/tcp_server.hpp>
#include <tactus/reactor/synchronization.hpp>
#include <tactus/reactor/task_group.hpp>
#include <tactus/timers/remote_timers.hpp>
using namespace tactus;
struct Custom { bool start(Waker); void finish(); };
Task<int> compute();
"""

# A line with MISTAKE, what replaces that in the correct and in the wrong program, and a part of the expected error.
COROUTINE_AS_CALLBACK = ("{}", "-> Task<> { co_return; }", "pass it to tactus::spawn")
CASES = [
    ("timers.after(1s, []() MISTAKE).detach();", *COROUTINE_AS_CALLBACK),
    ("timers.every(1s, []() MISTAKE).detach();", *COROUTINE_AS_CALLBACK),
    ("peer.on_frame(Framing::lines(), [](Bytes) MISTAKE);", *COROUTINE_AS_CALLBACK),
    ("reactor.remote().post([]() MISTAKE);", *COROUTINE_AS_CALLBACK),
    ("RemoteTimers{timers}.after(1s, []() MISTAKE).detach();", *COROUTINE_AS_CALLBACK),
    ("Custom named; co_await MISTAKE;", "std::move(named)", "named", "would move from this named awaitable"),
    ("Event event; co_await MISTAKE;", "event.wait()", "event", "co_await needs a tactus::Awaitable"),
    ("spawn(reactor, []() MISTAKE).detach();", "-> Task<> { co_return; }", "{}", "spawn needs a coroutine"),
    ("spawn(reactor, MISTAKE).detach();", "Task<>{}", "compute()", "use TaskGroup::spawn_task"),
    ("TaskGroup{reactor}.spawn_task([]() MISTAKE);", "{ return compute(); }", "{}", "spawn_task needs a coroutine"),
    ("TcpServer server{reactor, {}, [](Connection) MISTAKE};", "{ return Task<>{}; }", "{ return compute(); }",
     "must return tactus::Task<>"),
]
MAX_LINES_PER_ERROR = 12


def get_compile_errors(lines):
    root, *compiler = sys.argv[1:]
    includes = [f"-I{root}/{layer}/include" for layer in ("reactor", "timers", "net")]
    program = PREAMBLE + "".join(
        f"Task<> use{index}(Reactor& reactor, TimerGroup& timers, Connection peer) {{\n{line}\nco_return; }}\n"
        for index, line in enumerate(lines))
    command = [*compiler, "-std=c++23", "-fsyntax-only", *includes, "-xc++", "-"]
    result = subprocess.run(command, input=program, capture_output=True, text=True, check=False)
    return result.stderr if result.returncode != 0 else ""


if errors := get_compile_errors(line.replace("MISTAKE", correct) for line, correct, _, _ in CASES):
    sys.exit(f"the correct program was rejected:\n{errors}")

# Compilers suppress an error that resembles an earlier one, so a program has at most one of each kind.
remaining = list(CASES)
while remaining:
    batch = {case[3]: case for case in remaining}.values()
    remaining = [case for case in remaining if case not in batch]
    errors = get_compile_errors(line.replace("MISTAKE", wrong) for line, _, wrong, _ in batch)
    for line, _, _, remedy in batch:
        if remedy not in errors:
            sys.exit(f"{line} was not rejected with '{remedy}':\n{errors}")
    line_count = sum(not line.startswith("In file included") for line in errors.splitlines())
    if len(batch) > 1 and line_count > MAX_LINES_PER_ERROR * len(batch):
        sys.exit(f"{len(batch)} mistakes gave over {MAX_LINES_PER_ERROR} lines each:\n{errors}")
