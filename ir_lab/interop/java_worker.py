"""The child process that runs Lucene. Its side of each request is in the package jvm."""

import atexit
import functools
import json
import os
import subprocess
import sys
import threading
from contextlib import suppress
from tempfile import TemporaryFile
from typing import IO, Any

from ir_lab.core.errors import UserError
from ir_lab.interop.java import anserini_jar, find_java

_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:-UsePerfData",  # a file that a killed process would leave behind
    "-Xrs",  # signals end the process at once
    f"-Djava.util.logging.config.file={os.devnull}",  # or Lucene's greeting is its last words
    # Log4j's own logger is slow to start, and looks up this machine's name.
    "-Dlog4j2.loggerContextFactory=org.apache.logging.log4j.simple.SimpleLoggerContextFactory",
)


class JavaError(UserError):
    """An exception in the worker. `kind` is the name of its class."""

    def __init__(self, kind: str, cause: str) -> None:
        super().__init__(kind, cause)
        self.kind, self.cause = kind, cause

    def __str__(self) -> str:
        return f"Lucene failed with {self.kind}: {self.cause}"


class Worker:
    """Java starts at the first request. It ends on `close`, on Ctrl-C, or when this process does.

    `heap` is its most memory in bytes; Java's default is a quarter of the machine's.
    """

    def __init__(self, heap: int | None = None) -> None:
        self._heap = heap
        self._process: subprocess.Popen[bytes] | None = None
        self._lock = threading.Lock()

    def ask(self, verb: str, **values: Any) -> Any:
        """The values and the answer are whatever JSON holds, and NumPy's numbers."""
        request = json.dumps({"verb": verb, **values}, default=lambda array: array.tolist())
        with self._lock:
            if not self._process:
                self._start()
            assert self._process and self._process.stdin and self._process.stdout
            try:
                self._process.stdin.write(f"{request}\n".encode())
                self._process.stdin.flush()
                answer = json.loads(self._process.stdout.readline())
            except (json.JSONDecodeError, BrokenPipeError):
                cause = f"Java ended with status {self._process.wait()}{_last_words(self._log)}"
                self.close()
                raise UserError(cause) from None
            except BaseException:  # a late answer would be taken for the next request's
                self.close()
                raise
        if "error" in answer:
            raise JavaError(*answer["error"])
        return answer["value"]

    @property
    def has_died(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), self._log, process:
                process.kill()

    def _start(self) -> None:
        environment = os.environ | {
            "JAVA_HOME": str(find_java().parents[1]),
            "JVM_PATH": "",  # pyjnius would prefer it
            "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
            "LC_ALL": "C.UTF-8",  # or Java may not find a file with an accent
        }
        command = [sys.executable, "-P", "-m", "ir_lab.interop.jvm.serving", str(anserini_jar())]
        heap = [f"-Xmx{self._heap >> 20}m"] if self._heap else []
        self._log = TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self._process = subprocess.Popen(
            [*command, *_OPTIONS, *heap],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=environment,
        )


def shared_worker() -> Worker:
    """One worker serves all reading, so that only the first search waits for Java to start."""
    worker = _worker_of(os.getpid())  # a fork must not share its parent's pipes
    if worker.has_died:  # as by Ctrl-C at Python's prompt; it held nothing that is lost
        worker.close()
    return worker


@functools.cache
def _worker_of(pid: int) -> Worker:
    worker = Worker()
    atexit.register(worker.close)
    return worker


def _last_words(log: IO[bytes]) -> str:
    log.seek(0)
    words = log.read().decode(errors="replace").strip()[-1000:]
    return f":\n{words}" if words else "; it may have been killed for want of memory"
