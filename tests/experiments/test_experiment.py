from dataclasses import dataclass, field

import pytest

import ir_lab as ir
from ir_lab.experiments.stages import FromFile

QRELS = ir.Qrels.from_dict({"1": {"a": 1}, "2": {"b": 1}, "3": {"c": 1}, "4": {"d": 1}})
TOPICS = ir.Topics.from_dict({"1": "a", "2": "", "3": "a", "9": "a"})


@dataclass(frozen=True)
class Echo(ir.Stage):
    """Retrieves the document whose id is the query."""

    calls: list = field(default_factory=list)

    def transform(self, topics, run):
        self.calls.append(topics)
        scores = {t: dict.fromkeys(text.split(), 1) for t, text in topics.to_dict().items()}
        return topics, ir.Run.from_dict(scores)


def test_stages_and_runs_are_averaged_over_the_judged_topics_given():
    systems = {"echo": Echo(), "perfect": ir.Run.from_dict(QRELS.to_dict())}

    report = ir.experiment(systems, TOPICS, QRELS, measures=["RR"], baseline="echo")

    assert report.topic_ids == ("1", "2", "3")
    assert report.means == {"echo": {"RR": 1 / 3}, "perfect": {"RR": 1}}
    assert report.comparisons["perfect"]["RR"].wins == 2
    runs = systems | {"echo": Echo().run(TOPICS)}
    assert str(report) == str(ir.evaluate(QRELS, runs, "RR", topics=TOPICS, baseline="echo"))


@pytest.mark.parametrize("mistake", [{"measures": "nope"}, {"baseline": "nope"}, {"test": "nope"}])
def test_a_mistake_shows_before_any_system_runs(mistake):
    echo = Echo()

    with pytest.raises(ir.UserError, match="nope"):
        ir.experiment({"echo": echo}, TOPICS, QRELS, **mistake)
    assert not echo.calls


def test_swapped_arguments_and_bare_models_are_refused():
    with pytest.raises(ir.UserError, match="then Topics, then Qrels"):
        ir.experiment({"echo": Echo()}, QRELS, TOPICS)
    with pytest.raises(ir.UserError, match="neither a stage nor a run"):
        ir.experiment({"bm25": "bm25"}, TOPICS, QRELS)


@pytest.mark.parametrize(("cut", "figure"), [({"drop_self": True}, 1), ({"depth": 1}, 0)])
def test_a_cut_holds_in_tuning_and_in_the_saved_studys_report(tmp_path, cut, figure):
    topics = ir.Topics.from_dict({"x": "x a", "y": "y a"})  # each finds itself, and then a
    qrels = ir.Qrels.from_dict({"x": {"a": 1}, "y": {"a": 1}})
    systems = {"echo": ir.Tune(lambda unused: Echo(), {"unused": [0]})}

    result = ir.experiment(systems, topics, qrels, "RR", folds=2, ids="exact", **cut)

    [reported] = ir.study_report(result.save(tmp_path / "study")).collections
    assert result.mean("RR") == result.tuning["echo"].values[0] == figure
    assert reported.report.mean("RR") == figure


def test_a_run_from_a_file_must_number_the_topics_as_the_study_does(tmp_path):
    ir.Run.from_dict({str(2 * i): {"a": 1} for i in range(1, 31)}).write(tmp_path / "run")
    topics = ir.Topics.from_dict({str(i): "a" for i in range(1, 31)})

    with pytest.raises(ir.UserError, match="numbers its 30 topics differently"):
        FromFile(tmp_path / "run").run(topics)
