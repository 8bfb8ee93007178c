"""A recording, as fiberscope's commands tell of it."""

import json
import re
from collections import Counter
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any

import pprof
from process import succeed

Json = dict[str, Any]


def seconds(time_ns: int) -> str:
    return f"{time_ns / 1e9:.6f}"


def weight(lines: Iterable[Json]) -> int:
    return sum(line["weight_ns"] for line in lines)


def is_thread(group: Json) -> bool:
    """Whether a group of `tasks` is only of threads' own stacks."""
    return all(name.endswith(" (thread)") for name in group["names"])


class Recording:
    def __init__(self, command: Path, path: Path, unstripped: Path | None) -> None:
        self.command = command
        self.path = path
        self.unstripped = unstripped

    def text(self, verb: str, *options: str) -> str:
        return succeed(self.command, verb, self.path, *options).out

    def json(self, verb: str, *options: str) -> Json:
        answer: Json = json.loads(self.text(verb, "--json", *options))
        return answer

    def with_addresses(self, *filters: str) -> list[pprof.Sample]:
        export = self.path.with_suffix(".pb.gz")
        self.text("export", "--format", "pprof", "-o", str(export), *filters)
        return pprof.read(export)

    def groups(self, time_ns: int) -> list[Json]:
        groups: list[Json] = self.json("tasks", "--at", seconds(time_ns))["groups"]
        return groups

    @cached_property
    def info(self) -> Json:
        return self.json("info")

    @cached_property
    def lines(self) -> list[Json]:
        export = self.text("export", "--format", "jsonl", "--drops")
        return [json.loads(line) for line in export.splitlines()]

    @cached_property
    def running(self) -> list[Json]:
        return [s for s in self.lines if s["kind"] == "sample" and s["state"] == "running"]

    @cached_property
    def worker_drops(self) -> list[Json]:
        return [s for s in self.lines if s["kind"] == "drop" and s["worker"] is not None]

    @cached_property
    def missed(self) -> list[Json]:
        return [drop for drop in self.worker_drops if drop["reason"] == "missed_tick"]

    def with_missed_ticks(self, samples: list[Json]) -> float:
        """The time that samples stand for, if their workers' missed ticks were like the others."""
        whole: Counter[int] = Counter()
        for line in self.lines:
            whole[line.get("worker", -1)] += line.get("weight_ns", 0)
        seen = whole.copy()
        for drop in self.missed:
            seen[drop["worker"]] -= drop["weight_ns"]
        return float(sum(s["weight_ns"] * whole[s["worker"]] / seen[s["worker"]] for s in samples))

    @cached_property
    def stripped_functions(self) -> list[tuple[range, str]]:
        if self.unstripped is None:
            return []
        listing = succeed("nm", "--demangle", "--print-size", self.unstripped).out
        return [
            (range(int(start, 16), int(start, 16) + int(size, 16)), name)
            for start, size, name in re.findall(r"^(\w+) (\w+) [tT] (.*)", listing, re.MULTILINE)
        ]

    def is_in(self, frame: str, function: str) -> bool:
        """Whether a frame's full name, or its address in a stripped program, is this function's."""
        module, _, offset = frame.partition("+0x")
        if offset and module == Path(self.info["command"][0]).name:
            at = int(offset, 16)
            frame = next((name for span, name in self.stripped_functions if at in span), frame)
        return frame.partition("(")[0] == function

    def passes_through(self, item: Json, function: str) -> bool:
        return any(self.is_in(frame, function) for frame in item.get("stack", []))
