"""A dask scheduler and its workers as real processes, for the tests and the benchmark."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import distributed

# Without an address of its own, dask's status server listens on every interface.
_PRIVATE = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def local_cluster(folder: Path, n_workers: int) -> Iterator[distributed.Client]:
    """It writes `folder`/scheduler.json. A worker that dies is replaced."""
    file = folder / "scheduler.json"
    with ExitStack() as stack:
        log = stack.enter_context((folder / "dask.log").open("w"))

        def start(*arguments: str) -> None:
            command = [sys.executable, "-m", "dask", *arguments, *_PRIVATE]
            command += ["--scheduler-file", str(file)]
            process = subprocess.Popen(command, stdout=log, stderr=log, cwd=folder)
            stack.enter_context(process)
            stack.callback(process.terminate)

        start("scheduler", "--port", "0")
        if n_workers:
            start("worker", f"--nworkers={n_workers}", "--nthreads=1", "--local-directory=.")
        deadline = time.monotonic() + 60
        while not file.exists():
            if time.monotonic() > deadline:
                raise TimeoutError(f"the scheduler did not start; see {log.name}")
            time.sleep(0.05)
        client = distributed.Client(scheduler_file=str(file), set_as_default=False)
        stack.callback(client.close)
        if n_workers:
            client.wait_for_workers(n_workers, timeout=60)
        yield client
