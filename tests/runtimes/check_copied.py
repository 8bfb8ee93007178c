"""Checks of a runtime whose tasks share a stack, and are copied away when they park."""

from check_running import check_busy
from process import succeed
from recording import Recording, seconds
from rows import CopiedStacks
from verdict import Verdict

SHARE_SLACK = 0.08
# The interpreter, and the setting up of each call, take the rest of a task's time.
LEAST_IN_FUNCTION = 0.75
ADMISSION = "copies their stacks"


def check_copied(verdict: Verdict, recording: Recording, row: CopiedStacks) -> None:
    found = {
        name: check_busy(verdict, recording, name, part, LEAST_IN_FUNCTION)
        for name, part in row.shares.items()
    }
    busy = {name: each for name, each in found.items() if each is not None}
    total_ns = sum(each.time_ns for each in busy.values())
    verdict.figures["busy"] = "+".join(f"{each.time_ns / 1e9:.2f}" for each in busy.values()) + " s"
    tasks = {each.task for each in busy.values()}
    verdict.expect(len(tasks) == len(found), "busy", f"the tasks {tasks}", f"{len(found)} tasks")

    for name, each in busy.items():
        share = each.time_ns / total_ns
        verdict.expect(
            abs(share - row.shares[name]) <= SHARE_SLACK,
            "busy",
            f"{share:.0%} for the task in {name}",
            f"{row.shares[name]:.0%}, give or take {SHARE_SLACK:.0%}",
        )
        # No task switches within its function, so none can be seen waiting there either.
        wrong = [
            (sample["task"], sample["state"])
            for sample in recording.lines
            if recording.passes_through(sample, name)
            and (sample["task"] != each.task or sample["worker"] is None)
        ]
        verdict.expect(
            not wrong,
            "another's frames",
            f"{name} in {len(wrong)} samples, of {sorted(set(wrong))[:3]}",
            f"only while task {each.task} runs",
        )

    middle = seconds(recording.info["duration_ns"] // 2)
    said = succeed(recording.command, "tasks", recording.path, "--at", middle)
    is_said = ADMISSION in " ".join((said.out + said.err).split())
    verdict.figures["parked"] = "not shown" if is_said else "unsaid"
    verdict.expect(is_said, "tasks", "no word of the parked ones", f'a sentence with "{ADMISSION}"')
    recording.text("stalls")
