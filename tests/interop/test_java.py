import pytest

from ir_lab import UserError
from ir_lab.interop.java import find_java


def runtime(folder, version, home=None):
    (folder / "bin").mkdir(parents=True)
    if version is not None:
        printed = f'    java.home = {home or folder}\nopenjdk version "{version}"'
        (folder / "bin/java").write_text(f"#!/bin/sh\necho '{printed}' >&2\n")
        (folder / "bin/java").chmod(0o755)
    return folder


@pytest.mark.parametrize(
    ("version", "cause"),
    [
        ("17.0.9", "is Java 17"),
        ("1.8.0_292", "is Java 8"),
        ("", "does not start"),
        (None, "there is no java"),
    ],
)
def test_an_unfit_java_gives_the_install_command(tmp_path, monkeypatch, version, cause):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(runtime(tmp_path, version) / "bin"))
    with pytest.raises(UserError, match=f"{cause}.*conda install -c conda-forge openjdk=21"):
        find_java()


@pytest.mark.parametrize(("version", "chosen"), [("21", "home"), ("17", "path")])
def test_java_home_comes_first_unless_it_is_too_old(tmp_path, monkeypatch, version, chosen):
    monkeypatch.setenv("JAVA_HOME", str(runtime(tmp_path / "home", version)))
    monkeypatch.setenv("PATH", str(runtime(tmp_path / "path", "25-ea") / "bin"))
    assert find_java() == (tmp_path / chosen / "bin" / "java").resolve()


def test_a_shim_leads_to_its_runtime(tmp_path, monkeypatch):
    monkeypatch.delenv("JAVA_HOME", raising=False)
    monkeypatch.setenv("PATH", str(runtime(tmp_path / "shims", "21", tmp_path / "real") / "bin"))
    assert find_java() == tmp_path / "real" / "bin" / "java"
