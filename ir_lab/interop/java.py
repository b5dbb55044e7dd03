"""Finding Java, and the jar of Anserini and Lucene that Pyserini ships."""

import os
import re
import shutil
import subprocess
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from ir_lab.core.errors import UserError, import_extra

JAVA_VERSION = 21


def find_java() -> Path:
    """The `java` of a runtime that is new enough: that of $JAVA_HOME, or else of the PATH."""
    home = os.environ.get("JAVA_HOME")
    found = (home and shutil.which("java", path=Path(home, "bin")), shutil.which("java"))
    faults = []
    for java in dict.fromkeys(Path(path).resolve() for path in found if path):
        version, runtime = _settings(java)
        if version >= JAVA_VERSION:
            return runtime / "bin" / java.name
        faults.append(f"{java} is Java {version}" if version else f"{java} does not start")
    raise UserError(
        f"Lucene needs Java {JAVA_VERSION} or later, but "
        f"{' and '.join(faults) or 'there is no java in JAVA_HOME or on the PATH'}; run "
        f"`conda install -c conda-forge openjdk={JAVA_VERSION}`, or set JAVA_HOME to such a Java"
    )


def anserini_jar() -> Path:
    """Pyserini itself is not imported: that takes 10 s, and would start Java in this process."""
    package = find_spec("pyserini") or import_extra("pyserini", extra="lucene").__spec__
    assert package and package.origin
    folder = Path(package.origin).parent / "resources" / "jars"
    if jars := sorted(folder.glob("anserini-*-fatjar.jar")):
        return jars[-1]
    raise UserError(f"{folder} has no jar of Anserini; install the extra 'lucene' again")


def _settings(java: Path) -> tuple[int, Path]:
    """Its version, or 0, and its home. The command may be only a shim that lies elsewhere."""
    with suppress(OSError):
        command = [str(java), "-XshowSettings:properties", "-version"]
        printed = os.fsdecode(subprocess.run(command, capture_output=True).stderr)
        version = re.search(r'version "(?:1\.)?(\d+)', printed)
        if version and (home := re.search(r"java\.home = (.+)", printed)):
            return int(version[1]), Path(home[1].strip())
    return 0, java
