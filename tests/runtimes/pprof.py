"""Reads the pprof export, which has the module and the address of every frame."""

import gzip
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Frame:
    """A call or a leaf, with its inlined calls left out. Generated code has no module."""

    module: str
    offset: int
    address: int = 0
    function: str = ""


@dataclass(frozen=True)
class Sample:
    frames: list[Frame]
    count: int
    weight_ns: int
    labels: dict[str, str]


def varint(data: Iterator[int], first: int) -> int:
    value, shift, byte = first & 0x7F, 7, first
    while byte & 0x80:
        byte = next(data)
        value |= (byte & 0x7F) << shift
        shift += 7
    return value


def packed(encoded: bytes) -> list[int]:
    data = iter(encoded)
    return [varint(data, first) for first in data]


class Message:
    """The fields of a protocol buffer by their numbers. The export has only these two types."""

    def __init__(self, encoded: bytes) -> None:
        self.number: defaultdict[int, int] = defaultdict(int)
        self.parts: defaultdict[int, list[bytes]] = defaultdict(list)
        data = iter(encoded)
        for first in data:
            field, wire_type = divmod(varint(data, first), 8)
            value = varint(data, next(data))
            if wire_type == 0:
                self.number[field] = value
            else:
                self.parts[field].append(bytes(next(data) for _ in range(value)))

    def messages(self, field: int) -> list["Message"]:
        return [Message(part) for part in self.parts[field]]


def read(path: Path) -> list[Sample]:
    """The numbers are those of the fields in pprof's profile.proto."""
    profile = Message(gzip.decompress(path.read_bytes()))
    texts = [part.decode() for part in profile.parts[6]]
    mappings = {each.number[1]: each.number for each in profile.messages(3)}
    functions = {each.number[1]: texts[each.number[2]] for each in profile.messages(5)}

    def frame(location: Message) -> Frame:
        address = location.number[3]
        function = functions[location.messages(4)[-1].number[1]]
        mapping = mappings.get(location.number[2])
        if mapping is None:
            return Frame("", 0, address, function)
        module = Path(texts[mapping[5]]).resolve().name
        return Frame(module, address - mapping[2] + mapping[4], address, function)

    frames = {each.number[1]: frame(each) for each in profile.messages(4)}
    return [
        Sample(
            [frames[location] for location in packed(b"".join(each.parts[1]))],
            packed(each.parts[2][0])[0],
            packed(each.parts[2][0])[1],
            {texts[label.number[1]]: texts[label.number[2]] for label in each.messages(3)},
        )
        for each in profile.messages(2)
    ]
