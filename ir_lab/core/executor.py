"""Work spread over threads or over a cluster's workers, with results in the order of the input.

`spread` takes the large pieces of a job, such as shards, and `ordered_map` the small ones within.
On one machine the pieces go one by one, and each uses every thread. On a cluster they go at once,
and each uses one.
"""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sized
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from typing import Protocol, TypeVar

from ir_lab.core.arguments import require_counts

T = TypeVar("T")
R = TypeVar("R")
R_co = TypeVar("R_co", covariant=True)
Advance = Callable[[float], None]


class Pending(Protocol[R_co]):
    def done(self) -> bool: ...

    def result(self) -> R_co: ...


class Workers(Protocol):
    def slots(self) -> int:
        """How many tasks can run at once."""

    def map(
        self, work: Callable[[T, Advance], R], items: Iterable[T], advance: Advance
    ) -> Iterator[R]: ...


cluster_in_use: ContextVar[Workers | None] = ContextVar("cluster_in_use", default=None)
on_worker = ContextVar("on_worker", default=False)


def thread_count(threads: int | None) -> int:
    """`threads`, or by default the number of cores that this process may use."""
    if threads is None:
        restricted = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if restricted else os.cpu_count() or 1
    require_counts(threads=threads)
    return threads


def wanted_tasks() -> int:
    """Into how many pieces to cut a job for `spread`. Two for each slot even out their times."""
    cluster = cluster_in_use.get()
    return 2 * cluster.slots() if cluster else 1


def spread(work: Callable[[T, Advance], R], items: Iterable[T], advance: Advance) -> Iterator[R]:
    """`work(item, advance)` for each item: here, or on the workers of the cluster in use.

    A worker that dies has its items done again, so `work` must bear being repeated.
    """
    if cluster := cluster_in_use.get():
        return cluster.map(work, items, advance)
    return (work(item, advance) for item in items)


def ordered_map(work: Callable[[T], R], items: Iterable[T], *, threads: int) -> Iterator[R]:
    """Like `map`, on `threads` threads."""
    if threads == 1 or on_worker.get() or (isinstance(items, Sized) and len(items) < 2):
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(threads)
    try:
        started = (pool.submit(copy_context().run, work, item) for item in items)
        yield from in_order(started, ahead=lambda: threads)
    finally:
        pool.shutdown(cancel_futures=True)


def in_order(started: Iterable[Pending[R]], *, ahead: Callable[[], int]) -> Iterator[R]:
    """The results of `started`, which is read only a little ahead, so that memory is bounded."""
    pending: deque[Pending[R]] = deque()
    for task in started:
        pending.append(task)
        while pending and (pending[0].done() or len(pending) > ahead()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()
