"""A dask cluster as the place where work is done. Dask schedules, and redoes what is lost."""

import logging
import secrets
import warnings
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from ir_lab.core.checksums import versions
from ir_lab.core.errors import UserError, import_extra, note
from ir_lab.core.executor import Advance, cluster_in_use, in_order

T = TypeVar("T")
R = TypeVar("R")

_CONNECT_SECONDS = 3
_WATCH_SECONDS = 5  # between looks at whether any worker is left
_TASKS_AHEAD = 4  # for each slot, so that one slow task does not leave the others idle


@contextmanager
def on_cluster(cluster: Any) -> Iterator[None]:
    """Within the block, indexing, encoding, searching and tuning go to the workers of `cluster`.

    It is a scheduler's address, the JSON file that a scheduler wrote, a dask `Client`, or a dask
    cluster such as a `SLURMCluster`. With None, the work is done on this machine.
    """
    with ExitStack() as stack:
        workers = None if cluster is None else _Dask(_client(cluster, stack))
        stack.callback(cluster_in_use.reset, cluster_in_use.set(workers))
        yield


def _client(cluster: Any, stack: ExitStack) -> Any:
    distributed = import_extra("distributed", extra="cluster")
    if isinstance(cluster, distributed.Client):
        return cluster
    options: dict[str, Any] = {"timeout": _CONNECT_SECONDS, "set_as_default": False}
    try:
        if isinstance(cluster, str | Path) and str(cluster).endswith(".json"):
            Path(cluster).stat()  # dask would wait for it for ever
            client = distributed.Client(scheduler_file=str(cluster), **options)
        elif cluster:
            client = distributed.Client(cluster, **options)
        else:  # dask would start a cluster of its own
            raise ValueError("the address is empty")
    except (OSError, TypeError, ValueError) as error:
        raise UserError(
            f"cannot reach a dask scheduler at {cluster!r} ({error}); start one with `dask "
            "scheduler`, and give the address that it prints, such as tcp://127.0.0.1:8786"
        ) from None
    # It logs tracebacks about a lost scheduler, which we report in a line.
    logger = logging.getLogger("distributed.client")
    stack.callback(logger.setLevel, logger.level)
    logger.setLevel(logging.CRITICAL)
    stack.callback(client.close)
    return client


class _Dask:
    def __init__(self, client: Any) -> None:
        self._client, self._address = client, client.scheduler.address
        self.require_workers()

    def require_workers(self) -> None:
        if not self._threads():
            note(f"{self._address} has no workers; waiting for some to join.")
            with self._explained():
                self._client.wait_for_workers(1)

    def slots(self) -> int:
        return max(1, self._threads())

    def map(
        self, work: Callable[[T, Advance], R], items: Iterable[T], advance: Advance
    ) -> Iterator[R]:
        from ir_lab.core.tasks import packed

        job, shared, noted = secrets.token_hex(16), packed(work), set()
        started = (self._start(job, shared, packed(item)) for item in items)
        # Dask cancels a task when its future is let go, as these are after an error.
        with self._explained():
            for outcome in in_order(started, ahead=lambda: _TASKS_AHEAD * self.slots()):
                for message in outcome.notes:
                    if message not in noted:
                        noted.add(message)
                        note(message)
                advance(outcome.progress)
                yield outcome.result

    def _start(self, job: str, work: bytes, item: bytes) -> "_Task":
        from ir_lab.core.tasks import perform

        with warnings.catch_warnings():
            # Dask would have large inputs sent ahead to a worker, and they would die with it.
            warnings.filterwarnings("ignore", "Sending large graph")
            key = f"ir_lab-{secrets.token_hex(16)}"
            future = self._client.submit(perform, job, work, item, versions(), key=key)
        return _Task(future, self)

    def _threads(self) -> int:
        with self._explained():
            return sum(self._client.nthreads().values())

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from distributed import KilledWorker
        from distributed.client import ClosedClientError
        from distributed.comm import CommClosedError

        try:
            yield
        except KilledWorker:
            raise UserError(
                "one task has ended several workers, most likely by taking too much memory; "
                "raise their --memory-limit, and see their logs"
            ) from None
        except (CancelledError, ClosedClientError, CommClosedError):
            raise UserError(
                f"lost the scheduler at {self._address}; start it again, and repeat the command"
            ) from None


class _Task(NamedTuple):
    future: Any
    cluster: _Dask

    def done(self) -> bool:
        return self.future.done()

    def result(self) -> Any:
        while not self.done():
            with suppress(TimeoutError):
                return self.future.result(timeout=_WATCH_SECONDS)
            self.cluster.require_workers()
        return self.future.result()
