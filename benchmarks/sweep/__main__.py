"""Time the cases whose group or name matches, and list them with the worst first."""

import argparse
import json
import re
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from xopen import xopen

from benchmarks.harness import WORK, best_seconds, print_table, run_ir_lab, run_process
from benchmarks.sweep.cases import SCALES, Case, all_cases

HEADER = [
    *("Case", "Command: small", "usual", "tenfold", "Peak MB: usual", "tenfold"),
    *("Python: small", "usual", "tenfold", "Growth", "Times reading", "Times its sibling"),
]
_PLENTY_SECONDS = 1  # a call that takes longer is timed once


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression")
    parser.add_argument("--calls-in", type=Path, help=argparse.SUPPRESS)
    arguments, cases = parser.parse_args(), all_cases()
    if arguments.calls_in:
        return _time_calls(cases[arguments.pattern], arguments.calls_in)
    names = [n for n, c in cases.items() if re.search(arguments.pattern, f"{c.group} {n}")]
    siblings = [cases[name].sibling for name in names if cases[name].sibling]
    measured, failed = {}, []
    for name in dict.fromkeys([*siblings, *names]):
        try:
            measured[name] = _measure(name)
        except SystemExit as stop:  # the other cases' figures are worth keeping
            print(stop, file=sys.stderr)
            failed.append(name)
        else:
            print(*_row(name, measured[name], None)[1], sep="\t", file=sys.stderr)
    rows = [_row(name, own, measured.get(cases[name].sibling)) for name, own in measured.items()]
    print_table(HEADER, (row for _, row in sorted(rows, key=lambda pair: -pair[0])))
    if failed:
        sys.exit(f"failed: {'; '.join(failed)}")


def _measure(name: str) -> dict[str, dict[str, Any]]:
    """The calls have a process of their own, so that this one stays small."""
    WORK.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=WORK) as scratch:
        run_process(sys.executable, "-m", "benchmarks.sweep", name, "--calls-in", scratch)
        sizes = json.loads(Path(scratch, "calls.json").read_text())
        for figures in sizes.values():
            finished = run_ir_lab(*figures["arguments"])
            figures |= {"command": finished.seconds, "peak": finished.peak_mb}
    return sizes


def _time_calls(case: Case, folder: Path) -> None:
    sizes = {}
    for size, scale in SCALES.items():
        (folder / size).mkdir()
        job = case.prepare(scale, folder / size)
        if size == "small":
            job.call()  # loads libraries and kernels, which the command's times include
        seconds = best_seconds(job.call, repeats=1)
        if seconds < _PLENTY_SECONDS:
            seconds = min(seconds, best_seconds(job.call, repeats=1))
        started = time.perf_counter()
        n_bytes = sum(map(_read, job.inputs))
        sizes[size] = {
            "arguments": list(map(str, job.command)),
            "call": seconds,
            "reading": time.perf_counter() - started,
            "units": job.units or n_bytes,
        }
    (folder / "calls.json").write_text(json.dumps(sizes))


def _read(path: Path) -> int:
    if path.is_dir():
        return sum(map(_read, path.iterdir()))
    # By the name, since an index's file may begin with a compressed block.
    with xopen(path, "rb", threads=0) if path.suffix == ".gz" else path.open("rb") as file:
        return sum(map(len, iter(lambda: file.read(1 << 20), b"")))


def _row(name: str, own: dict, sibling: dict | None) -> tuple[float, list[str]]:
    """A case is as bad as the greater share that it takes of tenfold growth or 3 siblings."""
    usual, tenfold = own["usual"], own["tenfold"]
    growth = tenfold["call"] / usual["call"]
    behind = _unit_cost(own) / _unit_cost(sibling) if sibling else 0
    return max(growth / 10, behind / 3), [
        name,
        *(f"{figures['command']:.1f}" for figures in own.values()),
        *(f"{figures['peak']:,.0f}" for figures in (usual, tenfold)),
        *(f"{figures['call']:.2f}" for figures in own.values()),
        f"{growth:.1f}",
        f"{tenfold['call'] / tenfold['reading']:,.0f}",
        f"{behind:.1f}" if sibling else "",
    ]


def _unit_cost(sizes: dict) -> float:
    return sizes["tenfold"]["call"] / sizes["tenfold"]["units"]


if __name__ == "__main__":
    main()
