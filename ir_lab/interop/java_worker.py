"""The child process that runs Lucene. Its side of each request is in the folder jvm."""

import atexit
import functools
import os
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import IO, Any
from zipfile import ZipFile

from ir_lab.core.atomic import atomic_file
from ir_lab.core.checksums import checksum, digest
from ir_lab.core.errors import UserError
from ir_lab.interop.java import JAVA_VERSION, anserini_jar, find_java
from ir_lab.interop.java_message import Message

_SOURCES = Path(__file__).with_name("jvm")
_OPTIONS = (
    "-XX:+UseParallelGC",
    "-XX:-UsePerfData",  # a file that a killed process would leave behind
    *("-XX:+DisplayVMOutputToStderr", "-Xlog:disable"),  # standard output carries the answers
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

    def ask(self, verb: str, **values: Any) -> Message:
        request = Message.of(verb=verb, **values)
        with self._lock:
            if not self._process:
                self._start()
            assert self._process and self._process.stdin and self._process.stdout
            try:
                request.write(self._process.stdin)
                answer = Message.read(self._process.stdout)
            except (EOFError, BrokenPipeError):
                cause = f"Java ended with status {self._process.wait()}{_last_words(self._log)}"
                self.close()
                raise UserError(cause) from None
            except BaseException:  # a late answer would be taken for the next request's
                self.close()
                raise
        if "error" in answer:
            raise JavaError(answer.text("error"), answer.text("cause"))
        return answer

    @property
    def has_died(self) -> bool:
        return self._process is not None and self._process.poll() is not None

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), self._log, process:
                process.kill()

    def _start(self) -> None:
        java, jar = find_java(), anserini_jar()
        classes = os.pathsep.join(map(str, (_compiled(java, jar), jar)))
        heap = [f"-Xmx{self._heap >> 20}m"] if self._heap else []
        self._log = TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self._process = subprocess.Popen(
            [java, *_OPTIONS, *heap, "-cp", classes, "Worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            env=_environment(),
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


@functools.cache
def _compiled(java: Path, jar: Path) -> Path:
    """A jar of our Java code, kept beside it as Python keeps bytecode, or else only for now."""
    sources = sorted(_SOURCES.glob("*.java"))
    name = f"{digest(jar.name, list(map(checksum, sources)))}.jar"
    if (target := _SOURCES / "__pycache__" / name).exists():
        return target
    scratch = TemporaryDirectory(prefix="ir-lab-")
    atexit.register(scratch.cleanup)
    if not os.access(target.parent if target.parent.exists() else _SOURCES, os.W_OK):
        target = Path(scratch.name, name)
    options = ["-proc:none", "-nowarn", "--release", str(JAVA_VERSION), "-d", scratch.name]
    command = [java.with_stem("javac"), *options, "-cp", jar, *sources]
    compiler = subprocess.run(list(map(str, command)), capture_output=True, env=_environment())
    if compiler.returncode:
        raise UserError(
            f"our Java code does not compile against {jar.name}; install the extra 'lucene' again, "
            f"for the Pyserini that it names\n{compiler.stderr.decode(errors='replace')[:1000]}"
        )
    with atomic_file(target) as temporary, ZipFile(temporary, "w") as archive:
        for path in Path(scratch.name).glob("*.class"):
            archive.write(path, path.name)
    return target


def _environment() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C.UTF-8"}  # or Java may not find a file with an accent


def _last_words(log: IO[bytes]) -> str:
    log.seek(0)
    words = log.read().decode(errors="replace").strip()[-1000:]
    return f":\n{words}" if words else "; it may have been killed for want of memory"
