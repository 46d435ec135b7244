"""Reads pprof files for the tests, independently of podprof's own code."""

import gzip
import subprocess
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from support.tools import BUILD, go_environment, is_prebuilt, tool

PREBUILT_READER = BUILD / "tests" / "pprof"
Frame = namedtuple("Frame", "name file line")


class Sample(namedtuple("Sample", "frames values labels")):
    """Frames run from the leaf to the root, inlined ones included."""

    @property
    def names(self):
        return [frame.name for frame in self.frames]


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 0x7F) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 0x80:
            return value - (value >> 63 << 64), at


class _Message(defaultdict):
    def __init__(self, data):
        super().__init__(list)
        at = 0
        while at < len(data):
            key, at = _varint(data, at)
            value, at = _varint(data, at)
            if key & 7 == 2:
                value, at = data[at : at + value], at + value
            self[key >> 3].append(value)

    def number(self, field):
        return self[field][-1] if self[field] else 0

    def numbers(self, field):
        for item in self[field]:
            if isinstance(item, int):
                yield item
                continue
            at = 0
            while at < len(item):
                value, at = _varint(item, at)
                yield value

    def messages(self, field):
        return [_Message(item) for item in self[field]]


class Profile:
    def __init__(self, source):
        """Takes a path, or a profile's bytes."""
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        top = _Message(gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        text = [item.decode() for item in top[6]]
        functions = {f.number(1): (text[f.number(2)], text[f.number(4)]) for f in top.messages(5)}
        locations = {
            place.number(1): [Frame(*functions[line.number(1)], line.number(2)) for line in place.messages(4)]
            for place in top.messages(4)
        }
        self.sample_types = [(text[kind.number(1)], text[kind.number(2)]) for kind in top.messages(1)]
        self.period_type = next(((text[kind.number(1)], text[kind.number(2)]) for kind in top.messages(11)), None)
        self.mappings = {text[mapping.number(5)]: text[mapping.number(6)] for mapping in top.messages(3)}
        self.comments = [text[index] for index in top.numbers(13)]
        self.time, self.duration, self.period = top.number(9), top.number(10), top.number(12)
        self.samples = [
            Sample(
                [frame for place in sample.numbers(1) for frame in locations[place]],
                list(sample.numbers(2)),
                {text[label.number(1)]: text[label.number(2)] or label.number(3) for label in sample.messages(3)},
            )
            for sample in top.messages(2)
        ]

    def total(self, *names, column=-1):
        """The amount in stacks that hold all of `names`."""
        return sum(sample.values[column] for sample in self.samples if set(names) <= set(sample.names))

    def share(self, *names):
        """The same, as a percentage."""
        return 100 * self.total(*names) / self.total()

    def leaves(self):
        amounts = Counter()
        for sample in self.samples:
            amounts[sample.names[0] if sample.frames else ""] += sample.values[-1]
        return amounts

    def __repr__(self):
        stacks = Counter()
        for sample in self.samples:
            stacks[" < ".join(sample.names)] += sample.values[-1]
        return "\n".join(f"{amount:>12} {stack}" for stack, amount in stacks.most_common(20))


def go_pprof(*arguments):
    """What the reference reader prints."""
    reader = [PREBUILT_READER] if is_prebuilt(PREBUILT_READER) else [tool("go", "go"), "tool", "pprof"]
    command = [*reader, "-symbolize=none", *map(str, arguments)]
    return subprocess.run(command, env=go_environment(), check=True, capture_output=True, text=True).stdout
