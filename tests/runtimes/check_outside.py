"""Checks of a program that is read from outside: live, sampled, and in core files."""

import json
import os
import resource
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from check_waiting import count, spelled, waiting
from process import LIMIT_SECONDS, Failed, succeed
from recording import Json, Recording
from rows import FINISHED, PARKED, Fibers, Queue
from verdict import Verdict

Program = tuple[subprocess.Popen[bytes], Path]


@contextmanager
def started(command: list[str], beside: Path) -> Iterator[Program]:
    """The program, kept busy, in a folder of its own for its core file."""
    most = resource.getrlimit(resource.RLIMIT_CORE)[1]
    with tempfile.TemporaryDirectory(dir=beside) as folder, subprocess.Popen(
        command,
        cwd=folder,
        env={**os.environ, "BUSY_SECONDS": str(LIMIT_SECONDS)},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as child:
        try:
            resource.prlimit(child.pid, resource.RLIMIT_CORE, (most, most))
            yield child, Path(folder)
        finally:
            child.kill()


def listing(recording: Recording, *source: str | Path) -> Json:
    answer: Json = json.loads(succeed(recording.command, "tasks", "--json", *source).out)
    return answer


def await_listing(recording: Recording, pid: int, is_ready: Callable[[Json], bool]) -> Json:
    deadline = time.monotonic() + LIMIT_SECONDS / 2
    while time.monotonic() < deadline:
        time.sleep(0.2)
        if is_ready(tasks := listing(recording, "--pid", str(pid))):
            return listing(recording, "--pid", str(pid))
    raise Failed(f"from outside, it never got busy: {spelled(tasks['groups'])}")


def other_listings(recording: Recording, program: Program) -> Iterator[tuple[str, Json]]:
    child, folder = program
    sampled = folder / "sampled.fscope"
    pid = str(child.pid)
    flags = ("--all-tasks", "--duration=0.3")
    succeed(recording.command, "record", "--pid", pid, *flags, "-o", sampled)
    yield "sampled", listing(recording, sampled, "--at", "0.2")
    succeed("gcore", "-o", folder / "gcore", pid)
    yield "gcore", listing(recording, folder / f"gcore.{pid}")
    # No runtime handles this signal. The system may be set to keep no core file, or to move it.
    child.send_signal(signal.SIGXCPU)
    child.wait(LIMIT_SECONDS)
    for core in folder.glob("core*"):
        yield "core", listing(recording, core)


def check_listing(
    verdict: Verdict, recording: Recording, source: str, tasks: Json, parked_in: str, others: int
) -> None:
    groups = waiting(tasks["groups"])
    through = [group for group in groups if recording.passes_through(group, parked_in)]
    parked = max((group["count"] for group in through), default=0)
    rest = count(groups) - parked
    verdict.figures[source] = f"{parked}+{rest}"
    verdict.expect(
        parked == PARKED and rest <= others and tasks["in_doubt"] == 0,
        f"from outside, {source}",
        f"{spelled(groups)}; in doubt: {spelled(tasks['doubtful_groups'])}",
        f"{PARKED} through {parked_in}, at most {others} more, and none of {FINISHED} finished",
    )


def check_from_outside(verdict: Verdict, recording: Recording, row: Fibers, others: int) -> None:
    def is_busy(tasks: Json) -> bool:
        running = [group for group in tasks["groups"] if group["state"] == "running"]
        return any(recording.passes_through(group, row.busy_in) for group in running)

    with started(row.command, recording.path.parent) as program:
        live = await_listing(recording, program[0].pid, is_busy)
        check_listing(verdict, recording, "live", live, row.parked_in, others)
        for source, tasks in other_listings(recording, program):
            check_listing(verdict, recording, source, tasks, row.parked_in, others)


def check_qemu_from_outside(verdict: Verdict, recording: Recording, row: Queue) -> None:
    """Reads of a quick disk finish and leave their coroutines in a pool. A slow one's wait."""

    def reads(latency_ns: int, number: int) -> list[str]:
        return [f"open -o driver=null-co,latency-ns={latency_ns}", *["aio_read -q 0 512"] * number]

    def is_idle(tasks: Json) -> bool:
        # Only its last step sleeps for longer than the quick disk takes.
        before = (Path(f"/proc/{program[0].pid}") / "schedstat").read_text()
        time.sleep(0.3)
        is_same = (Path(f"/proc/{program[0].pid}") / "schedstat").read_text() == before
        return is_same and all(group["state"] != "running" for group in tasks["groups"])

    steps = [*reads(10**6, FINISHED), "aio_flush", "close", *reads(10**12, PARKED)]
    command = ["qemu-io", *(f"-c{step}" for step in [*steps, f"sleep {LIMIT_SECONDS}000"])]
    with started(command, recording.path.parent) as program:
        live = await_listing(recording, program[0].pid, is_idle)
        check_listing(verdict, recording, "live", live, row.parked_in, 0)
        for source, tasks in other_listings(recording, program):
            check_listing(verdict, recording, source, tasks, row.parked_in, 0)
