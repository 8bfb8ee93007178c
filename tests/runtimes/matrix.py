"""Runs rows of the matrix, judges them and prints the table. scripts/test-runtimes prepares them.

usage: matrix.py FIBERSCOPE BUILD_DIR ENVIRONMENTS_DIR ROW...
"""

import hashlib
import re
import sys
from pathlib import Path

import backtraces
import perf
from check_copied import check_copied
from check_outside import check_from_outside, check_qemu_from_outside
from check_running import check_against_perf, check_busy, check_kept, check_stalls
from check_waiting import check_parked, check_queue, check_stack
from process import Ended, Failed, run
from recording import Recording
from rows import FINISHED, PARKED, CopiedStacks, Fibers, Queue, Row, all_rows
from verdict import Verdict

COLUMNS = ["kept", "of cpu", "off perf", "busy", "parked", "others", "gdb's frames", "false stalls"]
OUTSIDE = ["live", "sampled", "gcore", "core"]
LEGEND = """
kept: of the running time, missed ticks aside. of cpu: that time against the processor time of a run
alone. off perf: the largest difference in the share of a top function or module. parked, others and
gdb's frames: seen/known, where others are the most tasks that the runtime has of its own.
live, sampled, gcore and core: the parked tasks + the others, of a run with no fiberscope in it."""


def outcome(row: Row, ended: Ended) -> tuple[int, str]:
    """The exit status and the output, less the time that `qemu-img bench` says it took."""
    output = re.sub(r"completed in [\d.]+ seconds", "completed", ended.out)
    if row.writes is not None and row.writes.exists():
        output += hashlib.sha256(row.writes.read_bytes()).hexdigest()
        row.writes.unlink()
    return ended.status, output


def own_listing(row: Row, alone: Ended) -> dict[str, int]:
    """The counts that a workload printed. Raises unless they are the known answer."""
    counts = {key: int(count) for key, count in re.findall(r"^(\w+) (\d+)$", alone.out, re.M)}
    is_right = (counts.get("finished"), counts.get("parked")) == (FINISHED, PARKED)
    if alone.status != row.status or not (is_right or isinstance(row, Queue)):
        raise Failed(f"alone, it exits with {alone.status} and prints {alone.out + alone.err!r}")
    return counts


def judge_fibers(
    verdict: Verdict, recording: Recording, row: Fibers, others: int, standard_error: str
) -> None:
    busy = check_busy(verdict, recording, row.busy_in)
    verdict.figures["busy"] = f"{busy.time_ns / 1e9 if busy else 0:.2f} s"
    check_stalls(verdict, recording, busy, row.compiler)
    time_ns = busy.middle_ns if busy else recording.info["duration_ns"] * 2 // 3
    if stack := check_parked(verdict, recording, row, time_ns, others):
        of_runtime = backtraces.from_runtime(standard_error)
        check_stack(verdict, row, stack, backtraces.from_gdb(row.command), of_runtime)


def judge(verdict: Verdict, row: Row, recording: Recording, has_perf: bool) -> None:
    alone = run(*row.command)
    listing, right = own_listing(row, alone), outcome(row, alone)
    recording.path.unlink(missing_ok=True)
    ended = run(
        recording.command, "record", "--all-tasks", "-o", recording.path, "--", *row.command
    )
    recording.path.with_suffix(".log").write_text(ended.err)
    seen = outcome(row, ended)
    verdict.expect(seen == right, "status and output", seen, right)
    verdict.figures["switch routines"] = ", ".join(
        f"{each.get('name') or each.get('address')} in {Path(each.get('module') or '').name}"
        f" ({each.get('kind')}, {each.get('how') if each.get('followed') else 'not followed'})"
        for each in recording.info.get("switch_routines", [])
    )

    check_kept(verdict, recording, row, alone.cpu_ns)
    if has_perf:
        leaves = perf.leaves(row.command, recording.path.with_suffix(".perf"))
        check_against_perf(verdict, recording, row, leaves)
    if isinstance(row, Fibers):
        judge_fibers(verdict, recording, row, listing.get("others", row.others), ended.err)
        check_from_outside(verdict, recording, row, listing.get("others", row.others))
    elif isinstance(row, CopiedStacks):
        check_copied(verdict, recording, row)
    elif isinstance(row, Queue):
        check_stalls(verdict, recording, None)
        check_queue(verdict, recording, row)
        recording.text("report")
        recording.text("timeline", "--limit", "200")
        if row.writes is None:
            check_qemu_from_outside(verdict, recording, row)


def print_table(verdicts: dict[str, Verdict]) -> None:
    columns = [*COLUMNS, *OUTSIDE, "switch routines"]
    lines = [["row", "result", *columns]] + [
        [name, "FAILED" if each.faults else "ok", *(each.figures.get(c) or "-" for c in columns)]
        for name, each in verdicts.items()
    ]
    widths = [max(map(len, column)) for column in zip(*lines)]
    print()
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
    print(LEGEND)


def main(command: Path, build: Path, environments: Path, names: list[str]) -> int:
    results = build / "results"
    results.mkdir(exist_ok=True)
    no_perf = perf.why_not(results / "trial.perf")
    if no_perf:
        print(f"Nothing is compared with perf here: {no_perf}.")
    rows = all_rows(build, environments)
    verdicts = {name: Verdict() for name in names}
    for name, verdict in verdicts.items():
        recording = Recording(command, results / f"{name}.fscope", rows[name].unstripped)
        try:
            judge(verdict, rows[name], recording, no_perf is None)
        except Failed as failure:
            verdict.faults.append(str(failure))
        print(f"{name}: {'FAILED' if verdict.faults else 'ok'}", *verdict.faults, sep="\n  ")
        sys.stdout.flush()
    print_table(verdicts)
    return int(any(verdict.faults for verdict in verdicts.values()))


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), Path(sys.argv[3]), sys.argv[4:]))
