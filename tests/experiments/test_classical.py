import shutil
from pathlib import Path

import ir_lab as ir

LANGUAGE = Path(__file__).parents[1] / "language"
STUDY = """
measures = ["RR"]
folds = 2

[collections.films]
documents = "docs.tsv"
topics = "topics.tsv"
qrels = "qrels.txt"
positions = true

[systems]
plain = "bm25"
filter = "bm25 >> classifier-filter(classifier=spam, avoid=spam)"
prior = "bm25 >> classifier-prior(classifier=spam, avoid=spam, weight=5)"
rerank = "bm25 >> classifier-rerank(model='naive-bayes(alpha=0.5)', docs=1)"
phrases = "tag-queries(tagger=slots, types=ACTOR, phrase_weight=1) >> bm25"
hmm = "hmm"
"""


def test_an_experiment_file_can_name_every_stage(cli, tmp_path):
    shutil.copy(LANGUAGE / "classifiers/fixtures/naive-bayes-v1.classifier", tmp_path / "spam")
    shutil.copy(LANGUAGE / "taggers/fixtures/hmm-v1.tagger", tmp_path / "slots")
    (tmp_path / "docs.tsv").write_text("d1\ttom hanks sails\nd2\thanks cash tom\nd3\tlunch\n")
    (tmp_path / "topics.tsv").write_text("1\twith tom hanks\n2\tfilms with tom hanks\n")
    (tmp_path / "qrels.txt").write_text("1 0 d1 1\n2 0 d1 1\n")
    (tmp_path / "study.toml").write_text(STUDY)
    result = cli("run", tmp_path / "study.toml", "-o", tmp_path / "out", "--cache", tmp_path / "c")
    assert result.code == 0, result.err
    runs = {path.stem: ir.Run.read(path) for path in (tmp_path / "out").rglob("*.trec")}
    assert {name: run.hits("1")[0].doc_id for name, run in runs.items()} == {
        **dict.fromkeys(["plain", "rerank", "hmm"], "d2"),  # a tie, which the higher id wins
        **dict.fromkeys(["filter", "prior", "phrases"], "d1"),
    }
