"""Runs each notebook, and then checks in its kernel what its prose says of its output."""

import re
from importlib.util import find_spec
from pathlib import Path

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from nbclient import NotebookClient

FOLDER = Path(__file__).parents[1] / "notebooks"
CLAIMS = {
    "1-first-experiment": """
rm3 = result.comparisons["rm3"]["nDCG@10"]
assert rm3.difference < 0 and rm3.wins >= 200
assert "feedback" in [source for *_, source in rows]
assert Path("first-experiment.html").exists() and len(ir.Run.read("first-experiment.trec"))
""",
    "2-ponte-croft-and-your-own-scorer": """
assert abs(by_hand - part.value) < 1e-4
found = classic.comparisons["ponte-croft"]
assert found["AP"].difference < 0 and found["nDCG@10"].low < 0 < found["nDCG@10"].high
curve = tuned.tuning["pivoted-tuned"].values
assert max(curve[0], curve[-1]) < max(curve)
assert tuned.mean("AP", "pivoted") < tuned.mean("AP", "pivoted-tuned") < tuned.mean("AP", "tfidf")
""",
    "3-dense-and-cross-language": """
assert min(cosines[1:3]) > cosines[3]
found = english.comparisons["dense"]["nDCG@10"]
assert found.difference < 0 and found.wins > 50
assert max(systems, key=lambda name: english.mean("R@100", name)) == "hybrid"
for language in languages[1:]:
    assert rr[language]["bm25"] + 0.2 < rr[language]["dense"] < rr["English"]["dense"]
""",
    "4-from-clicks-to-propdcg": """
assert abs(bias.eta - 1) < 0.05
*_, clicks, weights = zip(*bands)
assert clicks[0] > 10 * clicks[-1] and max(weights) < 1.15 * min(weights)
old, new = rows
assert old[1] > new[1] and old[2] < new[2] and old[3] < new[3]
ndcg = {name: result.mean("nDCG@10", name) for name in systems}
assert ndcg["propdcg, estimated bias"] > ndcg["production"] + 0.05
assert all(abs(ndcg[name] - ndcg["judgments"]) < 0.01 for name in rankers)
""",
}


def read(name):
    return nbformat.read(FOLDER / f"{name}.ipynb", as_version=4)


@pytest.mark.parametrize("name", CLAIMS)
def test_a_notebook_runs_and_bears_out_its_prose(name, tmp_path):
    if "dense" in name and not find_spec("sentence_transformers"):
        pytest.skip("needs sentence_transformers, from an extra")
    notebook = read(name)
    notebook.cells.append(nbformat.v4.new_code_cell(CLAIMS[name]))
    kernel = AsyncKernelManager(transport="tcp", ip="127.0.0.1")
    client = NotebookClient(notebook, km=kernel, resources={"metadata": {"path": str(tmp_path)}})
    client.execute(cleanup_kc=True)

    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    shown = {kind for output in outputs for kind in output.get("data", ())}
    assert {"text/html", "image/png"} <= shown
    assert "UserWarning" not in str(outputs)


@pytest.mark.parametrize("name", CLAIMS)
def test_a_notebook_is_stored_clean_and_uses_the_public_interface(name):
    cells = read(name).cells
    assert not any(cell.get("outputs") or cell.get("execution_count") for cell in cells)
    text = "\n".join(cell.source for cell in cells)
    assert re.findall(r"^(?:from|import) ir_lab.*", text, re.M) == ["import ir_lab as ir"]
    assert "irds:" in text
    assert all((FOLDER / link).exists() for link in re.findall(r"\]\(([^)#]+)", text))
    assert f"({name}.ipynb)" in (FOLDER / "README.md").read_text()
