"""Mark a folder, in which one bad file costs only its own row."""

import ast
import csv
import os

import pytest
from typer.testing import CliRunner

from trigrad import InputError
from trigrad.cli.main import app
from trigrad.report.marks import marks_csv
from trigrad.teach.exercises.marking import Mark, Marks, mark


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def test_a_class_folder_as_it_arrives(tmp_path, answer):
    right = answer()
    files = {
        "=1+1.py": (right + "print('hello'); open('mine.txt', 'w')", "correct", ""),
        "b c/é.PY": (right.replace("\n", "\r\n").encode("utf-16"), "correct", ""),
        "b c/wrong.py": (
            answer("return X.T @ (y - X @ theta) / len(y)").encode("cp1252", "replace"),
            "wrong",
            "sign",
        ),
        "loss.py": (answer("return self.loss(theta, X, y, xp=np) * theta"), "flagged", "loss"),
        "numpy.py": ("raise SystemExit", "error", "not run"),
        "syntax.py": (right + "def (", "error", "SyntaxError"),
        "input.py": (right + "input()", "error", "waits for input"),
        "crash.py": (right + "import os; os._exit(0)", "error", "ended Python"),
        "memory.py": (
            right + "kept = []\nwhile True: kept.append(np.ones(10**6))",
            "error",
            "0.3 GB",
        ),
        "binary.py": (bytes(range(256)), "error", "not a text file"),
    }
    others = {"notes.ipynb": "{}", "__MACOSX/._a.py": "", ".hidden.py": ""}
    folder = write(tmp_path / "class", {name: file[0] for name, file in files.items()} | others)
    before, out = set(folder.rglob("*")), tmp_path / "marks.csv"
    options = ["--exercise", "1", "--out", str(out), "--memory", "0.3", "--seconds", "60"]
    result = CliRunner().invoke(app, ["mark", str(folder), *options], catch_exceptions=False)
    assert result.exit_code == 0
    assert "no sandbox" in result.stderr and "notes.ipynb" in result.stdout
    rows = {
        row["file"]: row for row in csv.DictReader(out.read_text(encoding="utf-8").splitlines())
    }
    assert len(rows) == len(files)
    for name, (_, verdict, hint) in files.items():
        row = rows["'" * name.startswith("=") + name]
        assert (row["verdict"], hint in row["hint"]) == (verdict, True), row
    assert set(folder.rglob("*")) == before


def test_the_csv_spells_out_our_symbols_and_leaves_names_alone():
    marks = Marks([Mark("Zoë θ.py", "wrong", "y − ŷ lacks ½·θ². NameError: é")], [])
    expected = "file,verdict,hint\nZoë θ.py,wrong,y - y_hat lacks 1/2*theta^2. NameError: é\n"
    assert marks_csv(marks) == expected


def test_every_sentence_that_can_be_a_hint_is_ascii_in_the_csv(root):
    """Excel takes a file with no byte-order mark to be in the system's own code page."""
    patterns = ("verify/gradient/**/*.py", "verify/diagnosis.py", "teach/exercises/*.py")
    hints = []
    for file in (file for pattern in patterns for file in root.glob(pattern)):
        nodes = [*ast.walk(ast.parse(file.read_text(encoding="utf-8")))]
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        hints += [n.value for n in nodes if isinstance(n, ast.Constant) and n not in docstrings]
    text = "".join(hint for hint in hints if isinstance(hint, str) and hint != "\ufeff")
    assert "θ" in text
    written = marks_csv(Marks([Mark("a.py", "wrong", text)], []))
    assert {letter for letter in written if not letter.isascii()} == set()


@pytest.mark.parametrize("loop", ["while True: pass", "import time; time.sleep(1e6)"])
def test_a_file_that_never_ends_is_stopped(tmp_path, answer, loop):
    (row,) = mark(write(tmp_path, {"a.py": answer(loop)}), 1, seconds=1)
    assert row.verdict == "error" and "stopped after" in row.hint


def test_the_teachers_own_model_is_the_exercise(tmp_path, answer):
    def own(body):
        return answer(body).replace("SquaredError", "Quartic").replace("r**2", "r**4")

    right = own("return 2 * X.T @ (X @ theta - y) ** 3 / len(y)")
    files = {
        "key.py": right,
        "a.py": right,
        "b.py": answer().replace("SquaredError", "Quartic"),
        "c.py": "import key\nclass Quartic(key.Quartic): pass",
    }
    marks = mark(write(tmp_path, files), f"{tmp_path / 'key.py'}:Quartic", seconds=60)
    assert [row[:2] for row in marks] == [
        ("a.py", "correct"),
        ("b.py", "wrong"),
        ("c.py", "flagged"),
    ]
    assert marks.not_marked == ["key.py"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"folder": os.devnull}, "no folder"),
        ({}, "no .py file"),
        ({"exercise": 9}, "1 to 8"),
        ({"exercise": "key.py"}, "FILE.py:NAME"),
        ({"seconds": float("nan")}, "above 0"),
        ({"jobs": 0}, "1 or more"),
    ],
)
def test_bad_input_is_refused(tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        mark(**{"folder": tmp_path, "exercise": 1} | options)
