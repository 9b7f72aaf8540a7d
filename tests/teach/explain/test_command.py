import json
from math import cos
from pathlib import Path

import pytest
from typer.testing import CliRunner

from trigrad import InputError
from trigrad.cli.main import app
from trigrad.teach.explain import explain

TABLE = "<b>size</b>,[red]age\u202e,sold\n1,2,yes\n2,1,no\n3,5,yes\n4,1,no\n"


@pytest.fixture(autouse=True)
def beside_a_table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sales.csv").write_text(TABLE, encoding="utf-8")


def run(*arguments, **options):
    return CliRunner().invoke(app, ["explain", *arguments], catch_exceptions=False, **options)


def test_the_terminal_shows_all_three_ways_in_order():
    result = run("x*y + sin(x)", "--at", "x=2,y=3")
    text = " ".join(result.output.split())
    landmarks = [
        "∂f/∂x = y + cos(x)",
        "v₂ = sin(x) records SinBackward0 value v₂ 0.9093",
        "∂v₂/∂x = cos(x) −0.4161",
        "∂f/∂x so far −0.4161",
        "gradient ∂f/∂x 2.584",
        "add_any",
        "x 2 2.583853 2.583853 2.583853",
        "All three agree",
    ]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)
    assert result.exit_code == 0


def test_json_is_strict_and_a_disagreement_exits_with_1():
    report = json.loads(run("--json").stdout)
    assert report["gradients"]["jax"] == pytest.approx([3 + cos(2), 2])
    result = run("sqrt(x)", "--at", "x=0", "--json")
    assert json.loads(result.stdout)["gradients"]["torch"] == [None]
    assert result.exit_code == 1


def test_the_terminal_shows_dual_numbers_and_counts_the_passes():
    text = " ".join(run("x*y, x + y, y", "--at", "x=2,y=3", "--forward").output.split())
    landmarks = [
        "Forward pass 1 of 2",
        "x 2 + 1·ε",
        "f₁ 6 + 3·ε",
        "Column 1 of the Jacobian so far Jacobian [3 ·] [1 ·] [0 ·]",
        "f₁ 6 + 2·ε",
        "Jacobian [3 2] [1 1] [0 1]",
        "jax.jvp",
        "∂f₁/∂y 2 2 2",
        "Forward mode took 2 passes",
        "Reverse mode would take 3 passes",
    ]
    places = [text.index(landmark) for landmark in landmarks]
    assert places == sorted(places)


def test_an_objective_is_named_by_its_file(root):
    """Rosenbrock's function has the Hessian [[802, −400], [−400, 200]] at its minimum."""
    arguments = "--at", "x=1,y=1", "--order", "2", "--vector", "1,2", "--json"
    report = json.loads(run(f"{root}/examples/rosenbrock.py:objective", *arguments).stdout)
    assert report["hessians"]["torch"] == report["hessians"]["jax"] == [[802, -400], [-400, 200]]
    assert report["hvps"] == {"torch": [2, 0], "jax": [2, 0]}
    assert [one["result"] for one in report["passes"]] == [[802, -400], [-400, 200], [2, 0]]


@pytest.mark.parametrize(
    "arguments", [["sales.csv"], ["logistic", "sales.csv"], ["sales.csv", "--model", "logistic"]]
)
def test_a_table_may_come_with_or_without_a_model(arguments):
    report = json.loads(run(*arguments, "--at", "0,0,0", "--rows", "2", "--json").stdout)
    assert report["title"] == "Logistic on 2 rows of sales.csv"
    assert report["gradients"]["torch"] == [0, 1 / 4, -1 / 4]  # Xᵀ(½ − y) / 2


def test_a_model_takes_its_settings():
    report = json.loads(run("mlp", "sales.csv", "--hidden", "1", "--json").stdout)
    assert len(report["entries"]) == 3 * 1 + 2 * 2


def test_column_names_stay_text():
    output = run("sales.csv").output
    assert r"[red]age\u202e" in output
    assert "\u202e" not in output
    run(str(Path("sales.csv").resolve()), "--out", "page.html")
    page = Path("page.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;size" in page
    assert "<b>size" not in page
    assert Path.cwd().name not in page


def test_step_waits_for_enter_once_for_each_step(monkeypatch, capsys):
    class Keyboard:
        def readline(self):
            screens.append(capsys.readouterr().out)

    screens = []
    monkeypatch.setattr("sys.stdin", Keyboard())
    app(["explain", "--step"], standalone_mode=False)
    assert len(screens) == 4 + 6  # forward, then back
    assert "v₁ = x · y" in screens[1]
    assert "v₂" not in screens[1]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.csv", "--out", "nowhere/page.html"], "Cannot write"),
        (["--out", "page.png"], "must end in .html, .json"),
        (["linear", "table.json", "--out", "table.json"], "overwrite an input"),
        (["linear", "sales.csv", "--model", "pca"], "Keep one"),
        (["linear", "--k", "2"], "no setting 'k'"),
        (["kmeans", "--k", "0"], "1 or more"),
        (["my.py"], "Expected FILE.py:NAME"),
        (["x + " * 80 + "0.5"], "may have 200 characters"),
        (["missing.csv"], "missing.csv"),
        (["--order", "3"], "must be 1, or 2"),
        (["--vector", "1,0"], "Add --order 2"),
        (["--order", "2", "--vector", "1"], r"2 numbers between commas \(x, y\)"),
        (["x, x*x", "--at", "x=1", "--order", "2"], "belongs to one output"),
    ],
)
def test_bad_input_says_what_to_do(arguments, message):
    for name in ("table.json", "my.py"):
        Path(name).write_text(TABLE, encoding="utf-8")
    with pytest.raises(InputError, match=message):
        run(*arguments)


def test_a_result_shows_itself_in_a_notebook():
    assert "SinBackward0" in explain()._repr_html_()
