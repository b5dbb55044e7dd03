"""`ir-lab train`: learn a ranker from clicks or labels."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from ir_lab.cli.features import FeaturesFile
from ir_lab.cli.options import Output, Seed
from ir_lab.cli.outputs import require_writable
from ir_lab.cli.reading import Encoding
from ir_lab.core.errors import UserError, note


def _option(metavar: str, description: str, **more: Any) -> Any:
    return Option(metavar=metavar, help=description, **more)


def train(
    features: FeaturesFile,
    output: Output,
    log: Annotated[Path | None, Argument(metavar="[LOG]", help="A click log.")] = None,
    labels: Annotated[bool, Option("--labels", help="Train on the labels in FEATURES.")] = False,
    learner: Annotated[
        str, _option("SPEC", "svm-propdcg, svm-proprank, deep-propdcg or lambdamart.")
    ] = "svm-propdcg",
    propensity: Annotated[
        str, _option("SPEC", "logged, none, a click model such as 'pbm(eta=1)', or a fitted one.")
    ] = "logged",
    clip: Annotated[float, _option("TAU", "The least propensity to divide by.")] = 0.0,
    unseen: Annotated[
        Literal["refuse", "irrelevant", "drop"],
        Option(help="What to do if many candidates could not be seen.", case_sensitive=False),
    ] = "refuse",
    rel: Annotated[
        int | None, _option("GRADE", "The lowest relevant label.", show_default="weigh by label")
    ] = None,
    validation: Annotated[
        Path | None,
        _option("FEATURES", "Topics that pick C or when to stop.", show_default="a random fifth"),
    ] = None,
    validation_log: Annotated[
        Path | None, _option("LOG", "Those topics' clicks.", show_default="in LOG")
    ] = None,
    select_by: Annotated[
        str | None,
        _option("MEASURE", "dcg, rbp, P@10 or average-rank.", show_default="the learner's"),
    ] = None,
    skip_other_topics: Annotated[
        bool, Option("--skip-other-topics", help="Leave out logged topics that have no features.")
    ] = False,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Train a ranker on features, from a click log or from true labels."""
    import ir_lab as ir
    from ir_lab.ltr import learners

    if labels == (log is not None):
        raise UserError("give either a click log or --labels")
    if validation_log and (labels or not validation):
        raise UserError("--validation-log needs a click log and --validation")
    require_writable(output)
    chosen = learners.learner(learner)

    def examples(path: Path) -> Any:
        return ir.read_letor(path, encoding=encoding)

    run, feedback = examples(features)
    held_out = examples(validation) if validation else None
    if log:
        feedback = ir.ClickLog.read(log, encoding=encoding)
        if held_out and validation_log:
            held_out = held_out[0], ir.ClickLog.read(validation_log, encoding=encoding)
        elif held_out:
            held_out = held_out[0], feedback.select(held_out[0].topic_ids)
            others = set(feedback.topic_ids) - set(held_out[0].topic_ids)
            feedback = feedback.select(others | set(run.topic_ids))
        if skip_other_topics:
            feedback = feedback.select(run.topic_ids)
            held_out = held_out and (held_out[0], held_out[1].select(held_out[0].topic_ids))
    ranker = chosen.fit(
        run,
        feedback,
        propensity=propensity,
        clip=clip,
        unseen=unseen,
        rel=rel,
        validation=held_out,
        select_by=select_by,
        seed=seed,
    )
    ranker.save(output)
    note(f"{ranker.summary()} Wrote {output}.")
