"""Sidecars, `ir-lab reproduce`, and the guard on every verb's output."""

import glob
import json
import shutil
from pathlib import Path

import pytest
from typer.main import get_command

from ir_lab.cli.main import application
from ir_lab.cli.recording import FURTHER_OUTPUTS, RUN_VERBS, recorded
from ir_lab.core.provenance import Sidecar

SEARCH = ("search", "index", "topics.tsv", "-o", "runs/a.trec")
SIDECAR = Path("runs/.a.trec.json")
# Verbs whose --output is not a run. That of `run` is a study, which writes its own sidecars.
OTHER_WRITERS = {
    "report",
    *("index", "encode", "run", "features", "train"),
    *("clicks simulate", "clicks fit", "clicks study"),
    *("bitext mine", "bitext filter", "encoder train", "encoder pretrain"),
    *("classify train", "tag train", "tag evaluate", "tag apply"),
    *("lm train", "lm mix", "vectors train", "vectors export", "import", "export"),
}
SCORER = """import dataclasses, ir_lab as ir
open("ran", "w").close()
@dataclasses.dataclass(frozen=True)
class Mine(ir.Scorer):
    def weight(self, tf, doc, term, corpus):
        return tf
"""


def edit_sidecar(**changes):
    SIDECAR.write_text(json.dumps(json.loads(SIDECAR.read_text()) | changes))


def snapshot():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def test_searched_fused_and_reranked_runs_are_made_again(lab, cli):
    cli(*SEARCH, "--model", "bm25(b=1)", "-k", 9)
    cli("search", "index", "topics.tsv", "-o", "runs/b.trec.gz", "--model", "tfidf")
    cli("fuse", "runs/a.trec", "runs/b.trec.gz", "-o", "runs/c.trec")
    cli("features", "index", "topics.tsv", "runs/a.trec", "-o", "f.txt", "--qrels", "qrels.txt")
    cli("train", "f.txt", "--labels", "--learner", "svm-proprank(c=1)", "-o", "ranker.json")
    cli("rerank", "ranker.json", "f.txt", "-o", "runs/d.trec")
    before, runs = snapshot(), sorted(glob.glob("runs/*"))  # noqa: PTH207 (as a shell does it)

    assert len(runs) == 4
    for run in runs:
        assert cli("reproduce", run)[:2] == (0, f"{run} is identical.\n")
    assert snapshot() == before
    sidecar = Sidecar.read("runs/a.trec")
    assert (sidecar.parameters["k"], list(sidecar.inputs)) == (9, ["index", "topics.tsv"])
    assert "version of numpy" in cli("reproduce", "runs/a.trec", "--show").out


def test_a_second_output_is_not_written_again(lab, cli):
    cli(*SEARCH, "--feedback", "rm3", "--feedback-qrels", "qrels.txt", "--residual-qrels", "left")
    Path("left").write_text("mine")

    assert cli("reproduce", "runs/a.trec").code == 0
    assert Path("left").read_text() == "mine"
    assert list(Sidecar.read("runs/a.trec").inputs) == ["index", "topics.tsv", "qrels.txt"]


def test_of_a_folder_of_topics_only_the_topics_are_read(lab, cli):
    cli("search", "index", ".", "-o", "runs/a.trec")

    assert list(Sidecar.read("runs/a.trec").inputs) == ["index", "topics.tsv"]


def test_a_project_can_move_and_be_reproduced_from_anywhere(lab, cli, project, monkeypatch):
    cli(*SEARCH)
    monkeypatch.chdir(project.parent)
    shutil.move(project, "moved")

    assert cli("reproduce", "moved/runs/a.trec").code == 0


def test_a_difference_comes_with_its_cause_and_size(project, cli):
    Path("x").write_text("1 Q0 a 1 3 x\n1 Q0 b 2 2 x\n1 Q0 c 3 1 x\n")
    Path("y").write_text("1 Q0 a 1 1 y\n")
    cli("fuse", "x", "y", "--method", "wsum(norm=none)", "-o", "runs/a.trec")
    Path("x").write_text("1 Q0 a 1 3 x\n1 Q0 b 2 4.5 x\n1 Q0 d 3 1 x\n")
    edit_sidecar(versions={"python": "3.0"})

    code, out, _ = cli("reproduce", "runs/a.trec")

    assert code == 1
    assert "of 3 results, 1 are gone and 2 have moved; 1 are new" in out
    assert "largest score difference is 2.5 (topic 1, document b)" in out
    assert "input x has changed" in out and "input y" not in out and "python was 3.0" in out
    Path("x").unlink()
    assert "'x' is missing" in cli("reproduce", "runs/a.trec").err


def test_a_studys_run_is_made_again_without_the_cache(project, cli, searches):
    Path("s.toml").write_text(
        '[collections.c]\ndocuments = "docs.tsv"\ntopics = "topics.tsv"\nqrels = "qrels.txt"\n'
        '[systems]\nb = { pipeline = "bm25(b=$b)", grid = { b = [0, 1] } }\n'
        'shown = "tfidf >> rm3(judged=true, docs=2, max_df=1) >> tfidf"\n'
    )
    cli("run", "s.toml")
    searches.clear()

    assert cli("reproduce", "studies/s/collections/c/runs/b.trec").code == 0
    assert searches
    Path("docs.tsv").write_text(Path("docs.tsv").read_text() + "new\tw1 w2\n")
    code, out, _ = cli("reproduce", "studies/s/collections/c/runs/b.trec")
    assert code == 1 and "input docs.tsv has changed" in out


def test_a_studys_run_is_made_again_when_a_grid_holds_the_real_feedback(project, cli):
    Path("s.toml").write_text(
        '[collections.c]\ndocuments = "docs.tsv"\ntopics = "topics.tsv"\nqrels = "qrels.txt"\n'
        '[systems]\na = "bm25"\n[systems.shown]\npipeline = "bm25 >> $step >> bm25"\n'
        'grid = { step = ["rm3(judged=true, docs=2, max_df=1)"] }\n'
    )
    cli("run", "s.toml")

    assert cli("reproduce", "studies/s/collections/c/runs/a.trec").code == 0


def test_a_sidecar_never_describes_a_newer_run(lab, cli):
    cli(*SEARCH)
    Path("runs/a.trec").write_text("1 Q0 a 1 3 x\n")

    code, _, err = cli("reproduce", "runs/a.trec", "--show")

    assert code == 2 and "changed or replaced" in err


def test_code_runs_only_when_the_user_asks(lab, cli):
    Path("mine.py").write_text(SCORER)
    cli(*SEARCH, "--model", "mine.py:Mine")
    Path("ran").unlink()

    code, _, err = cli("reproduce", "runs/a.trec")

    assert code == 2 and "--run-code" in err and not Path("ran").exists()
    assert cli("reproduce", "runs/a.trec", "--run-code").code == 0
    assert "mine.py" in Sidecar.read("runs/a.trec").inputs


@pytest.mark.parametrize(
    ("changes", "code"),
    [
        ({"command": ["search", "index", "topics.tsv", "-o", "qrels.txt"]}, 0),
        ({"command": [*SEARCH, "--model=mine.py:Mine"]}, 2),
        ({"command": [*SEARCH, "--trust-remote-code"]}, 2),
        ({"command": ["index", "docs.tsv", "-o", "other"]}, 2),
        ({"command": ["cache", "--clear"]}, 2),
        ({"command": ["run", "s.toml", "--run-code"]}, 2),
        ({"command": ["search", "--help"]}, 2),
        ({"command": "search"}, 2),
        ({"member": "/etc/../" + "x"}, 2),
        ({"version": 2}, 2),
        ({"folder": "\0"}, 2),
    ],
)
def test_an_edited_sidecar_runs_no_code_and_writes_nothing(lab, cli, changes, code):
    Path("mine.py").write_text(SCORER)
    cli(*SEARCH)
    edit_sidecar(**changes)
    before = snapshot()

    assert cli("reproduce", "runs/a.trec").code == code
    assert snapshot() == before


@pytest.mark.parametrize(
    "command",
    [
        "search index topics.tsv -o topics.tsv",
        "search index topics.tsv -o link",
        "search index topics.tsv -o index/ir-lab.json",
        "search index topics.tsv --model mine.py:Mine -o mine.py",
        "fuse runs/a.trec other -o runs/../runs/a.trec",
        "features index topics.tsv other --qrels qrels.txt -o qrels.txt",
        "features index topics.tsv other --run x=runs/a.trec -o runs/a.trec",
        "clicks simulate other qrels.txt -o qrels.txt",
    ],
)
def test_no_verb_writes_over_its_input(lab, cli, command):
    cli(*SEARCH)
    shutil.copy("runs/a.trec", "other")
    Path("mine.py").write_text(SCORER)
    Path("link").symlink_to("topics.tsv")
    before = snapshot()

    code, _, err = cli(*command.split())

    assert code == 2 and "write to another name" in err
    assert snapshot() == before


def test_a_run_may_be_named_after_its_model_and_written_again(lab, cli):
    for _ in range(2):
        assert cli("search", "index", "topics.tsv", "--model", "tfidf", "-o", "tfidf").code == 0


def parameters_by_verb():
    found = {}
    for name, verb in get_command(application()).commands.items():
        for inner, command in getattr(verb, "commands", {"": verb}).items():
            found[f"{name} {inner}".strip()] = {parameter.name for parameter in command.params}
    return found


def test_no_verb_that_writes_a_run_is_forgotten():
    writers = {verb for verb, names in parameters_by_verb().items() if "output" in names}

    assert writers - OTHER_WRITERS == RUN_VERBS.keys(), "add it to RUN_VERBS or OTHER_WRITERS"


def test_the_further_outputs_exist():
    parameters = parameters_by_verb()
    assert all(parameters[verb] >= set(names) for verb, names in FURTHER_OUTPUTS.items())


def test_keep_is_an_output_of_the_demo_alone(project):
    def verb(source: Path, keep: int):
        kept.append(keep)

    kept = []
    recorded("other", verb, [], None)(source=Path("docs.tsv"), keep=5)
    assert kept == [5]


def test_a_sidecar_of_the_first_format_is_read():
    run = Path(__file__).parent / "fixtures/study-v1/collections/c/runs/tuned.trec"
    assert Sidecar.read(run).member == "c/tuned"
