"""What was measured in one row of the matrix, and what is wrong with it."""

from dataclasses import dataclass, field


@dataclass
class Verdict:
    figures: dict[str, str] = field(default_factory=dict)
    faults: list[str] = field(default_factory=list)

    def expect(self, holds: bool, check: str, seen: object, right: object) -> bool:
        if not holds:
            self.faults.append(f"{check}: saw {seen}; right is {right}")
        return holds
