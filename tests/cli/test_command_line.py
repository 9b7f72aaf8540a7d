import csv
import io
import json
import os
import shlex
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from trigrad.cli.main import main

FILES = {
    "houses.csv": "width,depth,age,price\n"
    + "".join(f"{w},{d},{a},{100 * w * d - 50 * a + 7}\n" for w, d, a in
              [(5, 9, 30), (6, 7, 2), (8, 12, 11), (4, 6, 45), (9, 9, 19), (7, 15, 5)]),
    "line.txt": "".join(f"{x} {200 * x}\n" for x in range(1500, 2001, 100)),
    "new.csv": "age,depth,width\n10,10,10\n,3,4\n",
    "one.csv": "x,kind\n1,cat\n2,cat\n3,cat\n",
    "three.csv": "x,kind\n" + "1,cat\n2,dog\n3,eel\n" * 3,
    "odd.csv": '[bold]x[/bold]\u202e,=kind\n'
    + "1,=cat()\n2,=cat()\n2,dog\n3,=cat()\n3,dog\n4,dog\n",
    "wide.csv": "".join(",".join(str((i * j) % 7 + i) for j in range(51)) + "\n" for i in range(9)),
    "broken.py": "import not_installed_anywhere\n",
    "late.py": "import trigrad\nclass Late(trigrad.Linear):\n  def predict(self, *_):\n    1 / 0\n",
}  # fmt: skip


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for name, text in FILES.items():
        Path(name).write_text(text, encoding="utf-8")

    def run(line):
        monkeypatch.setattr(sys, "argv", ["trigrad", *shlex.split(line)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def strict(text):
    return json.loads(text, parse_constant=pytest.fail)


def test_the_demo_is_a_real_descent_on_three_backends(run):
    status, out, _ = run("compare --json")
    result = strict(out)
    assert (status, result["format"], result["agree"]) == (0, 1, True)
    assert list(result["fits"]) == ["numpy", "torch", "jax"]
    for fit in result["fits"].values():
        timing = fit["timing"]
        assert (fit["status"], fit["steps"] > 200, len(fit["terms"])) == ("converged", True, 5)
        assert timing["rows_per_second"] == timing["steps_per_second"] * fit["rows_used"] > 0
        parts = [timing[f"{part}_seconds"] for part in ("import", "setup", "descent")]
        assert timing["total_seconds"] == pytest.approx(sum(parts))
    totals = {name: fit["timing"]["total_seconds"] for name, fit in result["fits"].items()}
    assert result["ranking"]["leaders"][0] == min(totals, key=totals.get)
    assert "trigrad's own" in result["modes"]["tuned"]


def test_divergence_exits_1_and_shows_no_numbers(run):
    status, out, _ = run("compare line.txt --scale none --lr 0.01 --steps 1000 --json")
    result = strict(out)
    assert (status, result["agree"]) == (1, False)
    for fit in result["fits"].values():
        assert (fit["status"], fit["coefficients"]) == ("diverged", None)
        assert fit["stable_rate"] == pytest.approx(6.469e-7, rel=1e-4)


def test_engineered_features_and_a_saved_report(run):
    status, out, err = run("fit houses.csv --features width*depth,age --out fit.json")
    assert (status, err) == (0, "")
    assert "6 rows, 2 features, target price" in out
    assert out.endswith("Wrote fit.json.\n")
    saved = strict(Path("fit.json").read_text(encoding="utf-8"))
    assert saved["terms"] == ["intercept", "width*depth", "age"]
    assert saved["coefficients"] == pytest.approx([7, 100, -50])


@pytest.mark.parametrize(
    ("new", "rest"), [("new.csv", [["NA"]]), ("10,10,10", []), ("age=10,width=10,depth=10", [])]
)
def test_predict_writes_only_csv_to_standard_output(run, new, rest):
    status, out, err = run(f"fit houses.csv --features width*depth,age --predict {new}")
    header, first, *others = csv.reader(io.StringIO(out))
    assert (status, header, others) == (0, ["price"], rest)
    assert float(first[0]) == pytest.approx(9507)
    assert "converged" in err


def test_new_rows_that_all_miss_a_value_are_answered_na(run):
    status, out, _ = run("fit houses.csv --predict 10,NA,10")
    assert (status, out.split()) == (0, ["price", "NA"])


def test_version(run, root):
    version = tomllib.loads((root / "pyproject.toml").read_text())["project"]["version"]
    assert run("--version")[:2] == (0, f"trigrad {version}\n")


@pytest.mark.parametrize("typed", ["1650", "1.65e3", "1650." + "0" * 300])
def test_a_typed_row_is_not_taken_for_a_file(run, typed):
    status, out, _ = run(f"fit line.txt --predict {typed} --out fit.json")
    assert (status, [float(line) for line in out.splitlines()[1:]]) == (0, [pytest.approx(330_000)])


def test_names_and_labels_stay_text(run):
    _, out, err = run("fit odd.csv --predict 1")
    assert out.splitlines()[0] == "'=kind,p(=cat()),p(dog)"
    assert out.splitlines()[1].startswith("'=cat(),")
    assert "[bold]x[/bold]" in err
    assert "\u202e" not in err


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fit one.csv", "only one class"),
        ("fit three.csv --model logistic", "needs two classes, but 'kind' has 3"),
        ("fit three.csv --model linear", "holds labels"),
        ("fit houses.csv --model kmeans --k 7", "more than the 6 rows"),
        ("fit houses.csv --model pca --k 5", "k of at most 4"),
        ("fit houses.csv --model pca --l2 1", "no weights for l2"),
        ("fit houses.csv --k 2", "--model"),
        ("fit houses.csv --model linear --k 2", "no setting 'k'"),
        ("fit houses.csv --model mlp --hidden 3,x", "--hidden takes numbers"),
        ("fit houses.csv --model logstic", "Did you mean 'logistic'"),
        ("fit houses.csv --target prize", "Did you mean 'price'"),
        ("fit houses.csv --lr -1", "above 0"),
        ("fit houses.csv --lr nan", "above 0"),
        ("fit houses.csv --l2 inf", "l2 must be"),
        ("fit houses.csv --steps -1", "0 or more"),
        ("fit houses.csv --degree 0", "1 or more"),
        ("fit houses.csv --theta0 1,2", "θ has 4"),
        ("fit houses.csv --scale z-score", "Did you mean 'zscore'"),
        ("fit houses.csv --dtype float16", "float32"),
        ("fit houses.csv --backend pytorch", "Did you mean 'torch'"),
        ("fit houses.csv --mode compiled", "no numpy mode 'compiled'"),
        ("fit houses.csv --model broken.py:Mine", "broken.py, line 1"),
        ("fit houses.csv --model late.py:Lat", "Did you mean 'Late'"),
        ("fit houses.csv --model late.py:Late", "late.py, line 4"),
        ("fit houses.csv --predict gone.csv", "gone.csv"),
        ("fit houses.csv --predict width=1,500,depth=2,age=3", "commas only between"),
        ("fit houses.csv --predict width=1,depth=2,age=3,width=4", "each column once"),
        ("fit houses.csv --predict width=1,depth=2", "needs a column 'age'"),
        ("fit houses.csv --predict ''", "name is empty"),
        ("compare ''", "name is empty"),
        ("fit wide.csv --degree 12", "GB of memory"),
        ("fit houses.csv --out houses.csv", "overwrite an input"),
        ("fit houses.csv --predict new.csv --out new.csv", "overwrite an input"),
        ("compare houses.csv --out nowhere/report.html", "Cannot write"),
        ("compare houses.csv --out report.doc", "must end in"),
    ],
)
def test_bad_input_gets_one_message(run, line, message):
    status, out, err = run(line)
    assert (status, out) == (2, "")
    assert message in err
    assert {name: Path(name).read_text(encoding="utf-8") for name in FILES} == FILES


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
def test_ctrl_c_shows_the_result_so_far(run):
    Path("loud.py").write_text(
        "import signal, sys, trigrad\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # a background job ignores it
        "class Loud(trigrad.Linear):\n"
        "    calls = 0\n"
        "    def gradient(self, *args):\n"
        "        self.calls += 1\n"
        "        if self.calls == 5000:\n"
        "            print('running', file=sys.stderr, flush=True)\n"
        "        return super().gradient(*args)\n"
    )
    line = "-m trigrad fit houses.csv --model loud.py:Loud --steps 1000000000 --json"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen([sys.executable, *line.split()], **pipes) as child:
        child.stderr.readline()
        child.send_signal(signal.SIGINT)
        result = strict(child.communicate(timeout=60)[0])
    assert (child.returncode, result["status"]) == (130, "not_converged")
    assert 1000 < result["steps"] < 10**9
