import pytest

from ir_lab import UserError
from ir_lab.interop.java import find_java


def jdk(folder, version, tools=("java", "javac")):
    (folder / "bin").mkdir(parents=True)
    for tool in tools:
        (folder / "bin" / tool).write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
        (folder / "bin" / tool).chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("version", "tools", "cause"),
    [
        ("17.0.9", ("java", "javac"), "is Java 17"),
        ("1.8.0_292", ("java", "javac"), "is Java 8"),
        ("21.0.1", ("java",), "only a runtime"),
        ("21.0.1", (), "there is no java"),
    ],
)
def test_an_unfit_java_gives_the_install_command(tmp_path, monkeypatch, version, tools, cause):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(jdk(tmp_path, version, tools) / "bin"))
    with pytest.raises(UserError, match=f"{cause}.*conda install -c conda-forge openjdk=21"):
        find_java()


@pytest.mark.parametrize(("version", "chosen"), [("21", "home"), ("17", "path")])
def test_java_home_comes_first_unless_it_is_too_old(tmp_path, monkeypatch, version, chosen):
    monkeypatch.setenv("JAVA_HOME", str(jdk(tmp_path / "home", version)))
    monkeypatch.setenv("PATH", str(jdk(tmp_path / "path", "25-ea") / "bin"))
    assert find_java() == (tmp_path / chosen / "bin" / "java").resolve()
