import numpy as np
import pytest

import ir_lab as ir
from ir_lab.report.explorer import run_file


@pytest.mark.parametrize("chunk", [1, 100, 1 << 20])
def test_a_topic_reads_as_in_the_whole_run(chunk, tmp_path, monkeypatch):
    monkeypatch.setattr(run_file, "_CHUNK", chunk)
    rng = np.random.default_rng(0)
    scores = {
        topic_id: {f"文{n}": float(rng.integers(-3, 3)) for n in range(depth)}
        for topic_id, depth in {"10": 40, "1": 1, "none": 0, "100": 7, "東": 1}.items()
    }
    run = ir.Run.from_dict(scores)
    run.write(tmp_path / "run")
    opened = run_file.RunFile(tmp_path / "run")
    ir.Run.from_dict({"1": {"other": 1}}).write(tmp_path / "run")  # as a rerun would

    assert [opened.hits(i) for i in scores] == [run.hits(i) for i in scores]
