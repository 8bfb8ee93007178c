"""Checks of the time that a program ran: that it is kept, where it went, and whose it was."""

import math
import re
from collections import Counter
from dataclasses import dataclass

from perf import Leaf
from recording import Json, Recording, seconds, weight
from rows import BUSY_NS, Row
from verdict import Verdict

LEAST_KEPT = 0.98
# A function or a module is a top one if it has this share in either profile.
TOP_SHARE = 0.05


@dataclass(frozen=True)
class Busy:
    task: int
    middle_ns: int
    time_ns: float


def check_kept(verdict: Verdict, recording: Recording, row: Row, alone_cpu_ns: int) -> None:
    lost: Counter[str] = Counter()
    for drop in recording.worker_drops:
        if drop["reason"] != "missed_tick":
            lost[drop["reason"]] += drop["weight_ns"]
    running = weight(recording.running)
    kept = running / max(1, running + lost.total())
    verdict.figures["kept"] = f"{kept:.1%}"
    reasons = ", ".join(f"{time / 1e6:.0f} ms {reason}" for reason, time in lost.most_common())
    verdict.expect(
        kept >= LEAST_KEPT, "kept", f"{kept:.1%}, without {reasons}", f"{LEAST_KEPT:.0%} or more"
    )
    # Running time includes waits for a core, so on a loaded machine it has no upper bound.
    of_cpu = recording.with_missed_ticks(recording.running) / alone_cpu_ns
    verdict.figures["of cpu"] = f"{of_cpu:.0%}"
    verdict.expect(
        of_cpu >= row.least_cpu,
        "of cpu",
        f"{of_cpu:.0%} of the {alone_cpu_ns / 1e9:.2f} s that the program uses alone",
        f"{row.least_cpu:.0%} or more",
    )


def place_of(leaf: Leaf) -> str:
    """A module, or a function in it. Tools choose differently among the C library's aliases."""
    module, function = leaf
    if not function or "+0x" in function or module.startswith(("libc.so", "ld-linux")):
        return module
    return f"{function.partition('(')[0].partition('@')[0]} in {module}"


def check_against_perf(
    verdict: Verdict, recording: Recording, row: Row, theirs: Counter[Leaf]
) -> None:
    ours: Counter[Leaf] = Counter()
    for sample in recording.with_addresses("--states", "running"):
        if sample.frames and not sample.frames[0].function.startswith("[dropped"):
            module, function = sample.frames[0].module, sample.frames[0].function
            # A wrapper of a system call stands for the C library's function.
            if module.startswith("libfiberscope-preload"):
                module = "libc.so.6"
            # By count, because a sample's weight includes waits for a core, and perf's does not.
            ours[module, function] += sample.count
    if not verdict.expect(bool(ours and theirs), "perf", "a profile without samples", "two with"):
        return

    def shares(leaves: Counter[Leaf]) -> dict[str, float]:
        places: Counter[str] = Counter()
        for leaf, amount in leaves.items():
            places.update(dict.fromkeys((leaf[0], place_of(leaf)), amount))
        return {place: amount / leaves.total() for place, amount in places.items()}

    our_shares, their_shares = shares(ours), shares(theirs)
    worst = 0.0
    for place in sorted(our_shares.keys() | their_shares.keys()):
        our, their = our_shares.get(place, 0), their_shares.get(place, 0)
        if max(our, their) < TOP_SHARE:
            continue
        mean = (our + their) / 2
        error = math.sqrt(mean * (1 - mean) * (1 / len(recording.running) + 1 / theirs.total()))
        allowed = 4 * error + row.slack
        worst = max(worst, abs(our - their))
        verdict.expect(
            abs(our - their) <= allowed,
            "perf",
            f"{our:.1%} for {place or 'generated code'}",
            f"{their:.1%}, give or take {allowed:.1%}",
        )
    verdict.figures["off perf"] = f"{worst:.1%}"


def check_busy(
    verdict: Verdict, recording: Recording, function: str, share: float = 1, least: float = 0.9
) -> Busy | None:
    """Finds the task that spent this share of the busy time in the function."""
    samples = [each for each in recording.running if recording.passes_through(each, function)]
    time_ns = recording.with_missed_ticks(samples)
    right_ns = share * BUSY_NS
    verdict.expect(
        time_ns >= least * right_ns,
        "busy",
        f"{time_ns / 1e9:.2f} s in {function}",
        f"{right_ns / 1e9:.2f} s, or more under load",
    )
    if not samples:
        return None
    tasks: Counter[int] = Counter()
    for sample in samples:
        tasks[sample["task"]] += sample["weight_ns"]
    task, most = tasks.most_common(1)[0]
    verdict.expect(
        most >= LEAST_KEPT * tasks.total(),
        "busy",
        f"{function} under {len(tasks)} tasks, with {most / tasks.total():.1%} in the first",
        "one task",
    )
    busy = Busy(task, samples[len(samples) // 2]["time_ns"], time_ns)
    check_shown(verdict, recording, busy, function)
    return busy


def check_shown(verdict: Verdict, recording: Recording, busy: Busy, function: str) -> None:
    """`report` and `timeline` show the task in its function, and not as a thread's own stack."""

    def names_function(text: str) -> bool:
        return any(recording.is_in(word.rstrip(":,;"), function) for word in text.split())

    # Stripped code has a row for each address, however small.
    report = recording.text("report", "--by", "task", "--states", "running", "--min-share", "0")
    section = re.search(rf"^task {busy.task}\b(.*)\n(?:.+\n)+", report, re.MULTILINE)
    if section is None or "(thread)" in section[1]:
        verdict.expect(False, "report", f"{function} in a thread or in no task", "a task's section")
    else:
        verdict.expect(names_function(section[0]), "report", f"no {function}", "a row for it")
    timeline = recording.text(
        "timeline", "--states", "running", "--from", seconds(busy.middle_ns), "--limit", "200"
    )
    shown = re.findall(rf"^ *[\d.]+ +\d+ +\d+ +\d+ +{busy.task} .*", timeline, re.MULTILINE)
    verdict.expect(
        any(map(names_function, shown)),
        "timeline",
        f"no sample of task {busy.task} in {function} from {seconds(busy.middle_ns)} s",
        "most of them",
    )


def overlap(lines: list[Json], stall: Json) -> int:
    """How much of a stall these samples or drops stand for."""
    start, end = stall["time_ns"], stall["time_ns"] + stall["duration_ns"]
    return sum(
        max(0, min(end, line["time_ns"] + line["weight_ns"]) - max(start, line["time_ns"]))
        for line in lines
        if line["worker"] == stall["worker"]
    )


def check_stalls(
    verdict: Verdict, recording: Recording, busy: Busy | None, compiler: tuple[str, ...] = ()
) -> None:
    """No turn but the busy one is long, except through the machine's load or a JIT compiler."""
    stalls = recording.json("stalls")["stalls"]
    if busy is not None:
        turns = [each for each in stalls if each["task"] == busy.task]
        longest = max(turns, key=lambda each: int(each["duration_ns"]), default=None)
        duration_ns = longest["duration_ns"] if longest else 0
        verdict.expect(
            duration_ns >= 0.95 * BUSY_NS,
            "stalls",
            f"{len(turns)} of the busy task, the longest {duration_ns / 1e9:.2f} s",
            f"one of {BUSY_NS / 1e9:.2f} s, or more under load",
        )
        stalls = [each for each in stalls if each is not longest]
    excused = recording.missed + [
        sample
        for sample in recording.lines
        if sample["kind"] == "sample"
        and any(entry in frame for entry in compiler for frame in sample["stack"])
    ]
    invented = [
        each
        for each in stalls
        if each["duration_ns"] - each["descheduled_ns"] - overlap(excused, each) > 25_000_000
    ]
    verdict.figures["false stalls"] = str(len(invented))
    examples = ", ".join(
        f"task {each['task']} for {each['duration_ns'] / 1e6:.0f} ms at {seconds(each['time_ns'])}"
        for each in invented[:3]
    )
    verdict.expect(not invented, "stalls", f"{len(invented)} more, such as {examples}", "no others")
