"""What a case is, and where its inputs are kept."""

import pkgutil
import shutil
from collections.abc import Callable, Sequence
from importlib import import_module
from pathlib import Path
from tempfile import mkdtemp
from typing import NamedTuple

from benchmarks.harness import WORK

# Times the usual size, which takes some tenths of a second.
SCALES = {"small": 0.05, "usual": 1, "tenfold": 10}


class Job(NamedTuple):
    """`command` follows `ir-lab`, and `call` does the same. Both may run more than once.

    `units` measure the work, to compare with the sibling's. By default they are `inputs`' bytes.
    """

    command: Sequence[object]
    call: Callable[[], object]
    inputs: Sequence[Path]
    units: float | None = None


class Case(NamedTuple):
    """`prepare(scale, folder)` makes the inputs. Outputs go into `folder`."""

    group: str
    verb: str
    prepare: Callable[[float, Path], Job]
    sibling: str | None


_CASES: dict[str, Case] = {}


def case(verb: str, variant: str = "", *, sibling: str | None = None) -> Callable:
    """The case is called "verb: variant". `sibling` is the tuned one that does the like job."""

    def register(prepare: Callable[[float, Path], Job]) -> Callable:
        group = getattr(prepare, "func", prepare).__module__.rpartition(".")[2]
        _CASES[f"{verb}: {variant}" if variant else verb] = Case(group, verb, prepare, sibling)
        return prepare

    return register


def all_cases() -> dict[str, Case]:
    for module in pkgutil.iter_modules([str(Path(__file__).parent)]):
        if module.name != "__main__":
            import_module(f"benchmarks.sweep.{module.name}")
    return _CASES


def made(name: str, write: Callable[[Path], object]) -> Path:
    """A file or folder that `write` makes once, and that later sweeps find."""
    path = WORK / "sweep" / name
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = Path(mkdtemp(dir=path.parent))
        try:
            write(scratch / name)
            (scratch / name).replace(path)
        finally:
            shutil.rmtree(scratch)
    return path
