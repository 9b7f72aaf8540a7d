import sys

import nbformat
import pytest
from nbclient import NotebookClient


@pytest.mark.slow
def test_the_tutorial_is_stored_clean_and_runs(root, tmp_path, monkeypatch):
    notebook = nbformat.read(root / "docs" / "tutorial.ipynb", as_version=4)
    nbformat.validate(notebook)
    code = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in code)

    client = NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    client.km = client.create_kernel_manager()
    client.km.kernel_spec.argv[0] = sys.executable  # this environment, whatever else is registered
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    client.execute(cleanup_kc=True)

    outputs = [output for cell in code for output in cell.outputs]
    shown = {kind for output in outputs for kind in output.get("data", ())}
    assert {"text/html", "image/png"} <= shown
    assert not [output.text for output in outputs if "Warning" in output.get("text", "")]
    assert "The backends agree" in (tmp_path / "comparison.html").read_text(encoding="utf-8")
