"""Checks of the tasks that wait: how many there are, and their stacks."""

import statistics
from itertools import takewhile

import backtraces
from pprof import Frame
from recording import Json, Recording, is_thread, seconds
from rows import FINISHED, PARKED, Fibers, Queue
from verdict import Verdict


def waiting(groups: list[Json]) -> list[Json]:
    return [g for g in groups if g["state"] in ("parked", "ready", "new") and not is_thread(g)]


def count(groups: list[Json]) -> int:
    return sum(group["count"] for group in groups)


def spelled(groups: list[Json]) -> str:
    def where(group: Json) -> str:
        frames = [frame.partition("(")[0][:60] for frame in group.get("stack", [])[:3]]
        return " < ".join(frames) or f"[{group.get('dropped')}]"

    return ", ".join(f"{g['count']} {g['state']} in {where(g)}" for g in groups[-4:]) or "none"


def check_parked(
    verdict: Verdict, recording: Recording, row: Fibers, time_ns: int, others: int
) -> list[Frame]:
    """Gives the stack of one of the parked tasks, if they are there."""
    groups = waiting(recording.groups(time_ns))
    through = [
        group
        for group in groups
        if group["state"] == "parked" and recording.passes_through(group, row.parked_in)
    ]
    # The runtime's own tasks may pass through that function too.
    parked = max(through, key=lambda group: int(group["count"]), default={"count": 0})
    rest = [group for group in groups if group is not parked]
    verdict.figures["parked"] = f"{parked['count']}/{PARKED}"
    verdict.figures["others"] = f"{count(rest)}/{others}"
    verdict.expect(
        parked["count"] == PARKED,
        f"parked at {seconds(time_ns)} s",
        spelled(groups),
        f"one group of {PARKED} through {row.parked_in}",
    )
    verdict.expect(
        count(rest) <= others,
        f"others at {seconds(time_ns)} s",
        spelled(rest),
        f"at most the runtime's own {others}, and none of the {FINISHED} that finished",
    )
    if not through:
        return []
    samples = recording.with_addresses(
        *("--tasks", str(parked["longest_waiting_task"]), "--states", "parked"),
        *("--from", seconds(time_ns), "--to", seconds(time_ns + 10_000_000)),
    )
    frames = samples[0].frames if samples else []
    return [frame for frame in frames if not frame.function.startswith("[cut")]


def check_stack(
    verdict: Verdict, row: Fibers, ours: list[Frame], of_gdb: list[Frame], of_runtime: list[Frame]
) -> None:
    shared = backtraces.agreeing(ours, of_gdb, backtraces.same_offset, row.leaf_slack)
    note = ""
    if shared == 0 and any(not frame.module for frame in of_gdb):
        # Generated code has unwind information only for a debugger, so a walk may end there.
        near, theirs = (list(takewhile(lambda f: f.module, each)) for each in (ours, of_gdb))
        shared = backtraces.agreeing(near, theirs, backtraces.same_offset, row.leaf_slack)
        note = ", to JIT"
    verdict.figures["gdb's frames"] = f"{shared}/{len(of_gdb)}{note}"
    verdict.expect(shared > 0, "gdb's frames", backtraces.spelled(ours), backtraces.spelled(of_gdb))
    if of_runtime:
        # Tarantool's own walk gets the innermost frame wrong.
        verdict.expect(
            backtraces.agreeing(ours, of_runtime, backtraces.same_address, leaf_slack=2) > 0,
            "the runtime's frames",
            backtraces.spelled(ours),
            backtraces.spelled(of_runtime),
        )


def check_queue(verdict: Verdict, recording: Recording, row: Queue) -> None:
    counts, astray = [], []
    for twentieth in range(3, 18):
        time_ns = recording.info["duration_ns"] * twentieth // 20
        groups = waiting(recording.groups(time_ns))
        counts.append(count(groups))
        # One that woke as it was walked has no stack.
        astray += [
            group
            for group in groups
            if "dropped" not in group
            and group["state"] == "parked"
            and not recording.passes_through(group, row.parked_in)
        ]
    usual = statistics.median_low(counts)
    verdict.figures["parked"] = f"{usual}/{row.depth}"
    # A request that completes starts the next before its own coroutine ends. A listener that loses
    # its core in mid-round sees both the tasks from before and those from after.
    most = row.depth + 1
    verdict.expect(
        row.depth / 2 <= usual <= most and max(counts) <= 2 * most,
        "parked",
        f"{counts} at moments throughout",
        f"mostly {row.depth // 2} to {most}, and never over {2 * most}",
    )
    verdict.expect(not astray, "parked", spelled(astray), f"stacks through {row.parked_in}")
