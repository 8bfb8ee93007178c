"""Gets the stack of a parked task from others than fiberscope, and compares stacks."""

import re
from collections.abc import Callable
from pathlib import Path

from pprof import Frame
from process import Failed, run

# The few instructions that call a task's entry function may be left out.
ROOT_SLACK = 1


def from_gdb(command: list[str]) -> list[Frame]:
    script = Path(__file__).with_name("backtrace_in_gdb.py")
    options = ["-nx", "-batch", "-iex", "set debuginfod enabled off", "-iex", "set auto-load off"]
    # With this, Julia tells gdb how to unwind the code that it generates.
    options += ["-ex", "set environment ENABLE_GDBLISTENER=1"]
    ended = run("gdb", *options, "-x", script, "--args", *command)
    found = re.findall(r"^frame (\d+) (.*)$", ended.out, re.MULTILINE)
    if not found:
        raise Failed(f"gdb gave no backtrace: {ended.err.strip()[-500:]}")
    return [Frame(module, int(offset)) for offset, module in found]


def from_runtime(standard_error: str) -> list[Frame]:
    """The frames that a workload printed, as Tarantool's fiber.info() spells them."""
    found = re.findall(r"^frame #\d+ +(0x\w+) in (.*)$", standard_error, re.MULTILINE)
    return [Frame("", 0, int(address, 16), function) for address, function in found]


# A call is known by its return address, or by the byte before.
def same_offset(ours: Frame, theirs: Frame) -> bool:
    return ours.module == theirs.module and theirs.offset - ours.offset in (0, 1)


def same_address(ours: Frame, theirs: Frame) -> bool:
    return theirs.address - ours.address in (0, 1)


def agreeing(
    ours: list[Frame], theirs: list[Frame], same: Callable[[Frame, Frame], bool], leaf_slack: int
) -> int:
    """How many frames two stacks share, or 0 if they differ beyond the slack at either end."""
    return max(
        (
            len(rest)
            for rest in (ours[skipped:] for skipped in range(leaf_slack + 1))
            for other in (theirs[skipped:] for skipped in range(leaf_slack + 1))
            if 0 <= len(other) - len(rest) <= ROOT_SLACK
            if all(map(same, rest, other))
        ),
        default=0,
    )


def spelled(frames: list[Frame]) -> str:
    return " < ".join(
        f"{frame.module}+{frame.offset:#x}" if frame.module else frame.function or "[generated]"
        for frame in frames
    )
