"""A study's run, left on disk: ten deep runs would take gigabytes, and a page needs one topic."""

import weakref
from bisect import bisect_left
from collections.abc import Iterator
from pathlib import Path

from ir_lab.core.run import Hit

_CHUNK = 1 << 20


class RunFile:
    """The file must be as `Run.write` left it, with each topic's rows together and in order."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")  # held open, since running the study again replaces it
        weakref.finalize(self, self._file.close)
        self._spans: dict[str, tuple[int, int]] = {}
        offset = 0
        while chunk := self._file.read(_CHUNK) + self._file.readline():
            for topic_id, size in _stretches(chunk):
                start, _ = self._spans.get(topic_id, (offset, offset))
                offset += size
                self._spans[topic_id] = start, offset

    @property
    def topic_ids(self) -> tuple[str, ...]:
        return tuple(self._spans)

    def hits(self, topic_id: str) -> list[Hit]:
        start, stop = self._spans.get(topic_id, (0, 0))
        self._file.seek(start)
        fields = self._file.read(stop - start).split()
        rows = enumerate(zip(fields[2::6], fields[4::6], strict=True), 1)
        return [Hit(doc_id.decode(), float(score), rank) for rank, (doc_id, score) in rows]


def _stretches(lines: bytes) -> Iterator[tuple[str, int]]:
    r"""Each topic and the size of its lines, by bisection, so that most are never looked at.

    >>> list(_stretches(b"1 a\n1 b\n10 a\n"))
    [('1', 8), ('10', 5)]
    """

    def is_past(place: int) -> bool:
        return not lines.startswith(prefix, lines.rfind(b"\n", 0, place) + 1)

    start = 0
    while start < len(lines):
        prefix = lines[start : lines.find(b" ", start) + 1]
        stop = bisect_left(range(len(lines)), True, start + 1, key=is_past)
        yield prefix[:-1].decode(), stop - start
        start = stop
