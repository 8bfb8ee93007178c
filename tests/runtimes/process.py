"""Runs a program to its end."""

import os
import resource
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

LIMIT_SECONDS = 120


class Failed(Exception):
    """A program that should have worked did not."""


@dataclass(frozen=True)
class Ended:
    status: int
    out: str
    err: str
    cpu_ns: int


def children_cpu_ns() -> int:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return round((usage.ru_utime + usage.ru_stime) * 1e9)


def run(*command: str | Path) -> Ended:
    before = children_cpu_ns()
    with subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        errors="replace",
        start_new_session=True,
    ) as child:
        try:
            out, err = child.communicate(timeout=LIMIT_SECONDS)
        except subprocess.TimeoutExpired:
            raise Failed(f"{spelled(command)} still ran after {LIMIT_SECONDS} s") from None
        finally:
            if child.returncode is None:
                os.killpg(child.pid, signal.SIGKILL)
    return Ended(child.wait(), out, err, children_cpu_ns() - before)


def succeed(*command: str | Path) -> Ended:
    ended = run(*command)
    if ended.status != 0:
        raise Failed(f"{spelled(command)} exited with {ended.status}: {ended.err.strip()[-500:]}")
    return ended


def spelled(command: tuple[str | Path, ...]) -> str:
    return " ".join(map(str, command))
