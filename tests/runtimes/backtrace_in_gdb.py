"""Run by gdb: prints the stack of a task as it parks, as lines of "frame OFFSET MODULE".

The program calls getppid() in each task that is about to park. One task is stepped from there until
the stack pointer leaves its stack, which shows the call that switches. The next is stopped at that
call. So nothing need be known of the runtime, and it may be stripped.
"""

from pathlib import Path

import gdb

# The first tasks may bind symbols or compile code on their way, and the runtime may call it too.
SKIPPED_CALLS = 10
MOST_STEPS = 50_000
MOST_FRAMES = 100
# Less than any stack, and more than any frame on the way.
LEAP_BYTES = 16 * 1024


def do(command: str) -> None:
    gdb.execute(command, to_string=True)


def register(name: str) -> int:
    return int(gdb.newest_frame().read_register(name))


def step_to_switch() -> tuple[int, int]:
    """Gives the innermost call that is open at the switch, and its return address."""
    calls: list[tuple[int, int]] = []
    for _ in range(MOST_STEPS):
        pc, sp = register("pc"), register("sp")
        if calls and calls[-1][1] == pc:
            calls.pop()
        instruction = gdb.newest_frame().architecture().disassemble(pc)[0]
        if {"call", "bl", "blr"} & set(instruction["asm"].split()[:2]):
            calls.append((pc, pc + instruction["length"]))
        do("stepi")
        if abs(register("sp") - sp) > LEAP_BYTES:
            return calls[-1]
    raise gdb.GdbError("the task did not switch")


def locate(address: int) -> tuple[int, str]:
    """Gives the offset in the module's file, and that module. Generated code has none."""
    for line in Path(f"/proc/{gdb.selected_inferior().pid}/maps").read_text().splitlines():
        span, permissions, offset, _, _, *rest = line.split(maxsplit=5)
        low, high = (int(each, 16) for each in span.split("-"))
        path = "".join(rest)
        if low <= address < high and "x" in permissions:
            if not Path(path).is_file():
                return 0, ""
            return address - low + int(offset, 16), Path(path).name
    raise LookupError


def main() -> None:
    do("handle SIGSEGV SIGUSR2 nostop noprint pass")
    do("catch syscall getppid")
    do("run")
    # Each call stops twice, so this ends as one leaves the kernel.
    do(f"continue {2 * SKIPPED_CALLS + 1}")
    do("set scheduler-locking step")
    call, return_address = step_to_switch()
    do("continue")
    do("delete")
    do(f"break *{call:#x} thread {gdb.selected_thread().num}")
    do("continue")
    addresses: list[int] = []
    frame = gdb.newest_frame()
    while frame is not None and len(addresses) < MOST_FRAMES:
        if frame.type() not in (gdb.INLINE_FRAME, gdb.TAILCALL_FRAME):
            addresses.append(int(frame.pc()))
        frame = frame.older()
    # Past a task's root, gdb goes on with whatever is on the stack.
    for address in [return_address, *addresses[1:]]:
        try:
            print("frame", *locate(address))
        except LookupError:
            break
    do("kill")


main()
