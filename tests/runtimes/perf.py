"""Where `perf record` sees a program run."""

import re
import shutil
from collections import Counter
from pathlib import Path

from process import run, succeed

# A module's file name, and a function in it or "".
Leaf = tuple[str, str]

# Time in the kernel goes to the code that called it, as in fiberscope's stacks.
RECORD = ["perf", "record", "--quiet", "--no-buildid", "--no-buildid-cache", "--no-bpf-event"]
RECORD += ["--freq", "997", "--event", "cpu-clock", "-g", "--user-callchains"]


def why_not(scratch: Path) -> str | None:
    if shutil.which("perf") is None:
        return "it is not installed"
    trial = run(*RECORD, "-o", scratch, "--", "true")
    if trial.status != 0:
        return f"`perf record` exits with {trial.status}"
    if "cpu-clock:u" in succeed("perf", "evlist", "-i", scratch).out:
        return "it may not sample time in the kernel"
    return None


def leaves(command: list[str], data: Path) -> Counter[Leaf]:
    """Counts the samples of each leaf."""
    run(*RECORD, "-o", data, "--", *command)
    listing = succeed(
        "perf", "script", "-i", data, "--fields", "ip,sym,dso", "--max-stack", "1", "--no-inline"
    ).out
    return Counter(
        (Path(module).name, "" if function == "[unknown]" else function)
        for function, module in re.findall(r"^\s*[0-9a-f]+ (.*) \((.*)\)$", listing, re.MULTILINE)
    )
