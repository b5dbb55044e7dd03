"""The child process: a line of JSON in, a line of JSON out. Its arguments are Java's options."""

import json
import os
import signal
import sys
from queue import SimpleQueue
from threading import Thread
from typing import Any

from ir_lab.interop.jvm.classes import analyze
from ir_lab.interop.jvm.reading import Reading
from ir_lab.interop.jvm.searching import expands, search
from ir_lab.interop.jvm.writing import Writing


class Verbs:
    """A request with a `place` is about that index, and any other about the one being written."""

    _place: list[str] | None = None
    _reading: Reading

    def answer(self, verb: str, place: list[str] | None = None, **values: Any) -> Any:
        if verb == "analyze":
            return analyze(**values)
        if verb == "create":
            self._writing = Writing(**values)
            return None
        if not place:
            return getattr(self._writing, verb)(**values)
        if place != self._place:
            if self._place:
                self._reading.reader.close()
            self._place = None  # in case it does not open
            self._reading, self._place = Reading(*place[:2]), place
        if verb == "search":
            return search(self._reading, **values)
        if verb == "expands":
            return expands(self._reading, **values)
        return getattr(self._reading, verb)(**values)


def serve(jar: str, *options: str) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would wait for Java to return
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # whatever Java prints
    requests: SimpleQueue[bytes] = SimpleQueue()
    Thread(target=_listen, args=(requests,), daemon=True).start()

    import jnius_config

    jnius_config.set_classpath(jar)
    jnius_config.set_options(*options)
    from jnius import JavaException

    verbs = Verbs()
    while True:
        try:
            answer = {"value": verbs.answer(**json.loads(requests.get()))}
        except JavaException as error:
            if not (trace := error.stacktrace):  # not Java's, but a wrong call of ours
                raise
            starts = (i + 1 for i, line in enumerate(trace) if line == "Caused by:")
            kind, _, cause = trace[max(starts, default=0)].partition(": ")
            answer = {"error": [kind.rpartition(".")[2], cause]}
        print(json.dumps(answer), file=answers, flush=True)


def _listen(requests: SimpleQueue[bytes]) -> None:
    """Apart from the work, so as to see the parent end even in the middle of a request."""
    for line in os.fdopen(0, "rb"):
        requests.put(line)
    os._exit(0)


if __name__ == "__main__":
    serve(*sys.argv[1:])
